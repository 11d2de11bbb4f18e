//! `batch`: one pipeline over many scans.

use std::ffi::OsString;
use std::path::PathBuf;

use super::failure::Failure;
use super::options::count;
use super::run::Settings;
use super::series::{Series, print_table};
use crate::base::error::Error;
use crate::run::{BatchRequest, SubScans};

/// It is more than any option takes, so a longer list of scans is never mistaken for an option's values.
const SCANS_PASSED_ON: usize = 4;

/// Run a pipeline over many scans, skipping those that are finished
#[derive(clap::Args)]
pub struct Batch {
    /// The pipeline file
    pipeline: PathBuf,
    /// The scans
    #[arg(required = true)]
    scans: Vec<PathBuf>,
    /// Where to make the run folders, which are named for their scans [default: the current folder]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Use one value of this side output in all runs, such as the median `cor` or a `range` that covers all; repeatable
    #[arg(long, value_name = "OUTPUT")]
    same: Vec<String>,
    /// Cut each continuous acquisition into sub-scans of this many projections
    #[arg(long, value_name = "N", value_parser = count(u32::MAX.into()), conflicts_with = "continuous_scan_subset")]
    sub_scans: Option<usize>,
    /// Projections from the start of one sub-scan to that of the next [default: the length of one]
    #[arg(long, value_name = "N", value_parser = count(u32::MAX.into()), requires = "sub_scans")]
    sub_scan_step: Option<usize>,
    #[command(flatten)]
    settings: Settings,
}

impl Batch {
    pub fn run(&self) -> Result<(), Failure> {
        let series = Series { pipeline: &self.pipeline, output: self.output.as_deref(), settings: &self.settings };
        series.run(&self.child_arguments(), |runner, run, worker| {
            let request = BatchRequest {
                run,
                scans: self.scans.clone(),
                sub_scans: self.sub_scans.map(|length| SubScans { length, step: self.sub_scan_step.unwrap_or(length) }),
                same: self.same.clone(),
            };
            let outcomes = runner.batch(&request, worker)?;
            print_table(&outcomes, &request.run.output, runner);
            match outcomes.iter().filter_map(|(_, outcome)| outcome.failure()).count() {
                0 => Ok(()),
                failed => Err(Error::new(format!("{failed} of {} runs failed", outcomes.len()))),
            }
        })
    }

    /// Our own arguments with a long list of scans cut short, or else each child would take time for every scan.
    fn child_arguments(&self) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        let count = self.scans.len();
        if count > SCANS_PASSED_ON
            && let Some(first) = arguments.windows(count).rposition(|window| window.iter().eq(&self.scans))
        {
            arguments.drain(first + SCANS_PASSED_ON..first + count);
        }
        arguments
    }
}
