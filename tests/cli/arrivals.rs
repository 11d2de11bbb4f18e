//! Scans that are taken as they arrive: `run --follow` and `watch`.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Bench, Outcome, Running, repository};
use crate::plugins::interpreter;

const PIPELINE: &str = "\
- method: standard_tomo
- method: flat_field
- method: find_center
- method: minus_log
- method: reconstruct
";

fn bench() -> Bench {
    let bench = Bench::new();
    bench.call("simulate whole.nxs --angles 181 --rows 10 --columns 96 --darks 3 --flats 3").succeeded();
    bench
}

fn write(bench: &Bench, path: &str, compression: &str) -> Running {
    let mut command = Command::new(interpreter());
    command.arg(repository("tests/cli/writer.py")).args(["whole.nxs", path, compression]);
    bench.start(command.current_dir(bench.path("")), "")
}

fn has(folder: &Path, name: &str, text: &str) -> bool {
    fs::read_to_string(folder.join(name)).is_ok_and(|content| content.contains(text))
}

#[test]
fn a_followed_scan_shows_a_slice_and_gives_the_bits_of_a_later_run() {
    for (ranks, compression) in [(1, "gzip"), (2, "gzip"), (1, "none"), (1, "early")] {
        let bench = bench();
        let mut command = bench.run_command("live", PIPELINE, ranks, "--input scan.nxs --follow");
        let mut run = bench.start(&mut command, "live");
        assert!(run.reaches(|folder| has(folder, "report.html", "cannot open scan.nxs")));
        let writer = write(&bench, "scan.nxs", compression);
        assert!(run.reaches(
            |folder| has(folder, "report.html", "60 frames have come") && has(folder, "report.html", "The slice")
        ));
        assert_eq!(bench.path("live/.record/decoded-frames").exists(), compression == "gzip");
        bench.write("go", "");
        writer.wait().succeeded();
        let live = run.wait().succeeded().says(&["to be closed", "ended with 187 frames"]);
        let later = bench.run("later", PIPELINE, 1, "--input scan.nxs --follow").succeeded();
        assert!(live.volume("reconstruct") == later.volume("reconstruct") && !later.text.contains("Waiting"));
        assert!(live.read("report.html").contains("The volume") && !bench.path("live/.record/decoded-frames").exists());
        // The frames that were decoded need no re-slice.
        let first_pattern = |run: &Outcome| run.results()["sections"][0]["pattern"].clone();
        assert!(
            first_pattern(&live) == "sinogram" && (first_pattern(&later) == "projection") == (compression == "gzip")
        );
    }
}

#[test]
fn following_gives_up_when_no_frame_comes() {
    let bench = bench();
    let mut writer = write(&bench, "scan.nxs", "gzip");
    assert!(writer.reaches(|folder| folder.join("scan.nxs").exists()));
    let run = bench.run("live", PIPELINE, 1, "--input scan.nxs --follow --follow-timeout 3");
    bench.write("go", "");
    writer.wait().succeeded();
    let run = run.refused(&["no frame has come for 3 s, with 60 so far"]);
    assert!(run.results()["status"] == "failed" && !bench.path("live/.record/decoded-frames").exists());
    let finished = bench.run("kept", PIPELINE, 1, "--input scan.nxs").succeeded().read("report.html");
    let mistyped =
        bench.run("kept", PIPELINE, 1, "--input scam.nxs --follow --follow-timeout 0.3").refused(&["scam.nxs"]);
    assert!(mistyped.results()["status"] == "finished" && mistyped.read("report.html") == finished);
    bench.run("images", PIPELINE, 1, "--input . --follow").refused(&["needs an HDF5 file"]);
}

#[test]
fn a_watched_folder_has_each_complete_scan_run_once() {
    for ranks in [1, 2] {
        let bench = bench();
        let (content, pipeline) = (fs::read(bench.path("whole.nxs")).unwrap(), bench.write("p.yaml", PIPELINE));
        bench.write("in/a.nxs", &content);
        bench.write("in/a.h5", &content);
        bench.write("in/b.nxs", &content[..content.len() / 2]);
        bench.write("in/notes.txt", "no scan");
        let writer = write(&bench, "in/c.nxs", "gzip");
        let watch = || {
            let flags = ["in", "--output", "in/out", "--settle", "0.3"];
            bench.start(bench.command(ranks).arg("watch").arg(&pipeline).args(flags), "in/out")
        };
        let stop = |watching: Running| {
            let rank = watching.family()[usize::from(ranks > 1)];
            kill_process(Pid::from_raw(rank as i32).unwrap(), Signal::INT).unwrap();
            watching.wait().succeeded()
        };
        let mut watching = watch();
        let shows =
            |texts: &'static [&str]| move |folder: &Path| texts.iter().all(|text| has(folder, "index.html", text));
        assert!(watching.reaches(shows(&["2 of 4", "is truncated", "open for writing"])));
        assert!(!bench.path("in/out/c_output").exists());
        bench.write("go", "");
        bench.write("in/b.nxs", &content);
        writer.wait().succeeded();
        assert!(watching.reaches(shows(&["4 of 4"])));
        stop(watching);
        let volumes =
            ["a", "a.nxs", "b", "c"].map(|name| bench.folder(&format!("in/out/{name}_output")).volume("reconstruct"));
        assert!(volumes.iter().all(|volume| *volume == volumes[0]));

        let mut again = watch();
        assert!(again.reaches(shows(&["4 of 4", "as they arrive"])));
        assert_eq!(stop(again).text.matches("skipped").count(), 4);
    }
}
