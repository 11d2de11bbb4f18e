//! `memory-check`: the planner's figure, in HTTomo's words.

use std::path::PathBuf;

use super::failure::Failure;
use super::options::{MAX_RANKS, Options, count};
use super::plan::{planned_job, ranks_on_this_node};
use super::print;
use crate::base::size::GIB;
use crate::plan::Plan;

/// Estimate the peak memory of a run, summed over its ranks
#[derive(clap::Args)]
pub struct MemoryCheck {
    /// The scan
    input: PathBuf,
    /// The pipeline file
    pipeline: PathBuf,
    /// The number of ranks
    #[arg(value_parser = count(MAX_RANKS))]
    nprocs: usize,
    #[command(flatten)]
    options: Options,
}

impl MemoryCheck {
    pub fn run(&self) -> Result<(), Failure> {
        let ranks = self.nprocs;
        let job = planned_job(&self.pipeline, Some(&self.input), &self.options, [ranks, ranks_on_this_node(ranks)])?;
        let per_rank = job.plans().into_iter().map(Plan::peak_bytes).max().unwrap_or(0);
        print(format_args!(
            "Estimated peak CPU memory usage for {ranks} process run: {:.3} GB",
            ranks as f64 * per_rank as f64 / GIB as f64
        ));
        Ok(())
    }
}
