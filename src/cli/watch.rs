//! `watch`: a batch of the scans that appear in a folder.

use std::path::PathBuf;
use std::time::Duration;

use super::failure::Failure;
use super::options::seconds;
use super::run::Settings;
use super::series::{Series, print_table};
use crate::run::WatchRequest;

/// Run a pipeline on each scan that appears in a folder, until this is stopped
#[derive(clap::Args)]
pub struct Watch {
    /// The pipeline file
    pipeline: PathBuf,
    /// Where the scans appear
    folder: PathBuf,
    /// Where to make the run folders and index.html [default: the current folder]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Take only names like this, such as '*.nxs' [default: HDF5 files, Zarr, and folders of images]
    #[arg(long, value_name = "NAME")]
    pattern: Option<String>,
    /// How long the files of a scan must stay unchanged before it counts as complete
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    settle: Duration,
    #[command(flatten)]
    settings: Settings,
}

impl Watch {
    pub fn run(&self) -> Result<(), Failure> {
        let series = Series { pipeline: &self.pipeline, output: self.output.as_deref(), settings: &self.settings };
        series.run(&Vec::from_iter(std::env::args_os().skip(1)), |runner, run, worker| {
            let (folder, pattern) = (self.folder.clone(), self.pattern.clone());
            let request = WatchRequest { run, folder, pattern, settle: self.settle };
            runner.watch(&request, worker).map(|outcomes| print_table(&outcomes, &request.run.output, runner))
        })
    }
}
