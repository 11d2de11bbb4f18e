use httomo_api::testing::{Trial, sample};
use httomo_api::*;

use super::binning::{AverageProjectionFrames, Downsample};
use super::distortion::DistortionCorrection;
use super::half_acquisition::{Sino360To180, TomopySino360To180};
use super::resample::DataResampler;
use super::seam::SeamBlend;

#[test]
fn later_steps_see_the_new_shape_and_angles() {
    let sample = sample(DataType::U16);
    for (method, parameters, shape, first_degrees) in [
        (Declaration::of::<Sino360To180>(), r#"{"overlap": 17, "side": "left"}"#, [60, 37, 300], 0.0),
        (Declaration::of::<Sino360To180>(), r#"{"overlap": -6.5, "side": "left"}"#, [60, 37, 306], 0.0),
        (Declaration::of::<TomopySino360To180>(), r#"{"overlap": 17}"#, [60, 37, 283], 0.0),
        (Declaration::of::<AverageProjectionFrames>(), "{}", [61, 37, 150], 0.75),
        (Declaration::of::<Downsample>(), r#"{"axis": 0, "level": 2}"#, [30, 37, 150], 2.25),
    ] {
        let output = Trial::new(&method, parameters, &sample).unwrap().description.output;
        assert_eq!((output.shape, output.angles.len()), (shape, shape[0]));
        assert!((output.angles[0].to_degrees() - first_degrees).abs() < 1e-9);
    }
}

#[test]
fn the_flat_field_cannot_follow_a_seam() {
    let mut sample = sample(DataType::U16);
    let seam = Trial::new(&Declaration::of::<SeamBlend>(), r#"{"overlap": 12, "seam_index": 72}"#, &sample);
    sample.scan = seam.unwrap().description.output;
    let flat_field = crate::methods().into_iter().find(|method| method.info.name == "dark_flat_field_correction");
    assert!(Trial::new(&flat_field.unwrap(), "{}", &sample).is_err_and(|error| error.message.contains("37 x 138")));
}

#[test]
fn an_error_points_at_its_parameter() {
    let sample = sample(DataType::F32);
    for (method, parameters, name) in [
        (Declaration::of::<SeamBlend>(), r#"{"overlap": 12}"#, "seam_index"),
        (Declaration::of::<SeamBlend>(), r#"{"overlap": 12, "seam_index": 140}"#, "overlap"),
        (Declaration::of::<Sino360To180>(), r#"{"overlap": 149, "side": "left"}"#, "overlap"),
        (Declaration::of::<DataResampler>(), r#"{"newshape": [9, 9], "axis": 2}"#, "axis"),
        (Declaration::of::<DistortionCorrection>(), "{}", "metadata_path"),
        (Declaration::of::<DistortionCorrection>(), r#"{"metadata_path": "."}"#, "metadata_path"),
        (Declaration::of::<DistortionCorrection>(), r#"{"xcenter": 7, "list_fact": [1]}"#, "ycenter"),
        (Declaration::of::<DistortionCorrection>(), r#"{"xcenter": 7, "ycenter": 7, "list_fact": []}"#, "list_fact"),
    ] {
        let error = Trial::new(&method, parameters, &sample).err().unwrap();
        assert_eq!(error.parameter.as_deref(), Some(name), "{error}");
    }
}
