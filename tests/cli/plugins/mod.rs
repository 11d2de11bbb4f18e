//! Methods from outside the program.

mod header;
mod libraries;
mod python;
mod releases;
mod scaffolds;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use ndarray::s;

use crate::harness::{Bench, repository};

/// The folder with the header of the first release.
const RELEASED: &str = "tests/cli/plugins/released";

/// An interpreter with the packages of `tests/requirements.txt`, which are installed if need be.
pub fn interpreter() -> &'static str {
    static PATH: OnceLock<String> = OnceLock::new();
    PATH.get_or_init(|| {
        let script = r#"source scripts/prerequisites && require_python tests tests/requirements.txt && echo "$python""#;
        let mut command = Command::new("bash");
        let output = command.args(["-ec", script]).env("EXTRA_PACKAGES", "python3-venv").current_dir(repository(""));
        let output = output.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().lines().last().unwrap().to_owned()
    })
}

/// A plugin among the dependencies of these tests.
fn built_library(name: &str) -> String {
    std::env::current_exe().unwrap().with_file_name(format!("lib{name}.so")).display().to_string()
}

/// Runs another program in a folder of the bench.
#[track_caller]
fn tool(bench: &Bench, folder: &str, command: &mut Command) {
    bench.finish(command.current_dir(bench.path(folder)), "").succeeded();
}

/// Builds a C file into a library in the bench.
#[track_caller]
fn compile(bench: &Bench, source: &Path, library: &str, flags: &[&str]) -> PathBuf {
    let mut command = Command::new("cc");
    command.args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", library]).args(flags);
    tool(bench, "", command.arg("-I").arg(repository("methods/api/include")).arg(source));
    bench.path(library)
}

#[test]
fn the_examples_work_together_however_the_work_is_split() {
    let (bench, examples) = (Bench::new(), repository("methods/examples"));
    std::fs::copy(examples.join("c/crop.c"), bench.path("crop.c")).unwrap();
    let include = format!("INCLUDE={}", repository("methods/api/include").display());
    tool(&bench, "", Command::new("make").arg("-f").arg(examples.join("c/Makefile")).arg(include));
    let pipeline = std::fs::read_to_string(examples.join("pipeline.yaml")).unwrap();
    let run = |name: &str, ranks: usize, flags: &str| {
        let mut command = bench.run_command(name, &pipeline, ranks, flags);
        command.args(["--plugin", &built_library("grey_range"), "--python", interpreter()]);
        command.env("HTTOMO_RS_PLUGINS", format!("{}:.", examples.join("python").display()));
        bench.finish(&mut command, name).succeeded().says(&["The grey range is"])
    };
    let (whole, split) = (run("whole", 1, "--save-all"), run("split", 3, "--max-cpu-slices 3"));
    assert!(whole.volume("rescale_to_int") == split.volume("rescale_to_int"));
    assert!(split.volume("crop_slices") == whole.volume("gridrec").slice(s![16..112, .., 16..112]));

    let recorded: hdf5::types::VarLenUnicode =
        split.result("crop_slices").attr("plugins").unwrap().read_scalar().unwrap();
    let recorded: serde_json::Value = serde_json::from_str(&recorded).unwrap();
    let hashed = Command::new("sha256sum").arg(recorded[2]["path"].as_str().unwrap()).output().unwrap().stdout;
    assert_eq!(recorded[2]["sha256"].as_str().unwrap().as_bytes(), &hashed[..64]);
    assert_eq!([0, 1, 2].map(|index| &recorded[index]["version"]), [env!("CARGO_PKG_VERSION"), "1.0.0", "1.0.0"]);

    let (raw, cleaned) = (whole.volume("data_reducer"), whole.volume("remove_flashes"));
    let changed = raw.iter().zip(&cleaned).filter(|(raw, cleaned)| raw != cleaned).count();
    assert!((1..raw.len() / 100).contains(&changed), "{changed} values changed");
    let grey = whole.volume("rescale_to_int");
    let white = grey.iter().filter(|&&value| value == 255.0).count() as f64 / grey.len() as f64;
    assert!((0.001..0.02).contains(&white), "{white} of the values are white");

    let oversized = pipeline.replace("size: 96", "size: 129");
    let flags = format!("--plugin . --plugin {} --python {}", examples.join("python").display(), interpreter());
    bench.run("large", &oversized, 1, &flags).refused(&["`size`: the square is larger", "no method `find_grey_range`"]);
}
