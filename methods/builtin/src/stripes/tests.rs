//! `correct_rings` and `measure_rings` on scans whose defects are known.

use std::f64::consts::PI;

use httomo_api::Quantity;
use httomo_api::testing::Sample;
use ndarray::{Array2, Array3, Axis, s};

use super::strength::STRONG;
use crate::tests::{of, run, scatter};

const SHAPE: [usize; 3] = [160, 24, 140];
const AXIS: f64 = 71.3;
const AT_AXIS: &str = r#"{"center": 71.3}"#;

/// `radius(row)` bounds a solid that is centred this far from the axis, where it lingers longest.
fn solid(offset: f64, radius: impl Fn(f64) -> f64) -> Array3<f32> {
    Array3::from_shape_fn(SHAPE, |(view, row, column)| {
        let across = column as f64 - AXIS - offset * (PI * view as f64 / SHAPE[0] as f64).sin();
        (0.02 * (radius(row as f64).powi(2) - across.powi(2)).max(0.0).sqrt()) as f32
    })
}

fn noisy(attenuation: Array3<f32>) -> Array3<f32> {
    let noise = (0..attenuation.len()).map(|index| 0.01 * scatter(index + 1) as f32).collect();
    attenuation + Array3::from_shape_vec(SHAPE, noise).unwrap()
}

fn scan(attenuation: Array3<f32>) -> Sample {
    of(attenuation, &Vec::from_iter((0..SHAPE[0]).map(|view| PI * view as f64 / SHAPE[0] as f64)))
}

fn distance(found: &Array3<f64>, truth: &Array3<f32>) -> f64 {
    (found - truth.mapv(f64::from)).pow2().sum().sqrt()
}

/// Makes a sound scan faulty.
type Fault = fn(&mut Sample);

#[test]
fn each_kind_of_defect_is_removed_from_attenuation_and_from_transmission() {
    let faults: [(&str, Fault, f64); 8] = [
        ("a band on the axis", |scan| scan.data.slice_mut(s![.., .., 64..79]).mapv_inplace(|p| p + 0.1), 0.25),
        ("a stripe that comes", |scan| scan.data.slice_mut(s![80.., .., 45]).mapv_inplace(|p| p + 0.1), 0.3),
        ("gains", |scan| scan.data.slice_mut(s![.., 1..;5, 30..110;13]).mapv_inplace(|p| 1.1 * p), 0.2),
        ("a stripe", |scan| scan.data.slice_mut(s![.., .., 50..54]).mapv_inplace(|p| p + 0.08), 0.25),
        (
            "a part of the scan",
            |scan| scan.data.slice_mut(s![40..110, 1..;5, 30..110;13]).mapv_inplace(|p| p + 0.1),
            0.45,
        ),
        ("a stuck pixel", |scan| scan.data.slice_mut(s![.., 9, 40]).fill(0.1), 0.25),
        ("dust", |scan| scan.data.slice_mut(s![.., 9..15, 94..101]).mapv_inplace(|p| p + 0.1), 0.3),
        (
            "a blemish",
            |scan| {
                scan.data.slice_mut(s![.., 5..17, 62..78]).mapv_inplace(|p| 1.1 * p);
                let is_dim = |row, column| (5..17).contains(&row) && (62..78).contains(&column);
                let flat =
                    Array2::from_shape_fn(
                        [SHAPE[1], SHAPE[2]],
                        |(row, column)| if is_dim(row, column) { 750.0 } else { 1000.0 },
                    );
                scan.fields.flat = flat.into();
            },
            0.15,
        ),
    ];
    let truth = noisy(solid(6.0, |_| 55.0));
    for (name, fault, allowed) in faults {
        let mut faulty = scan(truth.clone());
        fault(&mut faulty);
        let before = distance(&faulty.data.mapv(f64::from), &truth);
        let from_attenuation = run("correct_rings", AT_AXIS, &faulty).unwrap().data;
        faulty.data.mapv_inplace(|attenuation| (-attenuation).exp());
        faulty.scan.quantity = Some(Quantity::Transmission);
        let from_transmission = -run("correct_rings", AT_AXIS, &faulty).unwrap().data.ln();
        for left in [from_attenuation, from_transmission].map(|found| distance(&found, &truth) / before) {
            assert!(left < allowed, "{left} of the error from {name} is left");
        }
    }
}

#[test]
fn round_samples_on_and_near_the_axis_are_left_alone() {
    let ball = |radius: f64| move |row: f64| (radius.powi(2) - (row - 12.0).powi(2)).max(0.0).sqrt();
    let samples = [
        ("tube", solid(0.0, |_| 50.0) - solid(0.0, |_| 47.0)),
        ("tube beside the axis", solid(4.0, |_| 50.0) - solid(4.0, |_| 44.0)),
        ("pin", solid(3.0, |_| 6.0) * 5.0),
        ("ball", solid(0.0, ball(30.0))),
        ("cone", solid(0.0, |row| 10.0 + row)),
        ("grain", solid(4.0, |_| 55.0) + solid(0.0, ball(6.0))),
    ];
    for (name, sample) in samples {
        let sound = scan(noisy(sample.clone()));
        let harm = distance(&run("correct_rings", AT_AXIS, &sound).unwrap().data, &sound.data)
            / f64::from(sample.pow2().sum().sqrt());
        let rings = run("measure_rings", AT_AXIS, &sound).unwrap().side_outputs["rings"].as_f64().unwrap();
        assert!(harm < 0.01 && rings < STRONG[0], "the {name} changes by {harm}, and has rings of {rings}");
    }
}

#[test]
fn the_measured_rings_and_noise_are_those_of_the_slices() {
    let clean = solid(5.0, |_| 60.0);
    let stripes =
        Array2::from_shape_fn([SHAPE[1], SHAPE[2]], |(row, column)| 0.02 * scatter(row * 999 + column + 7) as f32);
    let slices = |data: &Array3<f32>| {
        run("reconstruct", r#"{"center": 71.3, "filter": "ramp"}"#, &scan(data.clone())).unwrap().data
    };
    // The mask leaves π / 4 of each slice.
    let share = |data: Array3<f32>| {
        ((slices(&data) - slices(&clean)).pow2().mean().unwrap() * 4.0 / PI).sqrt() * SHAPE[2] as f64 / 1.2
    };
    let found = run("measure_rings", AT_AXIS, &scan(noisy(&clean + &stripes))).unwrap().side_outputs;
    for (name, expected) in [("rings", share(&clean + &stripes)), ("noise", share(noisy(clean.clone())))] {
        let ratio = found[name].as_f64().unwrap() / expected;
        assert!((0.6..1.6).contains(&ratio), "{name} is {ratio} times the {expected} of the slices");
    }
}

#[test]
fn the_order_of_the_views_changes_nothing() {
    let mut sorted = scan(noisy(solid(6.0, |_| 55.0)));
    sorted.data.slice_mut(s![.., 7, 50]).mapv_inplace(|p| 1.1 * p);
    let order: Vec<usize> = (0..SHAPE[0]).map(|view| view * 61 % SHAPE[0]).collect();
    let mixed =
        of(sorted.data.select(Axis(0), &order), &Vec::from_iter(order.iter().map(|&view| sorted.scan.angles[view])));
    let [sorted, mixed] = [sorted, mixed].map(|scan| run("correct_rings", AT_AXIS, &scan).unwrap().data);
    assert!(sorted.select(Axis(0), &order) == mixed);
}
