//! `--max-memory` bounds each whole process, and changes no result.

use crate::harness::{Bench, Outcome, simulated};

const MIB: usize = 1 << 20;
const STEPS: &str = "\
- method: dark_flat_field_correction
- {method: paganin_filter, parameters: {distance: 0.001}}
- {method: recon, parameters: {center: 203, algorithm: gridrec}}
";

#[test]
fn data_larger_than_the_budget_is_spilled_and_gives_the_same_bits() {
    // 220 MiB as floats.
    let (bench, pipeline) = (Bench::new(), simulated([400, 360, 400]) + STEPS);
    let expected = bench.run("free", &pipeline, 1, "").succeeded().volume("recon");
    bench.call("plan free.yaml").succeeded().says(&["a store in RAM"]);
    std::fs::create_dir(bench.path("scratch")).unwrap();
    for ranks in [1, 2] {
        bench
            .call(&format!("plan free.yaml --max-memory 128M --ranks {ranks}"))
            .succeeded()
            .says(&["a store on disk", "limited by the memory budget"]);
        let outcome = bench.run("tight", &pipeline, ranks, "--max-memory 128M --reslice-dir scratch").succeeded();
        assert!(
            (64 * MIB..=128 * MIB).contains(&outcome.peak_bytes),
            "{} MiB on {ranks} ranks",
            outcome.peak_bytes / MIB
        );
        assert!(outcome.volume("recon") == expected);
        assert_eq!(bench.path("scratch").read_dir().unwrap().count(), 0);
    }
    let command = bench.run_command("limited", &pipeline, 1, "");
    let outcome = bench.finish(&mut bench.limited("-v 250000", &command), "limited").succeeded();
    assert!(outcome.read("debug.log").contains("a store on disk") && outcome.volume("recon") == expected);
}

#[test]
fn slurm_s_grant_is_a_budget_that_scratch_on_tmpfs_counts_against() {
    let (bench, pipeline) = (
        Bench::new(),
        simulated([400, 36, 4000])
            + "- method: paganin_filter\n- method: remove_stripe_ti\n- method: calculate_stats\n",
    );
    let mut command = bench.run_command("granted", &pipeline, 1, "--reslice-dir /dev/shm");
    let text = bench.finish(command.env("SLURM_MEM_PER_NODE", "200"), "granted").refused(&["/dev/shm"]).text;
    // A container's is often too small in any case.
    assert!(text.contains("count as memory") || text.contains("no space left"), "{text}");
    bench
        .finish(bench.command(1).args(["plan", "granted.yaml"]).env("SLURM_MEM_PER_NODE", "200"), "")
        .says(&["170 MiB", "Slurm's grant"]);
}

#[test]
fn a_refusal_names_an_amount_that_is_enough() {
    let (bench, pipeline) = (Bench::new(), simulated([400, 40, 400]) + STEPS);
    let refusal = bench.run("small", &pipeline, 1, "--max-memory 2M").refused(&["memory budget of 2 MiB"]);
    assert!(!refusal.folder.exists());
    let needed = mebibytes_needed(&refusal);
    assert!(
        bench.run("enough", &pipeline, 1, &format!("--max-memory {needed}M")).succeeded().peak_bytes <= needed * MIB
    );
    bench.run("short", &pipeline, 1, &format!("--max-memory {}M", needed - 1)).refused(&["memory"]);
}

fn mebibytes_needed(refusal: &Outcome) -> usize {
    refusal.text.split("needs ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

/// Runs with the budget that the program asks for, and keeps to it. Gives that budget in MiB too.
#[track_caller]
fn run_in_least_budget(bench: &Bench, pipeline: &str, flags: &str) -> (Outcome, usize) {
    let run = |budget: usize| bench.run("least", pipeline, 1, &format!("--threads 2 --max-memory {budget}M {flags}"));
    let budget = mebibytes_needed(&run(1).refused(&["memory budget"]));
    let outcome = run(budget).succeeded();
    assert!(outcome.peak_bytes <= budget * MIB, "{} KiB under {budget} MiB", outcome.peak_bytes >> 10);
    (outcome, budget)
}

#[test]
fn the_timings_of_many_blocks_take_no_memory() {
    let (bench, pipeline) = (Bench::new(), simulated([4, 3000, 8]) + "- {method: remove_stripe_ti}\n");
    let flags = "--max-cpu-slices 1 --trace trace.json --monitor bench";
    let (outcome, _) = run_in_least_budget(&bench, &pipeline, flags);
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(bench.path("trace.json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "remove_stripe_ti").count(), 3000);
    assert_eq!(outcome.text.lines().filter(|line| line.starts_with("method,0,remove_stripe_ti")).count(), 3000);
}

#[test]
fn a_long_sweep_names_a_budget_for_its_dearest_value() {
    let size = "!SweepRange {start: 100, stop: 400, step: 6}";
    let pipeline =
        simulated([9, 2, 64]) + &format!("- {{method: reconstruct, parameters: {{center: 35, size: {size}}}}}\n");
    let bench = Bench::new();
    let (outcome, _) = run_in_least_budget(&bench, &pipeline, "");
    assert_eq!(outcome.read("report.html").matches("<figcaption>After reconstruct. ").count(), 50);
}

#[test]
fn very_many_angles_and_very_many_columns_stay_within_the_budget() {
    for shape in [[60_000, 1, 8], [9, 1, 40_000]] {
        let pipeline = simulated(shape) + "- method: flat_field\n- method: calculate_stats\n- method: find_center\n";
        let (_, budget) = run_in_least_budget(&Bench::new(), &pipeline, "");
        assert!(budget < 128, "{budget} MiB for {shape:?}");
    }
}

#[test]
fn a_process_in_a_batch_script_runs_but_a_rank_that_cannot_join_does_not() {
    let (bench, pipeline) = (Bench::new(), simulated([4, 2, 8]) + "- method: calculate_stats\n");
    let run = |variables: &[(&str, &str)]| {
        bench.finish(bench.run_command("job", &pipeline, 1, "").envs(variables.iter().copied()), "job")
    };
    run(&[("SLURM_PROCID", "1")]).refused(&["srun has started 2 processes or more", "unset SLURM_PROCID"]);
    run(&[("PALS_RANKID", "0"), ("PALS_LOCAL_SIZE", "4")]).refused(&["PALS has started 4 processes"]);
    run(&[("SLURM_PROCID", "0"), ("SLURM_NTASKS", "4")]).succeeded();
}
