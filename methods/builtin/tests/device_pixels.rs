//! The device forms of correction, statistics, rescaling, geometry and phase retrieval, against their CPU forms.

use httomo_api::testing::{Outcome, Sample, Split, Trial};
use httomo_api::{DataType, Element, Exposure, Fields, Pattern, Scan, Timeline, with_element};
use httomo_device::opencl::test_device;
use ndarray::{Array2, Array3};
use serde_json::{Value, json};

const COUNTS_AND_FLOATS: [DataType; 2] = [DataType::U16, DataType::F32];
const ALL_TYPES: [DataType; 4] = [DataType::U8, DataType::U16, DataType::U32, DataType::F32];
const ODD_VALUES: [f32; 8] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, -3.0, 1e30, 1e-30];
const SINOGRAMS: [usize; 3] = [1801, 2, 2560];
const PROJECTIONS: [usize; 3] = [2, 2160, 2560];

/// A fixed value from 0 to 1 that looks random.
fn noise(index: usize) -> f32 {
    ((index as u32).wrapping_add(1).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b) >> 8) as f32
        / (1 << 24) as f32
}

/// Noisy counts, under a beam with dead pixels that is measured before, amid and after the projections.
fn sample(shape: [usize; 3], dtype: DataType) -> Sample {
    let ([views, rows, columns], beam) = (shape, if dtype == DataType::U8 { 200.0 } else { 40_000.0 });
    let data = Array3::from_shape_fn(shape, |(view, row, column)| {
        let value = beam * (0.3 + 0.6 * noise((view * rows + row) * columns + column));
        with_element!(dtype, T => T::from_f32(value).to_f32())
    });
    let frame = |level: f32, seed: usize| {
        let pixel = |(row, column): (usize, usize)| {
            let dead = matches!((column + 3 * row) % 19, 2 | 7..=9);
            if dead { 0.0 } else { level * (1.0 + 0.1 * noise(seed + row * columns + column)) }
        };
        Array2::from_shape_fn([rows, columns], pixel).into_shared()
    };
    let exposure = |time: f64| {
        let mut exposure = Exposure::default();
        (exposure.time, exposure.duration, exposure.monitor) = (time, Some(0.1), Some(2.0 + (0.7 * time).sin()));
        exposure
    };
    let mut timeline = Timeline::default();
    timeline.projections = (0..views).map(|view| exposure(view as f64)).collect();
    timeline.flats = [-1.0, 0.3 * views as f64, views as f64].map(exposure).into();
    let mut scan = Scan::new(shape, dtype, (0..views).map(|view| view as f64 * 6.3 / views as f64).collect());
    scan.timeline = Some(timeline.into());
    let mut fields = Fields::new(frame(0.01 * beam, 1), frame(beam, 2));
    fields.series = (3..6).map(|seed| frame(beam, seed)).collect();
    Sample { scan, data, fields }
}

/// Floats, with one of `values` in every eleventh place.
fn sample_with(shape: [usize; 3], values: &[f32]) -> Sample {
    let mut sample = sample(shape, DataType::F32);
    sample.data.iter_mut().step_by(11).zip(values.iter().cycle()).for_each(|(to, &value)| *to = value);
    sample
}

/// Runs each method of this name in each pattern, in blocks of `length`, and checks that it keeps to its tolerance
/// and its estimate. Returns the outcomes on the device and on the CPU.
fn compare(name: &str, parameters: Value, sample: &Sample, length: usize) -> Vec<[Outcome; 2]> {
    let (parameters, mut outcomes) = (parameters.to_string(), Vec::new());
    // A name may have a module in front, where the methods of that name take different parameters.
    let (module, name) = name.rsplit_once('.').unwrap_or(("", name));
    let named = httomo_builtin::methods().into_iter().filter(|method| method.info.name == name);
    for method in named.filter(|method| method.info.modules[0].starts_with(module)) {
        let trial = || Trial::new(&method, &parameters, sample).unwrap();
        let (cpu, device) = (trial(), trial().on(&test_device()));
        for pattern in Pattern::ALL.into_iter().filter(|pattern| cpu.description.cuts[pattern.axis()].is_some()) {
            let case = format!("{name} {parameters} on {:?} of {} by {pattern}", sample.scan.shape, sample.scan.dtype);
            let form = cpu.description.device[pattern.axis()].unwrap_or_else(|| panic!("{case} has no device form"));
            let [got, expected] =
                [&device, &cpu].map(|trial| trial.run(Split { pattern, length, threads: 1 }, None).unwrap());
            let distance = got.distance(&expected);
            println!("{distance:.1e} {case}");
            assert!(distance <= form.tolerance, "{case} lies {distance:.1e} from the CPU form");
            assert!(got.device_peak_bytes <= got.device_estimated_bytes, "{case} exceeds its estimate");
            outcomes.push([got, expected]);
        }
    }
    assert!(!outcomes.is_empty(), "no method is named {name}");
    outcomes
}

