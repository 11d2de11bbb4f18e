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
        let outcomes = |run: Outcome| -> Vec<String> {
            let rows = run.text.lines().filter(|line| line.get(1..8) == Some("_output"));
            rows.filter_map(|row| Some(row.split_whitespace().nth(3)?.to_owned())).collect()
        };
        assert_eq!(outcomes(batch().refused(&["not an HDF5 file", "1 of 3"])), ["done", "FAILED:", "done"]);
        assert_eq!(in_folder(&bench, "out/c_output").volume("minus_log").dim(), (12, 2, 16));
        bench.call("simulate b.nxs --force --angles 11 --rows 2 --columns 16").succeeded();
        assert_eq!(outcomes(batch().succeeded()), ["skipped:", "done", "skipped:"]);
        bench.write("p.yaml", PIPELINE.to_owned() + "- method: calculate_stats\n");
        assert_eq!(outcomes(batch().succeeded())[0], "done");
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

#[test]
fn the_table_gives_each_run_s_centre_and_warnings() {
    let bench = Bench::new();
    bench.write("p.yaml", "- method: standard_tomo\n- {method: find_center_vo, parameters: {smin: -9, smax: 9}}\n");
    bench.call("simulate a.nxs --angles 181 --rows 2 --columns 96").succeeded();
    let text = bench.call("batch p.yaml a.nxs").succeeded().text;
    let table: Vec<&str> = text.lines().skip_while(|line| !line.starts_with("Run folder")).collect();
    let row: Vec<&str> = table[1].split_whitespace().collect();
    assert!((row[1].parse::<f64>().unwrap() - 51.0).abs() < 1.0 && row[2] == (table.len() - 2).to_string(), "{text}");
    assert!(table.iter().any(|line| line.contains("Warning: find_center_vo sees raw counts")), "{text}");
}
