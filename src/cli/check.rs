//! `check`: the planner, and nothing after it.

use std::path::PathBuf;

use httomo_api::Importance;

use super::failure::Failure;
use super::log::user_line;
use super::options::Options;
use super::print;
use crate::base::error::{Error, Result};
use crate::cluster::Share;
use crate::job::{Job, Order};
use crate::registry::Registry;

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
        let share = Share::supposing(1)?;
        let registry = self.options.registry(&text, &share)?;
        let order = self.options.order(&text, self.input.as_deref(), &share, 1, &registry);
        let notes = notes(&order, &registry).map_err(Failure::about(&text))?;
        notes.iter().filter_map(|(importance, note)| user_line(*importance, note)).for_each(print);
        print("Validation of pipeline YAML file is successful.");
        Ok(())
    }
}

fn notes(order: &Order<'_>, registry: &Registry) -> Result<Vec<(Importance, String)>> {
    let parsed = order.parse(registry);
    if order.input.is_some() || parsed.loader.as_ref().is_none_or(|step| !step.loader.needs_input()) {
        return Ok(Job::new(parsed, order)?.notes);
    }
    let unchecked = (
        Importance::Info,
        "No scan was named, so what depends on it is not checked: paths, sizes, centres and memory.".to_owned(),
    );
    Error::unless_any(
        parsed.problems,
        parsed.warnings.into_iter().map(|warning| (Importance::Warning, warning)).chain([unchecked]).collect(),
    )
}
