//! A swept value looks as it does in the full run.

use ndarray::{Array2, Array3, Axis, s};

use crate::harness::{Bench, relative_error, simulated};

/// Leaves out the label.
fn above_label(image: Array2<f64>) -> Array2<f64> {
    image.slice_move(s![..-10, ..])
}

fn middle_row(volume: Array3<f64>) -> Array2<f64> {
    let middle = volume.dim().1 / 2;
    above_label(volume.index_axis_move(Axis(1), middle))
}

#[test]
fn a_centre_sweep_matches_the_full_run_at_any_height_and_rank_count() {
    let steps = "- method: remove_outlier\n- method: normalize\n- method: minus_log\n- {method: FBP3d_tomobar, parameters: {center: CENTRE}}\n- method: calculate_stats\n";
    for (rows, ranks) in [(1, 1), (24, 2), (9, 4)] {
        let (bench, pipeline) = (Bench::new(), simulated([61, rows, 64]) + steps);
        let swept = bench
            .run("swept", &pipeline.replace("CENTRE", "!SweepRange {start: 34, stop: 35.5, step: 0.5}"), ranks, "")
            .succeeded();
        assert_eq!(swept.files("images_sweep_FBP3d_tomobar32bit_tif"), ["00000.tif", "00001.tif", "00002.tif"]);
        assert!(
            swept.files("").contains(&"contact_sheet_FBP3d_tomobar.png".to_owned())
                && !swept.files("").iter().any(|name| name.contains(".h5"))
        );
        let full = bench.run("full", &pipeline.replace("CENTRE", "35"), 1, "").succeeded().volume("FBP3d");
        let image = swept.tiff("images_sweep_FBP3d_tomobar32bit_tif/00002.tif");
        assert_ne!(image, full.index_axis(Axis(1), rows / 2), "the value is not drawn");
        assert_eq!(above_label(image), middle_row(full));
    }
}

#[test]
fn a_swept_filter_reads_its_reach_and_a_finder_its_own_row() {
    let steps = "\
- method: normalize
- {method: find_center_vo, parameters: {ind: 3, smin: -10, smax: 10}}
- {method: paganin_filter, parameters: {distance: 0.02, ratio_delta_beta: RATIO}}
- method: FBP3d_tomobar
";
    let (bench, pipeline) = (Bench::new(), simulated([61, 400, 96]) + steps);
    let swept = bench.run("swept", &pipeline.replace("RATIO", "!Sweep [0, 100]"), 1, "").succeeded();
    assert_eq!(swept.text.matches("The center of rotation").count(), 1);
    assert_eq!(swept.files("images_sweep_paganin_filter32bit_tif").len(), 2);
    let last_data = swept.text.rsplit("Data: (61, ").next().unwrap();
    assert!(last_data.split(',').next().unwrap().parse::<usize>().unwrap() < 200, "{}", swept.text);
    let full = middle_row(bench.run("full", &pipeline.replace("RATIO", "100"), 1, "").succeeded().volume("FBP3d"));
    let error =
        relative_error(above_label(swept.tiff("images_sweep_FBP3d_tomobar32bit_tif/00001.tif")).iter().zip(&full));
    assert!(error < 0.01, "{error}");
}

#[test]
fn words_can_be_swept_and_all_images_share_one_grey_scale() {
    let (bench, start) = (Bench::new(), simulated([61, 3, 64]) + "- method: normalize\n- method: minus_log\n");
    let recon =
        |parameter: &str| format!("{start}- {{method: LPRec3d_tomobar, parameters: {{center: 35, {parameter}}}}}\n");
    let images = |name: &str, parameter: &str| {
        let outcome = bench.run(name, &recon(parameter), 2, "--bits-sweep-images 16").succeeded();
        [0, 1].map(|index| above_label(outcome.tiff(&format!("images_sweep_LPRec3d_tomobar16bit_tif/0000{index}.tif"))))
    };
    let [sharp, smooth] = images("words", "filter_type: !Sweep [ramp, hann]");
    assert_ne!(sharp, smooth);
    // This parameter is only a gain, which a scale for each image would hide. The corner is masked.
    let [faint, bright] =
        images("gains", "filter_freq_cutoff: !Sweep [0.5, 1]").map(|image| image[[32, 32]] - image[[0, 0]]);
    assert!((bright / faint - 2.0).abs() < 0.01, "{faint} and {bright}");
}

#[test]
fn warns_of_a_rescaling_that_is_left_out_and_of_every_rank_s_values() {
    let steps = "\
- method: calculate_stats
- method: rescale_to_int
- {method: dark_flat_field_correction, parameters: {upper_bound: !Sweep [100, 0.01], clipping_warning: true}}
- {method: minus_log}
";
    let bench = Bench::new();
    let swept = bench.run("swept", &(simulated([20, 1, 32]) + steps), 2, "").succeeded();
    assert!(swept.results()["warnings"].to_string().contains("were clipped"));
    assert!(swept.read("report.html").contains("were clipped"));
    swept.says(&["leaves out rescale_to_int, so dark_flat_field_correction sees", "were clipped"]);
}
