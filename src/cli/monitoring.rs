//! The options that ask for a run's timings.

use std::path::{Path, PathBuf};

use crate::report::Monitor;
use crate::run::Monitoring;

const TERMINAL: &str = "-";

#[derive(clap::Args)]
pub struct MonitorArguments {
    /// Report timings at the end; may be repeated
    #[arg(long, ignore_case = true, help_heading = "Monitoring")]
    monitor: Vec<Monitor>,
    /// Where the monitors write; - is the terminal
    #[arg(long, value_name = "FILE", default_value = TERMINAL, help_heading = "Monitoring")]
    monitor_output: PathBuf,
    /// Write a timeline of every rank's reading, computing, exchanging and writing, for Perfetto
    #[arg(long, value_name = "FILE", help_heading = "Monitoring")]
    trace: Option<PathBuf>,
}

impl MonitorArguments {
    pub fn resolve(&self) -> Monitoring {
        let output = (self.monitor_output != Path::new(TERMINAL)).then(|| self.monitor_output.clone());
        Monitoring { monitors: self.monitor.clone(), output, trace: self.trace.clone() }
    }
}
