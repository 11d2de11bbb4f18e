use std::f64::consts::{PI, TAU};

use httomo_api::testing::{Trial, sample};
use httomo_api::{DataType, Scan};
use ndarray::Array3;

const WAVELENGTH_PIXELS: f64 = 64.0;

/// What is left of a ripple across the columns, far from the edges, and the rows that the method says it reads.
fn damping(module: &str, name: &str, parameters: &str) -> (f64, usize) {
    let mut ripple = sample(DataType::F32);
    ripple.scan = Scan::new([1, 511, 1025], DataType::F32, [0.0].into());
    ripple.data = Array3::from_shape_fn(ripple.scan.shape, |(_, _, column)| {
        (1.0 + 0.1 * (TAU * column as f64 / WAVELENGTH_PIXELS).cos()) as f32
    });
    let mut methods = super::methods().into_iter();
    let method = methods.find(|method| method.info.name == name && method.info.modules == [module]).unwrap();
    let trial = Trial::new(&method, parameters, &ripple).unwrap();
    let data = trial.run_whole().unwrap().data;
    let [crest, trough] = [512, 544].map(|column| data[[0, 255, column]]);
    let swing = if name == "retrieve_phase" { crest - trough } else { (-crest).exp() - (-trough).exp() };
    (swing / 0.2, trial.description.row_reach.unwrap())
}

#[test]
fn each_name_has_its_strength() {
    // Paganin's decay length in pixels for 20 keV, 0.1 m, 1 µm and a δ/β of 100.
    let physical = (6.199e-11 * 0.1 * 100.0 / (4.0 * PI)).sqrt() / 1e-6;
    let metres = r#"{"pixel_size": 1, "distance": 0.1, "energy": 20, "ratio_delta_beta": 100}"#;
    let centimetres = r#"{"pixel_size": 1e-4, "dist": 10, "energy": 20, "alpha": 0.01}"#;
    let unpadded = r#"{"pixel_size": 1e-4, "dist": 10, "energy": 20, "alpha": 0.01, "pad": false}"#;
    for (module, name, parameters, decay) in [
        ("httomolibgpu.prep.phase", "paganin_filter_savu_legacy", metres, physical),
        ("httomolibgpu.prep.phase", "paganin_filter", metres, 2.0 * physical),
        ("httomolibgpu.prep.phase", "paganin_filter", r#"{"ratio_delta_beta": 0}"#, 0.0),
        ("httomolib.prep.phase", "paganin_filter", centimetres, 2.0 * physical),
        ("tomopy.prep.phase", "retrieve_phase", centimetres, physical / TAU),
        ("tomopy.prep.phase", "retrieve_phase", unpadded, physical / TAU),
    ] {
        let (left, reach) = damping(module, name, parameters);
        let expected = 1.0 / (1.0 + (decay * TAU / WAVELENGTH_PIXELS).powi(2));
        assert!((left / expected - 1.0).abs() < 0.01, "{module}.{name} leaves {left}, not {expected}");
        assert!(reach as f64 >= 6.9 * decay);
    }
}
