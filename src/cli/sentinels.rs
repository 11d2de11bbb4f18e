//! The threads that stand by during a run: for signals, for silent peers, and to sync the record.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::watch::Watch;
use crate::base::error::{Error, Problem};
use crate::execute::Observer;
use crate::record::Record;

/// The kernel writes dirty pages out about this often in any case, so the syncs add little.
const SYNC_INTERVAL: Duration = Duration::from_secs(30);
/// In seconds.
pub const PEER_TIMEOUT: u32 = 60;
const PULSES_PER_SECOND: u32 = 2;

/// Runs `work`, which must end the process itself if it fails. With a `peer_timeout` in seconds, all ranks call this.
pub fn around(watch: &Watch<'_>, peer_timeout: u32, work: impl FnOnce()) {
    // Whoever is told to ignore a hang-up, as by nohup, keeps doing so.
    let heeded = [SIGTERM, SIGINT].into_iter().chain((!super::process::ignores(SIGHUP)).then_some(SIGHUP));
    let mut signals = Signals::new(heeded).unwrap_or_else(|error| watch.fail(Error::new(error.to_string())));
    let (handle, has_pulse) = (signals.handle(), peer_timeout > 0 && watch.cluster.has_pulse());
    std::thread::scope(|scope| {
        let ((stop_syncing, syncing), (stop_pulsing, pulsing)) = (channel::<()>(), channel::<()>());
        scope.spawn(move || {
            if let Some(signal) = signals.forever().next() {
                watch.stop(signal_hook::low_level::signal_name(signal).unwrap_or("a signal"));
            }
        });
        scope.spawn(move || {
            ticks(&syncing, SYNC_INTERVAL)
                .try_for_each(|()| watch.record.map_or(Ok(()), Record::sync))
                .unwrap_or_else(|error| watch.fail(error));
        });
        if has_pulse {
            scope.spawn(move || listen(watch, peer_timeout, &pulsing));
        }
        work();
        watch.cluster.barrier();
        handle.close();
        drop((stop_syncing, stop_pulsing));
    });
}

/// Goes on until the channel's sender is dropped.
fn ticks(channel: &Receiver<()>, interval: Duration) -> impl Iterator<Item = ()> {
    std::iter::from_fn(move || (channel.recv_timeout(interval) == Err(RecvTimeoutError::Timeout)).then_some(()))
}

/// A rank that is merely slow still has its pulse, and silence is counted in ticks, so a whole job
/// that was suspended does not trip it.
fn listen(watch: &Watch<'_>, timeout: u32, channel: &Receiver<()>) {
    let cluster = watch.cluster;
    // Rank 0 is nearest to the launcher, so it gets to speak first.
    let patience = timeout.saturating_add(if cluster.is_root() { 0 } else { 2 }).saturating_mul(PULSES_PER_SECOND);
    let mut silences: BTreeMap<usize, u32> = cluster.companions().map(|rank| (rank, 0)).collect();
    for () in ticks(channel, Duration::from_secs(1) / PULSES_PER_SECOND) {
        silences.values_mut().for_each(|silence| *silence += 1);
        silences.extend(cluster.pulse().into_iter().map(|rank| (rank, 0)));
        if let Some((peer, _)) = silences.iter().find(|&(_, &silence)| silence > patience) {
            let problem = Problem::new(format!(
                "rank {peer} has not been heard from for {timeout} s: its node or the network is down"
            ));
            watch.give_up(problem.help("--peer-timeout sets how long to wait.".to_owned()).into());
        }
    }
}
