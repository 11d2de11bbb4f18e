//! The options that ask for a run's timings, and the files that those go to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::monitor::{Monitor, Timeline};
use super::print;
use super::trace::trace;
use crate::base::error::{FileResult, Result};
use crate::cluster::Cluster;
use crate::job::{Course, Job};

const TERMINAL: &str = "-";

#[derive(clap::Args)]
pub struct Monitoring {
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

impl Monitoring {
    /// Keeps the names of its files but puts them in `folder`, for one of many runs.
    pub fn confine(&mut self, folder: &Path) {
        let output = Some(&mut self.monitor_output).filter(|path| *path != Path::new(TERMINAL));
        for path in output.into_iter().chain(&mut self.trace) {
            *path = folder.join(path.file_name().unwrap_or_default());
        }
    }

    /// Fails now, rather than after the run, if a file cannot be written.
    pub fn check_files(&self, job: &Job) -> Result<()> {
        for (path, option) in [(self.monitor_file(), "--monitor-output"), (self.trace.as_deref(), "--trace")] {
            let Some(path) = path else { continue };
            job.spare_input(path)?;
            File::options().create(true).append(true).open(path).cannot(&format!("write the {option}"), path)?;
        }
        Ok(())
    }

    pub fn needs_timings(&self, job: &Job) -> bool {
        (!self.monitor.is_empty() || self.trace.is_some()) && matches!(job.course, Course::Once(_))
    }

    /// Notices of options without effect, and whether each applies.
    pub fn unused(&self, job: &Job) -> [(bool, &'static str); 3] {
        let (has_monitors, is_untimed) = (!self.monitor.is_empty(), !self.needs_timings(job));
        [
            (
                !has_monitors && self.monitor_output != Path::new(TERMINAL),
                "--monitor-output has no effect without --monitor",
            ),
            (has_monitors && is_untimed, "--monitor has no effect in a sweep or a quick run"),
            (self.trace.is_some() && is_untimed, "--trace has no effect in a sweep or a quick run"),
        ]
    }

    /// All ranks call this.
    pub fn report(&self, own: &Timeline, cluster: &dyn Cluster) -> Result<()> {
        let ranks = cluster.collect(own)?;
        cluster.on_root(|| {
            if let Some(path) = &self.trace {
                fs::write(path, trace(&ranks).to_string()).cannot("write", path)?;
            }
            let reports: Vec<String> = self.monitor.iter().map(|monitor| monitor.report(&ranks)).collect();
            match self.monitor_file() {
                Some(path) => fs::write(path, reports.join("\n") + "\n").cannot("write", path)?,
                None if reports.is_empty() => {}
                None => print(reports.join("\n")),
            }
            Ok(())
        })
    }

    fn monitor_file(&self) -> Option<&Path> {
        (!self.monitor.is_empty() && self.monitor_output != Path::new(TERMINAL)).then_some(&self.monitor_output)
    }
}
