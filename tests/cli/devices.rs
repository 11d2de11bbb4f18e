//! Runs on an OpenCL device. PoCL will do, and runs the real host code and kernels.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Bench, Outcome, relative_error, simulated};

const SHAPE: [usize; 3] = [121, 20, 150];
const DEVICE: &str = "--device opencl";
const STEPS: &str = "\
- {method: remove_outlier, parameters: {dif: 1000}}
- method: dark_flat_field_correction
- method: minus_log
- {method: LPRec3d_tomobar, parameters: {center: 78}}
";

fn results(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.read("results.json")).unwrap()
}

/// The methods of the steps that ran on the CPU.
fn on_cpu(outcome: &Outcome) -> Vec<String> {
    let steps = results(outcome)["steps"].as_array().unwrap().clone();
    steps.iter().filter(|step| step["device"] == "cpu").map(|step| step["method"].as_str().unwrap().into()).collect()
}

fn of_sections(outcome: &Outcome, key: &str) -> Vec<usize> {
    let sections = results(outcome)["sections"].as_array().unwrap().clone();
    sections.iter().map(|section| section[key].as_u64().unwrap() as usize).collect()
}

fn amount_needed(refusal: &Outcome) -> String {
    refusal.text.split("needs ").nth(1).unwrap().split("iB").next().unwrap().replace(' ', "")
}

#[test]
fn blocks_stay_on_the_device_and_any_split_gives_the_same_bits() {
    let (bench, pipeline, [views, rows, columns]) = (Bench::new(), simulated(SHAPE) + STEPS, SHAPE);
    let whole = bench.run("whole", &pipeline, 1, DEVICE).succeeded();
    assert_eq!(on_cpu(&whole), [""; 0]);
    assert_eq!(of_sections(&whole, "uploaded_bytes"), [2 * views * rows * columns]);
    assert_eq!(of_sections(&whole, "downloaded_bytes"), [4 * rows * columns * columns]);
    assert!(results(&whole)["kernels"].as_array().unwrap().iter().any(|kernel| kernel["name"] == "minus_log"));
    let (expected, cpu) = (whole.volume("LPRec"), bench.run("cpu", &pipeline, 1, "").succeeded());
    let error = relative_error(expected.iter().zip(&cpu.volume("LPRec")));
    assert!(error > 0.0 && error < 1e-3, "{error}");
    assert!(
        bench.run("split", &pipeline, 3, &format!("{DEVICE} --max-cpu-slices 3")).succeeded().volume("LPRec")
            == expected
    );

    let refusal = bench
        .run("small", &pipeline, 1, &format!("{DEVICE} --max-device-memory 8K"))
        .refused(&["device memory budget"]);
    assert!(!refusal.folder.exists());
    let flags = format!("{DEVICE} --max-device-memory {}", amount_needed(&refusal));
    bench
        .call(&format!("plan whole.yaml {flags}"))
        .succeeded()
        .says(&["minus_log (httomolibgpu), on the device", "limited by the device's memory"]);
    let tight = bench.run("tight", &pipeline, 1, &flags).succeeded();
    let mib: usize = amount_needed(&refusal).trim_end_matches('M').parse().unwrap();
    assert!((1..=mib << 20).contains(&of_sections(&tight, "device_peak_bytes")[0]));
    assert!(of_sections(&tight, "block_length")[0] < rows && tight.volume("LPRec") == expected);

    bench.run("whole", &pipeline, 1, "--resume").refused(&["--device"]);
}

#[test]
fn cpu_methods_saves_and_stores_work_between_device_methods() {
    let steps = "\
- {method: dark_flat_field_correction, save_result: true, parameters: {upper_bound: 0.6, clipping_warning: true}}
- {method: gaussian_filter, parameters: {sigma: 1, axis: 0}}
- {method: minus_log, save_result: true}
- {method: remove_outlier, parameters: {dif: 0.01}}
- method: remove_stripe_ti
- method: minus_log
- method: calculate_stats
- {method: rescale_to_int, save_result: true}
";
    let (bench, pipeline) = (Bench::new(), simulated(SHAPE) + steps);
    let cpu = bench.run("cpu", &pipeline, 1, "").succeeded();
    let device = bench.run("device", &pipeline, 2, &format!("{DEVICE} --max-cpu-slices 4")).succeeded();
    assert_eq!(on_cpu(&device), ["gaussian_filter", "remove_stripe_ti"]);
    for result in ["dark_flat", "minus_log", "rescale"] {
        let error = relative_error(device.volume(result).iter().zip(&cpu.volume(result)));
        assert!(error < 1e-3, "{result}: {error}");
    }
    let of_values = |outcome| results(outcome)["warnings"].to_string().matches("half or more of the values").count();
    assert_eq!(of_values(&device), of_values(&cpu));
}

