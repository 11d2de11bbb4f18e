//! `watch`: a batch of the scans that appear in a folder.

use std::path::PathBuf;
use std::time::Duration;

use super::batch::table;
use super::failure::Failure;
use super::options::seconds;
use super::run::Settings;
use super::terminal::Terminal;
use super::{child, print};
use crate::cluster;
use crate::run::{RunRequest, WatchRequest};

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
        let output = self.output.clone().unwrap_or_default();
        if let Some(item) = child::own_item() {
            return child::work(&item, &self.settings, &self.pipeline, &output);
        }
        let cluster = &*cluster::join()?;
        let text = self.settings.options.text_on_all_ranks(&self.pipeline, cluster)?;
        let request = WatchRequest {
            run: RunRequest { output, ..self.settings.request(text.clone()) },
            folder: self.folder.clone(),
            pattern: self.pattern.clone(),
            settle: self.settle,
        };
        let arguments: Vec<_> = std::env::args_os().skip(1).collect();
        let outcomes = Terminal { text: Some(text), ..Terminal::default() }
            .attach(cluster, |runner| runner.watch(&request, &|item| child::start(item, &arguments, runner)))?;
        if cluster.is_root() {
            print(table(&outcomes, &request.run.output));
        }
        Ok(())
    }
}
