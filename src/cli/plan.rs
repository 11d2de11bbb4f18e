//! `plan`: what a run would do.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::failure::Failure;
use super::options::{MAX_RANKS, Options, count};
use super::verdict::print_json;
use super::{print, print_notes};
use crate::base::size;
use crate::plan::Plan;
use crate::plan::text::{details, methods, overview};
use crate::run::{self, Job, RunMode};

/// Show the sections, blocks and memory of a run, without running it
#[derive(clap::Args)]
#[command(override_usage = "httomo-rs plan PIPELINE [INPUT] [OPTIONS]")]
pub struct ShowPlan {
    /// The pipeline file and the scan, in either order
    #[arg(value_name = "FILES", required = true, num_args = 1..=2)]
    files: Vec<PathBuf>,
    /// The scan [default: the loader's `input`]
    #[arg(long)]
    input: Option<PathBuf>,
    /// Plan for this many ranks
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(MAX_RANKS))]
    ranks: usize,
    /// How many of them share a node like this one [default: all, up to one for each core]
    #[arg(long, value_name = "N", value_parser = count(4096))]
    ranks_per_node: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

impl ShowPlan {
    pub fn run(&self) -> Result<(), Failure> {
        let is_pipeline = |path: &PathBuf| {
            path.extension().is_some_and(|extension| {
                ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            })
        };
        let mut files = self.files.clone();
        files.sort_by_key(|path| !is_pipeline(path));
        let on_node = self.ranks_per_node.map_or(ranks_on_this_node(self.ranks), |ranks| ranks.min(self.ranks));
        let job = planned_job(
            &files[0],
            self.input.as_ref().or(files.get(1)).map(PathBuf::as_path),
            &self.options,
            [self.ranks, on_node],
        );
        if self.json {
            print_json(job.as_ref().map(|job| (&job.notes[..], to_json(job))));
            return job.map(drop);
        }
        let job = job?;
        print_notes(&job.notes);
        match &job.mode {
            RunMode::Full(plan) => print_plan(plan),
            RunMode::Quick(_) | RunMode::Estimate(_) => job.plans().into_iter().for_each(print_plan),
            RunMode::Sweep(sweep) => {
                let titles = [
                    "Ahead of the sweep".to_owned(),
                    "Once".to_owned(),
                    format!("For each of {} values of {}", sweep.values.len(), sweep.subject),
                ];
                for (title, plan) in
                    titles.iter().zip([sweep.ahead.plan.as_ref(), Some(&sweep.shared), sweep.variants.first()])
                {
                    if let Some(plan) = plan {
                        print(format_args!("\n== {title}"));
                        print_plan(plan);
                    }
                }
            }
        }
        Ok(())
    }
}

pub fn ranks_on_this_node(ranks: usize) -> usize {
    ranks.min(std::thread::available_parallelism().map_or(1, NonZero::get))
}

/// The job as it would be on `ranks`, of which `on_node` share a node like this one.
pub fn planned_job(
    pipeline: &Path,
    input: Option<&Path>,
    options: &Options,
    [ranks, on_node]: [usize; 2],
) -> Result<Job, Failure> {
    let text = options.text(pipeline)?;
    run::plan_job(&text, input, &options.resolve(), ranks, on_node).map_err(Failure::about(&text))
}

fn to_json(job: &Job) -> Value {
    let (mode, plans) = match &job.mode {
        RunMode::Full(_) => ("full", job.plans()),
        RunMode::Quick(_) | RunMode::Estimate(_) => ("quick", job.plans()),
        RunMode::Sweep(sweep) => {
            ("sweep", sweep.ahead.plan.iter().chain([&sweep.shared]).chain(sweep.variants.first()).collect())
        }
    };
    json!({
        "mode": mode,
        "peak_bytes": job.plans().into_iter().map(Plan::peak_bytes).max(),
        "device_peak_bytes": job.plans().into_iter().map(Plan::device_peak_bytes).max(),
        "outputs": job.results(),
        "plans": plans.into_iter().map(Plan::to_json).collect::<Vec<_>>(),
    })
}

fn print_plan(plan: &Plan) {
    overview(plan).into_iter().for_each(print);
    for index in 0..plan.sections.len() {
        print("");
        methods(plan, index).into_iter().chain(details(plan, index)).for_each(print);
    }
    print(format_args!("\nPeak memory for each rank: {}", size::show(plan.peak_bytes())));
    if plan.resources.device.is_some() {
        print(format_args!("Peak memory on the device for each rank: {}", size::show(plan.device_peak_bytes())));
    }
}
