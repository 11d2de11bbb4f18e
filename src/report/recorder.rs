//! The receiver of a run's events that writes the logs and keeps the summary, before it passes them on.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use httomo_api::Importance;
use parking_lot::Mutex;

use super::log::Logs;
use super::summary::Summary;
use super::timeline::{Timeline, TimingSpool};
use crate::base::error::{FileResult, Result};
use crate::base::events::{Event, Events};
use crate::base::paths::remove;
use crate::base::timing::{Activity, Timing};
use crate::cluster::Cluster;
use crate::output::RECORD_FOLDER;
use crate::pipeline::Step;

/// Every rank adds its warnings to this file, as a JSON string on each line. A later attempt finds them there, and
/// so does a rank that reports a failure, which can no longer ask the others.
const WARNINGS_FILE: &str = "warnings";

pub struct Recorder {
    caller: Arc<dyn Events>,
    /// Until it is set, there is no run folder, and events are dropped.
    destination: OnceLock<Destination>,
    summary: Mutex<Summary>,
}

struct Destination {
    logs: Logs,
    warnings: PathBuf,
    timings: Option<Mutex<TimingSpool>>,
}

impl Recorder {
    pub fn new(caller: Arc<dyn Events>) -> Self {
        Self { caller, destination: OnceLock::new(), summary: Mutex::default() }
    }

    /// Starts to record a run of `steps`. Single timings take space for each block, so only monitors keep them.
    pub fn start(&self, folder: &Path, logs: Logs, steps: &[Step], keeps_timings: bool) {
        *self.summary.lock() = Summary::of(steps);
        let timings = keeps_timings.then(|| Mutex::new(TimingSpool::new(folder)));
        self.destination.get_or_init(|| Destination { logs, warnings: warnings_path(folder), timings });
    }

    /// Removes the warnings that a folder keeps for later attempts.
    pub fn forget_warnings(folder: &Path) -> Result<()> {
        let path = warnings_path(folder);
        remove(&path).cannot("remove", &path)
    }

    /// What this rank knows without asking the others.
    pub fn own_summary(&self) -> Summary {
        let mut summary = self.summary.lock().clone();
        let stored = self.destination.get().and_then(|to| fs::read(&to.warnings).ok()).unwrap_or_default();
        let lines = stored.split(|&byte| byte == b'\n');
        let own = std::mem::take(&mut summary.warnings);
        for warning in lines.filter_map(|line| serde_json::from_slice::<String>(line).ok()).chain(own) {
            summary.add_warning(&warning);
        }
        summary.measure_peak();
        summary
    }

    /// On rank 0, the summary of all ranks. All ranks call this.
    pub fn gather_summary(&self, cluster: &dyn Cluster) -> Result<Summary> {
        let ranks = cluster.collect(&self.own_summary())?;
        Ok(ranks.into_iter().reduce(Summary::merge).unwrap_or_default())
    }

    /// On rank 0, the timelines of all ranks, if timings are kept. This rank's run took `seconds`. All ranks call this.
    pub fn gather_timelines(&self, seconds: f64, cluster: &dyn Cluster) -> Result<Vec<Timeline>> {
        let spool = self.destination.get().and_then(|destination| destination.timings.as_ref());
        spool.map_or(Ok(Vec::new()), |spool| spool.lock().gather(seconds, cluster))
    }
}

fn warnings_path(folder: &Path) -> PathBuf {
    folder.join(RECORD_FOLDER).join(WARNINGS_FILE)
}

impl Events for Recorder {
    fn send(&self, event: &Event) {
        let Some(destination) = self.destination.get() else { return };
        destination.logs.send(event);
        let adds_warning = {
            let mut summary = self.summary.lock();
            let before = summary.warnings.len();
            summary.add(event);
            summary.warnings.len() > before
        };
        match event {
            Event::Message { importance: Importance::Warning, text } if adds_warning => {
                // As with the logs, a file that cannot be written does not stop the run.
                let line = format!("{}\n", serde_json::Value::from(text.as_str()));
                let file = File::options().create(true).append(true).open(&destination.warnings);
                file.and_then(|mut file| file.write_all(line.as_bytes())).ok();
            }
            Event::Timed(Timing { activity: Activity::Method { passive: true, .. }, .. }) => {}
            Event::Timed(timing) => {
                if let Some(spool) = &destination.timings {
                    spool.lock().add(timing);
                }
            }
            _ => {}
        }
        self.caller.send(event);
    }
}
