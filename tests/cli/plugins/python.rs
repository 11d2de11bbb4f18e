//! Python functions.

use std::fs;
use std::time::{Duration, Instant};

use ndarray::{Array3, Axis, s};

use super::interpreter;
use crate::harness::{Bench, Outcome, repository, simulated};

const SHAPE: [usize; 3] = [31, 7, 48];
const MIB: usize = 1 << 20;

fn flags(more: &str) -> String {
    format!("--plugin {} --python {} {more}", repository("tests/cli/plugins/functions.py").display(), interpreter())
}

/// One saved step for each line, which holds its keys.
fn pipeline(steps: &[&str]) -> String {
    simulated(SHAPE)
        + &steps.iter().map(|keys| format!("- {{method: {keys}, save_result: true}}\n")).collect::<String>()
}

/// The data as loaded, and after each step.
fn volumes<const N: usize>(outcome: &Outcome) -> [Array3<f64>; N] {
    std::array::from_fn(|step| outcome.volume(&if step == 0 { "reducer".to_owned() } else { format!("task_{step}-") }))
}

#[test]
fn a_function_gets_its_halo_in_either_pattern() {
    let pipeline = pipeline(&[
        "identity, pattern: all",
        "neighbours, pattern: projection, halo: 1, dtype: float32, parameters: {axis: 0}",
        "neighbours, pattern: sinogram, halo: 1, parameters: {axis: auto}",
    ]);
    let bench = Bench::new();
    let outcome = bench.run("split", &pipeline, 3, &flags("--max-cpu-slices 2 --save-all")).succeeded();
    let [raw, same, along_angles, along_rows] = volumes(&outcome);
    assert!(same == raw && outcome.result("identity").dataset("data").unwrap().dtype().unwrap().is::<u16>());
    let neighbours = |data: &Array3<f64>, axis: usize| {
        let shifted = |by: isize| (0..SHAPE[axis]).map(|i| i.saturating_add_signed(by).min(SHAPE[axis] - 1)).collect();
        let [before, after]: [Vec<usize>; 2] = [-1, 1].map(shifted);
        data.select(Axis(axis), &before) + data.select(Axis(axis), &after)
    };
    assert!(along_angles == neighbours(&raw, 0) && along_rows == neighbours(&along_angles, 1));
    // The copy of the pipeline keeps the keys of its steps.
    let again = bench.run("again", &outcome.read("split.yaml"), 1, &flags("")).succeeded();
    assert!(again.volume("task_3-") == along_rows);
}

#[test]
fn darks_flats_and_angles_match_the_block_and_the_slice() {
    let bench = Bench::new();
    let expected = bench.run("built_in", &pipeline(&["normalize"]), 1, "").succeeded().volume("normalize");
    let expected = Array3::from_shape_fn(SHAPE, |at| expected[at] + at.0 as f64 * std::f64::consts::PI / 30.0);
    for (index, keys) in
        ["projection", "sinogram", "projection, slicewise: true", "sinogram, slicewise: yes"].iter().enumerate()
    {
        let pipeline = pipeline(&[&format!("correct, dtype: float32, pattern: {keys}")]);
        let result = bench.run(&index.to_string(), &pipeline, 1, &flags("--max-cpu-slices 3")).succeeded();
        assert!((result.volume("correct") - &expected).iter().all(|error| error.abs() < 1e-5), "{keys}");
    }
}

#[test]
fn the_decorator_declares_shapes_types_and_side_outputs() {
    let pipeline = pipeline(&[
        "widen, slicewise: true",
        "find_peak, id: task_2",
        "scale, pattern: all, dtype: float32, parameters: {factor: '${{task_2.side_outputs.peak}}'}",
        "options, pattern: all, parameters: {offset: 4}",
    ]);
    let bench = Bench::new();
    let outcome = bench.run("run", &pipeline, 2, &flags("--max-cpu-slices 3 --save-all")).succeeded();
    let [raw, wide, _, scaled, raised] = volumes(&outcome);
    assert!(wide == Array3::from_shape_fn([31, 7, 144], |(view, row, x)| (raw[[view, row, x / 3]] / 256.0).floor()));
    let peak = scaled.slice(s![.., 1..4;2, ..]).fold(0.0, |peak, &value| value.max(peak));
    assert!((peak - 1.0).abs() < 1e-6, "{peak}");
    assert!((raised - scaled).iter().all(|step| (step - 4.0).abs() < 1e-6));
}

