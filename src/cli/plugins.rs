//! The options that load plugins, for every command that reads pipelines or lists methods.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::pipeline::{Text, method_names};
use crate::plugin::Request;
use crate::registry::Registry;

const VARIABLE: &str = "HTTOMO_RS_PLUGINS";

#[derive(clap::Args)]
pub struct Plugins {
    /// Load methods from a library, a Python file, an installed Python package or a folder; may be repeated,
    /// and adds to those in HTTOMO_RS_PLUGINS
    #[arg(long = "plugin", value_name = "PLUGIN", help_heading = "Plugins")]
    names: Vec<PathBuf>,
    /// The interpreter that runs Python plugins
    #[arg(long, value_name = "PROGRAM", default_value = "python3", help_heading = "Plugins")]
    python: PathBuf,
}

impl Plugins {
    /// Every method that there is.
    pub fn registry(&self) -> Result<Registry> {
        self.load(None, usize::MAX)
    }

    /// The methods that a pipeline may mean, for a process with this memory budget.
    pub fn registry_for(&self, text: &Text, budget: usize) -> Result<Registry> {
        self.load(Some(method_names(text)), budget)
    }

    fn load(&self, wanted: Option<Vec<(String, String)>>, budget: usize) -> Result<Registry> {
        let listed = std::env::var_os(VARIABLE).unwrap_or_default();
        let listed = std::env::split_paths(&listed).filter(|name| !name.as_os_str().is_empty());
        let names = self.names.iter().cloned().chain(listed).collect();
        Registry::with_plugins(&Request { names, python: &self.python, wanted, budget })
    }
}
