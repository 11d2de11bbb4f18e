//! Puts the package together as the wheel has it, and runs the tests that are written in Python.

use std::path::Path;
use std::process::Command;

#[test]
fn the_python_tests_pass() {
    const SCRIPT: &str = r#"
        source scripts/prerequisites
        require_python tests tests/requirements.txt
        cp -r python/httomo_rs "$1"
        cp "$2/lib_engine.so" "$1/httomo_rs/_engine.abi3.so"
        PYTHONPATH=$1 HTTOMO_RS=$2/../httomo-rs "$python" -B -m unittest discover --start-directory python/tests"#;
    let (folder, test) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let mut command = Command::new("bash");
    command
        .args(["-ec", SCRIPT, "-"])
        .args([folder.path(), test.parent().unwrap()])
        .env("EXTRA_PACKAGES", "python3-venv");
    let output = command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
