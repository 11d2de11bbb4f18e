//! A measured position follows the steps that move the columns.

use crate::harness::{Bench, Outcome};

fn run(bench: &Bench, name: &str, [range, offset]: [f64; 2], steps: &str) -> Outcome {
    let loader = format!("{{angles: 121, rows: 2, columns: 128, angular_range: {range}, axis_offset: {offset}}}");
    let pipeline =
        format!("[{{method: simulate, parameters: {loader}}}, {{method: flat_field}}, {{method: minus_log}}, {steps}]");
    bench.run(name, &pipeline, 1, "--recon-filename-stem volume").succeeded()
}

/// The centre that the result says it was made with.
fn used_centre(outcome: &Outcome) -> f64 {
    outcome.result("volume").attr("centre").unwrap().read_scalar().unwrap()
}

#[test]
fn a_measured_centre_follows_the_columns_and_a_typed_one_does_not() {
    let bench = Bench::new();
    let pad = "{method: pad, parameters: {axis: 2, npad: 20, mode: edge}}";
    let halve = "{method: downsample, parameters: {axis: 2}}";
    for (index, (steps, expected)) in [
        (format!("{{method: find_center}}, {pad}, {{method: reconstruct}}"), 87.0),
        (format!("{pad}, {{method: find_center}}, {halve}, {{method: reconstruct}}"), 43.25),
        (format!("{{method: find_center_vo, parameters: {{smin: -9, smax: 9}}}}, {halve}, {pad}, {{method: FBP3d_tomobar}}"), 53.25),
        (format!("{{method: find_center}}, {pad}, {{method: reconstruct, parameters: {{center: 67}}}}"), 67.0),
    ]
    .into_iter()
    .enumerate()
    {
        let outcome = run(&bench, &index.to_string(), [180.0, 3.5], &steps);
        assert!((used_centre(&outcome) - expected).abs() < 0.2 && !outcome.text.contains("Warning"), "{}", outcome.text);
    }
    let seam = "{method: seam_blend_stitched_data, parameters: {overlap: 2, seam_index: 5}}";
    run(&bench, "seam", [180.0, 3.5], &format!("{{method: find_center}}, {seam}, {{method: reconstruct}}"))
        .says(&["cannot follow"]);
}

#[test]
fn the_axis_of_a_half_acquisition_suits_whatever_takes_it() {
    let bench = Bench::new();
    let (finder, stitch) = ("{method: find_center_360, parameters: {norm: true}}", "{method: sino_360_to_180}");
    let typed =
        |overlap: usize| format!("{{method: sino_360_to_180, parameters: {{overlap: {overlap}, side: right}}}}");
    for (index, (steps, expected, tolerance)) in [
        (format!("{finder}, {stitch}, {{method: FBP3d_tomobar}}"), 128.0, 0.0),
        (format!("{finder}, {stitch}, {{method: reconstruct}}"), 127.5, 0.0),
        (format!("{finder}, {{method: reconstruct}}"), 108.5, 0.5),
        (format!("{{method: find_center}}, {}, {{method: reconstruct}}", typed(38)), 127.5, 0.0),
    ]
    .into_iter()
    .enumerate()
    {
        let outcome = run(&bench, &index.to_string(), [360.0, 45.0], &steps);
        assert!(
            (used_centre(&outcome) - expected).abs() <= tolerance && !outcome.text.contains("Warning"),
            "{}",
            outcome.text
        );
    }
    let wrong = format!("{{method: find_center}}, {}, {{method: reconstruct}}", typed(20));
    run(&bench, "wrong", [360.0, 45.0], &wrong).says(&["stitched about another axis"]);
    run(&bench, "unstitched", [360.0, 45.0], &format!("{finder}, {{method: FBP3d_tomobar}}"))
        .says(&["no `sino_360_to_180`"]);
}

#[test]
fn other_finders_warn_of_a_poor_answer_and_of_the_wrong_input() {
    let bench = Bench::new();
    let far = "{method: find_center_metric_recon, parameters: {range: 0, cor_initialisation_value: 50}}";
    run(&bench, "far", [180.0, 3.5], far).says(&["may be wrong", "about column 67"]);
    let early = "[{method: simulate, parameters: {angles: 61, rows: 2, columns: 64}}, {method: flat_field}, \
                 {method: find_center_metric_recon}]";
    bench.run("early", early, 1, "").succeeded().says(&["put it after minus_log"]);
}
