//! The options that shape a plan.

use std::path::{Path, PathBuf};

use serde_json::{Map, json};

use super::DeviceRequest;
use super::job::{JobSpec, Saving};
use crate::base::error::Result;
use crate::base::size::MIB;
use crate::cluster::{Share, is_launched};
use crate::output::ResultFormat;
use crate::pipeline::{Text, method_names};
use crate::plan::Resources;
use crate::plugin::{PluginLog, Request};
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
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            device: DeviceRequest::default(),
            saving: Saving::default(),
            results: DEFAULT_RESULT_FORMAT,
            frames: None,
            plugins: PluginOptions { names: Vec::new(), python: PluginOptions::DEFAULT_PYTHON.into() },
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
            overrides,
            saving: self.saving.clone(),
            resources: Resources { results: self.results, held: resources.held + registry.plugin_bytes, ..resources },
            plugins: registry.plugins.clone(),
        }
    }
}

impl Limits {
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

    /// Every method that there is.
    pub fn all_methods(&self) -> Result<Registry> {
        self.load(None, usize::MAX, PluginLog::default())
    }

    fn load(&self, wanted: Option<Vec<(String, String)>>, budget: usize, log: PluginLog) -> Result<Registry> {
        Registry::with_plugins(&Request { names: self.names.clone(), python: &self.python, wanted, budget, log })
    }
}