#[test]
fn pictures_and_sweeps_are_taken_on_the_device() {
    let (bench, pipeline) = (
        Bench::new(),
        simulated(SHAPE) + "- method: dark_flat_field_correction\n- {method: minus_log, save_result: true}\n",
    );
    let greys = |name, flags: &str| {
        let outcome = bench.run(name, &pipeline, 1, &format!("--quick {flags}")).succeeded();
        let folder = outcome.files("").into_iter().find(|name| name.starts_with("images_quick")).unwrap();
        let images = outcome.files(&folder).into_iter().filter(|name| name.ends_with(".tif"));
        let values: Vec<f64> = images.flat_map(|name| outcome.tiff(&format!("{folder}/{name}"))).collect();
        (values, outcome)
    };
    let ((expected, _), (found, outcome)) = (greys("cpu", ""), greys("device", DEVICE));
    assert_eq!(found.len(), 3 * SHAPE[0] * SHAPE[2]);
    assert!(relative_error(found.iter().zip(&expected)) < 1e-5 && on_cpu(&outcome).is_empty());

    let swept = simulated(SHAPE) + &STEPS.replace("78", "!Sweep [76, 78, 80]");
    assert_eq!(on_cpu(&bench.run("sweep", &swept, 2, DEVICE).succeeded()), [""; 0]);
}

#[test]
fn values_without_a_logarithm_are_zeroed_and_counted_on_the_device() {
    let (bench, pipeline) =
        (Bench::new(), simulated(SHAPE) + "- method: minus_log\n- {method: minus_log, save_result: true}\n");
    let count = SHAPE.iter().product::<usize>();
    let outcome = bench.run("twice", &pipeline, 1, &format!("{DEVICE} --max-cpu-slices 50")).succeeded();
    assert!(outcome.volume("minus_log").iter().all(|&value| value == 0.0));
    outcome.says(&[&format!("{count} of {count} values were NaN or infinite")]);
}

#[test]
fn the_memory_budget_covers_the_driver_and_its_compiler() {
    let (bench, pipeline) = (Bench::new(), simulated(SHAPE) + "- {method: minus_log, save_result: true}\n");
    let needed = amount_needed(
        &bench.run("small", &pipeline, 1, &format!("{DEVICE} --max-memory 50M")).refused(&["memory budget"]),
    );
    let mut command = bench.run_command("enough", &pipeline, 1, &format!("{DEVICE} --max-memory {needed}"));
    command.env("XDG_CACHE_HOME", bench.path("cache")).env("POCL_CACHE_DIR", bench.path("pocl"));
    let peak = bench.finish(&mut command, "enough").succeeded().peak_bytes;
    assert!(peak <= needed.trim_end_matches('M').parse::<usize>().unwrap() << 20, "{peak} bytes under {needed}");
}

/// PoCL adds these flags to every compilation, and this one gives its logarithm another base.
#[test]
fn a_driver_that_gives_wrong_values_is_refused_and_its_verdict_is_remembered() {
    let (bench, pipeline) = (Bench::new(), simulated(SHAPE) + "- {method: minus_log, save_result: true}\n");
    if !bench.call("devices").succeeded().text.lines().next().unwrap().contains("PoCL") {
        return;
    }
    let run = |flags: &str| {
        let mut command = bench.run_command("wrong", &pipeline, 1, DEVICE);
        command.env("XDG_CACHE_HOME", bench.path("cache")).env("POCL_CACHE_DIR", bench.path("pocl"));
        bench.finish(command.env("POCL_EXTRA_BUILD_FLAGS", flags), "wrong").refused(&["fails the self-test"])
    };
    assert!(!run("-D_cl_log=_cl_log2").folder.exists());
    run("");
}

#[test]
fn without_a_driver_auto_takes_the_cpu_and_gpu_says_what_is_missing() {
    let (bench, pipeline) = (Bench::new(), simulated(SHAPE) + "- {method: minus_log, save_result: true}\n");
    std::fs::create_dir(bench.path("vendors")).unwrap();
    let finish = |mut command: Command| bench.finish(command.env("OCL_ICD_VENDORS", bench.path("vendors")), "run");
    let run = |ranks, flags| finish(bench.run_command("run", &pipeline, ranks, flags));
    run(2, "--device gpu").refused(&["OpenCL has no driver"]);
    for flags in ["--device auto", "--gpu-id 0"] {
        assert_eq!(
            on_cpu(&run(1, flags).succeeded().says(&["the run is on the CPU", "OpenCL has no driver"])),
            ["minus_log"]
        );
    }
    run(1, "--device cpu --gpu-id 0 --max-device-memory 1G")
        .succeeded()
        .says(&["--gpu-id has no effect", "--max-device-memory has no effect"]);
    let mut devices = bench.command(1);
    devices.arg("devices");
    finish(devices).succeeded().says(&["There is no device"]);
}

#[test]
fn a_run_on_the_cpu_does_not_load_opencl() {
    let (bench, pipeline) = (Bench::new(), simulated(SHAPE) + "- {method: minus_log, save_result: true}\n");
    let loads = |flags| {
        let outcome = bench.finish(bench.run_command("run", &pipeline, 1, flags).env("LD_DEBUG", "files"), "run");
        outcome.succeeded().text.contains("libOpenCL")
    };
    assert!(!loads("") && loads(DEVICE));
}
