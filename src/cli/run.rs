//! `run`: one pipeline on one scan.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::error::ErrorKind;

use super::failure::Failure;
use super::monitoring::MonitorArguments;
use super::options::{Options, seconds};
use super::print;
use super::terminal::Terminal;
use crate::cluster;
use crate::pipeline::Text;
use crate::run::{DEFAULT_PEER_TIMEOUT, Outcome, Resume, RunRequest};

const USAGE: &str = "httomo-rs run PIPELINE [--input SCAN] [--output DIR] [OPTIONS]\n       httomo-rs run INPUT PIPELINE OUT_DIR [OPTIONS]";
const SYSLOG_PORT: u16 = 514;

/// Run a pipeline, alone or under mpirun
#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub struct Run {
    /// PIPELINE, or HTTomo's INPUT PIPELINE OUT_DIR
    #[arg(value_name = "PATHS", required = true)]
    paths: Vec<PathBuf>,
    /// The scan [default: the loader's `input`]
    #[arg(long, value_name = "SCAN")]
    input: Option<PathBuf>,
    /// Where to make the run folder [default: the current folder]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The run folder's name [default: DD-MM-YYYY_HH_MM_SS_output]
    #[arg(long, value_name = "NAME")]
    output_folder_name: Option<PathBuf>,
    /// Finish an interrupted run: the one in the named folder, or else the latest like this one
    #[arg(long)]
    resume: bool,
    /// Read the scan while it is being written, and finish when its writer closes it
    #[arg(long)]
    follow: bool,
    /// With --follow, give up after this long without a new frame
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds, requires = "follow")]
    follow_timeout: Duration,
    #[command(flatten)]
    settings: Settings,
}

/// The options of a run that do not say what to run or where to.
#[derive(clap::Args)]
pub struct Settings {
    /// An existing folder for data that does not fit in memory; it may be local to each node [default: the run folder]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    reslice_dir: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
    /// End the run when a rank has given no sign of life for this long; 0 waits for ever
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_PEER_TIMEOUT, help_heading = "Resources")]
    peer_timeout: u32,

    #[command(flatten)]
    monitoring: MonitorArguments,
    /// Also send the debug log to this host, as GELF over TCP
    #[arg(long, value_name = "HOST", help_heading = "Monitoring")]
    syslog_host: Option<String>,
    /// The port on that host [default: 514]
    #[arg(long, value_name = "PORT", help_heading = "Monitoring")]
    syslog_port: Option<u16>,

    /// Always on: a failure ends every rank
    #[arg(long, help_heading = "For HTTomo's job scripts")]
    mpi_abort_hook: bool,
}

impl Run {
    pub fn run(&self) -> Result<(), Failure> {
        let (input, pipeline, parent) = self.paths();
        let cluster = &*cluster::join()?;
        let text = self.settings.options.text_on_all_ranks(pipeline, cluster)?;
        let request = RunRequest {
            input: input.map(Path::to_owned),
            output: parent.to_owned(),
            folder_name: self.output_folder_name.clone(),
            resume: if self.resume { Resume::Strictly } else { Resume::Never },
            follow: self.follow.then_some(self.follow_timeout),
            ..self.settings.request(text.clone())
        };
        let outcome =
            Terminal { text: Some(text), ..Terminal::default() }.attach(cluster, |runner| runner.run(&request))?;
        if cluster.is_root() {
            show_outcome(&outcome);
        }
        Ok(())
    }

    /// The scan, the pipeline and the parent of the run folder.
    fn paths(&self) -> (Option<&Path>, &Path, &Path) {
        match (&self.paths[..], &self.input, &self.output) {
            ([pipeline], input, output) => (input.as_deref(), pipeline, output.as_deref().unwrap_or(Path::new(""))),
            ([input, pipeline, parent], None, None) => (Some(input), pipeline, parent),
            _ => clap::Error::raw(ErrorKind::WrongNumberOfValues, format!("`run` has two forms:\n       {USAGE}\n"))
                .exit(),
        }
    }
}

impl Settings {
    pub fn request(&self, pipeline: Text) -> RunRequest {
        RunRequest {
            options: self.options.resolve(),
            scratch: self.reslice_dir.clone(),
            peer_timeout: self.peer_timeout,
            monitoring: self.monitoring.resolve(),
            syslog: self.syslog_host.clone().map(|host| (host, self.syslog_port.unwrap_or(SYSLOG_PORT))),
            warnings: self.warnings(),
            ..RunRequest::new(pipeline)
        }
    }

    /// Warnings of options without effect.
    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.syslog_port.is_some() && self.syslog_host.is_none() {
            warnings.push("--syslog-port has no effect without --syslog-host");
        }
        warnings.into_iter().chain(self.options.warning()).map(str::to_owned).collect()
    }
}

pub fn show_outcome(outcome: &Outcome) {
    if outcome.was_finished_before {
        print(format_args!("The run in {} is already finished.", outcome.folder.display()));
    }
    if let Some(text) = &outcome.monitor_text {
        print(text);
    }
}
