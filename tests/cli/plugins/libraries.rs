//! Shared libraries.

use std::fs;

use super::{built_library, compile};
use crate::harness::{Bench, PROGRAM, repository, simulated};
use crate::launcher::mpirun;

pub const SHAPE: [usize; 3] = [31, 5, 48];
pub const SINK: &str = r#"{"role": "sink", "sinogram": {}, "folder": "marks"}"#;

pub fn probe(bench: &Bench, library: &str, flags: &[&str]) {
    compile(bench, &repository("tests/cli/plugins/probe.c"), library, flags);
}

pub fn described(method: &str, description: &str) -> String {
    format!("- {{method: {method}, parameters: {{as: '{description}'}}}}\n")
}

#[test]
fn built_in_methods_give_the_same_bits_as_a_plugin_and_on_many_threads() {
    // A halo, changed flats and angles, side outputs, a new shape and a new type.
    let steps = "\
- {method: remove_outlier, module_path: @httomolibgpu.misc.corr, parameters: {dif: 100}}
- {method: flat_field, module_path: @httomo_rs}
- {method: find_center_vo, module_path: @httomolibgpu.recon.rotation, parameters: {smin: -8, smax: 8}}
- {method: average_projection_frames, module_path: @httomolibgpu.misc.morph}
- {method: minus_log, module_path: @httomolibgpu.prep.normalize}
- {method: FBP3d_tomobar, module_path: @httomolibgpu.recon.algorithm}
- {method: calculate_stats, module_path: @httomo.methods}
- {method: rescale_to_int, module_path: @httomolib.misc.rescale, save_result: true}
";
    let (bench, pipeline) = (Bench::new(), simulated([91, 7, 64]) + steps);
    let built_in = bench.run("built_in", &pipeline.replace('@', ""), 1, "").succeeded();
    let flags = format!("--plugin {} --max-cpu-slices 2 --threads 2", built_library("httomo_twin"));
    let loaded = bench.run("loaded", &pipeline.replace('@', "twin."), 2, &flags).succeeded();
    let many_threads = bench.run("threads", &pipeline.replace('@', ""), 1, "--threads 64").succeeded();
    assert!(many_threads.read("user.log").contains("with 64 threads"), "{}", many_threads.read("user.log"));
    for result in ["FBP3d_tomobar", "rescale_to_int"] {
        assert!(many_threads.volume(result) == built_in.volume(result), "{result} on many threads");
        assert!(loaded.volume(&format!("twin-{result}")) == built_in.volume(result), "{result}");
    }
}

#[test]
fn an_error_and_a_panic_name_the_plugin_and_end_all_ranks() {
    let (bench, flags) = (Bench::new(), format!("--plugin {}", built_library("httomo_twin")));
    for (panics, words) in [(false, "the step is too high"), (true, "a panic at tests/twin/src/lib.rs")] {
        let step = format!("- {{method: stumble, parameters: {{panics: {panics}}}, save_result: true}}\n");
        let outcome = bench.run(&format!("run_{panics}"), &(simulated(SHAPE) + &step), 2, &flags);
        let outcome = outcome.refused(&["rank 1", "stumble", words, "libhttomo_twin.so"]);
        assert_eq!(outcome.text.contains("the floor gave way"), panics);
        assert!(!outcome.files("").iter().any(|name| name.ends_with(".h5")));
    }
}

