//! Methods from outside the program: shared libraries and Python functions. Only what the user
//! names is loaded, never what a pipeline alone asks for.

mod library;
mod locate;
mod log;
mod python;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use httomo_api::Declaration;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::locate::Source;
pub use self::log::PluginLog;
pub use self::python::{DECORATOR, Function, OwnFunctions, Python, STEP_KEYS, step_keys_schema};
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::base::paths::is_plain_name;
use crate::cluster::Cluster;

/// What identifies the code of a plugin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plugin {
    /// A file, or the folder of a Python package.
    pub path: String,
    pub version: Option<String>,
    /// Of the file, or of the names and contents of a package's Python files.
    pub sha256: String,
    /// The name and hash of each module beside it that it imported.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub imports: BTreeMap<String, String>,
}

/// What to load.
pub struct Request<'a> {
    pub names: Vec<PathBuf>,
    pub python: &'a Path,
    pub own_functions: Option<&'a OwnFunctions>,
    /// Each `module_path` and `method` of a pipeline, so that only those parts of a Python package
    /// are imported. None asks for all that there is.
    pub wanted: Option<Vec<(String, String)>>,
    /// The memory that the process and its Python worker may have together.
    pub budget: usize,
    pub log: PluginLog,
}

/// A plugin with its methods.
pub struct Loaded {
    pub plugin: Plugin,
    pub methods: Vec<Declaration>,
    pub functions: Vec<&'static Function>,
    /// Whether it is a Python package, which may hold the originals of built-in methods.
    pub is_package: bool,
    /// What its code adds to this process.
    pub bytes: usize,
}

/// The Python workers that some plugins need. They are ended when this is dropped, since the process may live on.
#[derive(Default)]
pub struct PythonGuard(Vec<&'static Python>);

impl PythonGuard {
    /// What the workers hold apart from blocks.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|python| python.bytes()).sum()
    }
}

impl Drop for PythonGuard {
    fn drop(&mut self) {
        self.0.iter().for_each(|python| python.end());
    }
}

pub fn load(request: &Request<'_>) -> Result<(Vec<Loaded>, PythonGuard)> {
    let (mut loaded, mut python) = (Vec::new(), PythonGuard::default());
    for source in locate::sources(&request.names)? {
        let outcome = match &source {
            Source::Library(path) => library::load(path, &request.log),
            Source::Python(target) => {
                if python.0.is_empty() {
                    python.0.push(Python::start(request.python, request.budget, &request.log).map_err(about(&source))?);
                }
                python.0[0].load(Some(target), request.wanted.as_deref())
            }
        };
        loaded.push(outcome.and_then(with_sound_names).map_err(about(&source))?);
    }
    if let Some(functions) = request.own_functions {
        let worker = python.0.push_mut(Python::attach(functions, &request.log)?);
        loaded.push(worker.load(None, None).and_then(with_sound_names)?);
    }
    Ok((loaded, python))
}

fn about(source: &Source) -> impl Fn(Error) -> Error {
    move |error| error.during(format_args!("cannot load the plugin {source}"))
}

/// A method's name and package become part of the name of its result file.
fn with_sound_names(loaded: Loaded) -> Result<Loaded> {
    for method in &loaded.methods {
        let (name, modules) = (method.info.name, method.info.modules);
        if modules.is_empty() {
            return Err(Error::new(format!("its method `{name}` has no module")));
        }
        if let Some(odd) = modules.iter().chain([&name]).find(|name| !is_plain_name(name)) {
            return Err(Error::new(format!("{odd:?} cannot name a method or a module: it must be short, with no `/`")));
        }
    }
    Ok(loaded)
}

/// Fails on all ranks unless they hold the same code. It may lie at different paths.
pub fn agree(own: &[Plugin], cluster: &dyn Cluster) -> Result<()> {
    let all = cluster.share(&own.to_vec())?;
    for (rank, plugins) in all.iter().enumerate() {
        let differs = |&index: &usize| {
            let [first, other] =
                [&all[0], plugins].map(|plugins| plugins.get(index).map(|own| (&own.sha256, &own.imports)));
            first != other
        };
        if let Some(index) = (0..plugins.len().max(all[0].len())).find(differs) {
            let show = |plugins: &[Plugin]| {
                plugins.get(index).map_or("none".to_owned(), |own| format!("{} (SHA-256 {:.12})", own.path, own.sha256))
            };
            let message = format!(
                "the ranks loaded different plugins: rank 0 has {}, and rank {rank} {}",
                show(&all[0]),
                show(plugins)
            );
            return Err(Problem::new(message).help("Put the same files on every node.".to_owned()).into());
        }
    }
    Ok(())
}

fn file_hash(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hasher)).cannot("read", path)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// Names the plugin in an error of one of its methods.
fn in_plugin(mut error: httomo_api::Error, path: &str) -> httomo_api::Error {
    error.message = format!("{} (plugin {path})", error.message);
    error
}
