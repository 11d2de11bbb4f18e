//! The timings that a run is asked for, and the files that they go to.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{Job, RunMode};
use crate::base::error::{FileResult, Result};
use crate::cluster::Cluster;
use crate::report::{Monitor, Spooled, Timeline, write_trace};

#[derive(Debug, Clone, Default)]
pub struct Monitoring {
    pub monitors: Vec<Monitor>,
    /// Where the monitors write. By default their text is part of the outcome.
    pub output: Option<PathBuf>,
    /// Where to write the timeline of all ranks.
    pub trace: Option<PathBuf>,
}

impl Monitoring {
    /// Keeps the names of its files but puts them in `folder`, for one of many runs.
    pub(super) fn move_into(&mut self, folder: &Path) {
        for path in self.output.iter_mut().chain(&mut self.trace) {
            *path = folder.join(path.file_name().unwrap_or_default());
        }
    }

    /// The files that it writes, each with its option.
    pub(super) fn files(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let output = if self.monitors.is_empty() { None } else { self.output.as_deref() };
        let files = [("--monitor-output", output), ("--trace", self.trace.as_deref())];
        files.into_iter().filter_map(|(option, path)| Some((option, path?)))
    }

    pub(super) fn needs_timings(&self, job: &Job) -> bool {
        (!self.monitors.is_empty() || self.trace.is_some()) && matches!(job.mode, RunMode::Full(_))
    }

    /// Warnings of options without effect.
    pub(super) fn warnings(&self, job: &Job) -> Vec<String> {
        let (has_monitors, is_untimed) = (!self.monitors.is_empty(), !self.needs_timings(job));
        let cases = [
            (!has_monitors && self.output.is_some(), "--monitor-output has no effect without --monitor"),
            (has_monitors && is_untimed, "--monitor has no effect in a sweep or a quick run"),
            (self.trace.is_some() && is_untimed, "--trace has no effect in a sweep or a quick run"),
        ];
        cases.into_iter().filter(|&(applies, _)| applies).map(|(_, warning)| warning.to_owned()).collect()
    }

    /// Writes the files. On rank 0, gives the monitors' text if it has no file. All ranks call this.
    pub(super) fn report(&self, ranks: &[Timeline], folder: &Path, cluster: &dyn Cluster) -> Result<Option<Spooled>> {
        let mut unwritten = None;
        cluster.on_root(|| {
            if let Some(path) = &self.trace {
                write_file(path, |out| write_trace(ranks, out))?;
            }
            let text = |out: &mut dyn Write| Monitor::write_all(&self.monitors, ranks, out);
            match &self.output {
                _ if self.monitors.is_empty() => {}
                Some(path) => write_file(path, text)?,
                None => unwritten = Some(Spooled::written(folder, text)?),
            }
            Ok(())
        })?;
        Ok(unwritten)
    }
}

fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(File::create(path).cannot("write", path)?);
    write(&mut out).and_then(|()| out.flush()).cannot("write", path)
}
