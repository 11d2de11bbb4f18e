//! One pipeline over many scans.

use crate::harness::{Bench, Outcome};

const PIPELINE: &str = "- method: standard_tomo\n- {method: minus_log, save_result: true}\n";

fn in_folder(bench: &Bench, name: &str) -> Outcome {
    Outcome { code: None, text: String::new(), folder: bench.path(name), peak_bytes: 0 }
}

#[test]
fn a_batch_goes_on_past_a_bad_scan_and_skips_finished_ones() {
    for ranks in [1, 2] {
        let bench = Bench::new();
        bench.write("p.yaml", PIPELINE);
        bench.write("b.nxs", "not a scan");
        bench.call("simulate a.nxs --angles 10 --rows 2 --columns 16").succeeded();
        bench.call("simulate c.nxs --angles 12 --rows 2 --columns 16").succeeded();
        let batch =
            || bench.finish(bench.command(ranks).args("batch p.yaml a.nxs b.nxs c.nxs --output out".split(' ')), "");
        batch().refused(&["a_output    done", "b_output    FAILED", "not an HDF5 file", "c_output    done", "1 of 3"]);
        assert_eq!(in_folder(&bench, "out/c_output").volume("minus_log").dim(), (12, 2, 16));
        bench.call("simulate b.nxs --force --angles 11 --rows 2 --columns 16").succeeded();
        batch().succeeded().says(&["a_output    skipped", "b_output    done", "c_output    skipped"]);
        bench.write("p.yaml", PIPELINE.to_owned() + "- method: calculate_stats\n");
        batch().succeeded().says(&["a_output    done"]);
    }
}

#[test]
fn sub_scans_are_the_consecutive_parts_of_the_whole() {
    let bench = Bench::new();
    bench.call("simulate a.nxs --angles 32 --rows 2 --columns 16 --angular-range 558").succeeded();
    let whole = bench.run("whole", PIPELINE, 1, "--input a.nxs").succeeded().volume("minus_log");
    bench.call("batch whole.yaml a.nxs --sub-scans 10").succeeded().says(&["2 projections that fill no sub-scan"]);
    for part in 0..3 {
        let found = in_folder(&bench, &format!("a_output_000{part}")).volume("minus_log");
        assert!(found == whole.slice(ndarray::s![10 * part..10 * part + 10, .., ..]));
    }
    bench.call("batch whole.yaml a.nxs --sub-scans 33").refused(&["it has 32 projections"]);
}

#[test]
fn a_batch_spares_the_results_of_another_scan_of_the_same_name() {
    let bench = Bench::new();
    for (day, angles) in [("mon", 10), ("tue", 12)] {
        bench.write(&format!("{day}/p.yaml"), PIPELINE);
        bench.call(&format!("simulate {day}/1.nxs --angles {angles} --rows 2 --columns 16")).succeeded();
    }
    bench.call("batch mon/p.yaml mon/1.nxs --trace t.json").succeeded();
    bench.call("batch mon/p.yaml tue/1.nxs").refused(&["1_output holds the run of another scan"]);
    let kept = in_folder(&bench, "1_output");
    assert_eq!(kept.volume("minus_log").dim(), (10, 2, 16));
    assert!(kept.read("t.json").contains("minus_log") && kept.read("p.yaml").contains("/mon/1.nxs"));
}
