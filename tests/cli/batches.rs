//! One pipeline over many scans.

use crate::harness::{Bench, Outcome, simulated};

const PIPELINE: &str = "- method: standard_tomo\n- {method: minus_log, save_result: true}\n";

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
        assert_eq!(bench.folder("out/c_output").volume("minus_log").dim(), (12, 2, 16));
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
        let found = bench.folder(&format!("a_output_000{part}")).volume("minus_log");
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
    let kept = bench.folder("1_output");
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

#[test]
fn a_series_shares_its_centre_and_its_grey_scale_and_has_an_index() {
    let bench = Bench::new();
    let steps =
        ["standard_tomo", "flat_field", "minus_log", "find_center", "reconstruct", "find_percentiles", "rescale"];
    bench.write("p.yaml", steps.map(|method| format!("- method: {method}\n")).concat());
    bench.write("<d>.nxs", "not a scan");
    for (name, offset) in [("a", 3.2), ("b", 3.5), ("c", 6.0)] {
        bench
            .call(&format!("simulate {name}.nxs --angles 121 --rows 40 --columns 96 --axis-offset {offset}"))
            .succeeded();
    }
    let batch = |ranks: usize, flags: &str| {
        let arguments = format!("batch p.yaml a.nxs b.nxs c.nxs <d>.nxs --output out {flags}");
        bench.finish(bench.command(ranks).args(arguments.split_whitespace()), "")
    };
    let used = || {
        ["a", "b", "c"].map(|name| {
            let steps = bench.folder(&format!("out/{name}_output")).results()["steps"].clone();
            [steps[2]["side_outputs"]["cor"].clone(), steps[4]["side_outputs"]["range"].clone()]
        })
    };
    batch(1, "").refused(&["1 of 4"]);
    let own = used();
    batch(2, "--same range --same cor").refused(&["from 3 of 4 scans", "this scan's own cor is"]);
    let shared = used();
    assert!(shared.iter().all(|run| *run == shared[0]) && shared[0][0] == own[1][0], "{shared:?}");
    let top = |run: &[serde_json::Value; 2]| run[1][1].as_f64().unwrap();
    assert!((0.95..1.3).contains(&(top(&shared[0]) / top(&own[1]))), "{shared:?} and {own:?}");
    assert_eq!(bench.folder("out/b_output").results()["warnings"], serde_json::json!([]));
    batch(1, "--same cor --same range").says(&["skipped"]);
    batch(1, "--same centre").refused(&["no step has the side output `centre`"]);

    let index = bench.folder("out").read("index.html");
    assert_eq!(index.matches("<img").count(), 3);
    assert!(
        index.contains(r#"href="./b_output/report.html""#) && index.contains("own cor is") && !index.contains("<d>")
    );
    let windows = Vec::from_iter(index.split("data-window=").skip(1).filter_map(|rest| rest.split('"').nth(1)));
    assert!(windows.len() == 3 && windows.iter().all(|window| *window == windows[0]));
    bench.write("out/index.html", "mine");
    batch(1, "").says(&["is not ours"]);
    assert_eq!(bench.folder("out").read("index.html"), "mine");
}

#[test]
fn rescale_warns_only_if_it_clips_more_than_its_percentiles_allow() {
    let bench = Bench::new();
    let start = simulated([61, 4, 64]) + "- method: flat_field\n";
    let wide =
        "- {method: find_percentiles, parameters: {low: 20, high: 70}}\n- {method: rescale, save_result: true}\n";
    assert!(!bench.run("wide", &(start.clone() + wide), 2, "").succeeded().text.contains("clips"));
    let narrow = start + "- {method: rescale, parameters: {range: [0.7, 0.9]}, save_result: true}\n";
    let warnings = [(1, ""), (2, "--device opencl")].map(|(ranks, flags)| {
        bench.run("narrow", &narrow, ranks, flags).succeeded().says(&["it clips"]).results()["warnings"].clone()
    });
    assert_eq!(warnings[0], warnings[1]);
}
