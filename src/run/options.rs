//! The options that shape a plan.

use std::path::{Path, PathBuf};

use serde_json::{Map, json};

use super::DeviceRequest;
use super::job::{JobSpec, Saving};
use crate::base::error::Result;
use crate::base::size::MIB;
use crate::cluster::{Share, is_launched};
use crate::output::ResultFormat;
use crate::pipeline::{Findings, Text, method_names};
use crate::plan::Resources;
use crate::plugin::{OwnFunctions, PluginLog, Request};
use crate::registry::Registry;

/// What MPI adds, and what it adds for each peer.
const MPI_BYTES: usize = 20 * MIB;
const PEER_BYTES: usize = 128 << 10;
const DEFAULT_RESULT_FORMAT: ResultFormat = ResultFormat::Chunked(1);

#[derive(Debug, Clone)]
pub struct PlanOptions {
    pub limits: Limits,
    pub device: DeviceRequest,
    pub saving: Saving,
    pub results: ResultFormat,
    /// The start and stop of the frames to use of a continuous scan, in place of the loader's parameter.
    pub frames: Option<[u64; 2]>,
    pub plugins: PluginOptions,
    /// Side outputs that replace the measured ones.
    pub shared_outputs: Findings,
}

/// Caps on what a rank may use. Without them it uses its share of the node.
#[derive(Debug, Clone, Default)]
pub struct Limits {
    /// The bytes of the whole process.
    pub memory: Option<usize>,
    /// The slices in a block.
    pub slices: Option<usize>,
    pub threads: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct PluginOptions {
    /// Libraries, Python files, installed Python packages or folders.
    pub names: Vec<PathBuf>,
    /// The interpreter that runs Python plugins.
    pub python: PathBuf,
    /// Functions of the Python program that has called the engine.
    pub own_functions: Option<OwnFunctions>,
    /// What that program holds, which the budget does not cover.
    pub caller_bytes: usize,
}

impl Default for PluginOptions {
    fn default() -> Self {
        Self { names: Vec::new(), python: Self::DEFAULT_PYTHON.into(), own_functions: None, caller_bytes: 0 }
    }
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            device: DeviceRequest::default(),
            saving: Saving::default(),
            results: DEFAULT_RESULT_FORMAT,
            frames: None,
            plugins: PluginOptions::default(),
            shared_outputs: Findings::new(),
        }
    }
}

impl PlanOptions {
    /// Loads the plugins, with the methods that this pipeline may mean.
    pub(super) fn registry(&self, text: &Text, share: &Share, log: PluginLog) -> Result<Registry> {
        self.plugins.load(Some(method_names(text)), self.limits.resources(share, 1).budget, log)
    }

    pub(super) fn job_spec<'a>(
        &self,
        text: &'a Text,
        input: Option<&'a Path>,
        share: &Share,
        ranks: usize,
        registry: &Registry,
    ) -> JobSpec<'a> {
        let mut overrides = Map::new();
        if let Some([start, stop]) = self.frames {
            overrides.insert("continuous_scan_subset".to_owned(), json!({ "start": start, "stop": stop }));
        }
        let resources = self.limits.resources(share, ranks);
        JobSpec {
            text,
            input,
            arrays: None,
            overrides,
            saving: self.saving.clone(),
            resources: Resources { results: self.results, held: resources.held + registry.plugin_bytes, ..resources },
            plugins: registry.plugins.clone(),
            shared_outputs: self.shared_outputs.clone(),
            measured: None,
            decoded: None,
        }
    }
}

impl Limits {
    pub const MOST_THREADS: u64 = 4096;

    pub(super) fn resources(&self, share: &Share, ranks: usize) -> Resources {
        let (budget, budget_origin) = match self.memory {
            Some(cap) if cap <= share.memory => (cap, "--max-memory".to_owned()),
            _ => (share.memory, share.memory_origin.clone()),
        };
        Resources {
            ranks,
            threads: self.threads.unwrap_or(share.most_threads),
            budget,
            budget_origin,
            held: share.program_bytes + if ranks > 1 || is_launched() { MPI_BYTES + ranks * PEER_BYTES } else { 0 },
            max_slices: self.slices,
            device: None,
            results: DEFAULT_RESULT_FORMAT,
        }
    }

    /// The threads of this rank. The plan allows for the most that any rank has.
    pub(super) fn own_threads(&self, share: &Share) -> usize {
        self.threads.unwrap_or(share.threads)
    }
}

impl PluginOptions {
    pub const DEFAULT_PYTHON: &str = "python3";

    /// These plugins, and those that `HTTOMO_RS_PLUGINS` lists.
    pub fn with_listed(names: &[PathBuf], python: &Path) -> Self {
        let listed = std::env::var_os("HTTOMO_RS_PLUGINS").unwrap_or_default();
        let listed = std::env::split_paths(&listed).filter(|name| !name.as_os_str().is_empty());
        Self { names: names.iter().cloned().chain(listed).collect(), python: python.to_owned(), ..Self::default() }
    }

    /// Every method that there is.
    pub fn all_methods(&self) -> Result<Registry> {
        self.load(None, usize::MAX, PluginLog::default())
    }

    fn load(&self, wanted: Option<Vec<(String, String)>>, budget: usize, log: PluginLog) -> Result<Registry> {
        let (names, python, own_functions) = (self.names.clone(), &*self.python, self.own_functions.as_ref());
        let budget = budget.saturating_add(self.caller_bytes);
        Registry::with_plugins(&Request { names, python, own_functions, wanted, budget, log })
    }
}
