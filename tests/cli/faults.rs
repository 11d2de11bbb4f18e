//! Whatever goes wrong, the run ends promptly, says why once, and leaves nothing that passes for a result.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::harness::{Bench, Outcome, Running, simulated};
use crate::resume::journalled;

const RECONSTRUCT: &str = "- {method: recon, parameters: {center: 103, algorithm: gridrec}}\n";
/// Takes minutes, a slice at a time.
const ENDLESS: &str = "- {method: SIRT3d_tomobar, parameters: {center: 103, iterations: 30}}\n";

fn under_way(bench: &Bench, pipeline: &str, ranks: usize, flags: &str) -> Running {
    let mut running =
        bench.start(&mut bench.run_command("run", pipeline, ranks, &format!("--max-cpu-slices 1 {flags}")), "run");
    assert!(running.reaches(|folder| journalled(folder) > 4), "{}", running.wait().text);
    running
}

#[track_caller]
fn ends_promptly(running: Running, phrases: &[&str]) -> Outcome {
    let started = Instant::now();
    let outcome = running.wait().refused(phrases);
    assert!(started.elapsed() < Duration::from_secs(10), "{:?}", started.elapsed());
    assert!(outcome.text.matches("Error:").count() <= 1, "{}", outcome.text);
    assert!(outcome.files("").iter().all(|name| !name.ends_with(".h5")), "{:?}", outcome.files(""));
    outcome
}

#[test]
fn a_signal_to_one_rank_ends_all() {
    for (signal, phrases) in [(Signal::KILL, &[][..]), (Signal::INT, &["stopped by SIGINT"])] {
        let bench = Bench::new();
        let running = under_way(&bench, &(simulated([90, 2000, 200]) + ENDLESS), 2, "");
        running.signal(signal);
        let outcome = ends_promptly(running, phrases);
        if signal == Signal::INT {
            assert_eq!(outcome.results()["status"], "interrupted");
        }
    }
}

#[test]
fn a_silent_rank_ends_the_run_and_a_second_run_is_kept_out() {
    let (bench, pipeline) = (Bench::new(), simulated([90, 2000, 200]) + ENDLESS);
    let running = under_way(&bench, &pipeline, 2, "--peer-timeout 3");
    bench.run("run", &pipeline, 1, "").refused(&["another run is using"]);
    running.signal(Signal::STOP);
    ends_promptly(running, &["rank 1 has not been heard from for 3 s", "--resume"]);
}

#[test]
fn an_input_that_vanishes_ends_the_run() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 90 --rows 1000 --columns 200").succeeded();
    let running =
        under_way(&bench, &format!("- {{method: standard_tomo, parameters: {{input: scan.nxs}}}}\n{ENDLESS}"), 1, "");
    std::fs::remove_file(bench.path("scan.nxs")).unwrap();
    ends_promptly(running, &["scan.nxs is gone", "No such file"]);
}

#[test]
fn a_write_that_fails_gives_the_system_s_reason_and_spares_the_earlier_result() {
    let (bench, pipeline) = (Bench::new(), simulated([90, 300, 200]) + RECONSTRUCT);
    let earlier = bench.run("run", &pipeline, 1, "").succeeded().volume("recon");
    for (ranks, flags) in [(1, ""), (2, ""), (1, "--compress-intermediate")] {
        let mut command = bench.limited("-f 20000", &bench.run_command("run", &pipeline, ranks, flags));
        let outcome = bench.finish(&mut command, "run").refused(&["File too large"]);
        assert!(outcome.volume("recon") == earlier);
        let results = outcome.results();
        assert!(results["status"] == "failed" && results["outputs"] == serde_json::json!([]), "{results}");
        assert!(outcome.files("").iter().all(|name| !name.ends_with("partial")), "{:?}", outcome.files(""));
    }
}

#[test]
fn results_that_cannot_fit_are_refused_before_the_run() {
    let pipeline = simulated([1 << 20, 1 << 20, 2048]) + "- {method: minus_log, save_result: true}\n";
    let pipeline = pipeline.replace("rows: 1048576", "rows: 4096, darks: 1, flats: 1");
    let bench = Bench::new();
    assert_eq!(bench.run("huge", &pipeline, 1, "").refused(&["no space left", "free"]).results()["status"], "failed");
}

#[test]
fn copies_that_another_launcher_started_refuse_to_run() {
    let bench = Bench::new();
    let mut command = bench.run_command("copies", &(simulated([9, 2, 200]) + RECONSTRUCT), 1, "");
    let outcome =
        bench.finish(command.env("SLURM_STEP_NUM_TASKS", "4"), "copies").refused(&["srun has started 4 processes"]);
    assert!(!outcome.folder.exists());
}
