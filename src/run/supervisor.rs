//! The one place where an executor is put together, and the threads that run beside it: one stops the run when it
//! fails or is cancelled, one syncs its record, and one listens for silent ranks.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use httomo_api::device::Device;

use super::{DEFAULT_PEER_TIMEOUT, Resume, Runner};
use crate::base::error::{Error, Problem, Result, guarded};
use crate::base::events::{Event, Events};
use crate::cluster;
use crate::execute::{Cause, Executor, RoleCache, Stop};
use crate::output::{Provenance, RunFolder};
use crate::pipeline::Findings;
use crate::record::Record;
use crate::report::{Recorder, Status, write_results};

/// How often the supervisor looks for a reason to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a lone process waits for its threads before it saves its work without them.
const WAIT_FOR_THREADS: Duration = Duration::from_millis(500);
/// How long a rank that fails waits for the one that failed first to end the run.
const WAIT_FOR_FIRST_FAILURE: Duration = Duration::from_secs(5);
/// How long the other ranks are given to save their work when the run is cancelled.
const WAIT_FOR_PEERS: Duration = Duration::from_secs(2);
/// The kernel writes dirty pages out about this often in any case, so the syncs add little.
const SYNC_INTERVAL: Duration = Duration::from_secs(30);
const HEARTBEATS_PER_SECOND: u32 = 2;

/// Where and how some work is executed.
pub struct Setup<'a> {
    pub folder: &'a RunFolder,
    pub scratch: &'a Path,
    pub threads: usize,
    pub device: Option<&'a Device>,
    /// In seconds, or 0 to wait for ever.
    pub peer_timeout: u32,
    pub provenance: &'a (dyn Fn(&Findings) -> Provenance + Sync),
    /// Only the run of a pipeline can be resumed, and has logs and a `results.json`.
    pub record: Option<&'a Record>,
    pub recorder: Option<&'a Recorder>,
    pub roles: Option<&'a RoleCache>,
    /// What the caller asked for, which decides the advice on how to go on.
    pub resume: Resume,
}

impl<'a> Setup<'a> {
    /// For work on the CPU that is not recorded, and keeps its stores in its folder.
    pub fn unrecorded(folder: &'a RunFolder, threads: usize) -> Self {
        Self {
            folder,
            scratch: folder.path(),
            threads,
            device: None,
            peer_timeout: DEFAULT_PEER_TIMEOUT,
            provenance: &|_| Provenance::default(),
            record: None,
            recorder: None,
            roles: None,
            resume: Resume::Never,
        }
    }
}

impl Runner<'_> {
    /// Does `work` on this thread. All ranks call this.
    pub(super) fn execute<T>(&self, setup: &Setup<'_>, work: impl FnOnce(&Executor<'_>) -> Result<T>) -> Result<T> {
        let &Setup { folder, scratch, threads, device, peer_timeout, provenance, record, recorder, roles, resume } =
            setup;
        let events = recorder.map_or(&*self.events, |recorder| recorder as &dyn Events);
        let (cluster, stop) = (self.cluster, &Stop::new(self.cancel.clone()));
        let executor = &Executor {
            cluster,
            events,
            stop,
            swept_value: None,
            folder,
            scratch,
            threads,
            device,
            record,
            roles,
            provenance,
        };
        let supervisor = &Supervisor { executor, recorder, resume };
        events.send(&Event::WorkStarted);
        std::thread::scope(|scope| {
            // Each thread ends when its sender is dropped.
            let ((succeeded, work_end), (syncing, sync_end), (listening, listen_end)) =
                (channel(), channel(), channel());
            let stopping = scope.spawn(move || supervisor.watch(&work_end));
            scope.spawn(move || sync_regularly(executor, &sync_end));
            if peer_timeout > 0 && cluster.has_heartbeat() {
                scope.spawn(move || listen_for_peers(executor, peer_timeout, &listen_end));
            }
            let outcome = guarded(|| work(executor));
            match &outcome {
                Ok(_) => {
                    cluster.barrier();
                    succeeded.send(()).ok();
                }
                Err(error) => executor.fail(error.clone()),
            }
            drop(succeeded);
            let stopped = stopping.join().unwrap_or(Ok(()));
            drop((syncing, listening));
            stopped.and(outcome)
        })
    }
}

struct Supervisor<'a> {
    executor: &'a Executor<'a>,
    recorder: Option<&'a Recorder>,
    resume: Resume,
}

