//! Our methods against phantoms whose answers are known exactly.

use std::f64::consts::{PI, TAU};

use httomo_api::testing::{Outcome, Sample, Trial, sample};
use httomo_api::*;
use ndarray::{Array2, Array3, Axis, s};

pub(crate) fn run(name: &str, parameters: &str, sample: &Sample) -> Result<Outcome> {
    let method = super::methods().into_iter().find(|method| method.info.name == name).unwrap();
    Trial::new(&method, parameters, sample)?.run_whole()
}

pub(crate) fn of(data: Array3<f32>, angles: &[f64]) -> Sample {
    let (views, rows, columns) = data.dim();
    let fields = Fields::new(Array2::zeros([rows, columns]).into(), Array2::ones([rows, columns]).into());
    Sample { scan: Scan::new([views, rows, columns], DataType::F32, angles.into()), data, fields }
}

/// Even steps in degrees, with both ends.
fn steps(first: f64, last: f64, count: usize) -> Vec<f64> {
    (0..count).map(|index| (first + (last - first) * index as f64 / (count - 1) as f64).to_radians()).collect()
}

/// A fixed value in -1..1 that looks random.
pub(crate) fn scatter(seed: usize) -> f64 {
    ((seed as f64 * 78.233).sin() * 9_731.71).rem_euclid(2.0) - 1.0
}

/// Balls of `[attenuation, radius, down, across, height]` from the axis, which is on `centre` in the middle row.
fn project(balls: &[[f64; 5]], angles: &[f64], [rows, columns]: [usize; 2], centre: f64, tilt: f64) -> Sample {
    let (lean, upright) = tilt.to_radians().sin_cos();
    let data = Array3::from_shape_fn([angles.len(), rows, columns], |(view, row, column)| {
        let (y, x) = (row as f64 - (rows - 1) as f64 / 2.0, column as f64 - centre);
        let (along, aside, (sin, cos)) = (y * upright + x * lean, x * upright - y * lean, angles[view].sin_cos());
        let chord = |&[mu, radius, down, across, height]: &[f64; 5]| {
            let squared = radius.powi(2) - (aside - across * cos + down * sin).powi(2) - (along - height).powi(2);
            2.0 * mu * squared.max(0.0).sqrt()
        };
        balls.iter().map(chord).sum::<f64>() as f32
    });
    of(data, angles)
}

