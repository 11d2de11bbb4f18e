//! Planning a run without running it, for `check`, `plan` and `memory-check`.

use std::path::Path;

use httomo_api::Importance;

use super::device::plan_for_device;
use super::job::JobSpec;
use super::{Job, PlanOptions};
use crate::base::error::{Error, Result};
use crate::cluster::{Alone, Share};
use crate::pipeline::Text;
use crate::plugin::PluginLog;
use crate::registry::Registry;

/// The job as it would be on `ranks`, of which `on_node` share a node like this one. It is for looking at, not running.
pub fn plan_job(text: &Text, input: Option<&Path>, options: &PlanOptions, ranks: usize, on_node: usize) -> Result<Job> {
    let share = Share::for_ranks(on_node)?;
    let registry = options.registry(text, &share, PluginLog::default())?;
    let spec = options.job_spec(text, input, &share, ranks, &registry);
    plan_only(options, &spec, &registry, &share)
}

/// Finds the problems of a pipeline, even without a scan. Gives what a run would tell the user before it starts.
pub fn check(text: &Text, input: Option<&Path>, options: &PlanOptions) -> Result<Vec<(Importance, String)>> {
    const UNCHECKED: &str =
        "No scan was named, so what depends on it is not checked: paths, sizes, centres and memory.";
    let share = Share::for_ranks(1)?;
    let registry = options.registry(text, &share, PluginLog::default())?;
    let spec = options.job_spec(text, input, &share, 1, &registry);
    let parsed = spec.parse(&registry);
    if input.is_none() && parsed.loader.as_ref().is_some_and(|step| step.loader.needs_input()) {
        let warnings = parsed.warnings.into_iter().map(|warning| (Importance::Warning, warning));
        Error::unless_any(parsed.problems, warnings.chain([(Importance::Info, UNCHECKED.to_owned())]).collect())
    } else {
        plan_only(options, &spec, &registry, &share).map(|job| job.notes)
    }
}

fn plan_only(options: &PlanOptions, spec: &JobSpec<'_>, registry: &Registry, share: &Share) -> Result<Job> {
    let plan = |spec: &JobSpec<'_>| Job::new(spec.parse(registry), spec);
    plan_for_device(&options.device, spec, plan, &Alone, share, None::<fn(_, &Job) -> _>).map(|planned| planned.job)
}
