//! What `report.html` holds. `scripts/test-report` tries it in a browser.

use rustix::process::Signal;

use crate::harness::{Bench, Outcome, simulated};

const STEPS: &str = "\
- method: flat_field
- method: find_center
- method: minus_log
- {method: reconstruct, parameters: {iterations: 3}}
- method: find_percentiles
- method: rescale
- method: save_to_images
";

fn pictures(outcome: &Outcome) -> Vec<String> {
    let page = outcome.read("report.html");
    page.split("src=\"data:image/jpeg;base64,").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()).collect()
}

#[track_caller]
fn holds(outcome: &Outcome, phrases: &[&str]) {
    let page = outcome.read("report.html");
    phrases.iter().for_each(|phrase| assert!(page.contains(phrase), "the report lacks {phrase:?}"));
}

#[test]
fn it_tells_of_the_run_and_its_pictures_ignore_the_split() {
    let (bench, pipeline) = (Bench::new(), simulated([91, 9, 100]) + STEPS);
    let whole = bench.run("whole", &pipeline, 1, "").succeeded();
    holds(
        &whole,
        &["Horizontal, at row 4, 100 × 100", "Vertical, at x = 50, 100 × 9", "As loaded", "After correction"],
    );
    holds(&whole, &["The histogram", "agreement of opposite views", "<code>cor: 5", "`iterations` has no effect"]);
    holds(&whole, &["<td>Turns transmission into attenuation (minus_log)<td>", "against a plan of", "Kak and Slaney"]);
    assert!(!whole.read("report.html").contains("report_pictures"));
    let split = bench.run("split", &pipeline, 3, "--max-cpu-slices 2").succeeded();
    assert!(pictures(&whole).len() == 5 && pictures(&whole) == pictures(&split));

    // The folder's log still has the warning of the earlier run.
    let again = bench.run("whole", &pipeline.replace("iterations: 3", "mask: false"), 1, "").succeeded();
    assert!(!again.read("report.html").contains("has no effect") && pictures(&again)[0] != pictures(&split)[0]);
}

#[test]
fn nothing_is_read_for_its_sake() {
    let bench = Bench::new();
    let run = bench.run("centre", &(simulated([61, 90, 64]) + "- method: find_center\n"), 1, "").succeeded();
    assert!(pictures(&run.says(&["separated into 1 sections"])).is_empty());
}

#[test]
fn text_from_scans_and_pipelines_stays_text() {
    let (bench, scan) = (Bench::new(), "<b id=\"scan\">&.nxs");
    bench.finish(bench.command(1).args(["simulate", scan, "--angles=31", "--rows=2", "--columns=48"]), "").succeeded();
    let pipeline =
        "- {method: standard_tomo, <b id=key>: 1} # </pre><b id=comment>\n- {method: find_center, id: <b>}\n";
    let mut command = bench.run_command("<b id=name>", pipeline, 1, "");
    let run = bench.finish(command.args(["--input", scan]), "<b id=name>").succeeded();
    holds(&run, &["&#60;b id=&#34;scan&#34;&#62;&#38;.nxs", "&#60;b id=key", "&#60;b id=comment", "&#60;b id=name"]);
    assert!(!run.read("report.html").contains("<b"));
}

#[test]
fn a_sweep_has_a_slider_with_the_line_for_each_value() {
    let steps = STEPS.replace("iterations: 3", "filter: !Sweep [ramp, hann, parzen]");
    let bench = Bench::new();
    let run = bench.run("sweep", &(simulated([61, 5, 64]) + &steps), 2, "").succeeded();
    holds(&run, &["type=\"range\" max=\"2\"", "<code>filter: &#34;hann&#34;</code>", "For all values, section 0"]);
    let pictures = pictures(&run);
    assert!(pictures.len() == 5 && pictures[0] != pictures[1] && pictures[1] != pictures[2]);
}

#[test]
fn a_resumed_run_has_the_pictures_and_the_curve_of_earlier_attempts() {
    let (bench, pipeline) = (Bench::new(), simulated([180, 120, 200]) + STEPS);
    let whole = bench.run("whole", &pipeline, 1, "").succeeded();
    let mut running = bench.start(&mut bench.run_command("cut", &pipeline, 1, "--max-cpu-slices 1"), "cut");
    assert!(running.reaches(|folder| crate::resume::journalled(folder) > 70));
    running.signal(Signal::KILL);
    running.wait();
    let resumed = bench.run("cut", &pipeline, 1, "--resume").succeeded().says(&["Resuming"]);
    holds(&resumed, &["after it was resumed", "agreement of opposite views"]);
    assert!(pictures(&resumed) == pictures(&whole));
}