impl Supervisor<'_> {
    /// Waits for the work to end, and stops the run if there is a reason. `work_end` gets a message if the work
    /// succeeds, and closes when it has returned.
    fn watch(&self, work_end: &Receiver<()>) -> Result<()> {
        let (cause, error) = loop {
            if work_end.recv_timeout(POLL_INTERVAL).is_ok() {
                return Ok(());
            }
            if let Some(reason) = self.executor.stop.reason() {
                break reason.clone();
            }
        };
        self.executor.events.send(&Event::Stopping);
        match self.executor.cluster.size() {
            1 => self.stop_alone(cause, error, work_end),
            _ => Err(self.stop_all_ranks(cause, error)),
        }
    }

    fn stop_alone(&self, cause: Cause, error: Error, work_end: &Receiver<()>) -> Result<()> {
        // The work may have been past its last check when it was cancelled.
        let Err(waited) = work_end.recv_timeout(WAIT_FOR_THREADS) else { return Ok(()) };
        let error = self.report_and_save(cause, error, true);
        if waited == RecvTimeoutError::Timeout {
            self.executor.events.send(&Event::Abandoned);
            work_end.recv().ok();
            // The busy step may have written more in the meantime.
            self.sync_or_discard(true);
        }
        self.executor.folder.forget_missing_partials();
        Err(error)
    }

    /// It cannot wait for this rank's threads, since they may be waiting for another rank.
    fn stop_all_ranks(&self, cause: Cause, mut error: Error) -> Error {
        let (&Executor { cluster, events, folder, record, .. }, started) = (self.executor, Instant::now());
        let wait_until = |time: Duration| std::thread::sleep(time.saturating_sub(started.elapsed()));
        if cause == Cause::Failure {
            error = error.during(format_args!("rank {}", cluster.rank()));
        }
        if folder.claim_failure() {
            // After a signal or a silence, other ranks may have finished work that this one does not know of.
            error = self.report_and_save(cause, error, cause == Cause::Failure || record.is_none());
            match cause {
                Cause::Failure => {}
                Cause::Cancelled => wait_until(WAIT_FOR_PEERS),
                Cause::SilentPeer => cluster::end_mpirun(),
            }
        } else {
            events.debug(format!("also failed: {error}"));
            self.sync_or_discard(false);
            wait_until(WAIT_FOR_FIRST_FAILURE);
        }
        cluster.abort();
        events.send(&Event::Abandoned);
        error
    }

    /// Gives the error, with advice on how to go on.
    fn report_and_save(&self, cause: Cause, mut error: Error, may_discard: bool) -> Error {
        let &Executor { events, folder, record, .. } = self.executor;
        if record.is_some_and(Record::has_progress)
            && let Some(last) = error.0.last_mut()
        {
            let advice =
                format!("What is finished is kept in {}. {}", folder.path().display(), self.how_to_go_on(cause));
            last.help = Some(last.help.iter().chain([&advice]).cloned().collect::<Vec<_>>().join(" "));
        }
        events.send(&Event::Failed(error.clone()));
        let status = if cause == Cause::Cancelled { Status::Interrupted(&error) } else { Status::Failed(&error) };
        let write = || self.recorder.map_or(Ok(()), |it| write_results(folder.path(), status, &it.own_summary()));
        // Syncing may take longer than the process has left, and discarding may make room on a full disk.
        let written = write();
        self.sync_or_discard(may_discard);
        if let Err(unwritten) = written.or_else(|_| write()) {
            events.debug(unwritten.to_string());
        }
        error
    }

    /// A failure comes back unless its cause is removed, and some ways to remove it make the run another one.
    fn how_to_go_on(&self, cause: Cause) -> String {
        let (command, remedy) = match self.resume {
            Resume::IfAlike => ("again", "the same command"),
            Resume::Never | Resume::Strictly => ("with --resume", "--resume"),
        };
        match cause {
            Cause::Failure => format!(
                "Remove the cause first. Unless that changes the input, the pipeline or a plugin, {remedy} then goes on \
                 from there."
            ),
            Cause::Cancelled | Cause::SilentPeer => format!("To go on from there, run the same command {command}."),
        }
    }

    /// Unfinished files are kept only if a resume can use them.
    fn sync_or_discard(&self, may_discard: bool) {
        match self.executor.record {
            Some(record) if record.has_progress() => drop(record.sync()),
            record if may_discard => {
                if let Some(record) = record {
                    record.discard();
                }
                self.executor.folder.discard_partials();
            }
            _ => {}
        }
    }
}

/// Gives an item after each interval, until the channel closes.
fn ticks(end: &Receiver<()>, interval: Duration) -> impl Iterator<Item = ()> {
    std::iter::from_fn(move || (end.recv_timeout(interval) == Err(RecvTimeoutError::Timeout)).then_some(()))
}

fn sync_regularly(executor: &Executor<'_>, end: &Receiver<()>) {
    let Some(record) = executor.record else { return };
    if let Err(error) = ticks(end, SYNC_INTERVAL).try_for_each(|()| record.sync()) {
        executor.fail(error);
    }
}

/// A rank that is merely slow still sends its pulses. Silence is counted in ticks and not by the clock, so a job that
/// was suspended as a whole is not taken for silent.
fn listen_for_peers(executor: &Executor<'_>, timeout: u32, end: &Receiver<()>) {
    let cluster = executor.cluster;
    // Rank 0 is nearest to the launcher, so it should be the first to report.
    let most_ticks =
        timeout.saturating_add(if cluster.is_root() { 0 } else { 2 }).saturating_mul(HEARTBEATS_PER_SECOND);
    let mut silent_ticks: BTreeMap<usize, u32> = cluster.watched_ranks().map(|rank| (rank, 0)).collect();
    for () in ticks(end, Duration::from_secs(1) / HEARTBEATS_PER_SECOND) {
        silent_ticks.values_mut().for_each(|count| *count += 1);
        silent_ticks.extend(cluster.exchange_heartbeats().into_iter().map(|rank| (rank, 0)));
        if let Some((peer, _)) = silent_ticks.iter().find(|&(_, &count)| count > most_ticks) {
            let message =
                format!("rank {peer} has not been heard from for {timeout} s: its node or the network is down");
            let problem = Problem::new(message).help("--peer-timeout sets how long to wait.".to_owned());
            executor.stop.set(Cause::SilentPeer, &problem.into());
            return;
        }
    }
}
