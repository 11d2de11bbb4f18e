//! Python functions as methods. They run in a worker process, so the program does not link Python.

mod keys;
mod method;
mod shared;
mod transfer;
mod worker;

use std::path::Path;

use httomo_api::{Declaration, Info};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::keys::Keys;
pub use self::keys::{STEP_KEYS, step_keys_schema};
use self::method::Handled;
use self::worker::Worker;
pub use self::worker::{DECORATOR, OwnFunctions};
use super::locate::Target;
use super::{Loaded, Plugin, PluginLog};
use crate::base::error::{Error, Problem, Result};
use crate::base::size::MIB;

/// Beyond what the imports took: modules that load on first use, and freed memory that is kept.
const GROWTH_BYTES: usize = 24 * MIB;
/// Hides the small differences between one start of the worker and the next.
const ROUNDING_BYTES: usize = 8 * MIB;
/// Python with NumPy and SciPy, where it cannot be measured.
const USUAL_BYTES: usize = 96 * MIB;

pub struct Python {
    /// None once its run has ended.
    worker: Mutex<Option<Worker>>,
    budget: usize,
}

/// A function as the worker declares it.
#[derive(Deserialize)]
struct Signature {
    name: String,
    module: String,
    schema: Value,
    /// The decorator's keys that do not depend on parameters.
    keys: Keys,
    reconstruction: bool,
    side_outputs: Vec<String>,
    /// Which of `flats`, `darks` and `angles` it asks for.
    supplied: Vec<String>,
}

#[derive(Deserialize)]
struct Catalogue {
    plugin: Plugin,
    functions: Vec<Signature>,
}

pub struct Function {
    python: &'static Python,
    signature: &'static Signature,
    pub info: Info,
    path: String,
}

impl Python {
    pub(super) fn start(interpreter: &Path, budget: usize, log: &PluginLog) -> Result<&'static Self> {
        let worker = Worker::start(interpreter, log).map_err(|error| {
            Problem::new(format!("cannot start a worker with {}: {error}", interpreter.display()))
                .help("Python plugins need Python 3.9 or later with NumPy; --python names another one.".to_owned())
        })?;
        Ok(Self::of(worker, budget))
    }

    pub(super) fn attach(functions: &OwnFunctions, log: &PluginLog) -> Result<&'static Self> {
        Ok(Self::of(Worker::attach(functions, log)?, usize::MAX))
    }

    fn of(worker: Worker, budget: usize) -> &'static Self {
        Box::leak(Box::new(Self { worker: Mutex::new(Some(worker)), budget }))
    }

    /// Without a `target`, it loads the functions that the calling program has given to its worker.
    pub(super) fn load(&'static self, target: Option<&Target>, wanted: Option<&[(String, String)]>) -> Result<Loaded> {
        let target = serde_json::to_value(target).map_err(|error| Error::new(error.to_string()))?;
        let Catalogue { plugin, functions } =
            self.worker()?.ask("load", json!({ "target": target, "wanted": wanted }), None)?;
        let function = |signature: &'static Signature| -> &'static Function {
            let outputs = signature.side_outputs.iter().map(String::as_str).collect::<Vec<_>>().leak();
            let mut info = Info::new(&signature.name, vec![signature.module.as_str()].leak()).side_outputs(outputs);
            if signature.reconstruction {
                info = info.reconstruction();
            }
            if signature.module == "tomopy.recon.rotation" {
                info = info.finds_centre().needs_correction();
            }
            Box::leak(Box::new(Function { python: self, signature, info, path: plugin.path.clone() }))
        };
        let functions: Vec<_> = functions.leak().iter().map(function).collect();
        let methods = functions.iter().map(|function| function.declare(Keys::default())).collect();
        Ok(Loaded { is_package: Path::new(&plugin.path).is_dir(), plugin, methods, functions, bytes: 0 })
    }

    /// What the worker holds apart from blocks, with the plugins imported.
    pub fn bytes(&self) -> usize {
        let process = self.worker().ok().filter(|worker| worker.is_process());
        let resident = process.map_or(0, |worker| worker.resident_bytes().unwrap_or(USUAL_BYTES));
        resident.next_multiple_of(ROUNDING_BYTES) + GROWTH_BYTES
    }

    pub fn end(&self) {
        *self.worker.lock() = None;
    }

    fn worker(&self) -> httomo_api::Result<MappedMutexGuard<'_, Worker>> {
        MutexGuard::try_map(self.worker.lock(), Option::as_mut).map_err(|_| httomo_api::Error::new("its run has ended"))
    }
}

impl Function {
    /// The method of a step with these keys, which conform to [`step_keys_schema`].
    pub fn for_step(&'static self, keys: &Map<String, Value>) -> Result<Declaration, Problem> {
        let keys: Keys =
            serde_json::from_value(keys.clone().into()).map_err(|error| Problem::new(error.to_string()))?;
        if keys.or(self.signature.keys).pattern.is_none() {
            let help = "Add `pattern: projection`, `pattern: sinogram` or `pattern: all` to the step.".to_owned();
            let message = format!("{}: a Python function needs a `pattern`", self.info.name);
            return Err(Problem::new(message).help(help));
        }
        Ok(self.declare(keys))
    }

    fn declare(&'static self, keys: Keys) -> Declaration {
        let keys = keys.or(self.signature.keys);
        let mut info = self.info;
        // A measure takes its slices from data that is cut either way.
        info.pattern = keys.pattern.and_then(|choice| choice.only()).filter(|_| info.side_outputs.is_empty());
        Declaration::new(info, Box::leak(Box::new(Handled { function: self, keys })))
    }

    fn asks_for(&self, what: &str) -> bool {
        self.signature.supplied.iter().any(|supplied| supplied == what)
    }
}
