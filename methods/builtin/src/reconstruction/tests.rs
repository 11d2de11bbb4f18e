use std::f64::consts::PI;

use httomo_api::testing::{Sample, Trial, sample};
use httomo_api::{DataType, Result, Scan};
use ndarray::{Array2, Array3, Axis};

const CENTRE: f64 = 30.25;
/// From the axis, `[down, across]`.
const BLOB: [f64; 2] = [9.0, -6.0];

/// A Gaussian blob of peak 1, seen over `turn` radians.
fn blob(columns: usize, turn: f64) -> Sample {
    let (views, sigma) = (90, 4.0);
    let angles: Vec<f64> = (0..views).map(|view| turn * view as f64 / views as f64).collect();
    let mut blob = sample(DataType::F32);
    blob.data = Array3::from_shape_fn([views, 1, columns], |(view, _, column)| {
        let offset = column as f64 - CENTRE - BLOB[1] * angles[view].cos() + BLOB[0] * angles[view].sin();
        (sigma * (2.0 * PI).sqrt() * (-0.5 * (offset / sigma).powi(2)).exp()) as f32
    });
    blob.scan = Scan::new([views, 1, columns], DataType::F32, angles.into());
    blob
}

fn reconstruct(name: &str, parameters: &str, sample: &Sample) -> Result<Array2<f64>> {
    let method = super::methods().into_iter().find(|method| method.info.name == name).unwrap();
    Ok(Trial::new(&method, parameters, sample)?.run_whole()?.data.remove_axis(Axis(1)))
}

#[test]
fn each_family_has_its_scale_and_its_axis() {
    for (columns, turn) in [(64, PI), (61, -2.0 * PI)] {
        let (sample, middle, half) = (blob(columns, turn), (columns - 1) as f64 / 2.0, (columns / 2) as f64);
        for (name, parameters, scale, axis) in [
            ("FBP2d_astra", r#""center": 30.25, "recon_size": 50"#, 1.0, [24.5; 2]),
            ("FBP3d_tomobar", r#""center": 30.25, "detector_pad": 200"#, 1.88, [middle; 2]),
            ("LPRec3d_tomobar", r#""center": 30.25"#, 8.0 / PI, [half; 2]),
            (
                "LPRec3d_tomobar",
                r#""center": 30.25, "power_of_2_oversampling": false, "power_of_2_cropping": true"#,
                8.0 / PI,
                [half; 2],
            ),
            ("recon", r#""center": 30.25, "algorithm": "gridrec""#, 1.0, [middle.floor(), half]),
            ("recon", r#""center": 30.75, "algorithm": "fbp", "num_gridx": 51"#, 1.0, [25.0, middle]),
            (
                "recon",
                r#""center": 30.25, "algorithm": "gridrec", "filter_name": "custom", "filter_par": [0, 0.5, 1, 1.5]"#,
                2.0,
                [middle.floor(), half],
            ),
        ] {
            for ((i, j), value) in reconstruct(name, &format!("{{{parameters}}}"), &sample).unwrap().indexed_iter() {
                let distance = (i as f64 - axis[0] - BLOB[0]).hypot(j as f64 - axis[1] - BLOB[1]);
                let error = value / scale - (-0.5 * (distance / 4.0).powi(2)).exp();
                assert!(error.abs() < 0.015, "{name} {parameters} is off by {error} at {i}, {j} of {columns}");
            }
        }
    }
}

#[test]
fn what_cannot_be_meant_is_refused() {
    let mut sample = blob(64, PI);
    for (name, parameters, culprit) in [
        ("FBP3d_tomobar", r#"{"center": 1280}"#, "center"),
        ("LPRec3d_tomobar", r#"{"center": 30, "recon_size": 65}"#, "recon_size"),
        ("FBP2d_astra", r#"{"center": 30, "filter_type": "tukey", "filter_parameter": 2}"#, "filter_parameter"),
        ("recon", r#"{"center": 30}"#, "algorithm"),
        ("recon", r#"{"center": 30, "algorithm": "gridrec", "sinogram_order": true}"#, "sinogram_order"),
        ("recon", r#"{"center": 30, "algorithm": "gridrec", "filter_name": "custom"}"#, "filter_par"),
    ] {
        assert_eq!(reconstruct(name, parameters, &sample).unwrap_err().parameter.as_deref(), Some(culprit));
    }
    for (angles, problem) in [(vec![0.5; 89], "89 angles"), (vec![f64::NAN; 90], "NaN"), (vec![0.0; 90], "same angle")]
    {
        sample.scan.angles = angles.into();
        assert!(reconstruct("FBP3d_tomobar", r#"{"center": 30}"#, &sample).unwrap_err().message.contains(problem));
    }
}

#[test]
fn tiny_scans_give_finite_images() {
    let mut tiny = sample(DataType::F32);
    for (views, columns) in [(1, 1), (2, 2), (3, 1), (1, 3)] {
        tiny.data = Array3::ones([views, 1, columns]);
        tiny.scan = Scan::new([views, 1, columns], DataType::F32, (0..views).map(|view| view as f64).collect());
        for name in ["FBP2d_astra", "FBP3d_tomobar", "LPRec3d_tomobar", "recon"] {
            let more = if name == "recon" { r#""algorithm": "gridrec""# } else { r#""detector_pad": true"# };
            for centre in ["null", "-1"] {
                let image = reconstruct(name, &format!(r#"{{"center": {centre}, {more}}}"#), &tiny).unwrap();
                assert!(image.iter().all(|value| value.is_finite()), "{name} on {views} x {columns}");
            }
        }
    }
}

#[test]
fn only_angles_that_need_weights_get_a_warning() {
    let method = super::methods().into_iter().find(|method| method.info.name == "FBP3d_tomobar").unwrap();
    for (half_turns, warns) in [(1.0, false), (1.02, false), (2.0, false), (1.5, true), (0.7, true)] {
        let sample = blob(64, half_turns * PI);
        let notices = Trial::new(&method, r#"{"center": 30}"#, &sample).unwrap().description.notices;
        assert_eq!(notices.iter().any(|notice| notice.contains("weights all views alike")), warns, "{half_turns}");
    }
}