/// Checks each value, which a distance does not do for small values beside huge ones. NaN must meet NaN.
fn assert_each_within(outcomes: Vec<[Outcome; 2]>, relative: f64) {
    for [got, expected] in outcomes {
        for (&got, &expected) in got.data.iter().zip(&expected.data) {
            let close = expected.is_finite() && (got - expected).abs() <= relative * expected.abs();
            assert!(close || got == expected || (got.is_nan() && expected.is_nan()), "{got} is not {expected}");
        }
    }
}

fn compare_corrections(sample: &Sample, length: usize) {
    let bounds = json!({"flats_multiplier": 1.1, "darks_multiplier": 0.7, "upper_bound": 0.7, "lower_bound": 0.4});
    assert_each_within(compare("dark_flat_field_correction", bounds, sample, length), 1e-6);
    assert_each_within(compare("normalize", json!({}), sample, length), 1e-6);
    compare("flat_field", json!({"monitor": true, "floor": 0.35}), sample, length);
}

fn compare_rescaling(sample: &Sample) {
    for bits in [8, 16, 32] {
        assert_each_within(compare("rescale", json!({"range": [-1e3, 3e4], "bits": bits}), sample, usize::MAX), 0.0);
    }
}

fn distortion(order: usize, mode: &str, [_, rows, columns]: [usize; 3]) -> Value {
    let (factors, [y, x]) = ([0.99, 0.03 / columns as f64], [0.45 * rows as f64, 0.6 * columns as f64]);
    json!({"xcenter": x, "ycenter": y, "list_fact": factors, "order": order, "mode": mode})
}

fn compare_distortion(order: usize, mode: &str, sample: &Sample, length: usize) -> usize {
    compare("distortion_correction_proj_discorpy", distortion(order, mode, sample.scan.shape), sample, length).len()
}

#[test]
fn tiny_corrections_follow_the_beam() {
    for dtype in COUNTS_AND_FLOATS {
        compare_corrections(&sample([13, 3, 23], dtype), 10);
    }
    compare_corrections(&sample([1, 1, 1], DataType::U16), 1);
    compare_corrections(&sample_with([4, 3, 23], &ODD_VALUES), 2);
}

#[test]
fn flat_field_works_without_a_timeline() {
    let mut sample = sample([19, 5, 301], DataType::U16);
    (sample.scan.timeline, sample.fields.series) = (None, Vec::new());
    compare("flat_field", json!({}), &sample, 3);
}

#[test]
fn tiny_logarithms_keep_the_special_values() {
    assert_each_within(compare("httomolibgpu.minus_log", json!({}), &sample_with([3, 3, 31], &ODD_VALUES), 3), 1e-6);
}

#[test]
fn tiny_rescaling_gives_the_same_integers() {
    let sample = sample_with([3, 3, 31], &ODD_VALUES);
    compare_rescaling(&sample);
    for range in [[2e4, 2e4], [0.0, 1e-300], [-1e300, 1e300]] {
        assert_each_within(compare("rescale", json!({"range": range, "bits": 16}), &sample, 3), 0.0);
    }
}

#[test]
fn tiny_blocks_of_every_type_are_copied_and_summarised() {
    for dtype in ALL_TYPES {
        let sample = sample([3, 1, 7], dtype);
        assert_each_within(compare("data_checker", json!({}), &sample, 2), 0.0);
        compare("calculate_stats", json!({}), &sample, 2);
    }
}

#[test]
fn statistics_survive_huge_values_and_sums_that_cancel() {
    for values in [&[f32::NAN, f32::MAX, f32::NEG_INFINITY][..], &[1e9, -1e9]] {
        compare("calculate_stats", json!({}), &sample_with([70, 2, 253], values), usize::MAX);
    }
}

#[test]
fn tiny_half_turns_are_joined_on_either_side() {
    for dtype in COUNTS_AND_FLOATS {
        let sample = sample([19, 2, 9], dtype);
        for side in ["left", "right"] {
            for overlap in [-4, 0, 6] {
                compare("httomolibgpu.sino_360_to_180", json!({"overlap": overlap, "side": side}), &sample, 2);
            }
            for overlap in [1, 5] {
                compare("tomopy.sino_360_to_180", json!({"overlap": overlap, "rotation": side}), &sample, 2);
            }
        }
    }
}

