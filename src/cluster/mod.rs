//! All that ranks say to each other, behind an interface that a lone process also satisfies.

mod cgroup;
mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
mod node;
mod process;
#[cfg(test)]
pub mod threads;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::launcher::{disown, end_mpirun, is_launched, launcher_has_terminal};
#[cfg(feature = "mpi")]
pub use self::mpi::join;
pub use self::node::{Share, address_space_limit};
pub use self::process::{process_memory, program_file};
use crate::base::error::{Error, Result};

#[cfg(not(feature = "mpi"))]
pub fn join() -> Result<Box<dyn Cluster>> {
    launcher::require_all(1, || "without MPI".to_owned())?;
    Ok(Box::new(Alone))
}

pub trait Cluster: Sync {
    fn rank(&self) -> usize;

    fn size(&self) -> usize;

    /// Sends to one other rank while receiving from one. Both sides know the lengths, which have
    /// no limit; an empty side is skipped.
    fn exchange(&self, to: usize, outgoing: &[u8], from: usize, incoming: &mut [u8]);

    /// A short message from every rank, in their order.
    fn all_gather(&self, message: &[u8]) -> Vec<Vec<u8>>;

    /// Whether [`exchange_heartbeats`](Self::exchange_heartbeats) works.
    fn has_heartbeat(&self) -> bool {
        false
    }

    /// Tells the ranks that watch this one that it lives, and gives those that have
    /// said so since the last call. It never waits, and may be called while other threads communicate.
    fn exchange_heartbeats(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Ends the other ranks, and possibly this one.
    fn abort(&self) {}
}

impl dyn Cluster + '_ {
    pub fn is_root(&self) -> bool {
        self.rank() == 0
    }

    /// Rank 0 listens for all the others, and they for it.
    pub fn watched_ranks(&self) -> std::ops::Range<usize> {
        if self.is_root() { 1..self.size() } else { 0..1 }
    }

    pub fn barrier(&self) {
        self.all_gather(&[]);
    }

    /// An [`exchange`](Cluster::exchange) in which the receiving sides do not know the lengths.
    pub fn exchange_unsized(&self, to: usize, outgoing: &[u8], from: usize) -> Vec<u8> {
        let mut length = 0usize.to_ne_bytes();
        self.exchange(to, &outgoing.len().to_ne_bytes(), from, &mut length);
        let mut incoming = vec![0; usize::from_ne_bytes(length)];
        self.exchange(to, outgoing, from, &mut incoming);
        incoming
    }

    /// Every rank's `value`, in their order.
    pub fn share<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        decode(&self.all_gather(&serde_json::to_vec(value).map_err(garbled)?))
    }

    /// The same on rank 0 only, for values that may be long.
    pub fn collect<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        decode(&self.gather(vec![serde_json::to_vec(value).map_err(garbled)?])?)
    }

    /// What `work` gives on rank 0, which alone runs it.
    pub fn on_root<T: Serialize + DeserializeOwned>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcomes = self.share(&self.is_root().then(work))?;
        outcomes.into_iter().flatten().next().unwrap_or_else(|| Err(Error::new("rank 0 did not answer")))
    }

    /// Fails on all ranks, with the first failure, if it failed on any.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let failures = self.share(&outcome.as_ref().err().cloned())?;
        match failures.into_iter().enumerate().find_map(|(rank, failure)| Some((rank, failure?))) {
            Some((0, error)) => Err(error),
            Some((rank, error)) => Err(error.during(format_args!("rank {rank}"))),
            None => outcome,
        }
    }

    /// On rank 0, the pieces of all ranks in their order; elsewhere none.
    pub fn gather(&self, mut pieces: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let lengths = self.share(&pieces.iter().map(Vec::len).collect::<Vec<_>>())?;
        if !self.is_root() {
            pieces.drain(..).for_each(|piece| self.exchange(0, &piece, 0, &mut []));
            return Ok(pieces);
        }
        for (rank, lengths) in lengths.into_iter().enumerate().skip(1) {
            for length in lengths {
                let mut piece = vec![0; length];
                self.exchange(rank, &[], rank, &mut piece);
                pieces.push(piece);
            }
        }
        Ok(pieces)
    }
}

fn decode<T: DeserializeOwned>(messages: &[Vec<u8>]) -> Result<Vec<T>> {
    messages.iter().map(|message| serde_json::from_slice(message).map_err(garbled)).collect()
}

fn garbled(error: serde_json::Error) -> Error {
    Error::new(format!("the ranks do not understand each other; are they the same program? {error}"))
}

/// A process with no peers.
pub struct Alone;

impl Cluster for Alone {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn exchange(&self, _: usize, outgoing: &[u8], _: usize, incoming: &mut [u8]) {
        incoming.copy_from_slice(outgoing);
    }

    fn all_gather(&self, message: &[u8]) -> Vec<Vec<u8>> {
        vec![message.to_vec()]
    }
}
