//! `--max-memory` bounds each whole process, and changes no result.

use crate::harness::{Bench, simulated};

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
    let needed: usize = refusal.text.split("needs ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(
        bench.run("enough", &pipeline, 1, &format!("--max-memory {needed}M")).succeeded().peak_bytes <= needed * MIB
    );
    bench.run("short", &pipeline, 1, &format!("--max-memory {}M", needed - 1)).refused(&["memory"]);
}
