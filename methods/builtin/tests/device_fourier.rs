//! The device's Fourier transform against a direct sum, and its back-projections against their CPU forms.

use std::f64::consts::{PI, TAU};

use httomo_api::testing::{Outcome, Sample, Split, Trial, sample};
use httomo_api::{DataType, Pattern, Scan};
use httomo_device::fft::Fft;
use httomo_device::opencl::test_device;
use ndarray::{Array3, s};

/// Gives the half spectra of two real lines, and the lines again from those.
const ROUND_TRIP: &str = "
KERNEL(THREADS) round_trip(__global const float2* twiddles, __global float2* lines, __global float4* spectra) {
    __local float2 room[ROOM];
    float2 x[SLOTS], y[SLOTS];
    EACH_INPUT x[slot] = lines[index];
    barrier(CLK_GLOBAL_MEM_FENCE);
    fft(x, room, twiddles);
    separate(x, y, room);
    EACH_OUTPUT if (IN_HALF) spectra[index] = quad(x[slot].x, x[slot].y, y[slot].x, y[slot].y);
    output_to_input(x, room);
    output_to_input(y, room);
    combine(x, y, room);
    fft(x, room, twiddles);
    EACH_OUTPUT lines[index] = conjugate(x[slot]) / (float)LEN;
}";

/// A fixed value in -1..1 that looks random.
fn noise(index: usize) -> f32 {
    ((index as f64 * 12.9898 + 1.0).sin() * 43_758.545_3).fract() as f32
}

fn check_transform(len: usize) {
    let device = test_device();
    let lines: Vec<f32> = (0..2 * len).map(noise).collect();
    let (mut spectra, mut restored) = (vec![[0.0_f32; 4]; len / 2 + 1], vec![0.0_f32; 2 * len]);
    let buffers = [device.table(&lines).unwrap(), device.table(&spectra).unwrap()];
    let kernels = Fft::new(len).unwrap().compile(&device, &[ROUND_TRIP], &[]).unwrap();
    kernels.run("round_trip", 1, 0, &[&buffers[0], &buffers[1]]).unwrap();
    buffers[0].read(0, &mut restored).unwrap();
    buffers[1].read(0, &mut spectra).unwrap();

    for (bin, found) in spectra.iter().enumerate().step_by(len / 200 + 1) {
        let mut expected = [0.0; 4];
        for (index, &value) in lines.iter().enumerate() {
            let (sin, cos) = (-TAU * (index / 2 * bin % len) as f64 / len as f64).sin_cos();
            expected[index % 2 * 2] += f64::from(value) * cos;
            expected[index % 2 * 2 + 1] += f64::from(value) * sin;
        }
        let close = |(&found, expected)| f64::abs(f64::from(found) - expected) < 2e-6 * (len as f64).sqrt();
        assert!(found.iter().zip(expected).all(close), "bin {bin} of {len} is {found:?}, not {expected:?}");
    }
    assert!(restored.iter().zip(&lines).all(|(found, line)| (found - line).abs() < 3e-6), "{len} does not invert");
}

#[test]
fn tiny_transforms_match_a_direct_sum_and_invert() {
    [1, 23, 98].into_iter().for_each(check_transform);
}

#[test]
#[ignore = "it takes long; scripts/test-device runs it"]
fn full_size_transforms_match_a_direct_sum_and_invert() {
    [2160, 2571, 8192, 16384].into_iter().for_each(check_transform);
}

#[test]
fn lengths_within_the_limits_have_a_plan() {
    assert!((1..300).chain([32749, 32768, 40960, 65536]).all(|len| Fft::new(len).is_some()));
    assert!([0, 32771, 65610, usize::MAX].into_iter().all(|len| Fft::new(len).is_none()));
}

/// Sinograms of noise, which has every frequency, on a level that gives their ends some weight.
fn noisy_scan(angles: Vec<f64>, rows: usize, columns: usize) -> Sample {
    let shape = [angles.len(), rows, columns];
    let data = Array3::from_shape_fn(shape, |(view, row, column)| 1.0 + noise((view * rows + row) * columns + column));
    Sample { scan: Scan::new(shape, DataType::F32, angles.into()), data, ..sample(DataType::F32) }
}

fn even_angles(views: usize, range: f64) -> Vec<f64> {
    (0..views).map(|view| range * view as f64 / (views - 1) as f64).collect()
}

fn trial<'a>(name: &str, parameters: &str, sample: &'a Sample) -> Trial<'a> {
    let method = httomo_builtin::methods().into_iter().find(|method| method.info.name == name).unwrap();
    Trial::new(&method, parameters, sample).unwrap()
}

