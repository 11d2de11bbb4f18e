//! `init` and `run --quick`: from a scan to a volume with nothing edited.

use std::fs;

use ndarray::{Array2, Axis, s};

use crate::harness::{Bench, Outcome, h5};

fn centre(outcome: &Outcome) -> f64 {
    outcome.text.split("center of rotation is ").nth(1).unwrap().lines().next().unwrap().parse().unwrap()
}

#[test]
fn the_first_run_is_right_for_each_kind_of_turn() {
    for (range, offset, kind, side) in
        [(180, -9.25, "half turn", 128), (360, 2.5, "full turn", 128), (360, 40.0, "half acquisition", 208)]
    {
        let (bench, scan) = (Bench::new(), "a 'scan': #1\n.nxs");
        let flags = format!("--angles 241 --rows 6 --columns 128 --angular-range {range} --axis-offset {offset}");
        bench.finish(bench.command(1).args(["simulate", scan]).args(flags.split(' ')), "").succeeded();
        bench.finish(bench.command(1).args(["init", scan]), "").succeeded().says(&[kind]);
        let run = bench.finish(bench.command(1).args("run pipeline.yaml --output-folder-name out".split(' ')), "out");
        let run = run.succeeded();
        assert!((centre(&run) - 63.5 - offset).abs() < 0.25 && !run.text.contains("Warning"), "{}", run.text);
        let volume = run.volume("reconstruct");
        assert_eq!((volume.dim(), run.files("images8bit_tif").len()), ((side, 6, side), 6));
        let core = side / 2 - 4..side / 2 + 4;
        let flesh = 128.0 * volume.slice(s![core.clone(), .., core]).mean().unwrap();
        assert!((flesh - 1.0).abs() < 0.05, "{flesh} for a {kind}");
    }
}

#[test]
fn every_optional_line_can_be_switched_on() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 60 --rows 4 --columns 64").succeeded();
    {
        let file = h5().open_rw(bench.path("scan.nxs")).unwrap();
        for (path, value, units) in [
            ("detector/x_pixel_size", 0.0065, "mm"),
            ("detector/distance", 5.0, "cm"),
            ("beam/incident_energy", 20.0, "keV"),
        ] {
            let dataset = file.new_dataset_builder().with_data(&[value]).create(&*format!("entry/instrument/{path}"));
            let units: hdf5::types::VarLenUnicode = units.parse().unwrap();
            dataset.unwrap().new_attr_builder().with_data(&[units]).create("units").unwrap();
        }
    }
    bench.call("init scan.nxs --output p.yaml").succeeded();
    let written = fs::read_to_string(bench.path("p.yaml")).unwrap();
    assert!(
        ["pixel_size: 6.5 ", "distance: 0.05 ", "energy: 20 "].iter().all(|line| written.contains(line)),
        "{written}"
    );
    let switched_on = written.replace("\n# -", "\n-").replace("\n#   ", "\n  ").replace("per: pixel", "per: cm");
    let steps = ["paganin", "correct_tilt", "remove_all_stripe", "reconstruct-tv.h5"];
    assert!(!bench.run("all", &switched_on, 1, "").succeeded().says(&steps).text.contains("Warning"));
}

#[test]
fn init_spares_files_and_says_what_it_cannot_know() {
    let bench = Bench::new();
    bench.call("init none.nxs").refused(&["none.nxs"]);
    bench.write("text.nxs", "not a scan");
    bench.call("init text.nxs").refused(&["text.nxs"]);
    assert!(!bench.path("pipeline.yaml").exists());
    bench.call("simulate scan.nxs --angles 40 --rows 2 --columns 32 --angular-range 120").succeeded();
    bench.call("init scan.nxs --output scan.nxs --force").refused(&["the scan itself"]);
    bench.call("init scan.nxs").succeeded().says(&["60° short"]);
    bench.call("run pipeline.yaml").succeeded().says(&["no view covers 60.0°"]);
    bench.call("init scan.nxs").refused(&["exists", "--force"]);
    h5().open_rw(bench.path("scan.nxs")).unwrap().unlink("entry/definition").unwrap();
    bench.call("init scan.nxs --force").refused(&["data_path", "is written"]);
    assert!(fs::read_to_string(bench.path("pipeline.yaml")).unwrap().contains("#     data_path"));
}