#[test]
fn a_function_can_be_swept() {
    let steps = "- method: normalize\n- {method: scale, pattern: all, parameters: {factor: !Sweep [1, 2, 4]}}\n";
    let bench = Bench::new();
    let outcome = bench.run("run", &(simulated(SHAPE) + steps), 2, &flags("")).succeeded();
    let [single, fourfold] = [0, 2].map(|index| outcome.tiff(&format!("images_sweep_scale32bit_tif/0000{index}.tif")));
    assert_eq!(4.0 * single[[0, 40]], fourfold[[0, 40]]);
}

#[test]
fn a_function_of_algotom_agrees_with_the_built_in_one() {
    let bench = Bench::new();
    let run = |name: &str, keys: &str, ranks: usize, flags: &str| {
        let step = format!("remove_stripe_based_sorting, parameters: {{size: 5}}, module_path: {keys}");
        bench.run(name, &pipeline(&["normalize", &step]), ranks, flags).succeeded()
    };
    let flags = format!("--plugin algotom --python {}", interpreter());
    let theirs = run("theirs", "algotom.prep.removal, pattern: sinogram, slicewise: true", 2, &flags);
    let (before, theirs) = (theirs.volume("normalize"), theirs.volume("algotom-remove_stripe_based_sorting"));
    let ours = run("ours", "httomolibgpu.prep.stripe", 1, "").volume("sorting");
    // Equal counts may be sorted in either order.
    let differing = |other: &Array3<f64>| theirs.iter().zip(other).filter(|(a, b)| a != b).count();
    assert!(20 * differing(&ours) < differing(&before), "{} and {}", differing(&ours), differing(&before));
}

#[test]
fn failures_name_the_function_and_leave_no_result() {
    let bench = Bench::new();
    for (how, ranks, words) in [
        ("raise", 2, "ValueError: the sample fell off, at line"),
        ("crash", 2, "SIGABRT"),
        ("exit", 1, "SystemExit"),
        ("none", 1, "must return an array, not NoneType"),
        ("shape", 1, "returned the shape (31, 7, 47)"),
        ("float", 1, "add `dtype: float32`"),
        ("negative", 1, "which uint16 cannot hold"),
    ] {
        let pipeline = pipeline(&[&format!("misbehave, pattern: projection, parameters: {{how: {how}}}")]);
        let outcome = bench.run(how, &pipeline, ranks, &flags("")).refused(&["misbehave", words, "functions.py)"]);
        assert!(!outcome.text.contains("Traceback") && !outcome.files("").iter().any(|name| name.ends_with(".h5")));
    }
}

#[test]
fn mistakes_in_steps_are_found_before_the_run() {
    let bench = Bench::new();
    let mistakes = [
        ("identity", "needs a `pattern`"),
        ("identity, pattern: sinogramm", "Did you mean `sinogram`?"),
        ("identity, pattern: all, halo: -1", "`halo` must be a whole number"),
        ("identity, pattern: all, halo: 1, slicewise: true", "no `halo`"),
        ("scale, pattern: all, parameters: {factor: big}", "`factor` must be a number"),
        ("scale, pattern: all, parameters: {flats: 1}", "no parameter `flats`"),
        ("options, pattern: all, parameters: {limitt: 1}", "Did you mean `limit`?"),
        ("hoard, pattern: all", "`copies` has to be given"),
        ("widen, parameters: {times: 0.5}", "its `shape` must be three whole numbers"),
        ("find_peak, parameters: {rows: [7]}", "some of the 7 sinograms"),
        ("scal, module_path: functions", "Did you mean `scale`?"),
    ];
    bench.write("wrong.yaml", pipeline(&mistakes.map(|(step, _)| step)));
    bench.call(&format!("check wrong.yaml {}", flags(""))).refused(&mistakes.map(|(_, words)| words));
    bench.write("idle.yaml", pipeline(&["minus_log, halo: 2"]));
    bench.call("check idle.yaml").succeeded().says(&["`halo` has no effect"]);
}

