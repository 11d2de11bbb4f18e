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

/// The attenuation of a line of two thin fibres, and the intensity behind it by Fresnel's integral. A wave of frequency k
/// turns by `spread` times k².
fn propagated(delta_beta: f64, spread: f64) -> [Vec<f64>; 2] {
    const LEN: usize = 400;
    let fibre = |at: usize, middle: f64, width: f64| 4e-4 * (-0.5 * ((at as f64 - middle) / width).powi(2)).exp();
    let attenuation: Vec<f64> = (0..LEN).map(|at| fibre(at, 190.0, 1.5) + fibre(at, 215.0, 5.0)).collect();
    // Values are pairs of a size and a phase.
    let transform = |values: &[[f64; 2]], sign: f64| -> Vec<[f64; 2]> {
        let bin = |bin: usize| {
            let terms = values
                .iter()
                .enumerate()
                .map(|(at, [size, phase])| (size, phase + sign * TAU * (at * bin) as f64 / LEN as f64));
            let [re, im] =
                terms.fold([0.0; 2], |[re, im], (size, phase)| [re + size * phase.cos(), im + size * phase.sin()]);
            [re.hypot(im) / (LEN as f64).sqrt(), im.atan2(re)]
        };
        (0..LEN).map(bin).collect()
    };
    let mut spectrum =
        transform(&Vec::from_iter(attenuation.iter().map(|p| [(-p / 2.0).exp(), -delta_beta * p / 2.0])), -1.0);
    for (bin, [_, phase]) in spectrum.iter_mut().enumerate() {
        *phase -= spread * (TAU * bin.min(LEN - bin) as f64 / LEN as f64).powi(2);
    }
    [attenuation, transform(&spectrum, 1.0).iter().map(|[size, _]| size * size).collect()]
}

/// The relative error of the attenuation that a method retrieves at 20 keV and 1 µm.
fn retrieval_error(name: &str, distance: f64, more: &str) -> f64 {
    let [truth, intensity] = propagated(100.0, 6.199e-11 * distance / (4.0 * PI) / 1e-12);
    let image = Array3::from_shape_fn([1, 3, truth.len()], |(_, _, column)| intensity[column] as f32);
    let parameters = format!(r#"{{"pixel_size": 1, "distance": {distance}, "energy": 20{more}}}"#);
    let found = crate::tests::run(name, &parameters, &crate::tests::of(image, &[0.0])).unwrap().data;
    let errors = truth.iter().enumerate().map(|(column, truth)| (found[[0, 1, column]].ln() + truth).powi(2));
    (errors.sum::<f64>() / truth.iter().map(|truth| truth * truth).sum::<f64>()).sqrt()
}

#[test]
fn the_ctf_keeps_what_paganin_s_filter_blurs_and_an_unsharp_mask_restores_some() {
    let near = ["paganin", "ctf"].map(|name| retrieval_error(name, 0.02, ""));
    assert!(near.iter().all(|&error| error < 0.01), "{near:?}");
    let [paganin, ctf] = ["paganin", "ctf"].map(|name| retrieval_error(name, 0.4, ""));
    let sharpened = retrieval_error("paganin", 0.4, r#", "unsharp": 0.7"#);
    assert!(ctf < 0.03 && ctf < paganin / 2.5 && sharpened < paganin, "{ctf}, {paganin} and {sharpened}");
}

#[test]
fn the_unsharp_mask_raises_a_ripple_by_what_its_blur_takes_away() {
    let ripple =
        Array3::from_shape_fn([1, 3, 200], |(_, _, column)| (1.0 + 0.1 * (TAU * column as f64 / 10.0).cos()) as f32);
    let parameters = r#"{"pixel_size": 1, "distance": 0, "energy": 20, "unsharp": 0.7, "unsharp_sigma": 2}"#;
    let found = crate::tests::run("paganin", parameters, &crate::tests::of(ripple, &[0.0])).unwrap().data;
    let expected = 1.0 + 0.7 * (1.0 - (-0.5 * (2.0 * TAU / 10.0).powi(2)).exp());
    assert!(((found[[0, 1, 100]] - found[[0, 1, 105]]) / 0.2 - expected).abs() < 1e-3);
}
