//! The options that load plugins, for every command that reads pipelines or lists methods.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::registry::Registry;
use crate::run::PluginOptions;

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
        PluginOptions::with_listed(&self.names, &self.python)
    }
}
