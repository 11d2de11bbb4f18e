//! Under mpirun, and however else the work is split, the bits are the same.

use crate::harness::{Bench, Outcome, h5, simulated};

/// Halos in both patterns, a probe, a measure of everything, and two re-slices.
const STEPS: &str = "\
- method: remove_outlier
- method: dark_flat_field_correction
- {method: find_center_vo, parameters: {smin: -10, smax: 10}}
- {method: remove_stripe_based_sorting, parameters: {size: 5}}
- {method: paganin_filter, parameters: {distance: 0.01}}
- {method: median_filter, parameters: {kernel_size: 5}}
- method: FBP3d_tomobar
- method: median_filter
- method: calculate_stats
- {method: rescale_to_int, parameters: {bits: 16}, save_result: true}
- method: save_to_images
";

fn results(outcome: &Outcome) -> impl PartialEq + use<> {
    let statistics = outcome.read("debug.log").split("Global min").nth(1).unwrap().lines().next().unwrap().to_owned();
    let images: Vec<_> =
        outcome.files("images16bit_tif").iter().map(|name| outcome.tiff(&format!("images16bit_tif/{name}"))).collect();
    (outcome.volume("FBP3d"), outcome.volume("rescale"), statistics, images)
}

fn require_same_bits(shape: [usize; 3], splits: &[(usize, &str)]) {
    let (bench, pipeline) = (Bench::new(), simulated(shape) + STEPS);
    let unsplit = results(&bench.run("unsplit", &pipeline, 1, "--threads 1").succeeded());
    for (index, &(ranks, flags)) in splits.iter().enumerate() {
        assert!(
            results(&bench.run(&format!("split{index}"), &pipeline, ranks, flags).succeeded()) == unsplit,
            "{ranks} ranks with {flags}"
        );
    }
}

#[test]
fn any_ranks_threads_blocks_and_file_layout_give_the_same_bits() {
    require_same_bits(
        [61, 19, 75],
        &[
            (1, "--threads 3 --max-cpu-slices 1"),
            (2, "--frames-per-chunk 0"),
            (3, "--max-cpu-slices 5 --compress-intermediate"),
            (4, "--max-cpu-slices 2 --frames-per-chunk 3"),
        ],
    );
}

#[test]
fn there_may_be_more_ranks_than_slices() {
    require_same_bits([41, 2, 64], &[(16, ""), (3, "--compress-intermediate")]);
}

#[test]
fn a_trace_shows_each_rank_reading_computing_exchanging_and_writing() {
    let bench = Bench::new();
    let outcome = bench.run("run", &(simulated([41, 6, 64]) + STEPS), 2, "--trace run/trace.json").succeeded();
    let trace: serde_json::Value = serde_json::from_str(&outcome.read("trace.json")).unwrap();
    for (rank, category) in (0..2).flat_map(|rank| ["read", "compute", "exchange", "write"].map(|kind| (rank, kind))) {
        let is_it =
            |event: &serde_json::Value| event["pid"] == rank && event["cat"] == category && event["dur"].is_number();
        assert!(trace["traceEvents"].as_array().unwrap().iter().any(is_it), "rank {rank} does not {category}");
    }
}

#[test]
fn a_mistake_is_reported_once_and_nothing_is_written() {
    let outcome =
        Bench::new().run("wrong", &(simulated([9, 2, 16]) + "- method: minus_lgo\n"), 3, "").refused(&["minus_log"]);
    assert_eq!(outcome.text.matches("Did you mean").count(), 1, "{}", outcome.text);
    assert!(!outcome.folder.exists());
}

#[test]
fn a_failure_on_one_rank_ends_all_and_names_its_place() {
    let bench = Bench::new();
    let frames = ndarray::Array3::from_shape_fn((12, 4, 50), |(frame, row, column)| {
        (frame * 977 + row * 131 + column * column) as u16
    });
    let file = h5().create(bench.path("scan.h5")).unwrap();
    let data = file.new_dataset_builder().with_data(&frames).chunk((1, 4, 50)).deflate(4).create("frames").unwrap();
    let damaged = data.chunk_info(10).unwrap().addr as usize;
    drop((data, file));
    let mut bytes = std::fs::read(bench.path("scan.h5")).unwrap();
    bytes[damaged + 10..damaged + 40].fill(0);
    bench.write("scan.h5", bytes);
    let pipeline = "\
- method: standard_tomo
  parameters:
    input: scan.h5
    data_path: /frames
    image_key_path: null
    rotation_angles: {user_defined: {start_angle: 0, stop_angle: 180, angles_total: 12}}
- {method: minus_log, save_result: true}
- method: remove_stripe_based_sorting
";
    let outcome = bench.run("damaged", pipeline, 3, "").refused(&["rank 2", "projections 8 to 11", "scan.h5"]);
    assert_eq!(outcome.text.matches("Error:").count(), 1, "{}", outcome.text);
    assert!(outcome.results()["error"].as_str().unwrap().starts_with("rank 2: "));
    assert!(outcome.files("").iter().all(|name| !name.ends_with(".h5")), "{:?}", outcome.files(""));
}