#[test]
fn a_quick_run_shows_rows_of_the_full_one() {
    let bench = Bench::new();
    let pipeline = "\
- {method: simulate, parameters: {angles: 61, rows: 200, columns: 96}}
- method: flat_field
- {method: remove_outlier, parameters: {dif: 0.5}}
- method: find_center
- method: minus_log
- {method: correct_tilt, parameters: {tilt: 1}}
- method: reconstruct
- method: find_percentiles
- method: rescale
- method: save_to_images
";
    let full = bench.run("full", pipeline, 1, "").succeeded();
    let quick = bench.run("quick", pipeline, 2, "--quick").succeeded();
    assert_eq!(centre(&quick), centre(&full));
    assert!(!quick.files("").iter().any(|name| name.ends_with(".h5") || name.starts_with("images8")));
    let volume = full.volume("reconstruct");
    for row in [20, 100, 179] {
        let difference: Array2<f64> =
            quick.tiff(&format!("images_quick_reconstruct32bit_tif/{row:05}.tif")) - volume.index_axis(Axis(1), row);
        assert!(difference.iter().all(|error| error.abs() < 1e-5), "row {row}");
        assert!(quick.read("report.html").contains(&format!("Row {row}")));
    }
}

#[test]
fn counts_without_flats_are_scaled_by_the_air() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 181 --rows 4 --columns 128 --darks 0 --flats 0").succeeded();
    bench.call("init scan.nxs --output p.yaml").succeeded().says(&["no flats"]);
    let run = bench.run("out", &fs::read_to_string(bench.path("p.yaml")).unwrap(), 1, "").succeeded();
    let flesh = 128.0 * run.volume("reconstruct").slice(s![60..68, .., 60..68]).mean().unwrap();
    assert!((flesh - 1.0).abs() < 0.3, "{flesh}");
}

#[test]
fn a_half_acquisition_that_was_cut_short_gets_a_warning() {
    let bench = Bench::new();
    bench
        .call("simulate scan.nxs --angles 221 --rows 4 --columns 128 --angular-range 330 --axis-offset 40")
        .succeeded();
    bench.call("init scan.nxs").succeeded().says(&["over 330°"]);
    bench.call("run pipeline.yaml").succeeded().says(&["30° short of a full turn"]);
}

#[test]
fn a_quick_run_keeps_the_ring_filter_s_bits_and_the_percentiles_that_a_step_uses() {
    let bench = Bench::new();
    let pipeline = "\
- {method: simulate, parameters: {angles: 64, rows: 70, columns: 64}}
- method: flat_field
- method: find_center
- method: correct_rings
- method: measure_rings
- method: minus_log
- method: reconstruct
";
    let full = bench.run("full", pipeline, 3, "--max-cpu-slices 5").succeeded().says(&["The rings that remain are"]);
    assert!(full.results()["steps"][3]["side_outputs"]["rings"].as_f64().unwrap() < 0.1);
    assert!(full.read("report.html").contains("With and without correct_rings"));
    let quick = bench.run("quick", pipeline, 1, "--quick").succeeded();
    assert!(
        quick.tiff("images_quick_reconstruct32bit_tif/00035.tif") == full.volume("reconstruct").index_axis(Axis(1), 35)
    );

    let masked = format!(
        "{pipeline}- {{method: find_percentiles, id: percentiles}}\n- {{method: correct_hardening, parameters: {{coefficients: '{}'}}}}\n",
        "${{percentiles.side_outputs.range}}"
    );
    bench.run("percentiles", &masked, 1, "--quick").succeeded();
}

#[test]
fn strong_rings_are_warned_of_and_few_views_suggest_tv() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 160 --rows 2 --columns 480 --stripes 1 --zingers 0 --noise 0.1").succeeded();
    bench.call("init scan.nxs").succeeded().says(&["Try `algorithm: tv`", "160 views are few for 480 columns"]);
    let pipeline = std::fs::read_to_string(bench.path("pipeline.yaml")).unwrap();
    let unfiltered =
        pipeline.replace("- method: correct_rings", "").replace("#     algorithm: tv", "    algorithm: tv");
    bench.run("rings", &unfiltered, 2, "").succeeded().says(&["strong rings remain", "reconstruct chose `smoothing`"]);
}
