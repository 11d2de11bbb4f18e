//! What a run shows of itself, and how it ends when something fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::failure::Failure;
use super::progress::Progress;
use super::{plan, process};
use crate::cluster::Cluster;
use crate::error::Error;
use crate::execute::{Observer, Timing};
use crate::output::RunFolder;
use crate::pipeline::Text;
use crate::plan::Plan;

/// How long a second failure waits for the first to end the run.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Watch<'a> {
    pub cluster: &'a dyn Cluster,
    pub folder: &'a RunFolder,
    pub text: &'a Text,
    pub progress: &'a Progress,
    /// Kept only for a monitor.
    pub timings: Option<Mutex<Vec<Timing>>>,
    pub has_failed: AtomicBool,
}

impl Observer for Watch<'_> {
    fn section_started(&self, plan: &Plan, section: usize) {
        if self.cluster.is_root() {
            let overview = plan::overview(plan).into_iter().filter(|_| section == 0);
            overview.chain(plan::methods(plan, section)).for_each(|line| tracing::info!("{line}"));
            plan::details(plan, section).iter().for_each(|line| tracing::debug!("{line}"));
        }
    }

    fn began(&self, task: &str, total: usize, unit: &str) {
        tracing::debug!("{task}: {total} {unit}");
        self.progress.begin(task, total, unit);
    }

    fn advanced(&self, units: usize) {
        self.progress.advance(units);
    }

    fn timed(&self, timing: Timing) {
        if let Some(timings) = &self.timings {
            timings.lock().unwrap_or_else(PoisonError::into_inner).push(timing);
        }
    }

    fn fail(&self, error: Error) -> ! {
        let has_peers = self.cluster.size() > 1;
        if self.has_failed.swap(true, Ordering::SeqCst) || (has_peers && !self.folder.claim_failure()) {
            tracing::debug!("also failed: {error}");
            std::thread::sleep(PATIENCE);
        } else {
            let error = if has_peers { error.during(format_args!("rank {}", self.cluster.rank())) } else { error };
            self.progress.clear();
            tracing::error!("{error}");
            Failure::about(self.text)(error).show();
            self.folder.discard_partials();
        }
        self.cluster.abort();
        process::exit_failed()
    }
}
