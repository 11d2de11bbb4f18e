//! `new-method`: a folder with a working plugin, which builds without this program's sources.

use std::fs;
use std::path::Path;

use clap::ValueEnum;

use super::print;
use crate::base::error::{FileResult, Result};
use crate::plugin::DECORATOR;

/// Stands for the method's name in the names and texts of templates.
const PLACEHOLDER: &str = "my_method";
const MAX_NAME_BYTES: usize = 60;
/// Python's keywords, words that YAML does not read as text, and names that the templates use.
const RESERVED: &str = "and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield \
    true false null conftest httomo_rs np numpy setup test tests unittest";

/// Each file's path in the new folder, and its text.
type Files = [(&'static str, &'static str)];

macro_rules! files {
    ($folder:literal => $prefix:literal: $($name:literal),*) => {
        [$((concat!($prefix, $name), include_str!(concat!("../../methods/", $folder, $name)))),*]
    };
}

// Cargo would take a template called `Cargo.toml` for a package, so `.in` is dropped from names.
const RUST: &Files = &files!("templates/rust/" => "":
    "README.md", "Cargo.toml.in", "src/lib.rs", ".gitignore.in", "httomo-api/Cargo.toml.in");
const C: &Files = &files!("templates/c/" => "": "README.md", "Makefile", "my_method.c", "test.c");
const PYTHON: &Files = &files!("templates/python/" => "": "README.md", "my_method.py", "test_my_method.py");
const PIPELINE: &Files = &files!("templates/" => "": "pipeline.yaml");
const HEADER: &Files = &files!("api/include/" => "": "httomo.h");
const API: &Files = &files!("api/src/" => "httomo-api/src/":
    "abi/export.rs", "abi/growth.rs", "abi/mod.rs", "abi/wire.rs",
    "block.rs", "calibration.rs", "declaration.rs", "description.rs",
    "device/driver.rs", "device/form.rs", "device/memory.rs", "device/mod.rs", "device/program.rs", "element.rs",
    "error.rs", "grid.rs", "info.rs", "lib.rs", "method.rs", "needs.rs", "parameters.rs", "region.rs", "role.rs",
    "scan.rs", "testing/allocator.rs", "testing/device.rs", "testing/mod.rs", "testing/sample.rs", "testing/trial.rs");

/// Write a folder with a working method of your own, to load with --plugin
#[derive(clap::Args)]
pub struct NewMethod {
    /// The name of the method and its folder, such as my_filter
    #[arg(value_parser = method_name)]
    name: String,
    /// What to write it in
    #[arg(long, ignore_case = true)]
    language: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    C,
    Python,
}

fn method_name(text: &str) -> Result<String, &'static str> {
    let is_word = text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if !is_word || !text.starts_with(|letter: char| letter.is_ascii_lowercase()) || text.len() > MAX_NAME_BYTES {
        Err("it must be short, start with a small letter, and hold only letters, digits and `_`")
    } else if RESERVED.split_whitespace().any(|word| word == text) || text.starts_with("test_") {
        Err("that name has another meaning in a plugin's folder")
    } else {
        Ok(text.to_owned())
    }
}

impl NewMethod {
    pub fn run(&self) -> Result<()> {
        let (templates, api, build): (_, &Files, _) = match self.language {
            Language::Rust => (RUST, API, "\n  cargo build --release"),
            Language::C => (C, HEADER, "\n  make"),
            Language::Python => (PYTHON, &[("httomo_rs.py", DECORATOR)], ""),
        };
        let (name, folder) = (&self.name, Path::new(&self.name));
        fs::create_dir(folder).cannot("make the folder", folder)?;
        for (path, text) in templates.iter().chain(PIPELINE) {
            let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
            let text = text.replace("@RUST@", env!("CARGO_PKG_RUST_VERSION")).replace(PLACEHOLDER, name);
            write(&folder.join(path.trim_end_matches(".in").replace(PLACEHOLDER, name)), &text)?;
        }
        api.iter().try_for_each(|(path, text)| write(&folder.join(path), text))?;
        print(format_args!("Wrote {name}/. To try it:\n  cd {name}{build}\n  httomo-rs run pipeline.yaml --plugin ."));
        Ok(())
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text)).cannot("write", path)
}