/// Checks a body of 0.01 with an insert of 0.02, in air, that fills `field` pixels.
fn check_slice(angles: &[f64], columns: usize, centre: f64, field: usize, parameters: &str) {
    let unit = field as f64;
    let balls = [[0.01, 0.4 * unit, 0.0, 0.0, 0.0], [0.01, 0.12 * unit, 0.2 * unit, -0.1 * unit, 0.0]];
    let (scan, parameters) =
        (project(&balls, angles, [1, columns], centre, 0.0), format!(r#"{{"center": {centre}{parameters}}}"#));
    let slice = run("reconstruct", &parameters, &scan).unwrap().data.remove_axis(Axis(1));
    assert_eq!(slice.dim(), (field, field));
    let around = |down: f64, across: f64, radius: f64| {
        let place = |index: usize, from: f64| index as f64 - (unit - 1.0) / 2.0 - from * unit;
        let pixels = slice.indexed_iter().map(|((i, j), &value)| [place(i, down), place(j, across), value]);
        pixels.filter(|[y, x, _]| y.hypot(*x) < radius * unit).collect::<Vec<_>>()
    };
    for (down, across, radius, expected) in
        [(-0.15, 0.1, 0.12, 0.01), (0.2, -0.1, 0.07, 0.02), (-0.32, -0.32, 0.03, 0.0)]
    {
        let pixels = around(down, across, radius);
        let mean = pixels.iter().map(|pixel| pixel[2]).sum::<f64>() / pixels.len() as f64;
        let tolerance = if expected > 0.0 { 0.01 * expected } else { 3e-4 };
        assert!((mean - expected).abs() < tolerance, "{mean}, not {expected}, with {parameters} on {columns}");
    }
    let insert = around(0.2, -0.1, 0.15);
    let moment = |axis: usize| insert.iter().map(|pixel| pixel[axis] * (pixel[2] - 0.01)).sum::<f64>();
    let mass: f64 = insert.iter().map(|pixel| pixel[2] - 0.01).sum();
    assert!(moment(0).hypot(moment(1)) < 0.1 * mass, "the insert is out of place with {parameters} on {columns}");
}

#[test]
fn every_algorithm_gives_true_attenuation_in_the_same_place() {
    for columns in [96, 127, 128, 301] {
        check_slice(&steps(0.0, 180.0, 241), columns, columns as f64 / 2.0 + 2.25, columns, "");
    }
    for algorithm in ["cgls", "sirt", "tv"] {
        check_slice(&steps(0.0, 180.0, 91), 81, 42.25, 81, &format!(r#", "algorithm": "{algorithm}""#));
    }
}

#[test]
fn grey_levels_do_not_depend_on_how_the_views_are_spread() {
    let crowded = [steps(0.0, 60.0, 200), steps(61.0, 179.0, 119)].concat();
    let dropped = [steps(0.0, 40.0, 81), steps(44.0, 180.0, 273)].concat();
    let repeated = [steps(0.0, 180.0, 181), steps(20.0, 70.0, 51), steps(20.0, 70.0, 51)].concat();
    for angles in [crowded, dropped, repeated, steps(90.0, -140.0, 300), steps(0.0, 360.0, 361)] {
        check_slice(&angles, 128, 61.75, 128, "");
    }
    let wedge = project(&[], &steps(0.0, 140.0, 141), [1, 32], 16.0, 0.0);
    let method = Declaration::of::<crate::reconstruction::reconstruct::Reconstruct>();
    assert!(Trial::new(&method, r#"{"center": 16}"#, &wedge).unwrap().description.notices[0].contains("40.0°"));
}

#[test]
fn a_half_acquisition_is_reconstructed_whole() {
    check_slice(&steps(0.0, 360.0, 401), 80, 10.25, 138, "");
    check_slice(&steps(0.0, 359.0, 360), 80, 70.0, 141, "");
    check_slice(&steps(0.0, 358.0, 180), 50, 41.25, 83, r#", "algorithm": "cgls""#);
}

#[test]
fn padding_flattens_a_wide_sample_and_the_pixel_size_sets_the_unit() {
    let mut scan = project(&[[0.01, 80.0, 0.0, 0.0, 0.0]], &steps(0.0, 180.0, 181), [1, 100], 49.5, 0.0);
    let profile = |parameters: &str, scan: &Sample| {
        run("reconstruct", parameters, scan).map(|outcome| [50, 94].map(|column| outcome.data[[50, 0, column]]))
    };
    let padded = profile(r#"{"center": null}"#, &scan).unwrap();
    // What lies outside the field is only guessed at, which shows most near the rim.
    assert!((padded[0] - 0.01).abs() < 0.0005 && (padded[1] - 0.01).abs() < 0.0015, "{padded:?}");
    assert!(profile(r#"{"center": null, "pad": 0}"#, &scan).unwrap()[1] > 0.015, "the rim is bright without padding");
    let per_cm = r#"{"center": null, "per": "cm"}"#;
    assert_eq!(profile(per_cm, &scan).unwrap_err().parameter.as_deref(), Some("pixel_size"));
    scan.scan.physics.pixel_size = Some(5e-6);
    assert!((profile(per_cm, &scan).unwrap()[0] / padded[0] - 2000.0).abs() < 0.01);
}

/// Grains in a rod of this radius, between two heights.
fn grains(radius: f64, [low, high]: [f64; 2]) -> Vec<[f64; 5]> {
    let grain = |index: usize| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|part| scatter(4 * index + part + 1));
        let (distance, (sin, cos)) = (0.8 * radius * a.abs().sqrt(), (PI * b).sin_cos());
        [0.01, radius * (0.14 + 0.06 * c), distance * sin, distance * cos, low + (high - low) * d.abs()]
    };
    (0..24).map(grain).collect()
}

/// As counts, with noise and stripes.
fn measured(mut scan: Sample) -> Sample {
    let (_, rows, columns) = scan.data.dim();
    let gain = |row: usize, column: usize| 5000.0 * (1.0 + 0.2 * scatter(7 + row * columns + column));
    for ((view, row, column), value) in scan.data.indexed_iter_mut() {
        let errors = 0.02 * scatter((view * rows + row) * columns + column) + 0.02 * scatter(column + 99);
        *value = (100.0 + gain(row, column) * (f64::from(-*value).exp() + errors)) as f32;
    }
    let flat = Array2::from_shape_fn([rows, columns], |(row, column)| (100.0 + gain(row, column)) as f32);
    Sample { fields: Fields::new(Array2::from_elem([rows, columns], 100.0).into(), flat.into()), ..scan }
}

fn axis(scan: &Sample) -> [f64; 3] {
    let found = run("find_center", "{}", scan).unwrap().side_outputs;
    ["cor", "tilt", "confidence"].map(|name| found[name].as_f64().unwrap())
}

#[test]
fn the_axis_is_found_in_raw_counts_wherever_it_is() {
    let mut shuffled = steps(-90.0, 90.0, 181);
    shuffled.rotate_left(50);
    for (angles, centre, radius) in [
        (steps(0.0, 180.0, 181), 103.3, 80.0),
        (steps(0.0, 179.0, 180), 40.6, 80.0),
        (steps(200.0, 0.0, 150), 171.0, 70.0),
        (shuffled, 90.2, 220.0),
        (steps(0.0, 360.0, 240), 97.8, 80.0),
        (steps(0.0, 359.0, 360), 18.4, 170.0),
        (steps(0.0, 360.0, 361), 184.9, 170.0),
    ] {
        let [found, tilt, confidence] =
            axis(&measured(project(&grains(radius, [-5.0, 5.0]), &angles, [3, 200], centre, 0.0)));
        assert!((found - centre).abs() < 0.5 && tilt == 0.0 && confidence > 0.5, "{found} for {centre}: {confidence}");
    }
}

#[test]
fn empty_rows_do_not_mislead_and_noise_gives_no_confidence() {
    let angles = steps(0.0, 180.0, 61);
    let [found, _, confidence] =
        axis(&measured(project(&grains(40.0, [-42.0, -38.0]), &angles, [100, 120], 66.4, 0.0)));
    assert!((found - 66.4).abs() < 0.5 && confidence > 0.5, "{found}: {confidence}");
    for rows in [1, 2, 40] {
        assert!(axis(&measured(project(&[], &angles, [rows, 120], 0.0, 0.0)))[2] < 0.5);
    }
    for shape in [[1, 1], [2, 3], [4, 50]] {
        assert_eq!(axis(&project(&[], &angles, shape, 0.0, 0.0)), [(shape[1] - 1) as f64 / 2.0, 0.0, 0.0]);
    }
    let short = project(&[], &steps(0.0, 120.0, 61), [1, 50], 0.0, 0.0);
    assert!(run("find_center", "{}", &short).unwrap_err().message.contains("60° short"));
}

#[test]
fn a_tilt_is_measured_and_straightened() {
    let (balls, angles) = (grains(60.0, [-60.0, 60.0]), steps(0.0, 180.0, 31));
    let upright = project(&balls, &angles, [128, 150], 70.3, 0.0).data.mapv(f64::from);
    for tilt in [-2.0, 0.6] {
        let tilted = project(&balls, &angles, [128, 150], 70.3, tilt);
        let [centre, found, _] = axis(&measured(tilted.clone()));
        assert!((centre - 70.3).abs() < 0.15 && (found - tilt).abs() < 0.12, "{centre} and {found} for {tilt}");
        let straight = run("correct_tilt", &format!(r#"{{"tilt": {tilt}, "center": 70.3}}"#), &tilted).unwrap().data;
        let error = |data: &Array3<f64>| (data - &upright).slice(s![.., 4..124, ..]).pow2().sum().sqrt();
        assert!(error(&straight) < 0.4 * error(&tilted.data.mapv(f64::from)));
    }
}

#[test]
fn flats_follow_the_beam_the_monitor_and_the_exposure() {
    let exposure = |time: f64, duration: f64| {
        let mut exposure = Exposure::default();
        (exposure.time, exposure.duration, exposure.monitor) = (time, Some(duration), Some(2.0 + time.sin()));
        exposure
    };
    let mut timeline = Timeline::default();
    timeline.projections = [1.0, 2.0, 7.0, 11.0, 19.0].map(|time| exposure(time, 0.5)).into();
    timeline.flats = [0.0, 10.0, 20.0].map(|time| exposure(time, 0.1)).into();
    // The beam tilts one way and then back.
    let counts = |at: &Exposure, column: usize, transmission: f64| {
        let beam = 1000.0 + 30.0 * column as f64 * (at.time - 10.0).abs();
        (50.0 + transmission * beam * at.duration.unwrap() * at.monitor.unwrap()) as f32
    };
    let data = Array3::from_shape_fn([5, 1, 4], |(view, _, x)| counts(&timeline.projections[view], x, 0.25 * x as f64));
    let mut scan = of(data, &steps(0.0, 180.0, 5));
    let flat = |at| Array2::from_shape_fn([1, 4], |(_, column)| counts(at, column, 1.0)).into();
    (scan.fields.series, scan.fields.dark) =
        (timeline.flats.iter().map(flat).collect(), Array2::from_elem([1, 4], 50.0).into());
    scan.fields.flat = scan.fields.series[1].clone();
    assert_eq!(run("flat_field", r#"{"monitor": true}"#, &scan).unwrap_err().parameter.as_deref(), Some("monitor"));
    scan.scan.timeline = Some(timeline.into());
    let error = |parameters: &str| {
        let data = run("flat_field", parameters, &scan).unwrap().data;
        data.indexed_iter().map(|((.., x), value)| (value - (0.25 * x as f64).max(1e-4)).abs()).fold(0.0, f64::max)
    };
    assert!(error(r#"{"monitor": true}"#) < 1e-6);
    assert!(error("{}") > 0.1 && error(r#"{"monitor": true, "exposure": false}"#) > 1.0);
}

#[test]
fn paganin_undoes_the_transport_of_intensity() {
    // 12.3984 keV is 1 Å. Propagation multiplies a ripple by 1 + λ z (δ/β) k² / 4π.
    let k = TAU / 32.0;
    let gain = 1.0 + 1e-10 * 0.05 * 40.0 / (4.0 * PI) * 2.0 * (k / 2e-6f64).powi(2);
    let ripple = |row: usize, column: usize| 0.05 * (k * row as f64).cos() * (k * column as f64).sin();
    let mut scan = of(Array3::from_shape_fn([1, 80, 90], |(_, y, x)| (0.7 + gain * ripple(y, x)) as f32), &[0.0]);
    (scan.scan.physics.pixel_size, scan.scan.physics.distance) = (Some(2e-6), Some(9.0));
    assert_eq!(run("paganin", "{}", &scan).unwrap_err().parameter.as_deref(), Some("energy"));
    scan.scan.physics.energy = Some(12.398_419);
    let data = run("paganin", r#"{"delta_beta": 40, "distance": 0.05}"#, &scan).unwrap().data;
    for (row, column) in (20..60).flat_map(|row| (20..70).map(move |column| (row, column))) {
        assert!((data[[0, row, column]] - 0.7 - ripple(row, column)).abs() < 1e-5);
    }
}

#[test]
fn paganin_and_the_tilt_allow_for_oblong_pixels() {
    // Pixels of 4 x 2 µm, so a ripple of 16 rows is as long as one of 32 columns.
    let k = TAU / 32.0;
    let gain = 1.0 + 1e-10 * 0.05 * 40.0 / (4.0 * PI) * 2.0 * (k / 2e-6f64).powi(2);
    let ripple = |row: usize, column: usize| 0.05 * (2.0 * k * row as f64).cos() * (k * column as f64).sin();
    let mut scan = of(Array3::from_shape_fn([1, 80, 90], |(_, y, x)| (0.7 + gain * ripple(y, x)) as f32), &[0.0]);
    scan.scan.physics.pixel_aspect = Some(2.0);
    let beam = r#"{"delta_beta": 40, "distance": 0.05, "pixel_size": 2, "energy": 12.398419}"#;
    let data = run("paganin", beam, &scan).unwrap().data;
    for (row, column) in (20..60).flat_map(|row| (20..70).map(move |column| (row, column))) {
        assert!((data[[0, row, column]] - 0.7 - ripple(row, column)).abs() < 1e-5);
    }

    // The height along an axis that leans by 2° must not change across a straightened row.
    let (sin, cos) = 2f64.to_radians().sin_cos();
    scan.data = Array3::from_shape_fn([1, 80, 90], |(_, y, x)| (2.0 * y as f64 * cos + x as f64 * sin) as f32);
    let tilt = (2.0 * sin / cos).atan().to_degrees();
    let data = run("correct_tilt", &format!(r#"{{"tilt": {tilt}, "center": 45}}"#), &scan).unwrap().data;
    assert!((data[[0, 40, 20]] - data[[0, 40, 70]]).abs() < 1e-3);
}

#[test]
fn rescaling_clips_the_stated_shares() {
    let mut scan = sample(DataType::F32);
    scan.data[[3, 3, 3]] = 1e9;
    let range = &run("find_percentiles", r#"{"low": 2, "high": 95}"#, &scan).unwrap().side_outputs["range"];
    let levels = run("rescale", &format!(r#"{{"range": {range}, "bits": 16}}"#), &scan).unwrap().data;
    let percent = |low: f64, high: f64| {
        100.0 * levels.iter().filter(|level| (low..=high).contains(level)).count() as f64 / levels.len() as f64
    };
    let shares = [percent(0.0, 0.0), percent(65_534.0, 65_535.0)];
    assert!((shares[0] - 2.0).abs() < 0.05 && (shares[1] - 5.0).abs() < 0.05, "{shares:?}");
}

#[test]
fn rings_go_and_a_dense_pin_stays() {
    let balls = [[0.01, 50.0, 8.0, -6.0, 0.0], [0.2, 9.0, -5.0, 12.0, 0.0]];
    let clean = project(&balls, &steps(0.0, 180.0, 91), [1, 160], 82.0, 0.0);
    let mut striped = clean.clone();
    for (column, offset) in [(5, 0.05), (45, -0.02), (46, -0.02), (101, 0.03), (120, 0.01)] {
        striped.data.slice_mut(s![.., .., column]).mapv_inplace(|value| value + offset);
    }
    let error = |data: Array3<f64>| (data - clean.data.mapv(f64::from)).pow2().mean().unwrap().sqrt();
    let [harm, left] = [&clean, &striped].map(|scan| error(run("remove_rings", "{}", scan).unwrap().data));
    let before = error(striped.data.mapv(f64::from));
    assert!(harm < 1e-3 && left < 0.3 * before, "{harm} of harm, and {left} left of {before}");
    assert!(
        run("remove_rings", "{}", &of(Array3::ones([9, 2, 1]), &[0.0; 9])).unwrap().data.iter().all(|&it| it == 1.0)
    );
}

/// What `find_center` logs as warnings, and its side outputs.
fn warnings_and_axis(scan: &Sample) -> (String, [f64; 3]) {
    let outcome = run("find_center", "{}", scan).unwrap();
    (
        outcome.warnings.join("\n"),
        ["cor", "tilt", "confidence"].map(|name| outcome.side_outputs[name].as_f64().unwrap()),
    )
}

/// A large ball with grains in it.
fn filled_ball() -> Vec<[f64; 5]> {
    [vec![[0.005, 58.0, 0.0, 0.0, 0.0]], grains(30.0, [-30.0, 30.0])].concat()
}

#[test]
fn the_tilt_does_not_depend_on_the_shape_of_the_sample() {
    let angles = steps(0.0, 180.0, 91);
    let tilted =
        |balls: &[[f64; 5]], tilt| warnings_and_axis(&measured(project(balls, &angles, [128, 150], 72.4, tilt)));
    for tilt in [2.0, -7.0] {
        let (_, [centre, found, confidence]) = tilted(&filled_ball(), tilt);
        assert!(
            (centre - 72.4).abs() < 0.15 && (found - tilt).abs() < 0.2 && confidence > 0.5,
            "{centre}, {found} for {tilt}"
        );
    }
    // Nothing shows the tilt of a plain ball.
    assert!(tilted(&filled_ball()[..1], 2.0).1[1].abs() < 0.9);
    let (warnings, [_, found, _]) = tilted(&filled_ball(), 13.0);
    assert!(found == 0.0 && warnings.contains("beyond the 10°"), "{found}: {warnings}");
}

#[test]
fn views_that_are_no_mirror_images_are_explained() {
    let (half, full, balls) = (steps(0.0, 180.0, 121), steps(0.0, 360.0, 241), grains(50.0, [-40.0, 40.0]));
    let scan = |balls: &[[f64; 5]], angles: &[f64]| project(balls, angles, [128, 128], 64.5, 0.0);
    let moved = |angles: &[f64], by: [f64; 5]| {
        let later: Vec<[f64; 5]> =
            balls.iter().map(|ball| std::array::from_fn(|index| ball[index] + by[index])).collect();
        let (mut scan, later) = (scan(&balls, angles), scan(&later, angles).data);
        scan.data.slice_mut(s![angles.len() / 2.., .., ..]).assign(&later.slice(s![angles.len() / 2.., .., ..]));
        scan
    };
    let mut leaning = scan(&balls, &full);
    for (mut view, angle) in leaning.data.outer_iter_mut().zip(&full) {
        let raised = |&[mu, radius, down, across, height]: &[f64; 5]| {
            [mu, radius, down, across, height + 0.3 * (down * angle.cos() + across * angle.sin())]
        };
        view.assign(&scan(&balls.iter().map(raised).collect::<Vec<_>>(), &[*angle]).data.index_axis(Axis(0), 0));
    }
    for (scan, cause) in [
        (of(scan(&balls, &steps(0.0, 360.0, 121)).data, &half), "full turn is taken for a half"),
        (of(scan(&balls, &half).data.permuted_axes([0, 2, 1]).as_standard_layout().into_owned(), &half), "horizontal"),
        (moved(&half, [0.0, 0.0, 0.0, 0.0, 3.0]), "pixels along the axis"),
        (moved(&full, [0.0, 0.0, 3.0, 2.0, 0.0]), "about another column"),
        (leaning, "laminography"),
    ] {
        let (warnings, [_, tilt, confidence]) = warnings_and_axis(&measured(scan));
        assert!(warnings.contains(cause) && confidence < 0.5 && tilt == 0.0, "no {cause} in: {warnings}");
    }
    assert_eq!(warnings_and_axis(&measured(scan(&balls, &full))).0, "");
}

#[test]
fn a_polynomial_that_is_fitted_to_a_wedge_flattens_a_hardened_rod() {
    // Half of the beam is attenuated three times as strongly as the other half.
    let hardened = |path: f32| -(0.5 * (-0.5 * path).exp() + 0.5 * (-1.5 * path).exp()).ln();
    // Two steps of the wedge fix two coefficients.
    let [(a, p), (b, q)] = [0.8_f32, 1.8].map(|path| (path / hardened(path), hardened(path)));
    let second = (b - a) / (q - p);
    let mut scan = project(&[[0.025, 40.0, 0.0, 0.0, 0.0]], &steps(0.0, 180.0, 181), [1, 100], 49.5, 0.0);
    let profile = |scan: &Sample| {
        let slice = run("reconstruct", r#"{"center": null}"#, scan).unwrap().data;
        [50, 82].map(|column| slice[[50, 0, column]] / 0.025)
    };
    scan.data.mapv_inplace(hardened);
    assert!(profile(&scan)[0] < 0.92 * profile(&scan)[1]);
    let parameters = format!(r#"{{"coefficients": [{}, {second}]}}"#, a - second * p);
    scan.data = run("correct_hardening", &parameters, &scan).unwrap().data.mapv(|value| value as f32);
    assert!(profile(&scan).iter().all(|share| (share - 1.0).abs() < 0.015), "{:?}", profile(&scan));
    scan.scan.quantity = Some(Quantity::Transmission);
    assert!(run("correct_hardening", &parameters, &scan).is_err());
}
