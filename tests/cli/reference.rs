//! HTTomo's numbers: every case in tests/reference. `CASE=word` narrows them.

use std::path::Path;

use ndarray::{Array3, Axis};
use rayon::prelude::*;
use serde_json::{Map, Value};

use crate::harness::{Bench, Outcome, h5, relative_error, repository};

#[test]
fn every_case_gives_what_httomo_gave() {
    let wanted = std::env::var("CASE").unwrap_or_default();
    let folders = repository("tests/reference/cases").read_dir().unwrap().map(|case| case.unwrap().path());
    let cases: Vec<_> = folders.filter(|case| case.file_name().unwrap().to_str().unwrap().contains(&wanted)).collect();
    let failed: Vec<_> = cases.par_iter().filter(|case| std::panic::catch_unwind(|| check(case)).is_err()).collect();
    assert!(!cases.is_empty() && failed.is_empty(), "{failed:#?}");
}

fn check(folder: &Path) {
    let case: Value = serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap();
    let (bench, input) = (Bench::new(), repository("tests/reference/inputs").join(case["input"].as_str().unwrap()));
    let mut command = bench.command(1);
    command.current_dir(folder).arg("run").arg(input).arg("pipeline.yaml").arg(bench.path(""));
    let outcome = bench.finish(command.args(["--output-folder-name", "run"]), "run").succeeded();
    for name in std::fs::read_to_string(folder.join("tree.txt")).unwrap_or_default().split_whitespace() {
        assert!(outcome.folder.join(name).exists(), "{name}");
    }
    let tolerance = case["tolerance"].as_f64().unwrap();
    match case["side_outputs"].as_object() {
        Some(expected) => compare_side_outputs(&outcome, expected, tolerance),
        None => compare_volume(&outcome, &case, folder, tolerance),
    }
}

fn compare_side_outputs(outcome: &Outcome, expected: &Map<String, Value>, tolerance: f64) {
    let results = outcome.results();
    let mut outputs = results["steps"].as_array().unwrap().iter().map(|step| &step["side_outputs"]);
    let found = outputs.find(|outputs| outputs.get("cor").is_some()).unwrap();
    for (name, value) in expected {
        // The cases use the names that their pipelines publish.
        let own = &found[if name == "centre_of_rotation" { "cor" } else { name }];
        let is_near = |number: f64| (own.as_f64().unwrap() - number).abs() <= tolerance;
        assert!(value.as_f64().map_or(value == own, is_near), "{name} is {own}, and should be {value}");
    }
}

fn compare_volume(outcome: &Outcome, case: &Value, folder: &Path, tolerance: f64) {
    let parts: Vec<&str> = case["result"].as_str().unwrap().split('*').collect();
    let name = outcome.files("").into_iter().find(|name| parts.iter().all(|part| name.contains(part))).unwrap();
    let file = h5().open(folder.join(case["expected"].as_str().unwrap_or("expected.h5"))).unwrap();
    let (recorded, written) = (file.dataset("data").unwrap(), outcome.result(&name).dataset("data").unwrap());
    let numbers = |name: &str| recorded.attr(name).ok().map(|values| values.read_raw::<usize>().unwrap());
    assert_eq!(Some(written.shape()), numbers("shape"));
    assert_eq!(written.dtype().unwrap(), recorded.dtype().unwrap());

    let (mut found, expected): (Array3<f64>, Array3<f64>) = (written.read().unwrap(), recorded.read().unwrap());
    let mut region = compared_region(case, found.dim().into());
    if let Some((axis, indices)) = numbers("axis").zip(numbers("indices")) {
        (found, region) = (found.select(Axis(axis[0]), &indices), region.select(Axis(axis[0]), &indices));
    }
    let pairs = || found.iter().zip(&expected).zip(&region).filter(|(_, inside)| **inside).map(|(pair, _)| pair);
    let error = relative_error(pairs());
    let gain = pairs().map(|(a, b)| a * b).sum::<f64>() / pairs().map(|(_, b)| b * b).sum::<f64>();
    assert!(error <= tolerance && (gain - 1.0).abs() < 0.03, "{}: error {error}, gain {gain}", folder.display());
}

fn compared_region(case: &Value, shape: [usize; 3]) -> Array3<bool> {
    let middle = (shape[0] - 1) as f64 / 2.0;
    let radius = case["within_radius"].as_f64().map_or(f64::INFINITY, |radius| radius * shape[0] as f64 / 2.0);
    let borders = [0, 1, 2].map(|axis| case["skip_border"][axis].as_u64().unwrap_or(0) as usize);
    Array3::from_shape_fn(shape, |(y, row, x)| {
        let is_inner = |(axis, index): (usize, usize)| (borders[axis]..shape[axis] - borders[axis]).contains(&index);
        [y, row, x].into_iter().enumerate().all(is_inner) && (y as f64 - middle).hypot(x as f64 - middle) < radius
    })
}
