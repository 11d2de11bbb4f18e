//! The device's Fourier transform against a direct sum, and its back-projections against their CPU forms.

use std::f64::consts::TAU;

use httomo_device::fft::Fft;
use httomo_device::opencl::test_device;

/// Gives the half spectra of two real lines, and the lines again from those.
const ROUND_TRIP: &str = "
KERNEL(THREADS) round_trip(__global const float2* twiddles, __global float2* lines, __global float4* spectra) {
    __local float2 room[ROOM];
    float2 x[SLOTS], y[SLOTS];
    EACH_INPUT x[slot] = lines[index];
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
    for len in [2160, 2571, 8192, 16384, 16411, 19683] {
        let start = std::time::Instant::now();
        check_transform(len);
        eprintln!("{len} {:?}", start.elapsed());
    }
}

#[test]
fn lengths_within_the_limits_have_a_plan() {
    assert!((1..300).chain([32749, 32768, 40960, 65536]).all(|len| Fft::new(len).is_some()));
    assert!([0, 32771, 65610, usize::MAX].into_iter().all(|len| Fft::new(len).is_none()));
}
