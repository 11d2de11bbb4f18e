//! What a run shows of itself, and how it ends when something fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::failure::Failure;
use super::progress::Progress;
use super::{process, sections};
use crate::base::error::Error;
use crate::cluster::{self, Cluster};
use crate::execute::{Activity, Observer, Timing};
use crate::output::RunFolder;
use crate::pipeline::Text;
use crate::plan::Plan;
use crate::record::Record;
use crate::report::Ledger;

/// How long a second failure waits for the first to end the run.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long the other ranks are given to save their work after a signal.
const PEERS_SYNC: Duration = Duration::from_secs(2);
/// A process is gone this long after it has failed, whatever it is still doing.
const DEADLINE: Duration = Duration::from_secs(7);

pub struct Watch<'a> {
    pub cluster: &'a dyn Cluster,
    pub folder: &'a RunFolder,
    pub record: Option<&'a Record>,
    pub text: &'a Text,
    pub progress: &'a Progress,
    /// Kept only for a monitor.
    pub timings: Option<Mutex<Vec<Timing>>>,
    pub ledger: Ledger,
    pub has_failed: AtomicBool,
}

impl Observer for Watch<'_> {
    fn section_started(&self, plan: &Plan, section: usize) {
        process::trim_allocator();
        self.ledger.open(plan, section, false);
        if self.cluster.is_root() {
            let overview = sections::overview(plan).into_iter().filter(|_| section == 0);
            overview.chain(sections::methods(plan, section)).for_each(|line| tracing::info!("{line}"));
            sections::details(plan, section).iter().for_each(|line| tracing::debug!("{line}"));
        }
    }

    fn section_repeated(&self, plan: &Plan, section: usize) {
        self.ledger.open(plan, section, true);
    }

    fn began(&self, task: &str, total: usize, unit: &str) {
        tracing::debug!("{task}: {total} {unit}");
        self.progress.begin(task, total, unit);
    }

    fn advanced(&self, units: usize) {
        self.progress.advance(units);
    }

    fn timed(&self, timing: Timing) {
        self.ledger.add(&timing);
        let is_passive = matches!(&timing.activity, Activity::Method { passive: true, .. });
        if let Some(timings) = self.timings.as_ref().filter(|_| !is_passive) {
            timings.lock().push(timing);
        }
    }

    fn fail(&self, error: Error) -> ! {
        let (has_peers, rank) = (self.cluster.size() > 1, self.cluster.rank());
        self.end(if has_peers { error.during(format_args!("rank {rank}")) } else { error }, Cause::Fault)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Fault,
    Signal,
    Silence,
}

impl Watch<'_> {
    /// Ends the run for a signal, which the other ranks have most likely been sent too.
    pub fn stop(&self, signal: &str) -> ! {
        self.end(Error::new(format!("the run was stopped by {signal}")), Cause::Signal)
    }

    /// Ends the run for a rank that does not answer.
    pub fn give_up(&self, error: Error) -> ! {
        self.end(error, Cause::Silence)
    }

    /// Says why, unless another rank does; saves what is finished; and ends all ranks.
    fn end(&self, error: Error, cause: Cause) -> ! {
        let (started, has_peers) = (Instant::now(), self.cluster.size() > 1);
        let wait_until = |time: Duration| std::thread::sleep(time.saturating_sub(started.elapsed()));
        if self.has_failed.swap(true, Ordering::SeqCst) {
            tracing::debug!("also failed: {error}");
            loop {
                std::thread::park();
            }
        }
        // A disk or a network that does not answer must not keep the process.
        let _ = std::thread::Builder::new().spawn(|| {
            std::thread::sleep(DEADLINE);
            process::exit_failed()
        });
        let speaks = !has_peers || self.folder.claim_failure();
        if speaks {
            self.announce(error);
        } else {
            tracing::debug!("also failed: {error}");
        }
        if let Some(record) = self.record.filter(|record| record.has_progress()) {
            record.sync().ok();
        } else if speaks && (cause == Cause::Fault || !has_peers || self.record.is_none()) {
            self.record.inspect(|record| record.discard());
            self.folder.discard_partials();
        }
        if has_peers {
            match cause {
                _ if !speaks => wait_until(PATIENCE),
                Cause::Fault => {}
                Cause::Signal => wait_until(PEERS_SYNC),
                Cause::Silence => cluster::end_mpirun(),
            }
            self.cluster.abort();
        }
        process::exit_failed()
    }

    fn announce(&self, mut error: Error) {
        self.progress.clear();
        tracing::error!("{error}");
        if let Some(last) = error.0.last_mut().filter(|_| self.record.is_some_and(Record::has_progress)) {
            let advice = format!(
                "What is finished is kept in {}. To go on from there, run the same command with --resume.",
                self.folder.path().display()
            );
            last.help = Some(last.help.iter().chain([&advice]).cloned().collect::<Vec<_>>().join(" "));
        }
        Failure::about(self.text)(error).show();
    }
}
