//! Several runs in one process: one that fails or is cancelled returns, and leaves the process fit for the next.

mod damage;
mod ownership;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::Array3;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};

use super::{Outcome, Resume, RunRequest, Runner};
use crate::base::cancel::Cancel;
use crate::base::error::Result;
use crate::base::events::Event;
use crate::cluster::Alone;
use crate::output::ResultFormat;
use crate::pipeline::{Format, Text};

const SIMULATED: &str = "- {method: simulate, parameters: {angles: 60, rows: 60, columns: 128}}\n";
const SAVED: &str = "- {method: minus_log, id: last, save_result: true}\n";
const RESULT: &str = "last-httomolibgpu-minus_log.h5";
const FORMATS: [ResultFormat; 3] = [ResultFormat::Chunked(1), ResultFormat::Contiguous, ResultFormat::Compressed];

/// A run in blocks of one slice, into the folder `name`.
fn request(parent: &Path, name: &str, pipeline: &str) -> RunRequest {
    let mut request = RunRequest::new(Text::new(pipeline.as_bytes(), Format::Yaml).unwrap());
    (request.output, request.folder_name) = (parent.to_owned(), Some(name.into()));
    request.options.limits.slices = Some(1);
    request
}

fn run(request: &RunRequest) -> Result<Outcome> {
    run_until(request, usize::MAX, |_| {})
}

/// Calls `action` from the writing thread, when that many blocks are done.
fn run_until(request: &RunRequest, blocks: usize, action: impl Fn(&Cancel) + Send + Sync + 'static) -> Result<Outcome> {
    let (cancel, done) = (Cancel::default(), AtomicUsize::new(0));
    let handle = cancel.clone();
    let events = move |event: &Event| {
        if matches!(event, Event::TaskAdvanced(_)) && done.fetch_add(1, Ordering::SeqCst) + 1 == blocks {
            action(&handle);
        }
    };
    Runner { cluster: &Alone, events: Arc::new(events), cancel }.run(request)
}

fn results(folder: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(folder.join("results.json")).unwrap()).unwrap()
}

fn values(outcome: &Outcome) -> Array3<f32> {
    hdf5::File::open(outcome.folder.join(RESULT)).unwrap().dataset("data").unwrap().read().unwrap()
}

/// The run fails with that phrase, and a good one in the same folder then succeeds.
#[track_caller]
fn recovers(request: &RunRequest, failure: Result<Outcome>, phrase: &str) {
    let (error, folder) = (failure.unwrap_err().to_string(), request.output.join("run"));
    assert!(error.contains(phrase), "{error}");
    let failed = results(&folder);
    assert_eq!(
        [&failed["status"], &failed["error"], &failed["outputs"]],
        [&json!("failed"), &json!(error), &json!([])]
    );

    let mut good = self::request(&request.output, "run", &format!("{SIMULATED}{SAVED}"));
    good.options.results = request.options.results;
    assert_eq!(values(&run(&good).unwrap()).dim(), (60, 60, 128));
    let finished = results(&folder);
    assert_eq!([&finished["status"], &finished["outputs"]], [&json!("finished"), &json!([RESULT])]);
}

#[test]
fn a_failure_in_reading_returns() {
    let parent = tempfile::tempdir().unwrap();
    let (path, frames) =
        (parent.path().join("scan.h5"), Array3::from_shape_fn((12, 4, 50), |(a, b, c)| (a + b * c) as u16));
    let file = hdf5::File::create(&path).unwrap();
    let data = file.new_dataset_builder().with_data(&frames).chunk((1, 4, 50)).deflate(4).create("frames").unwrap();
    let damaged = data.chunk_info(8).unwrap().addr as usize;
    drop((data, file));
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[damaged + 10..damaged + 40].fill(0);
    std::fs::write(&path, bytes).unwrap();
    let loader = "- {method: standard_tomo, parameters: {data_path: /frames, image_key_path: null, \
                  rotation_angles: {user_defined: {start_angle: 0, stop_angle: 180, angles_total: 12}}}}\n";
    let request = RunRequest { input: Some(path), ..request(parent.path(), "run", &format!("{loader}{SAVED}")) };
    recovers(&request, run(&request), "at projections 8 to 8");
}

