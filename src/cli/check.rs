//! `check`: the planner, and nothing after it.

use std::path::PathBuf;

use super::failure::Failure;
use super::options::Options;
use super::{print, print_notes};
use crate::run;

/// Report every problem with a pipeline, without running it
#[derive(clap::Args)]
pub struct Check {
    /// The pipeline file
    pipeline: PathBuf,
    /// The scan to check it against [default: the loader's `input`]
    input: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

impl Check {
    pub fn run(&self) -> Result<(), Failure> {
        let text = self.options.text(&self.pipeline)?;
        print_notes(&run::check(&text, self.input.as_deref(), &self.options.resolve()).map_err(Failure::about(&text))?);
        print("Validation of pipeline YAML file is successful.");
        Ok(())
    }
}