#[test]
fn c_can_measure_write_and_fail() {
    let bench = Bench::new();
    probe(&bench, "probe.so", &[]);
    let measure = r#"{"role": "measure", "projection": {}, "stand_ins": {"total": 0}, "folder": "pictures"}"#;
    let pipeline = simulated(SHAPE) + &described("total", measure) + &described("other", SINK);
    let outcome = bench.run("good", &pipeline, 2, "--plugin probe.so --save-all").succeeded();
    assert_eq!(outcome.files("marks"), ["0", "1", "2", "3", "4"]);
    assert_eq!(outcome.tiff("pictures/corner.tif"), ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    let total = outcome.volume("data_reducer").sum();
    outcome.says(&[&format!("The total is {total}.")]);

    let pipeline = simulated(SHAPE) + &described("other", r#"{"role": "map", "projection": {}}"#);
    bench.run("bad", &pipeline, 2, "--plugin probe.so").refused(&["rank 1", "it returned 7", "probe.so"]);
}

#[test]
fn a_description_that_cannot_hold_is_refused() {
    let bench = Bench::new();
    probe(&bench, "probe.so", &[]);
    for (method, description, words) in [
        ("other", "{", "its description cannot be read"),
        ("other", r#"{"role": "map", "hallo": 1}"#, "unknown field `hallo`"),
        ("other", r#"{"role": "map", "takes": "uint8", "sinogram": {}}"#, "it takes uint8"),
        ("other", r#"{"role": "map", "sinogram": {}, "shape": [1, 1, 1]}"#, "whole dataset"),
        ("other", r#"{"role": "map", "sinogram": {"memory": {"fixed": 900000000000000}}}"#, "too small"),
        ("other", r#"{"role": "pass", "shape": [31, 5, 4]}"#, "only a map"),
        ("other", r#"{"role": "sink", "sinogram": {}, "folder": "../up"}"#, "not a folder inside"),
        ("other", r#"{"role": "measure", "sinogram": {}}"#, "lacks a function"),
        ("total", r#"{"role": "measure", "sinogram": {}}"#, "no stand-in"),
        ("total", r#"{"role": "measure", "region": {"pattern": "sinogram", "slices": [5]}}"#, "within the data"),
    ] {
        bench.write("pipeline.yaml", simulated(SHAPE) + &described(method, description));
        bench.call("check pipeline.yaml --plugin probe.so").refused(&[words]);
    }
}

#[test]
fn a_library_that_does_not_fit_is_named() {
    let bench = Bench::new();
    for (flags, words) in [
        (&["-DABI=99"][..], "ABI version 99"),
        (&["-DNO_ENTRY"], "lacks the symbol `httomo_entry`"),
        (&["-DUNRESOLVED"], "nowhere_defined"),
        (&[r#"-DNAME="../up""#], "cannot name a method"),
        (&[r#"-DNAME="other""#], "`probe.other`, which is also in"),
        (&[r#"-DNAME="minus_log""#, r#"-DMODULE="tomopy.prep.normalize""#], "which is also built in"),
    ] {
        probe(&bench, "odd.so", flags);
        bench.call("methods --plugin odd.so").refused(&["odd.so", words]);
    }
    bench.run("run", &simulated(SHAPE), 2, "--plugin odd.so").refused(&["odd.so", "also built in"]);
    bench.write("text.so", "not a library");
    bench.call("schema --plugin text.so").refused(&["cannot load the plugin", "text.so"]);
    bench.call("schema --plugin absent.so").refused(&["cannot load the plugin absent.so"]);
    bench.write("empty/notes.txt", "");
    bench.call("schema --plugin empty").refused(&["holds no library"]);
}

#[test]
fn names_are_found_only_in_what_was_loaded_and_never_guessed() {
    let bench = Bench::new();
    probe(&bench, "probe.so", &[r#"-DNAME="minus_log""#]);
    bench.write("unknown.yaml", simulated(SHAPE) + "- {method: absent, module_path: probe}\n");
    bench.call("check unknown.yaml").refused(&["--plugin", "the built-in methods only"]);
    bench.call("plan unknown.yaml --plugin probe.so").refused(&["--plugin", "probe.so"]);
    bench.write("bare.yaml", simulated(SHAPE) + "- method: minus_log\n");
    bench.call("check bare.yaml --plugin probe.so").refused(&["built in, and also in", "`module_path: probe`"]);
    bench.write("tomopy.yaml", simulated(SHAPE) + "- {method: sobel_filter, module_path: tomopy.misc.corr}\n");
    bench.call("check tomopy.yaml").refused(&["--plugin tomopy"]);
    // The same file by two names is one plugin.
    bench.call("methods --plugin probe.so --plugin .").succeeded().says(&["probe\n  minus_log"]);
    bench.call("schema --plugin probe.so").succeeded().says(&["\"other\""]);
}

#[test]
fn ranks_with_different_files_do_not_start() {
    let bench = Bench::new();
    probe(&bench, "first.so", &[]);
    probe(&bench, "second.so", &[r#"-DNAME="sum""#]);
    fs::copy(bench.path("first.so"), bench.path("copy.so")).unwrap();
    bench.write("pipeline.yaml", simulated(SHAPE));
    let run = |library: &str| {
        let rank = |library| [PROGRAM, "run", "pipeline.yaml", "--plugin", library];
        let mut command = mpirun(1);
        command.args(rank("first.so")).args([":", "-n", "1"]).args(rank(library)).current_dir(bench.path(""));
        bench.finish(&mut command, "")
    };
    run("second.so").refused(&["different plugins", "first.so", "second.so"]);
    run("copy.so").succeeded();
}

#[test]
fn a_sink_is_closed_once_on_each_rank_even_without_blocks() {
    let (bench, flags) = (Bench::new(), format!("--plugin {} --max-cpu-slices 2", built_library("httomo_twin")));
    let step = "- {method: count_slices, parameters: {fails: false}}\n";
    let outcome = bench.run("blocks", &(simulated(SHAPE) + step), 2, &flags).succeeded();
    assert_eq!(outcome.files("counts"), ["15_from_0", "16_from_15"]);
    let outcome = bench.run("idle", &(simulated([2, 5, 48]) + step), 3, &flags).succeeded();
    assert_eq!(outcome.files("counts"), ["1_from_0", "1_from_1", "none"]);
}

#[test]
fn a_close_that_fails_ends_the_run_and_publishes_nothing() {
    let bench = Bench::new();
    probe(&bench, "probe.so", &["-DFAILING_CLOSE"]);
    let flags = format!("--plugin probe.so --plugin {}", built_library("httomo_twin"));
    // This one fails on the last rank only.
    let in_rust = "- {method: count_slices, parameters: {fails: true}}\n".to_owned();
    for (step, ranks, folder, words) in [
        (described("other", SINK), 1, "marks", ["other", "the index does not fit", "probe.so"]),
        (in_rust, 2, "counts", ["count_slices", "the count does not fit", "rank 1"]),
    ] {
        let outcome = bench.run(&format!("on_{ranks}"), &(simulated(SHAPE) + &step), ranks, &flags).refused(&words);
        assert!(!outcome.folder.join(folder).exists(), "{:?}", outcome.files(""));
    }
}

#[test]
fn a_plugin_reads_the_rows_that_it_needs_and_no_others() {
    let bench = Bench::new();
    probe(&bench, "probe.so", &["-DASSEMBLES"]);
    let run = |name: &str, slices: &str| {
        let description =
            format!(r#"{{"role": "map", "sinogram": {{}}, "needs": {{"pattern": "sinogram", "slices": {slices}}}}}"#);
        let pipeline = simulated(SHAPE) + "- method: flat_field\n" + &described("other", &description);
        bench.run(name, &pipeline, 3, "--plugin probe.so --save-all --max-cpu-slices 1")
    };
    let flipped = run("flipped", "[[4, 5], [3, 4], [2, 3], [1, 2], [0, 1]]").succeeded();
    assert!(flipped.volume("other") == flipped.volume("flat_field").slice(ndarray::s![.., ..;-1, ..]));
    run("undeclared", "[[0, 1], [1, 2], [2, 3], [3, 4], [4, 5]]").refused(&["needs"]);
}
