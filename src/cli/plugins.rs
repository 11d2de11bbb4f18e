//! The options that load plugins, for every command that reads pipelines or lists methods.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::registry::Registry;
use crate::run::PluginOptions;

const VARIABLE: &str = "HTTOMO_RS_PLUGINS";

#[derive(clap::Args)]
pub struct Plugins {
    /// Load methods from a library, a Python file, an installed Python package or a folder; may be repeated,
    /// and adds to those in HTTOMO_RS_PLUGINS
    #[arg(long = "plugin", value_name = "PLUGIN", help_heading = "Plugins")]
    names: Vec<PathBuf>,
    /// The interpreter that runs Python plugins
    #[arg(long, value_name = "PROGRAM", default_value = PluginOptions::DEFAULT_PYTHON, help_heading = "Plugins")]
    python: PathBuf,
}

impl Plugins {
    /// Every method that there is.
    pub fn registry(&self) -> Result<Registry> {
        self.resolve().all_methods()
    }

    pub fn resolve(&self) -> PluginOptions {
        let listed = std::env::var_os(VARIABLE).unwrap_or_default();
        let listed = std::env::split_paths(&listed).filter(|name| !name.as_os_str().is_empty());
        PluginOptions { names: self.names.iter().cloned().chain(listed).collect(), python: self.python.clone() }
    }
}
