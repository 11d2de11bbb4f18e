//! `check` and `run` refuse the same pipelines, with every problem and its line.

use crate::harness::{Bench, simulated};

#[test]
fn every_problem_is_reported_in_one_go() {
    let steps = "\
- method: normalise
- method: minus_log
  save_results: true
- method: remove_all_stripe
  parameters:
    snrr: 3
    la_size: wide
- method: FBP3d_tomobar
  parameters:
    center: 5000
";
    let phrases = [
        "line 2",
        "`normalize`?",
        "line 4",
        "`save_result`?",
        "line 7",
        "`snr`?",
        "line 8",
        "la_size: wide",
        "line 11",
        "5 problems",
    ];
    let bench = Bench::new();
    assert!(!bench.run("wrong", &(simulated([9, 2, 16]) + steps), 1, "").refused(&phrases).folder.exists());
    bench.call("check wrong.yaml").refused(&phrases);
}

#[test]
fn check_says_what_it_could_not_check_without_a_scan() {
    let bench = Bench::new();
    bench.write("p.yaml", "- method: standard_tomo\n- {method: FBP3d_tomobar, parameters: {center: 5000}}\n");
    bench
        .call("check p.yaml")
        .succeeded()
        .says(&["No scan was named", "Validation of pipeline YAML file is successful."]);
    bench.call("simulate scan.nxs --angles 7 --rows 2 --columns 16").succeeded();
    bench.call("check p.yaml scan.nxs").refused(&["5000"]);
    bench.call("check scan.nxs p.yaml").refused(&["is an HDF5 file, not a pipeline"]);
    bench.call("run p.yaml").refused(&["no scan is named"]);
}

#[test]
fn names_cannot_reach_outside_the_run_folder_or_overwrite_each_other() {
    let bench = Bench::new();
    for (steps, phrase) in [
        ("- {method: minus_log, id: ../up, save_result: true}\n", "no `/`"),
        ("- {method: save_to_images, parameters: {subfolder_name: ../up}}\n", "inside the run folder"),
        ("- method: save_to_images\n- method: save_to_images\n", "would overwrite images16bit_tif"),
        ("- {method: save_to_images, parameters: {file_format: png}}\n", "rescale_to_int"),
    ] {
        bench.run("wrong", &(simulated([9, 2, 16]) + steps), 1, "").refused(&[phrase]);
    }
}

#[test]
fn wrong_options_are_refused_before_any_work() {
    let (bench, pipeline) = (Bench::new(), simulated([9, 2, 16]));
    for flags in [
        "--max-memory lots",
        "--max-cpu-slices 0",
        "--threads 0",
        "--bits-sweep-images 12",
        "--recon-filename-stem a/b",
        "second.yaml",
    ] {
        assert_eq!(bench.run("wrong", &pipeline, 1, flags).code, Some(2), "{flags}");
    }
    assert!(
        !bench.run("wrong", &pipeline, 1, "--reslice-dir absent").refused(&["--reslice-dir absent"]).folder.exists()
    );
}
