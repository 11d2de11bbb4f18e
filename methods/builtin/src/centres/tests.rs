use std::f64::consts::{PI, TAU};

use httomo_api::testing::{Sample, Trial, sample};
use httomo_api::*;
use ndarray::{Array2, Array3, Axis, s};

use super::half_acquisition::{FindCenter360, rival_axis};
use super::phase_correlation::FindCenterPc;
use super::vo::{FindCenterVo, TomopyFindCenterVo};

/// One row of three discs, seen over `turn` with the axis at column `axis`.
fn discs([angles, columns]: [usize; 2], turn: f64, axis: f64) -> Sample {
    let angle = |index: usize| turn * index as f64 / (angles - 1) as f64;
    let data = Array3::from_shape_fn([angles, 1, columns], |(index, _, column)| {
        let (sin, cos) = angle(index).sin_cos();
        let chord = |[radius, x, y]: [f64; 3]| {
            let across = (column as f64 - axis) / columns as f64 - x * cos - y * sin;
            (radius * radius - across * across).max(0.0).sqrt()
        };
        [[0.2, 0.02, 0.01], [0.05, 0.1, -0.06], [0.03, -0.05, 0.12]].map(chord).iter().sum::<f64>() as f32
    });
    let fields = Fields::new(Array2::zeros([1, columns]).into(), Array2::ones([1, columns]).into());
    Sample { scan: Scan::new([angles, 1, columns], DataType::F32, (0..angles).map(angle).collect()), data, fields }
}

fn find(finder: Declaration, parameters: &str, scan: &Sample) -> Result<SideOutputs> {
    Ok(Trial::new(&finder, parameters, scan)?.run_whole()?.side_outputs)
}

fn assert_near(found: &SideOutputs, name: &str, expected: f64, tolerance: f64) {
    assert!(found[name].as_f64().is_some_and(|value| (value - expected).abs() <= tolerance), "{found:?}");
}

#[test]
fn finders_of_a_half_turn_find_its_axis() {
    // Near the ends of so narrow a detector, the empty overlap scores best.
    let scan = discs([181, 129], PI, 70.5);
    for (finder, parameters) in [
        (Declaration::of::<FindCenterVo>(), r#"{"smin": -20, "smax": 20}"#),
        (Declaration::of::<FindCenterVo>(), r#"{"cor_initialisation_value": 72, "smin": -4, "smax": 4, "step": 0.1}"#),
        (Declaration::of::<TomopyFindCenterVo>(), r#"{"smin": -20, "smax": 20}"#),
        (Declaration::of::<FindCenterPc>(), "{}"),
        (Declaration::of::<FindCenterPc>(), r#"{"tol": 0.1, "rotc_guess": 68}"#),
    ] {
        assert_near(&find(finder, parameters, &scan).unwrap(), "cor", 70.5, 0.25);
    }
}

#[test]
fn binning_a_large_sinogram_keeps_the_axis() {
    for (shape, axis) in [([401, 2003], 1030.0), ([2001, 90], 40.0)] {
        assert_near(&find(Declaration::of::<FindCenterVo>(), "{}", &discs(shape, PI, axis)).unwrap(), "cor", axis, 0.5);
    }
}

#[test]
fn a_half_acquisition_gives_its_side_and_overlap() {
    for (axis, side) in [(12.0, "left"), (87.0, "right")] {
        let found =
            find(Declaration::of::<FindCenter360>(), r#"{"denoise": false}"#, &discs([241, 100], TAU, axis)).unwrap();
        assert_eq!(found["side"], side);
        assert_near(&found, "overlap", 25.0, 0.2);
    }
}

#[test]
fn only_a_wrong_overlap_has_a_rival() {
    for axis in [30.0, 368.5] {
        let mut sinogram = discs([241, 400], TAU, axis).data.remove_axis(Axis(1));
        sinogram.column_mut(200).mapv_inplace(|value| value + 1.0);
        let half_turns = [sinogram.slice(s![..121, ..]), sinogram.slice(s![120.., ..])];
        assert_eq!(rival_axis(half_turns, axis), None);
        for wrong in [399.0 - axis, axis + 15.0, 200.0] {
            assert_eq!(rival_axis(half_turns, wrong), Some(axis));
        }
    }
    assert_eq!(rival_axis([Array2::ones([1, 14]).view(); 2], 3.0), None);
}

#[test]
fn a_search_that_cannot_be_meant_is_refused() {
    let mut scan = sample(DataType::F32);
    let blamed =
        |parameters, scan: &Sample| find(Declaration::of::<FindCenterVo>(), parameters, scan).unwrap_err().parameter;
    for (parameters, name) in [
        (r#"{"ind": 37}"#, "ind"),
        (r#"{"smin": 5, "smax": -5}"#, "smin"),
        (r#"{"smin": 1200, "smax": 1300}"#, "smin"),
        (r#"{"cor_initialisation_value": 1280}"#, "cor_initialisation_value"),
    ] {
        assert_eq!(blamed(parameters, &scan).as_deref(), Some(name));
    }
    scan.data.fill(1.0);
    assert_eq!(blamed("{}", &scan).as_deref(), Some("ind"));
}
