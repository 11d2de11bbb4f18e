//! A preview of a few rows shows what the full run will.

use ndarray::{Axis, s};

use crate::harness::{Bench, relative_error};

const BEAM: &str = "pixel_size: 1, distance: 0.05, energy: 20";

fn bench() -> Bench {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 61 --rows 96 --columns 96").succeeded();
    bench
}

fn pipeline(rows: Option<[usize; 2]>, steps: &str) -> String {
    let preview =
        rows.map_or("null".into(), |[start, stop]| format!("{{detector_y: {{start: {start}, stop: {stop}}}}}"));
    format!(
        "[{{method: standard_tomo, parameters: {{input: scan.nxs, preview: {preview}}}}}, {{method: flat_field}}, {steps}, \
         {{method: reconstruct, parameters: {{center: 51}}}}]"
    )
}

#[test]
fn our_paganin_reads_the_rows_that_it_reaches() {
    let bench = bench();
    let steps = format!("{{method: paganin, parameters: {{{BEAM}}}, save_result: true}}, {{method: minus_log}}");
    let full = bench.run("full", &pipeline(None, &steps), 1, "").succeeded().volume("reconstruct");
    for [start, stop] in [[20, 23], [1, 3]] {
        let text = pipeline(Some([start, stop]), &steps);
        let part = bench.run(&start.to_string(), &text, 2, "").succeeded().says(&["Also reading"]);
        assert_eq!(part.volume("paganin").dim(), (61, stop - start, 96));
        let error = relative_error(part.volume("reconstruct").iter().zip(full.slice(s![.., start..stop, ..])));
        assert!(error < 2e-3 && !part.text.contains("Warning"), "{error}: {}", part.text);
        let quick = bench.run(&format!("quick{start}"), &text, 1, "--quick").succeeded();
        let slice = quick.tiff("images_quick_reconstruct32bit_tif/00000.tif");
        assert!(relative_error(slice.slice(s![..70, ..]).iter().zip(full.slice(s![..70, start, ..]))) < 2e-3);
    }
    bench
        .run("all", &pipeline(Some([20, 23]), &steps), 1, "--save-all")
        .succeeded()
        .says(&["not look like the full run"]);
}

#[test]
fn httomos_paganin_warns_in_a_run_and_reads_more_in_a_sweep() {
    let bench = bench();
    let steps = |value: &str| format!("{{method: paganin_filter, parameters: {{{BEAM}, ratio_delta_beta: {value}}}}}");
    let full = bench.run("full", &pipeline(None, &steps("25")), 1, "").succeeded();
    assert!(!full.text.contains("Warning"), "{}", full.text);
    let full = full.volume("reconstruct").index_axis_move(Axis(1), 11);
    let plain = bench.run("plain", &pipeline(Some([10, 13]), &steps("25")), 1, "").succeeded();
    let plain = plain.says(&["not look like the full run"]).volume("reconstruct").index_axis_move(Axis(1), 1);
    let sweep = bench.run("sweep", &pipeline(Some([10, 13]), &steps("!Sweep [5, 25]")), 1, "").succeeded();
    let swept = sweep.tiff("images_sweep_reconstruct32bit_tif/00001.tif");
    // The last lines hold the label.
    let errors =
        [plain, swept].map(|slice| relative_error(slice.slice(s![..70, ..]).iter().zip(full.slice(s![..70, ..]))));
    assert!(errors[1] < 0.01 && errors[0] > 2.0 * errors[1], "{errors:?}");
}
