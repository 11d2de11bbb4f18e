//! The device forms of the median filters and of stripe removal, against their CPU forms.

use httomo_api::testing::{Outcome, Sample, Split, Trial};
use httomo_api::{DataType, Fields, Pattern, Scan};
use httomo_device::opencl::test_device;
use ndarray::{Array2, Array3, Axis, s};

const CUBES: &str = "httomolibgpu.misc.corr";
const TOMOPY_FILTERS: &str = "tomopy.misc.corr";
const STRIPES: &str = "httomolibgpu.prep.stripe";
const TOMOPY_STRIPES: &str = "tomopy.prep.stripe";
const SORTING: &str = "remove_stripe_based_sorting";
const ODD_VALUES: [f32; 7] = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, -3e30];

/// A fixed value in 0..1 that looks random.
fn noise(index: usize) -> f32 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f32 / (1 << 24) as f32
}

/// Whole numbers, so that many tie, with zingers and with dead, flickering, wide and narrow stripes.
fn scan(shape @ [views, rows, columns]: [usize; 3], dtype: DataType) -> Sample {
    let data = Array3::from_shape_fn(shape, |(view, row, column)| {
        let random = noise((view * rows + row) * columns + column);
        let clean = 9000.0 + 2000.0 * (6.0 * view as f32 / views as f32 + column as f32 / 90.0).sin();
        let value = match (column + 7 * row) % 97 {
            5 => 7000.0,
            11..15 => 1.2 * clean + 200.0 * random,
            30 => clean + 5000.0 * random,
            60 => 0.97 * clean + 200.0 * random,
            _ if random > 0.99998 => 65_535.0,
            _ => clean + 200.0 * random,
        };
        value.round()
    });
    let field = |level: f32| Array2::from_shape_fn([rows, columns], |(i, j)| level * noise(i * columns + j)).into();
    let fields = Fields::new(field(500.0), field(20_000.0));
    Sample { scan: Scan::new(shape, dtype, vec![0.0; views].into()), data, fields }
}

/// Floats of both signs, of which a `share` are NaN, infinite, zero or huge.
fn broken_scan(shape: [usize; 3], share: f32) -> Sample {
    let mut sample = scan(shape, DataType::F32);
    for (index, value) in sample.data.iter_mut().enumerate() {
        *value = if noise(!index >> 1) < share { ODD_VALUES[index % ODD_VALUES.len()] } else { *value - 8000.0 };
    }
    sample
}

/// Requires the device form to lie within its tolerance of the CPU form, in each pattern. Returns the CPU's outcome.
#[track_caller]
fn compare(module: &str, name: &str, parameters: &str, sample: &Sample) -> Outcome {
    let methods = httomo_builtin::methods();
    let mut named = methods.iter().filter(|method| method.info.name == name);
    let method = named.find(|method| module.is_empty() || method.info.modules.contains(&module)).unwrap();
    let trial = Trial::new(method, parameters, sample).unwrap();
    let (expected, trial) = (trial.run_whole().unwrap(), trial.on(&test_device()));
    for pattern in Pattern::ALL.into_iter().filter(|pattern| trial.description.cuts[pattern.axis()].is_some()) {
        let form = trial.description.device[pattern.axis()].expect("it has a device form");
        let outcome = trial.run(Split { pattern, length: 19, threads: 1 }, None).unwrap();
        let case = format!("{name} {parameters} on {:?} by {pattern}", sample.scan.shape);
        let distance = outcome.distance(&expected);
        println!("{case}: {distance:.1e}");
        assert!(distance <= form.tolerance, "{case} lies {distance:.1e} from the CPU form");
        assert_eq!(outcome.device_peak_bytes, outcome.device_estimated_bytes, "{case}");
    }
    expected
}

