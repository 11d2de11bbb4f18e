//! What `new-method` writes, and the tutorial that builds on it.

use std::fs;
use std::path::Path;
use std::process::Command;

use ndarray::Axis;

use super::{interpreter, tool};
use crate::harness::{Bench, PROGRAM, repository};

fn scaffold(language: &str) -> Bench {
    let bench = Bench::new();
    bench.call(&format!("new-method my_filter --language {language}")).succeeded();
    bench
}

/// Runs the folder's pipeline, and checks that half of each mean is gone.
fn run_in_folder(bench: &Bench, target: &Path) {
    let mut command = bench.command(2);
    command.args(["run", "pipeline.yaml", "--plugin", ".", "--save-all", "--output-folder-name", "run"]);
    command.args(["--python", interpreter()]).env("CARGO_TARGET_DIR", target).current_dir(bench.path("my_filter"));
    let outcome = bench.finish(&mut command, "my_filter/run").succeeded();
    let before = outcome.volume("dark_flat_field_correction");
    let expected = &before - 0.5 * before.mean_axis(Axis(0)).unwrap();
    assert!((outcome.volume("my_filter") - expected).iter().all(|error| error.abs() < 1e-5));
}

#[test]
fn the_rust_folder_builds_passes_its_test_and_runs() {
    let (bench, target) = (scaffold("rust"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaffold-target"));
    bench.call("methods --plugin my_filter").refused(&["is not built", "cargo build --release"]);
    // The versions that are already downloaded, built without optimisation and kept between runs.
    fs::copy(repository("Cargo.lock"), bench.path("my_filter/Cargo.lock")).unwrap();
    for action in ["build", "test"] {
        let mut cargo = Command::new(env!("CARGO"));
        // Both with the same features, so that all is compiled once.
        cargo.args([action, "--offline", "--features", "httomo-api/testing"]).env("CARGO_TARGET_DIR", &target);
        cargo.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_INCREMENTAL", "0")]);
        tool(&bench, "my_filter", &mut cargo);
    }
    run_in_folder(&bench, &target);
}

#[test]
fn the_rust_folder_has_every_file_of_the_api() {
    let bench = scaffold("rust");
    let mut compare = Command::new("diff");
    tool(&bench, "my_filter", compare.arg("-r").arg(repository("methods/api/src")).arg("httomo-api/src"));
}

#[test]
fn the_c_folder_builds_passes_its_test_and_runs() {
    let bench = scaffold("c");
    bench.call("methods --plugin my_filter").refused(&["is not built", "`make`"]);
    tool(&bench, "my_filter", Command::new("make").env("CFLAGS", "-Wall -Wextra -Werror"));
    tool(&bench, "my_filter", Command::new("make").arg("test"));
    run_in_folder(&bench, Path::new("target"));
}

#[test]
fn the_python_folder_passes_its_test_and_runs() {
    let bench = scaffold("python");
    let mut test = Command::new(interpreter());
    bench.finish(test.args(["-m", "unittest"]).current_dir(bench.path("my_filter")), "").succeeded().says(&["Ran 2"]);
    run_in_folder(&bench, Path::new("target"));
}

#[test]
fn odd_names_and_existing_folders_are_refused() {
    let bench = scaffold("c");
    bench.write("my_filter/my_filter.c", "mine");
    bench.call("new-method my_filter --language c").refused(&["my_filter", "exists"]);
    assert_eq!(fs::read_to_string(bench.path("my_filter/my_filter.c")).unwrap(), "mine");
    for name in ["../up", "my-filter", "3d", "lambda", "null", "test_it", "é"] {
        bench.call(&format!("new-method {name} --language python")).refused(&["invalid value"]);
    }
}

#[test]
fn the_tutorial_works_as_written() {
    let manual = fs::read_to_string(repository("docs/plugins.md")).unwrap();
    let blocks = manual.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    // The tests' own environment stands in for a new one, and Rust has its own test.
    let script: String = blocks.filter(|block| !block.contains("pip install") && !block.contains("cargo")).collect();
    let folders = [PROGRAM, interpreter()].map(|program| Path::new(program).parent().unwrap().display());
    let path = format!("{}:{}:{}", folders[0], folders[1], std::env::var("PATH").unwrap());
    let bench = Bench::new();
    tool(&bench, "", Command::new("bash").args(["-ec", &script]).env("PATH", path));
    assert!(bench.path("second/task_3-algotom-remove_stripe_based_normalization.h5").exists());
}