#[test]
fn a_failure_in_computing_returns_and_ends_the_python_worker() {
    const FUNCTION: &str = "\
import os, pathlib
calls = []
def fail(data):
    calls.append(1)
    if len(calls) == 5:
        pathlib.Path(__file__).with_name('pid').write_text(str(os.getpid()))
        raise ValueError('no more')
    return data
";
    let script = r#"source scripts/prerequisites && require_python tests tests/requirements.txt && echo "$python""#;
    let mut command = Command::new("bash");
    command.args(["-ec", script]).env("EXTRA_PACKAGES", "python3-venv").current_dir(env!("CARGO_MANIFEST_DIR"));
    let python = String::from_utf8(command.output().unwrap().stdout).unwrap();

    let parent = tempfile::tempdir().unwrap();
    std::fs::write(parent.path().join("failing.py"), FUNCTION).unwrap();
    let pipeline = format!("{SIMULATED}- {{method: fail, pattern: projection}}\n{SAVED}");
    let mut request = request(parent.path(), "run", &pipeline);
    request.options.plugins.names = vec![parent.path().join("failing.py")];
    request.options.plugins.python = Path::new(env!("CARGO_MANIFEST_DIR")).join(python.lines().last().unwrap());
    recovers(&request, run(&request), "no more");
    let pid = std::fs::read_to_string(parent.path().join("pid")).unwrap();
    assert!(!Path::new("/proc").join(pid).exists());
    assert!(std::fs::read_to_string(parent.path().join("run/debug.log")).unwrap().contains("Traceback"));
}

/// A limit on the size of files holds for the whole process, so the test starts itself again in one of its own.
#[test]
fn a_failure_in_writing_returns() {
    const VARIABLE: &str = "IS_OWN_PROCESS";
    if std::env::var_os(VARIABLE).is_none() {
        let mut command = Command::new("bash");
        command.args(["-c", "trap '' XFSZ; exec \"$@\"", "-"]).arg(std::env::current_exe().unwrap());
        let output =
            command.args(["--exact", std::thread::current().name().unwrap()]).env(VARIABLE, "1").output().unwrap();
        assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        return;
    }
    let unlimited = getrlimit(Resource::Fsize);
    let limit = move || setrlimit(Resource::Fsize, Rlimit { current: Some(50_000), ..unlimited }).unwrap();
    for (format, is_limited_from_start) in FORMATS.into_iter().flat_map(|format| [(format, true), (format, false)]) {
        let parent = tempfile::tempdir().unwrap();
        let mut request = request(parent.path(), "run", &format!("{SIMULATED}{SAVED}"));
        request.options.results = format;
        if is_limited_from_start {
            limit();
        }
        let failure = run_until(&request, 3, move |_| limit());
        setrlimit(Resource::Fsize, unlimited).unwrap();
        recovers(&request, failure, "too large");
    }
    // HDF5 may still have the compressed file open that it could not write.
    for format in FORMATS {
        let (parent, pipeline) = (tempfile::tempdir().unwrap(), format!("{SIMULATED}{SAVED}"));
        let expected = values(&run(&request(parent.path(), "whole", &pipeline)).unwrap());
        let mut request = RunRequest { resume: Resume::Strictly, ..request(parent.path(), "run", &pipeline) };
        request.options.results = format;
        run_until(&request, 3, move |_| limit()).unwrap_err();
        setrlimit(Resource::Fsize, unlimited).unwrap();
        assert!(values(&run(&request).unwrap()) == expected, "{format:?}");
    }
}

#[test]
fn a_cancelled_run_returns_and_is_resumed() {
    let parent = tempfile::tempdir().unwrap();
    let pipeline = format!("{SIMULATED}- {{method: find_center_vo, parameters: {{smin: -9, smax: 9}}}}\n{SAVED}");
    let expected = values(&run(&request(parent.path(), "whole", &pipeline)).unwrap());
    let centre = results(&parent.path().join("whole"))["steps"][0]["side_outputs"].clone();
    assert!(centre.as_object().unwrap().keys().eq(["cor"]), "{centre}");
    // A compressed result cannot go on from its middle.
    for (index, format) in [ResultFormat::Chunked(1), ResultFormat::Contiguous].into_iter().enumerate() {
        let mut request = request(parent.path(), &index.to_string(), &pipeline);
        (request.options.results, request.warnings) = (format, vec!["of the first attempt".to_owned()]);
        let error = run_until(&request, 20, |cancel| cancel.request("the test")).unwrap_err();
        assert_eq!(error.to_string(), "the run was stopped by the test");
        assert_eq!(results(&parent.path().join(index.to_string()))["status"], "interrupted");

        (request.resume, request.warnings) = (Resume::Strictly, vec!["of the second".to_owned()]);
        let slices = Arc::new(Mutex::new(0));
        let counter = slices.clone();
        let count = move |event: &Event| {
            if let Event::TaskAdvanced(more) = event {
                *counter.lock() += more;
            }
        };
        let outcome =
            Runner { cluster: &Alone, events: Arc::new(count), cancel: Cancel::default() }.run(&request).unwrap();
        assert_eq!(*slices.lock(), 40);
        assert!(values(&outcome) == expected);
        let resumed = results(&outcome.folder);
        // Both attempts also warn that the centre is searched for in raw counts.
        assert_eq!(resumed["warnings"].as_array().unwrap()[1..], ["of the first attempt", "of the second"]);
        assert_eq!(resumed["steps"][0]["side_outputs"], centre);
        assert!(run(&request).unwrap().was_finished_before);
    }
}
