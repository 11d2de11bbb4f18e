//! `check`: the planner, and nothing after it.

use std::path::PathBuf;

use super::failure::Failure;
use super::options::Options;
use super::verdict::print_json;
use super::{print, print_notes};
use crate::run;

/// Report every problem with a pipeline, without running it
#[derive(clap::Args)]
pub struct Check {
    /// The pipeline file
    pipeline: PathBuf,
    /// The scan to check it against [default: the loader's `input`]
    input: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

impl Check {
    pub fn run(&self) -> Result<(), Failure> {
        let checked = self.options.text(&self.pipeline).map_err(Failure::from).and_then(|text| {
            run::check(&text, self.input.as_deref(), &self.options.resolve()).map_err(Failure::about(&text))
        });
        if self.json {
            print_json(checked.as_ref().map(|notes| (&notes[..], serde_json::Value::Null)));
            return checked.map(drop);
        }
        print_notes(&checked?);
        print("Validation of pipeline YAML file is successful.");
        Ok(())
    }
}
