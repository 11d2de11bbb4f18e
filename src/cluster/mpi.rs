//! Every call to MPI.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::request::{Request, Scope, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::launcher::{Launch, require_all};
use super::{Alone, Cluster};
use crate::base::error::{Error, Result};
use crate::base::size::GIB;

/// MPI counts in 32 bits.
const MAX_MESSAGE_BYTES: usize = GIB;
const DATA_TAG: i32 = 0;
const PULSE_TAG: i32 = 1;

/// The ranks that were launched with this process. Dropping the cluster is a collective call.
pub fn join() -> Result<Box<dyn Cluster>> {
    let starts_mpi = match Launch::own() {
        Launch::Plain => false,
        // Open MPI would end the process, with a message that does not say what to do.
        Launch::SlurmOnly => !library().starts_with("Open MPI"),
        Launch::Rank => true,
    };
    let cluster: Box<dyn Cluster> = match starts_mpi.then(|| mpi::initialize_with_threading(Threading::Multiple)) {
        None => Box::new(Alone),
        // One thread at a time communicates data, but any may have to abort.
        Some(Some((universe, threading))) if threading >= Threading::Serialized => {
            Box::new(World { pulses: Default::default(), threading, _universe: universe })
        }
        Some(_) => {
            return Err(Error::new(
                "this MPI library cannot be used from threads; use one with MPI_THREAD_SERIALIZED or better",
            ));
        }
    };
    require_all(cluster.size(), || format!("with {}", library()))?;
    Ok(cluster)
}

/// The name and version of the MPI library.
fn library() -> String {
    let version = mpi::environment::library_version().unwrap_or_default();
    let words = version.split([',', '\n', '\0']).next().unwrap_or_default().split_whitespace();
    words.collect::<Vec<_>>().join(" ")
}

struct World {
    /// How many have been sent to each companion, and how many received from all.
    pulses: [AtomicU64; 2],
    threading: Threading,
    _universe: Universe,
}

impl World {
    /// Takes in the pulses that have arrived, and gives their senders.
    fn hear(&self) -> Vec<usize> {
        let (world, mut heard) = (SimpleCommunicator::world(), Vec::new());
        while let Some((pulse, _)) = world.any_process().immediate_matched_probe_with_tag(PULSE_TAG) {
            heard.push(pulse.matched_receive::<u8>().1.source_rank() as usize);
        }
        self.pulses[1].fetch_add(heard.len() as u64, Ordering::SeqCst);
        heard
    }
}

impl Drop for World {
    /// MPI wants every message received before it ends.
    fn drop(&mut self) {
        let cluster = self as &dyn Cluster;
        let sent = cluster.share(&self.pulses[0].load(Ordering::SeqCst)).unwrap_or_default();
        let due: u64 = sent.get(cluster.watched_ranks()).unwrap_or_default().iter().sum();
        while self.pulses[1].load(Ordering::SeqCst) < due {
            self.hear();
        }
    }
}

impl Cluster for World {
    fn rank(&self) -> usize {
        SimpleCommunicator::world().rank() as usize
    }

    fn size(&self) -> usize {
        SimpleCommunicator::world().size() as usize
    }

    fn exchange(&self, to: usize, outgoing: &[u8], from: usize, incoming: &mut [u8]) {
        let world = SimpleCommunicator::world();
        let (to, from) = (world.process_at_rank(to as i32), world.process_at_rank(from as i32));
        mpi::request::scope(|scope| {
            let receives: Vec<_> = incoming
                .chunks_mut(MAX_MESSAGE_BYTES)
                .map(|piece| from.immediate_receive_into_with_tag(scope, piece, DATA_TAG))
                .collect();
            let sends: Vec<_> = outgoing
                .chunks(MAX_MESSAGE_BYTES)
                .map(|piece| to.immediate_send_with_tag(scope, piece, DATA_TAG))
                .collect();
            receives.into_iter().chain(sends).for_each(wait);
        });
    }

    fn all_gather(&self, message: &[u8]) -> Vec<Vec<u8>> {
        let world = SimpleCommunicator::world();
        let (length, mut lengths) = (message.len() as i32, vec![0; self.size()]);
        mpi::request::scope(|scope| wait(world.immediate_all_gather_into(scope, &length, &mut lengths[..])));
        let starts: Vec<i32> =
            lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect();
        let mut joined = vec![0u8; lengths.iter().sum::<i32>() as usize];
        if !joined.is_empty() {
            world.all_gather_varcount_into(message, &mut PartitionMut::new(&mut joined[..], &lengths[..], &starts[..]));
        }
        starts
            .iter()
            .zip(&lengths)
            .map(|(&start, &length)| joined[start as usize..][..length as usize].to_vec())
            .collect()
    }

    fn has_heartbeat(&self) -> bool {
        self.size() > 1 && self.threading == Threading::Multiple
    }

    fn exchange_heartbeats(&self) -> Vec<usize> {
        let world = SimpleCommunicator::world();
        for rank in (self as &dyn Cluster).watched_ranks() {
            let request = world.process_at_rank(rank as i32).immediate_send_with_tag(StaticScope, &0u8, PULSE_TAG);
            // SAFETY: the message is static, so MPI may finish sending it after the request is let go.
            unsafe { mpi::ffi::MPI_Request_free(&mut request.into_raw().0) };
        }
        self.pulses[0].fetch_add(1, Ordering::SeqCst);
        self.hear()
    }

    fn abort(&self) {
        SimpleCommunicator::world().abort(1);
    }
}

/// MPI's own wait spins, and would take a core from the threads that compute.
fn wait<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>) {
    const EAGER: Duration = Duration::from_millis(10);
    let started = Instant::now();
    while let Err(pending) = request.test() {
        request = pending;
        if started.elapsed() < EAGER {
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts itself again under mpirun.
    #[test]
    fn a_message_may_be_over_2_gib() {
        if Launch::own() == Launch::Plain {
            let name = std::thread::current().name().unwrap().to_owned();
            let output = crate::launcher::mpirun(2)
                .arg(std::env::current_exe().unwrap())
                .args(["--exact", &name])
                .output()
                .unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout).matches("1 passed").count(), 2, "{output:?}");
            return;
        }
        let cluster = join().unwrap();
        let marks = [0, GIB - 1, GIB, 2 * GIB, 2 * GIB + 9];
        let mut message = vec![0u8; if cluster.rank() == 1 { 2 * GIB + 10 } else { 0 }];
        marks.iter().zip(1..).for_each(|(&at, mark)| message.get_mut(at).into_iter().for_each(|byte| *byte = mark));
        if let [_, received] = &cluster.gather(vec![message]).unwrap()[..] {
            assert_eq!((received.len(), marks.map(|at| received[at])), (2 * GIB + 10, [1, 2, 3, 4, 5]));
        }
    }
}
