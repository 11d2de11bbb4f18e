use httomo_api::testing::{Sample, Split, Trial, sample};
use httomo_api::{DataType, Pattern, Result};
use ndarray::{Array3, s};

/// Line integrals through the given rows of the sample, whose large ball attenuates by 0.006 per pixel.
fn sinograms(rows: std::ops::Range<usize>) -> Sample {
    let mut sample = sample(DataType::F32);
    sample.scan.shape[1] = rows.len();
    sample.data = sample.data.slice(s![.., rows, ..]).mapv(|transmission| -transmission.ln());
    sample
}

fn trial<'a>(name: &str, parameters: &str, sample: &'a Sample) -> Result<Trial<'a>> {
    let declaration = crate::methods().into_iter().find(|method| method.info.name == name).unwrap();
    Trial::new(&declaration, parameters, sample)
}

fn volume(name: &str, parameters: &str, sample: &Sample) -> Array3<f64> {
    trial(name, parameters, sample).unwrap().run_whole().unwrap().data
}

#[test]
fn every_name_gives_attenuation_per_pixel_at_the_size_asked_for() {
    let sample = sinograms(18..19);
    for (name, parameters, size) in [
        ("CGLS3d_tomobar", r#""iterations": 8, "detector_pad": 7, "recon_size": 91"#, 91),
        ("FISTA3d_tomobar", r#""iterations": 8, "data_fidelity": "KL", "regularisation_iterations": 3"#, 150),
        ("ADMM3d_tomobar", r#""detector_pad": 9, "recon_size": 80, "regularisation_iterations": 3"#, 80),
        ("OSEM3d_tomobar", r#""iterations": 2, "regularisation_iterations": 3"#, 150),
        ("recon", r#""algorithm": "sirt", "num_iter": 25"#, 150),
        ("recon", r#""algorithm": "mlem", "num_iter": 15"#, 150),
    ] {
        let volume = volume(name, &format!(r#"{{"center": 77, {parameters}}}"#), &sample);
        assert_eq!(volume.dim(), (size, 1, size));
        // Beside the axis, which a stripe puts a ring around.
        let mean = volume.slice(s![size / 2 - 6..size / 2 + 6, 0, size / 2 - 26..size / 2 - 14]).mean().unwrap();
        assert!((mean / 0.006 - 1.0).abs() < 0.1, "{name} with {parameters} gives {mean}");
    }
}

#[test]
fn strong_regularisation_hides_a_cut() {
    let sample = sinograms(0..37);
    let parameters = r#"{"center": 77, "recon_size": 48, "iterations": 2, "subsets_number": 4,
        "regularisation_parameter": 0.002, "regularisation_iterations": 6}"#;
    let trial = trial("FISTA3d_tomobar", parameters, &sample).unwrap();
    assert!(trial.description.halo(Pattern::Sinogram) < 18);
    let whole = trial.run_whole().unwrap().data;
    let halves = trial.run(Split { pattern: Pattern::Sinogram, length: 19, threads: 2 }, None).unwrap().data;
    assert!(
        (halves - &whole).slice(s![.., 18..20, ..]).pow2().sum() < 1e-6 * whole.slice(s![.., 18..20, ..]).pow2().sum()
    );
}

#[test]
fn the_metric_finder_finds_the_axis() {
    let sample = sinograms(27..28);
    let parameters = r#"{"range": 3, "step": 1, "squared_mask_x_y_size": [75, 75, 90], "metric_type": "entropy", "gaussian_filter_sigma": 1}"#;
    let found = trial("find_center_metric_recon", parameters, &sample).unwrap().run_whole().unwrap().side_outputs;
    assert!((found["cor"].as_f64().unwrap() - 77.0).abs() <= 1.0, "{found:?}");
}

#[test]
fn what_cannot_be_meant_is_refused_by_name() {
    let sample = sinograms(0..1);
    for (name, parameter, rest) in [
        ("FISTA3d_tomobar", "subsets_number", r#"122, "center": 77"#),
        ("ADMM3d_tomobar", "data_fidelity", r#""SWLS", "center": 77"#),
        ("recon", "ind_block", r#"[0, 1], "algorithm": "osem", "center": 77"#),
        ("find_center_metric_recon", "step", "1e-9"),
        ("find_center_metric_recon", "squared_mask_x_y_size", "[900, 75, 50]"),
        ("find_center_metric_recon", "save_recon_tiff", r#""../elsewhere""#),
    ] {
        let error = trial(name, &format!(r#"{{"{parameter}": {rest}}}"#), &sample).err().unwrap();
        assert_eq!(error.parameter.as_deref(), Some(parameter));
    }
}