#[test]
fn only_what_is_named_is_imported() {
    let (bench, python) = (Bench::new(), interpreter());
    fs::copy(repository("tests/cli/plugins/functions.py"), bench.path("functions.py")).unwrap();
    bench.write("pipeline.yaml", pipeline(&["identity, module_path: functions, pattern: all"]));
    bench.call(&format!("check pipeline.yaml --python {python}")).refused(&["--plugin"]);
    // A file may have the name of a module that Python has loaded.
    bench.write("other/json.py", "def keep(data): return data\n");
    bench.write("other/kit/__init__.py", "");
    bench.write("other/kit/part.py", "from numpy import sqrt\ndef halve(data): return data / 2\n");
    bench.write("other/test_json.py", "raise SystemExit\n");
    bench
        .call(&format!("check pipeline.yaml --plugin other --python {python}"))
        .refused(&["other/json.py", "other/kit"]);
    assert!(!bench.path("imported").exists());
    bench
        .call(&format!("methods --plugin other --python {python}"))
        .succeeded()
        .says(&["json\n  keep", "kit\n  halve"]);
    bench.write("kit.yaml", pipeline(&["sqrt, module_path: kit.part, pattern: all, dtype: float32"]));
    bench.call(&format!("plan kit.yaml --plugin other/kit --python {python}")).succeeded().says(&["sqrt (kit)"]);

    let page = bench.call(&format!("methods scale {}", flags(""))).succeeded();
    page.says(&["Multiplies every value.", "pattern: REQUIRED", "factor: 2.0"]);
    let schema = bench.command(1).arg("schema").args(flags("").split_whitespace()).output().unwrap().stdout;
    assert!(serde_json::from_slice::<serde_json::Value>(&schema).unwrap().to_string().contains("\"widen\""));

    bench.write("broken.py", "import absent_package\n");
    bench.call(&format!("methods --plugin broken.py --python {python}")).refused(&["broken.py", "'absent_package'"]);
    bench.call(&format!("methods --plugin absent --python {python}")).refused(&["absent", "no such package"]);
    bench.call("methods --plugin functions.py --python ./absent").refused(&["cannot start", "--python"]);
}

#[test]
fn a_run_is_not_resumed_with_other_code() {
    let (bench, pipeline) = (Bench::new(), pipeline(&["keep, pattern: all"]));
    bench.write("mine.py", "import helper\n__version__ = '2.5'\ndef keep(data): return data\n");
    bench.write("helper.py", "");
    let flags = format!("--plugin mine.py --python {}", interpreter());
    bench.run("run", &pipeline, 1, &flags).succeeded();
    bench.run("run", &pipeline, 1, &format!("{flags} --resume")).succeeded().says(&["already finished"]);
    bench.write("helper.py", "GAIN = 2\n");
    let of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    bench.run("run", &pipeline, 1, &format!("{flags} --resume")).refused(&[
        "plugins differ",
        "mine.py",
        "2.5",
        of_nothing,
    ]);
}

#[test]
fn the_worker_counts_towards_the_budget() {
    let bench = Bench::new();
    let hoard = |keys: &str| {
        let step = format!("- {{method: hoard, pattern: all, dtype: float32, parameters: {{copies: 30}}{keys}}}\n");
        simulated([40, 256, 512]) + &step
    };
    let mut running = bench
        .start(&mut bench.run_command("honest", &hoard(", memory_factor: 31"), 1, &flags("--max-memory 256M")), "");
    let mut peak = 0;
    while running.child.try_wait().unwrap().is_none() {
        let resident = |pid: u32| {
            let pages =
                fs::read_to_string(format!("/proc/{pid}/statm")).ok()?.split(' ').nth(1)?.parse::<usize>().ok()?;
            Some(4096 * pages)
        };
        peak = peak.max(running.family().into_iter().filter_map(resident).sum());
        std::thread::sleep(Duration::from_millis(5));
    }
    running.wait().succeeded();
    assert!((128 * MIB..=256 * MIB).contains(&peak), "{} MiB", peak / MIB);
    bench
        .run("greedy", &hoard(""), 1, &flags("--max-memory 256M"))
        .refused(&["over its memory budget", "memory_factor"]);
    bench.run("small", &hoard(""), 1, &flags("--max-memory 70M")).refused(&["too small"]);
}

#[test]
fn the_worker_ends_when_its_rank_is_killed() {
    let bench = Bench::new();
    let pipeline = pipeline(&["misbehave, pattern: all, parameters: {how: hang}"]);
    let mut running = bench.start(&mut bench.run_command("run", &pipeline, 1, &flags("")), "run");
    let wait_for = |what: &str, is_done: &dyn Fn() -> bool| {
        let started = Instant::now();
        while !is_done() {
            assert!(started.elapsed() < Duration::from_secs(60), "{what}");
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    wait_for("the function was not called", &|| bench.path("pid").exists());
    running.child.kill().unwrap();
    running.wait();
    // A process that has ended has no program, even before it is reaped.
    let program = format!("/proc/{}/exe", fs::read_to_string(bench.path("pid")).unwrap());
    wait_for("the worker lives on", &|| fs::read_link(&program).is_err());
}
