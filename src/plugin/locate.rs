//! What the name of a plugin stands for.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use httomo_builtin::text;
use serde::Serialize;

use crate::base::error::{FileResult, Problem, Result};

/// Python files in a folder that are not plugins, beside tests and names that start with `_` or `.`.
const NOT_PLUGINS: [&str; 3] = ["httomo_rs.py", "setup.py", "conftest.py"];
const LIBRARY_EXTENSION: &str = std::env::consts::DLL_EXTENSION;

#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    Library(PathBuf),
    Python(Target),
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// A file, or a folder with an `__init__.py`.
    Path(PathBuf),
    Installed(String),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(path) | Self::Python(Target::Path(path)) => path.display().fmt(f),
            Self::Python(Target::Installed(name)) => name.fmt(f),
        }
    }
}

/// Each once, however often it is named.
pub fn sources(names: &[PathBuf]) -> Result<Vec<Source>> {
    let mut all = Vec::new();
    for name in names {
        for source in sources_of(name)? {
            if !all.contains(&source) {
                all.push(source);
            }
        }
    }
    Ok(all)
}

fn sources_of(name: &Path) -> Result<Vec<Source>> {
    if let Some(package) = name.to_str().filter(|text| is_module_name(text) && !name.exists()) {
        return Ok(vec![Source::Python(Target::Installed(package.to_owned()))]);
    }
    let path = fs::canonicalize(name).cannot("load the plugin", name)?;
    if is_package(&path) || (path.is_file() && has_extension(name, "py")) {
        // A link keeps its own name, which is the module's.
        let link = std::path::absolute(name).ok().filter(|name| name.is_symlink());
        Ok(vec![Source::Python(Target::Path(link.unwrap_or(path)))])
    } else if path.is_dir() {
        in_folder(&path)
    } else {
        Ok(vec![Source::Library(path)])
    }
}

fn in_folder(folder: &Path) -> Result<Vec<Source>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.cannot("read the plugin folder", folder)?;
    paths.retain(|path| is_plugin(path));
    paths.sort();
    let unbuilt = |command: &str| {
        let message = format!("the plugin project {} is not built", folder.display());
        Err(Problem::new(message).help(format!("Run `{command}` there.")).into())
    };
    if let Some(name) = crate_name(folder) {
        match cargo_library(folder, &name) {
            Some(library) => paths.push(library),
            None => return unbuilt("cargo build --release"),
        }
    }
    if paths.is_empty() && folder.join("Makefile").exists() {
        return unbuilt("make");
    }
    if paths.is_empty() {
        let message = format!("the plugin folder {} holds no library and no Python file", folder.display());
        return Err(Problem::new(message).into());
    }
    Ok(paths.iter().map(|path| sources_of(path)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn is_plugin(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_test = matches!(&*name, "test" | "tests" | "test.py") || name.starts_with("test_");
    let is_python_extension = name.contains(".cpython-") || name.contains(".abi3.");
    let is_library = has_extension(path, LIBRARY_EXTENSION) && !is_python_extension;
    let is_python = (has_extension(path, "py") || is_package(path)) && !is_test && !NOT_PLUGINS.contains(&&*name);
    !name.starts_with(['_', '.']) && (is_library || is_python)
}

/// The name of the library that a Cargo project builds: that of `[lib]`, or else of `[package]`.
fn crate_name(folder: &Path) -> Option<String> {
    let manifest = text::decode(&fs::read(folder.join("Cargo.toml")).ok()?, text::follows_hash).ok()?;
    let name_in = |table: &str| {
        let lines = manifest.lines().map(str::trim).skip_while(|&line| line != table).skip(1);
        let mut pairs = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
        pairs.find(|(key, _)| key.trim() == "name")?.1.split(['"', '\'']).nth(1)
    };
    Some(name_in("[lib]").or_else(|| name_in("[package]"))?.replace('-', "_"))
}

/// Looks where Cargo would have put it: a member of a workspace is built in a folder above.
fn cargo_library(folder: &Path, name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("CARGO_TARGET_DIR").map(|target| folder.join(target));
    let targets = chosen.into_iter().chain(folder.ancestors().map(|folder| folder.join("target")));
    let file = format!("lib{name}.{LIBRARY_EXTENSION}");
    let mut places = targets.flat_map(|target| ["release", "debug"].map(|profile| target.join(profile).join(&file)));
    places.find(|path| path.is_file())
}

fn is_package(path: &Path) -> bool {
    path.join("__init__.py").is_file()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

fn is_module_name(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    text.split('.').all(is_word) && !["py", LIBRARY_EXTENSION].iter().any(|known| has_extension(Path::new(text), known))
}