#[test]
fn tiny_images_are_warped() {
    compare_distortion(3, "constant", &sample([2, 5, 7], DataType::U16), 2);
    compare_distortion(1, "grid-constant", &sample([1, 1, 1], DataType::F32), 1);
    compare("correct_tilt", json!({"tilt": 4, "center": 3}), &sample([1, 6, 9], DataType::F32), 1);
}

#[test]
fn distortion_is_corrected_with_every_order_and_mode() {
    for dtype in COUNTS_AND_FLOATS {
        let sample = sample([5, 21, 45], dtype);
        for order in 0..=5 {
            for mode in ["mirror", "reflect", "nearest", "grid-wrap", "grid-constant"] {
                compare_distortion(order, mode, &sample, 5);
            }
        }
    }
}

#[test]
fn distortion_is_corrected_by_rows_and_in_several_batches() {
    let mut sample = sample([37, 200, 70], DataType::F32);
    sample.data[[3, 100, 30]] = f32::NAN;
    for (order, length) in [(1, 37), (3, 130), (5, 37)] {
        assert_eq!(compare_distortion(order, "reflect", &sample, length), Pattern::ALL.len());
    }
}

/// HTTomo's filter, with columns and rows of padding on each side.
fn padded_by(pad_x_y: [usize; 2]) -> Value {
    json!({"calculate_padding_value_method": "use_pad_x_y", "pad_x_y": pad_x_y, "ratio_delta_beta": 2})
}

#[test]
fn tiny_projections_are_phase_filtered() {
    // All are padded to 8 x 16, since each length is compiled anew. Odd sizes get more padding after than before.
    for shape in [[2, 5, 9], [1, 6, 12]] {
        compare("paganin_filter_savu_legacy", json!({"ratio_delta_beta": 5}), &sample(shape, DataType::F32), 2);
    }
    compare("httomolibgpu.paganin_filter", padded_by([1, 0]), &sample([1, 1, 9], DataType::F32), 1);
}

#[test]
fn phase_filters_work_in_several_batches_and_keep_nan_within_its_projection() {
    let mut sample = sample([35, 5, 9], DataType::F32);
    sample.data[[17, 4, 2]] = f32::NAN;
    for [got, _] in compare("httomolib.prep.paganin_filter", json!({"alpha": 0.1}), &sample, usize::MAX) {
        assert_eq!(got.data.iter().filter(|value| value.is_nan()).count(), 5 * 9);
    }
}

#[test]
fn only_an_enormous_padding_has_no_device_form() {
    let methods = httomo_builtin::methods();
    let method = methods.iter().find(|method| method.info.name == "paganin_filter").unwrap();
    let mut sample = sample([1, 1, 1], DataType::F32);
    sample.scan.shape = [7200, 8192, 8192];
    for (parameters, expected) in [(json!({}), true), (padded_by([4099, 1]), true), (padded_by([65_536, 0]), false)] {
        let trial = Trial::new(method, &parameters.to_string(), &sample).unwrap();
        assert_eq!(trial.description.device[0].is_some(), expected, "{parameters}");
    }
}

#[test]
#[ignore = "it takes long; scripts/test-device runs it"]
fn full_size_phase_filters() {
    let sample = sample(PROJECTIONS, DataType::F32);
    compare("httomolibgpu.paganin_filter", json!({}), &sample, 2);
    compare("httomolibgpu.paganin_filter", padded_by([101, 100]), &sample, 2);
    compare("paganin", json!({"pixel_size": 1.3, "distance": 0.3, "energy": 20}), &sample, 2);
}

#[test]
#[ignore = "it takes long; scripts/test-device runs it"]
fn full_size_sinograms() {
    for dtype in COUNTS_AND_FLOATS {
        let sample = sample(SINOGRAMS, dtype);
        compare_corrections(&sample, usize::MAX);
        compare("calculate_stats", json!({}), &sample, usize::MAX);
        compare("httomolibgpu.sino_360_to_180", json!({"overlap": 301, "side": "left"}), &sample, usize::MAX);
    }
    let sample = sample(SINOGRAMS, DataType::F32);
    assert_each_within(compare("httomolibgpu.minus_log", json!({}), &sample, usize::MAX), 1e-6);
    assert_each_within(compare("data_checker", json!({}), &sample, usize::MAX), 0.0);
    compare_rescaling(&sample);
}

#[test]
#[ignore = "it takes long; scripts/test-device runs it"]
fn full_size_warps() {
    compare_distortion(3, "constant", &sample(PROJECTIONS, DataType::U16), 1500);
    compare("correct_tilt", json!({"tilt": -0.7, "center": 1300}), &sample(PROJECTIONS, DataType::F32), 2);
}
