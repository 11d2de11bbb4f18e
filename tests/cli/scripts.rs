//! What scripts use: `--set`, the JSON of `check` and `plan`, and the pipeline's copy.

use serde_json::{Value, json};

use crate::harness::{Bench, simulated};

const STEPS: &str =
    "- method: flat_field\n- method: minus_log\n- {method: reconstruct, id: last, parameters: {center: 9}}\n";

fn pipeline() -> String {
    simulated([40, 6, 64]) + STEPS
}

#[test]
fn settings_change_the_run_and_its_copy_repeats_it() {
    let bench = Bench::new();
    let expected = bench.run("whole", &pipeline().replace("center: 9", "center: 35, size: 40"), 1, "").succeeded();
    let flags = "--set last.center=1 --set last.center=35 --set reconstruct.size=40 --set task_2.save_result=true";
    let changed = bench.run("changed", &pipeline(), 2, flags).succeeded();
    let again = bench.run("again", &changed.read("changed.yaml"), 1, "").succeeded();
    for run in [changed, again] {
        assert!(run.volume("reconstruct") == expected.volume("reconstruct"));
        assert_eq!(run.volume("minus_log").dim(), (40, 6, 64));
    }
}

#[test]
fn a_setting_may_go_deeper_or_be_a_sweep() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 40 --rows 9 --columns 64").succeeded();
    let mut command = bench.run_command("swept", &format!("- method: standard_tomo\n{STEPS}"), 1, "--input scan.nxs");
    command.args(["--set", "standard_tomo.preview.detector_x.start=4", "--set", "last.center=!Sweep [30, 31.5]"]);
    let swept = bench.finish(&mut command, "swept").succeeded().says(&["9 x 60"]);
    let again = bench.run("again", &swept.read("swept.yaml"), 1, "").succeeded().says(&["9 x 60", "over 2 values"]);
    assert_eq!(again.results()["outputs"], swept.results()["outputs"]);
}

#[test]
fn a_wrong_setting_is_named() {
    let bench = Bench::new();
    bench.write("p.yaml", pipeline() + "- method: minus_log\n");
    for (setting, phrases) in [
        ("last.centre=3", &["--set last.centre: reconstruct: there is no parameter", "Did you mean `center`"][..]),
        ("last.center=999", &["--set last.center:", "off the detector"]),
        ("lst.center=3", &["no step has the id or the method `lst`", "Did you mean `last`"]),
        ("minus_log.x=3", &["2 steps have the method", "task_2, task_4"]),
        ("last.center", &["STEP.PARAMETER=VALUE"]),
        ("last.center=[1,", &["--set last.center:", "cannot be read"]),
    ] {
        bench.call(&format!("check p.yaml --set {setting}")).refused(phrases);
    }
}

#[test]
fn check_and_plan_speak_json() {
    let bench = Bench::new();
    bench.write("p.yaml", pipeline());
    let call = |arguments: &str| {
        let output = bench.command(1).args(arguments.split(' ')).output().unwrap();
        let found: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(found["valid"], output.status.success());
        found
    };
    assert_eq!(call("check --json p.yaml")["problems"], json!([]));
    assert_eq!(call("check --json absent.yaml")["valid"], false);
    let problem = &call("plan --json p.yaml --set last.size=0")["problems"][0];
    assert_eq!([&problem["setting"], &problem["line"]], [&json!("last.size=0"), &Value::Null]);
    let plan = call("plan --json p.yaml --ranks 2 --max-cpu-slices 2");
    let section = &plan["plans"][0]["sections"][0];
    assert_eq!([&section["block_length"], &section["steps"][2]["shape"]], [&json!(2), &json!([64, 6, 64])]);
    assert!(plan["peak_bytes"].as_u64() >= section["bytes"].as_u64() && plan["outputs"][0].is_string());
}