#[test]
fn tiny_medians() {
    for sample in [scan([1, 1, 1], DataType::U16), scan([2, 3, 7], DataType::U16), broken_scan([17, 2, 3], 0.3)] {
        compare(CUBES, "remove_outlier", r#"{"dif": 90}"#, &sample);
        compare(TOMOPY_FILTERS, "median_filter", r#"{"axis": 1}"#, &sample);
        compare(TOMOPY_FILTERS, "remove_outlier", r#"{"dif": 90, "size": 4}"#, &sample);
    }
}

#[test]
fn medians_of_every_shape_and_rule_equal_the_cpus() {
    for mut sample in [scan([35, 21, 13], DataType::U16), broken_scan([20, 3, 33], 0.1), broken_scan([4, 18, 1], 0.6)] {
        for auto_axis in Pattern::ALL {
            sample.scan.auto_axis = auto_axis;
            for size in [3, 5] {
                compare(CUBES, "remove_outlier", &format!(r#"{{"kernel_size": {size}, "dif": 90}}"#), &sample);
                compare(CUBES, "median_filter", &format!(r#"{{"kernel_size": {size}}}"#), &sample);
            }
        }
        for (axis, size) in [(0, 3), (1, 3), (2, 3), (0, 1), (1, 2), (2, 6)] {
            let window = format!(r#""axis": {axis}, "size": {size}"#);
            compare(TOMOPY_FILTERS, "median_filter", &format!("{{{window}}}"), &sample);
            for dif in [0, 90] {
                compare(TOMOPY_FILTERS, "remove_outlier", &format!(r#"{{{window}, "dif": {dif}}}"#), &sample);
            }
        }
    }
}

#[test]
fn windows_may_be_far_larger_than_the_data() {
    let sample = scan([3, 4, 5], DataType::U16);
    compare(CUBES, "remove_outlier", r#"{"kernel_size": 13, "dif": 50}"#, &sample);
    compare(TOMOPY_FILTERS, "median_filter3d", r#"{"size": 31}"#, &sample);
    compare(TOMOPY_FILTERS, "median_filter", r#"{"size": 101}"#, &sample);
    for parameters in ["{}", r#"{"size": 4096}"#, r#"{"size": 101, "dim": 2}"#] {
        compare(STRIPES, SORTING, parameters, &sample);
    }
}

#[test]
fn tiny_sorts() {
    for shape in [[1, 1, 1], [19, 2, 9], [2050, 1, 1]] {
        compare(TOMOPY_STRIPES, SORTING, "{}", &broken_scan(shape, 0.1));
    }
}

#[test]
fn sorting_equals_the_cpus_at_any_length() {
    for shape in [[2, 19, 3], [9, 2, 300], [257, 2, 131], [1024, 1, 9], [2048, 2, 7], [2049, 2, 7], [7200, 1, 12]] {
        compare(STRIPES, SORTING, "{}", &broken_scan(shape, 0.05));
    }
    for parameters in [r#"{"size": 1}"#, r#"{"size": 6}"#, r#"{"size": 200}"#, r#"{"size": 5, "dim": 2}"#] {
        compare(STRIPES, SORTING, parameters, &broken_scan([37, 2, 140], 0.05));
    }
}

#[test]
fn tiny_detection_and_rings() {
    let sample = scan([34, 1, 23], DataType::F32);
    compare(TOMOPY_STRIPES, "remove_all_stripe", r#"{"la_size": 11, "sm_size": 5}"#, &sample);
    compare("", "remove_rings", "{}", &sample);
}

#[test]
fn the_same_columns_are_found_and_mended() {
    for shape in [[70, 18, 120], [1100, 1, 300], [2100, 2, 40]] {
        let sample = scan(shape, DataType::F32);
        for (name, parameters, faulty) in [
            ("remove_dead_stripe", r#"{"size": 21, "norm": false}"#, 5),
            ("remove_large_stripe", r#"{"size": 21, "norm": false, "drop_ratio": 0.5}"#, 12),
            ("remove_stripe_based_interpolation", r#"{"size": 21, "norm": false}"#, 12),
        ] {
            let outcome = compare(TOMOPY_STRIPES, name, parameters, &sample);
            let kept = |column: usize| {
                outcome.data.slice(s![.., 0, column]) == sample.data.slice(s![.., 0, column]).mapv(f64::from)
            };
            assert!(!kept(faulty) && (0..shape[2]).any(kept), "{name} must mend some columns of {shape:?}, not all");
        }
        compare(STRIPES, "remove_all_stripe", r#"{"la_size": 21, "sm_size": 5}"#, &sample);
        compare(TOMOPY_STRIPES, "remove_all_stripe", r#"{"la_size": 21, "sm_size": 5, "snr": 1.5}"#, &sample);
        compare("", "remove_rings", r#"{"width": 5}"#, &sample);
    }
}

#[test]
fn detection_treats_small_constant_and_broken_sinograms_as_the_cpu_does() {
    let mut samples =
        [[1, 1, 1], [1, 2, 7], [2, 1, 2], [9, 1, 4], [3, 1, 5]].map(|shape| scan(shape, DataType::F32)).to_vec();
    let mut constant = scan([12, 4, 30], DataType::F32);
    for (mut sinogram, value) in constant.data.axis_iter_mut(Axis(1)).zip([0.0, 1.0, f32::NAN, f32::INFINITY]) {
        sinogram.fill(value);
    }
    let mut spoiled = scan([40, 2, 120], DataType::F32);
    (spoiled.data[[7, 0, 20]], spoiled.data[[9, 1, 70]]) = (f32::NAN, f32::INFINITY);
    samples.extend([constant, spoiled]);
    for sample in &samples {
        for module in [STRIPES, TOMOPY_STRIPES] {
            compare(module, "remove_all_stripe", r#"{"la_size": 21, "sm_size": 5}"#, sample);
        }
    }
}

#[test]
#[ignore = "it takes long; scripts/test-device runs it"]
fn full_size_medians() {
    compare(CUBES, "remove_outlier", "{}", &scan([1801, 3, 2560], DataType::U16));
    let projections = scan([2, 2160, 2560], DataType::F32);
    compare(CUBES, "median_filter", "{}", &projections);
    compare(TOMOPY_FILTERS, "remove_outlier", r#"{"dif": 100}"#, &projections);
    compare(TOMOPY_FILTERS, "remove_outlier", r#"{"dif": 1000, "size": 5}"#, &scan([1, 2160, 2560], DataType::U16));
}

#[test]
#[ignore = "it takes long; scripts/test-device runs it"]
fn full_size_stripes() {
    let sample = scan([1801, 2, 2560], DataType::F32);
    compare(STRIPES, SORTING, "{}", &sample);
    compare(STRIPES, "remove_all_stripe", "{}", &sample);
    compare("", "remove_rings", "{}", &sample);
    compare(TOMOPY_STRIPES, "remove_all_stripe", "{}", &scan([3601, 1, 2560], DataType::F32));
}
