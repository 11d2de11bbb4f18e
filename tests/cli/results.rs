//! What `results.json` holds.

use serde_json::{Value, json};

use crate::harness::{Bench, simulated};

const STEPS: &str = "\
- method: flat_field
- {method: find_center, id: axis}
- method: minus_log
- {method: reconstruct, parameters: {iterations: 3}}
- method: find_percentiles
- method: rescale
- method: save_to_images
";

fn members(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|each| each[name].clone()).collect()
}

#[test]
fn it_lists_the_pipeline_s_own_steps_and_what_they_made() {
    let (bench, pipeline) = (Bench::new(), simulated([61, 6, 64]) + STEPS);
    let outcome = bench.run("run", &pipeline, 2, "--max-cpu-slices 2 --save-snapshots").succeeded();
    let results = outcome.results();
    assert_eq!(json!([results["format_version"], results["status"], results["error"]]), json!([1, "finished", null]));
    let mut outputs: Vec<String> = serde_json::from_value(results["outputs"].clone()).unwrap();
    outputs.sort();
    assert_eq!(outputs, ["images8bit_tif", "pipeline_stages_snapshots", "task_4-httomo_rs-reconstruct-fbp.h5"]);
    assert!(results["warnings"][0].as_str().unwrap().contains("`iterations` has no effect"), "{results:#}");

    let steps = &results["steps"];
    let methods =
        ["flat_field", "find_center", "minus_log", "reconstruct", "find_percentiles", "rescale", "save_to_images"];
    assert_eq!((members(steps, "method"), members(steps, "device")), (json!(methods), json!(["cpu"; 7].to_vec())));
    assert!(steps.as_array().unwrap().iter().all(|step| step["seconds"].as_f64().unwrap() > 0.0), "{steps:#}");
    let found = steps[1]["side_outputs"].as_object().unwrap();
    assert!(
        steps[1]["id"] == "axis" && found.keys().eq(["confidence", "cor", "laminography_angle", "tilt"]),
        "{found:?}"
    );
    assert!((found["cor"].as_f64().unwrap() - 35.0).abs() < 0.5, "{found:?}");
    let last = results["sections"].as_array().unwrap().last().unwrap();
    let expected = json!({
        "pattern": "sinogram", "block_length": 2, "device_peak_bytes": 0, "uploaded_bytes": 0, "downloaded_bytes": 0,
    });
    assert_eq!(*last, expected);

    let quick = bench.run("quick", &pipeline, 1, "--quick").succeeded().results();
    assert_eq!(quick["outputs"], json!(["images_quick_reconstruct32bit_tif", "contact_sheet_reconstruct.png"]));
    assert_eq!(quick["steps"][1]["side_outputs"], steps[1]["side_outputs"]);
}

#[test]
fn a_file_of_that_name_is_replaced_only_if_a_run_wrote_it() {
    let (bench, pipeline) = (Bench::new(), simulated([9, 4, 32]) + "- {method: minus_log, save_result: true}\n");
    bench.write("mine/results.json", r#"{"status": "finished"}"#);
    let refusal = bench.run("mine", &pipeline, 1, "").refused(&["results.json, which no run has written"]);
    assert_eq!(refusal.read("results.json"), r#"{"status": "finished"}"#);
    bench.run("traced", &pipeline, 1, "--trace traced/../traced/results.json").refused(&["the run writes itself"]);
}

#[test]
fn a_resume_ends_with_the_status_finished() {
    let (bench, pipeline) = (Bench::new(), simulated([9, 4, 32]) + "- {method: minus_log, save_result: true}\n");
    let is_finished =
        |outcome: crate::harness::Outcome| outcome.read("results.json").contains(r#""status": "finished""#);
    assert!(!is_finished(
        bench.run("run", &pipeline, 1, "--monitor summary --monitor-output /dev/full").refused(&["--resume"])
    ));
    assert!(is_finished(bench.run("run", &pipeline, 1, "--resume").succeeded()));
    std::fs::remove_file(bench.path("run/results.json")).unwrap();
    assert!(is_finished(bench.run("run", &pipeline, 1, "--resume").succeeded()));
}
