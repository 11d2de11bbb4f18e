//! A run removes and replaces only what runs have made.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{RESULT, SAVED, request, results, run, run_until};
use crate::report::Monitor;
use crate::run::RunRequest;

const START: &str = "- {method: simulate, parameters: {angles: 6, rows: 4, columns: 16}}\n";
const IMAGES: &str = "images32bit_tif";
const TEXT: &str = "the user's own";

fn saving(parent: &Path) -> RunRequest {
    request(parent, "run", &format!("{START}{SAVED}- {{method: save_to_images}}\n"))
}

fn put(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, TEXT).unwrap();
}

fn is_kept(path: &Path) -> bool {
    fs::read_to_string(path).is_ok_and(|text| text == TEXT)
}

#[test]
fn what_only_looks_like_ours_is_left_alone() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("run");
    let names =
        ["a.nxs.partial", "b.partial/c", "results.json.partial", "images32bit_tif.replaced/d", ".failed", ".record/e"];
    names.iter().for_each(|name| put(&folder.join(name)));
    run_until(&saving(parent.path()), 2, |cancel| cancel.request("the test")).unwrap_err();
    assert!(folder.join(format!("{RESULT}.partial")).exists());
    run(&request(parent.path(), "run", &format!("{START}- {{method: minus_log}}"))).unwrap();
    assert!(!folder.join(format!("{RESULT}.partial")).exists(), "our own leftovers go");
    for _ in 0..2 {
        run(&saving(parent.path())).unwrap();
        assert!(!results(&folder)["warnings"].to_string().contains(".replaced"));
    }
    assert!(names.iter().all(|name| is_kept(&folder.join(name))));
    assert!(!folder.join("images32bit_tif.2.replaced").exists());
}

#[test]
fn a_file_of_the_user_s_in_the_way_is_refused() {
    let partial = format!("{RESULT}.partial");
    for name in [RESULT, &partial, "images32bit_tif/a", "images32bit_tif.partial/a", "report.html", "pipeline.yaml"] {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().join("run").join(name);
        put(&path);
        // The first refusal must not make the file ours.
        for _ in 0..2 {
            let error = run(&saving(parent.path())).unwrap_err().to_string();
            assert!(error.contains("no run is known to have written") && is_kept(&path), "{name}: {error}");
        }
    }
}

#[test]
fn what_the_user_has_changed_in_a_result_outlives_it() {
    let parent = tempfile::tempdir().unwrap();
    let folder = run(&saving(parent.path())).unwrap().folder;
    for name in [RESULT, "images32bit_tif/notes.txt", "images32bit_tif/00001.tif"] {
        put(&folder.join(name));
    }
    for _ in 0..2 {
        run(&saving(parent.path())).unwrap();
        let kept = folder.join(format!("{IMAGES}.replaced"));
        assert!(is_kept(&folder.join(format!("{RESULT}.replaced"))));
        assert!(is_kept(&kept.join("notes.txt")) && is_kept(&kept.join("00001.tif")));
        assert_eq!([kept, folder.join(IMAGES)].map(|path| path.read_dir().unwrap().count()), [2, 6]);
    }
}

#[test]
fn the_folder_of_a_release_without_an_inventory_can_be_used_again() {
    let parent = tempfile::tempdir().unwrap();
    let folder = run(&saving(parent.path())).unwrap().folder;
    fs::remove_dir_all(folder.join(".record/made")).unwrap();
    let label = folder.join(".record/run.json");
    fs::write(&label, fs::read_to_string(&label).unwrap().replace("\"format\":2", "\"format\":1")).unwrap();
    put(&folder.join("report.html"));
    let tomorrow = SystemTime::now() + Duration::from_secs(86_400);
    fs::File::open(folder.join("report.html")).unwrap().set_modified(tomorrow).unwrap();
    run(&saving(parent.path())).unwrap();
    assert!(is_kept(&folder.join("report.html.replaced")));
    assert_eq!(results(&folder)["warnings"].to_string().matches(".replaced").count(), 1);
}

#[test]
fn results_that_would_meet_are_refused_however_they_are_spelled() {
    let cases =
        [("./a", "a"), ("b//a", "b/./a"), ("a", "a32bit_tif/b"), ("a", ".record/b"), ("a", "a32bit_tif.partial/b")];
    for (first, second) in cases {
        let parent = tempfile::tempdir().unwrap();
        let step = |name| format!("- {{method: save_to_images, parameters: {{subfolder_name: '{name}'}}}}\n");
        let pipeline = format!("{START}- {{method: minus_log}}\n{}{}", step(first), step(second));
        let error = run(&request(parent.path(), "run", &pipeline)).unwrap_err().to_string();
        assert!(error.contains("32bit_tif") && !parent.path().join("run").exists(), "{first} and {second}: {error}");
    }
}

#[test]
fn a_trace_replaces_only_an_earlier_trace() {
    let parent = tempfile::tempdir().unwrap();
    let (path, mut request) = (|name: &str| parent.path().join(name), saving(parent.path()));
    run(&RunRequest { folder_name: Some("other".into()), ..request.clone() }).unwrap();
    put(&path("original.yaml"));
    put(&path("angles.txt"));
    request.pipeline.path = Some(path("original.yaml"));
    fs::hard_link(path("original.yaml"), path("hard")).unwrap();
    std::os::unix::fs::symlink(format!("run/{RESULT}"), path("dangling")).unwrap();
    fs::write(path("scan.nxs"), b"\x89HDF\0").unwrap();
    (request.monitoring.monitors, request.monitoring.output) = (vec![Monitor::Summary], Some(path("summary.csv")));
    let names =
        ["other/../original.yaml", "hard", "dangling", "run/./user.log", "run/original.yaml", "other/report.html"];
    for name in names.into_iter().chain([
        "run/.record/run.json",
        "scan.nxs",
        "angles.txt",
        "other/results.json",
        "./summary.csv",
    ]) {
        request.monitoring.trace = Some(path(name));
        let error = run(&request).unwrap_err().to_string();
        assert!(
            error.contains("the --trace cannot be") || error.contains("would replace the input"),
            "{name}: {error}"
        );
    }
    assert!(is_kept(&path("original.yaml")));
    request.monitoring.trace = Some(path("run/trace.json"));
    for _ in 0..2 {
        run(&request).unwrap();
    }
}