/// Returns the result of the device form, which must be within its tolerance of the CPU form's.
fn compare(name: &str, parameters: &str, sample: &Sample) -> Outcome {
    let trial = trial(name, parameters, sample);
    let tolerance = trial.description.device[Pattern::Sinogram.axis()].unwrap().tolerance;
    let (expected, found) = (trial.run_whole().unwrap(), trial.on(&test_device()).run_whole().unwrap());
    let distance = found.distance(&expected);
    println!("{name} {parameters} on {:?}: {distance:.1e}", sample.scan.shape);
    assert!(distance <= tolerance, "{name} {parameters} lies {distance:.1e} from its CPU form");
    assert!(found.device_peak_bytes <= found.device_estimated_bytes, "{name} {parameters} exceeds its estimate");
    found
}

#[test]
fn tiny_slices_match_the_cpu_and_keep_nan_to_themselves() {
    let mut sample = noisy_scan(even_angles(35, PI), 3, 11);
    sample.data[[4, 0, 5]] = f32::NAN;
    sample.data[[34, 2, 0]] = f32::INFINITY;
    let parameters = r#"{"center": 4.7}"#;
    let together = compare("LPRec3d_tomobar", parameters, &sample).data;
    assert!(together[[5, 0, 5]].is_nan() && together[[0, 0, 0]] == 0.0);

    let split = Split { pattern: Pattern::Sinogram, length: 1, threads: 1 };
    let alone = trial("LPRec3d_tomobar", parameters, &sample).on(&test_device()).run(split, None).unwrap().data;
    assert_eq!(together.slice(s![.., 1, ..]), alone.slice(s![.., 1, ..]));
}

#[test]
fn tiny_images_of_any_shape_match_the_cpu() {
    compare("FBP2d_astra", r#"{"center": 0, "recon_mask_radius": null}"#, &noisy_scan(vec![0.3], 2, 1));
    let parameters = r#"{"center": 1, "algorithm": "gridrec", "num_gridx": 2, "num_gridy": 9}"#;
    compare("recon", parameters, &noisy_scan(vec![PI / 2.0, 0.0, PI, -PI / 2.0], 1, 6));
}

#[test]
fn half_acquisitions_and_uneven_angles_are_weighted_as_on_the_cpu() {
    let jittered = (0..300).map(|view| (view * 7 % 300) as f64 * TAU / 300.0 + 0.01 * f64::from(noise(view)) - 9.0);
    let crowded = (0..300).map(|view| PI / 2.0 + 0.02 * f64::from(noise(view)));
    let parameters = r#"{"center": 6.2, "size": 45, "per": "cm", "pixel_size": 3}"#;
    for angles in [jittered.collect(), crowded.collect()] {
        compare("reconstruct", parameters, &noisy_scan(angles, 2, 30));
    }
}

#[test]
fn solvers_match_the_cpu_by_fourier_transforms_and_along_lines() {
    let sample = noisy_scan(even_angles(36, PI), 14, 16);
    for (name, parameters) in [
        ("SIRT3d_tomobar", r#"{"center": 7.2, "iterations": 3}"#),
        ("CGLS3d_tomobar", r#"{"center": 7.2, "iterations": 3}"#),
        ("reconstruct", r#"{"center": 7.2, "algorithm": "cgls", "iterations": 2}"#),
        ("reconstruct", r#"{"center": 7.2, "algorithm": "tv", "iterations": 2}"#),
        ("recon", r#"{"center": 7.2, "algorithm": "osem", "num_iter": 2, "num_block": 3}"#),
    ] {
        compare(name, parameters, &sample);
    }
}

#[test]
fn real_sizes_have_a_device_form() {
    let mut sample = sample(DataType::F32);
    sample.scan = Scan::new([7200, 2, 8192], DataType::F32, even_angles(7200, TAU).into());
    for (name, parameters, expected) in [
        ("FBP3d_tomobar", r#"{"center": 4000, "detector_pad": true}"#, true),
        ("LPRec3d_tomobar", r#"{"center": 4000, "detector_pad": true}"#, true),
        ("FBP2d_astra", r#"{"center": 4000, "detector_pad": true}"#, true),
        ("recon", r#"{"center": 4000, "algorithm": "gridrec"}"#, true),
        ("reconstruct", r#"{"center": 100}"#, true),
        ("reconstruct", r#"{"center": 4000, "size": 65536}"#, false),
        ("reconstruct", r#"{"center": 4000, "algorithm": "cgls"}"#, true),
        ("recon", r#"{"center": 4000, "algorithm": "sirt"}"#, true),
    ] {
        let form = trial(name, parameters, &sample).description.device[Pattern::Sinogram.axis()];
        assert_eq!(form.is_some(), expected, "{name} {parameters}");
    }
}

#[test]
#[ignore = "it takes long; scripts/test-device runs it"]
fn full_size_slices_match_the_cpu() {
    let sample = noisy_scan(even_angles(1801, PI), 2, 2560);
    for name in ["LPRec3d_tomobar", "FBP3d_tomobar", "reconstruct"] {
        let outcome = compare(name, r#"{"center": 1272.3}"#, &sample);
        println!("{name} took {} bytes on the device", outcome.device_peak_bytes);
    }
}
