//! Imperfect scans: what the health check finds, what is repaired, and what `init` makes of it.

use ndarray::{Array3, ArrayViewMut3, Axis, s};
use serde_json::{Value, json};

use crate::harness::{Bench, Outcome, h5, relative_error};

const DATA: &str = "entry/instrument/detector/data";
/// The frames of 4 darks and 6 flats come before the projections.
const FIRST_VIEW: usize = 10;
const OURS: &str = "[{method: standard_tomo}, {method: flat_field}, {method: minus_log}, \
                    {method: reconstruct, parameters: {center: 67}}]";

/// A bench with `scan.nxs`, of 121 x 24 x 128, after an edit of its frames.
fn scan(flags: &str, edit: impl FnOnce(ArrayViewMut3<'_, u16>)) -> Bench {
    let bench = Bench::new();
    let flags = if flags.is_empty() { "--darks 4 --flats 6" } else { flags };
    bench
        .call(&format!("simulate scan.nxs --angles 121 --rows 24 --columns 128 --stripes 0 --zingers 0 {flags}"))
        .succeeded();
    let data = h5().open_rw(bench.path("scan.nxs")).unwrap().dataset(DATA).unwrap();
    let mut frames: Array3<u16> = data.read().unwrap();
    edit(frames.view_mut());
    data.write(&frames).unwrap();
    bench
}

fn copy_frames(mut frames: ArrayViewMut3<'_, u16>, from: usize, to: &[usize]) {
    let frame = frames.index_axis(Axis(0), from).to_owned();
    to.iter().for_each(|&to| frames.index_axis_mut(Axis(0), to).assign(&frame));
}

fn dim(mut frames: ArrayViewMut3<'_, u16>, share: f32) {
    frames.mapv_inplace(|count| (100.0 + (f32::from(count) - 100.0) * share) as u16);
}

fn run(bench: &Bench, name: &str, pipeline: &str) -> Outcome {
    bench.run(name, pipeline, 1, "--input scan.nxs").succeeded()
}

fn unaided(bench: &Bench) -> Outcome {
    bench.call("init scan.nxs --output p.yaml").succeeded();
    run(bench, "unaided", &std::fs::read_to_string(bench.path("p.yaml")).unwrap())
}

fn findings(outcome: &Outcome) -> Vec<Value> {
    outcome.results()["health"]["findings"].as_array().unwrap().clone()
}

fn error(outcome: &Outcome, clean: &Array3<f64>) -> f64 {
    relative_error(outcome.volume("reconstruct").iter().zip(clean))
}

type Edit = fn(ArrayViewMut3<'_, u16>);

#[test]
fn each_fault_is_named_and_repaired_unless_that_is_switched_off() {
    let sound = scan("", |_| {});
    let clean = run(&sound, "clean", OURS);
    assert!(findings(&clean).is_empty() && !clean.text.contains("Warning"), "{}", clean.text);
    assert!(clean.read("report.html").contains("found no fault"));
    let clean = clean.volume("reconstruct");
    let frames = |start: usize, stop: usize| json!([{"start": start, "stop": stop}]);
    let faults: [(&str, Value, f64, Edit); 8] = [
        ("lit_darks", frames(0, 2), 0.01, |frames| copy_frames(frames, 5, &[0, 1])),
        ("odd_flats", frames(4, 6), 0.05, |frames| copy_frames(frames, 0, &[4, 5])),
        ("sample_in_flats", frames(8, 10), 0.05, |frames| copy_frames(frames, 20, &[8, 9])),
        ("blocked_views", frames(50, 52), 0.1, |frames| dim(frames.slice_move(s![50..52, .., ..80]), 0.01)),
        ("dead_columns", json!([]), 0.15, |frames| frames.slice_move(s![.., .., 80..85]).fill(0)),
        ("dead_columns", json!([]), 0.15, |frames| frames.slice_move(s![.., .., 80..85]).fill(u16::MAX)),
        ("dead_rows", json!([]), 0.1, |frames| frames.slice_move(s![.., 11..13, ..]).fill(0)),
        ("bad_pixels", json!([]), 0.02, |frames| frames.slice_move(s![.., 9, 60]).fill(u16::MAX)),
    ];
    for (kind, frames, tolerance, edit) in faults {
        let bench = scan("", edit);
        let repaired = run(&bench, "repaired", OURS);
        let [found] = &findings(&repaired)[..] else { panic!("{}", repaired.text) };
        assert_eq!((&found["kind"], &found["frames"], &found["is_remedied"]), (&json!(kind), &frames, &json!(true)));
        assert!(repaired.read("report.html").contains(found["description"].as_str().unwrap()));
        bench.call("inspect scan.nxs").succeeded().says(&[found["description"].as_str().unwrap()]);
        let kept = run(&bench, "kept", &OURS.replace("standard_tomo", "standard_tomo, parameters: {repair: false}"));
        let errors = [&repaired, &kept].map(|outcome| error(outcome, &clean));
        assert!(errors[0] < tolerance && errors[1] > 2.0 * errors[0], "{kind}: {errors:?}");
        kept.says(&["Warning", "repair: true"]);
    }
}

#[test]
fn httomos_names_keep_their_numbers_and_warn() {
    let bench = scan("", |frames| copy_frames(frames, 5, &[0]));
    let theirs = OURS.replace("flat_field", "dark_flat_field_correction");
    let with = |name: &str, repair: &str| {
        run(&bench, name, &theirs.replace("standard_tomo", &format!("standard_tomo, parameters: {{repair: {repair}}}")))
    };
    let plain = run(&bench, "plain", &theirs).says(&["Warning", "darks saw the beam: frame 0"]).volume("reconstruct");
    assert!(plain == with("others", "[flats, pixels]").volume("reconstruct"));
    assert!(plain != with("darks", "[darks]").volume("reconstruct"));
}

#[test]
fn repairs_do_not_depend_on_the_split_or_on_the_cut() {
    let bench = scan("", |mut frames| {
        frames.slice_mut(s![.., 10..14, ..]).fill(0);
        frames.slice_mut(s![.., .., 40..44]).fill(0);
        frames.slice_mut(s![.., ..2, ..]).fill(100);
        frames.slice_mut(s![.., .., 124..]).fill(100);
        dim(frames.slice_mut(s![70..71, .., ..]), 0.0);
    });
    let whole = run(&bench, "whole", OURS);
    let kinds: Vec<Value> = findings(&whole).iter().map(|finding| finding["kind"].clone()).collect();
    assert_eq!(kinds, ["blocked_views", "dead_columns", "dead_rows", "unlit_borders"]);
    let volume = whole.volume("reconstruct");
    assert!(volume.slice(s![.., ..2, ..]).iter().all(|&value| value == 0.0));
    let split = bench.run("split", OURS, 2, "--input scan.nxs --max-cpu-slices 1").succeeded();
    assert!(split.volume("reconstruct") == volume && findings(&split) == findings(&whole));
    let by_projections = OURS.replace("{method: minus_log}", "{method: minus_log, save_result: true}");
    assert!(run(&bench, "cut", &by_projections).volume("reconstruct") == volume);
    // The middle row is dead, and a quick run reads only that one.
    let quick = bench.run("quick", OURS, 1, "--input scan.nxs --quick").succeeded();
    let difference = quick.tiff("images_quick_reconstruct32bit_tif/00012.tif") - volume.index_axis(Axis(1), 12);
    assert!(difference.iter().all(|error| error.abs() < 1e-6));
}

#[test]
fn a_blank_view_is_found_in_a_large_compressed_scan_by_its_size() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 300 --rows 120 --columns 512 --darks 1 --flats 1").succeeded();
    let file = h5().open_rw(bench.path("scan.nxs")).unwrap();
    let mut frames: Array3<u16> = file.dataset(DATA).unwrap().read().unwrap();
    copy_frames(frames.view_mut(), 0, &[101]);
    file.unlink(DATA).unwrap();
    file.unlink("entry/data/data").unwrap();
    file.new_dataset_builder().chunk([1, 120, 512]).deflate(1).with_data(&frames).create(DATA).unwrap();
    drop(file);
    bench.call("inspect scan.nxs").succeeded().says(&["1 of the 300 projections had no beam", "frame 101"]);
}

#[test]
fn init_levels_a_beam_that_is_not_that_of_the_flats() {
    let clean = unaided(&scan("", |_| {})).volume("reconstruct");
    let edits: [(&str, Edit); 2] = [
        ("air_level", |frames| dim(frames.slice_move(s![FIRST_VIEW.., .., ..]), 2.0)),
        ("unsteady_beam", |frames| dim(frames.slice_move(s![40..60, .., ..]), 0.6)),
    ];
    for (kind, edit) in edits {
        let bench = scan("", edit);
        let levelled = unaided(&bench);
        assert!(findings(&levelled)[0]["kind"] == kind && error(&levelled, &clean) < 0.1, "{}", levelled.text);
        run(&bench, "plain", OURS).says(&["Warning", "see `air` of `flat_field`"]);
    }
}

#[test]
fn init_tells_what_the_values_are_and_which_edge_is_air() {
    let counts = scan("--darks 4 --flats 6 --angular-range 360 --axis-offset 45", |_| {});
    let frames: Array3<f32> = h5().open(counts.path("scan.nxs")).unwrap().dataset(DATA).unwrap().read().unwrap();
    let beam = frames.slice(s![4..FIRST_VIEW, .., ..]).mean_axis(Axis(0)).unwrap() - 100.0;
    let transmission = (&frames.slice(s![FIRST_VIEW.., .., ..]) - 100.0) / &beam;
    let kinds = [
        ("transmission", transmission.clone(), [false, true]),
        ("counts", &transmission * 4.5, [true, true]),
        ("counts", &transmission * 30_000.0, [true, true]),
        ("attenuation", -transmission.ln(), [false, false]),
        ("bright_sample", 100.0 - 2000.0 * transmission.ln(), [false, false]),
    ];
    for (kind, values, steps) in kinds {
        let bench = Bench::new();
        let file = h5().create(bench.path("scan.h5")).unwrap();
        file.new_dataset_builder().with_data(&values).create("odd \"place\"/frames").unwrap();
        drop(file);
        bench.call("init scan.h5 --output p.yaml").refused(&["is written"]);
        let written = std::fs::read_to_string(bench.path("p.yaml")).unwrap();
        assert_eq!(
            ["\n- method: flat_field", "\n- method: minus_log"].map(|step| written.contains(step)),
            steps,
            "{written}"
        );
        let completed = ["data_path", "image_key_path", "rotation_angles"]
            .into_iter()
            .fold(written, |text, name| text.replace(&format!("#     {name}"), &format!("    {name}")));
        let run = bench.run("out", &completed.replace("stop_angle: 180", "stop_angle: 360"), 1, "").succeeded();
        let health = &run.results()["health"];
        assert!(health["values"] == kind && health["air_columns"][0] != 0 && health["air_columns"][1] == 0, "{health}");
        let volume = run.volume("reconstruct");
        let middle = volume.dim().0 / 2;
        let flesh = 128.0 * volume.slice(s![middle - 4..middle + 4, .., middle - 4..middle + 4]).mean().unwrap();
        assert!((flesh / if kind == "bright_sample" { 2000.0 } else { 1.0 } - 1.0).abs() < 0.1, "{flesh} for {kind}");
    }
}

#[test]
fn darks_without_flats_are_subtracted() {
    let bench = scan("--darks 4 --flats 0", |mut frames| frames += 3000);
    let run = unaided(&bench);
    let centre = run.results()["steps"][2]["side_outputs"]["cor"].as_f64().unwrap();
    let without = unaided(&scan("--darks 4 --flats 0", |_| {})).volume("reconstruct");
    assert!((centre - 67.0).abs() < 0.25 && error(&run, &without) < 1e-3, "{}", run.text);
}
