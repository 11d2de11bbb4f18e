//! Compressed HDF5 chunks. They have no fixed places, so all ranks compress and rank 0 writes.

use std::path::Path;

use libdeflater::{CompressionLvl, Compressor};
use rayon::prelude::*;

use super::nexus::DATA;
use crate::base::error::{FileResult, Result};
use crate::base::h5::OpenDataset;
use crate::base::size::MIB;
use crate::cluster::Cluster;
use crate::output::bricks::Bricks;
use crate::output::bricks::grid::position;
use crate::output::files::{close, open_for_writing, write_hdf5_chunk};

/// Higher levels gain little on noisy data.
pub const LEVEL: u8 = 1;
/// What each thread compresses in a round, unless one brick is more.
const SHARE_BYTES: usize = MIB;
const COMPRESSOR_BYTES: usize = MIB;

/// The share, a brick as it is and shuffled, and one from another rank.
pub fn thread_bytes(brick_bytes: usize) -> usize {
    SHARE_BYTES.max(brick_bytes) + 3 * brick_bytes + COMPRESSOR_BYTES
}

/// Fills the dataset in `path`, in the order of its HDF5 chunks. All ranks call this.
pub fn fill(path: &Path, bricks: &Bricks, cluster: &dyn Cluster) -> Result<()> {
    let target = cluster.is_root().then(|| open_for_writing(path, DATA)).transpose()?;
    let (grid, counts) = (&bricks.placement.grid, bricks.placement.grid.counts());
    let threads = cluster.share(&rayon::current_num_threads())?.into_iter().min().unwrap_or(1);
    let (total, share) = (counts.iter().product(), threads * (SHARE_BYTES / grid.brick_bytes()).max(1));
    for round in (0..total).step_by(share * cluster.size()) {
        let share_of = |rank: usize| total.min(round + rank * share)..total.min(round + (rank + 1) * share);
        let compress = |values: &mut Vec<u8>, brick| {
            bricks.read(position(brick, counts), values)?;
            compress(values, grid.value_bytes).cannot("write", path)
        };
        let own: Vec<Vec<u8>> =
            share_of(cluster.rank()).into_par_iter().map_init(Vec::new, compress).collect::<Result<_>>()?;
        let Some(dataset) = target.as_ref().map(OpenDataset::dataset) else {
            own.iter().for_each(|bytes| send_to_root(bytes, cluster));
            continue;
        };
        let others = (1..cluster.size()).flat_map(|rank| share_of(rank).map(move |_| receive(rank, cluster)));
        for (brick, bytes) in (round..).zip(own.into_iter().chain(others)) {
            write_hdf5_chunk(dataset, grid.origin(position(brick, counts)).map(|start| start as u64), &bytes, path)?;
        }
    }
    target.map_or(Ok(()), |open| close(open, path))
}

fn send_to_root(bytes: &[u8], cluster: &dyn Cluster) {
    cluster.exchange(0, &bytes.len().to_ne_bytes(), 0, &mut []);
    cluster.exchange(0, bytes, 0, &mut []);
}

fn receive(rank: usize, cluster: &dyn Cluster) -> Vec<u8> {
    let mut length = 0usize.to_ne_bytes();
    cluster.exchange(rank, &[], rank, &mut length);
    let mut bytes = vec![0; usize::from_ne_bytes(length)];
    cluster.exchange(rank, &[], rank, &mut bytes);
    bytes
}

/// As HDF5's shuffle and gzip filters would.
fn compress(brick: &[u8], value_bytes: usize) -> Result<Vec<u8>, libdeflater::CompressionError> {
    let mut shuffled = Vec::with_capacity(brick.len());
    (0..value_bytes).for_each(|byte| shuffled.extend(brick.chunks_exact(value_bytes).map(|value| value[byte])));
    let mut compressor = Compressor::new(CompressionLvl::new(LEVEL.into()).unwrap_or_default());
    let mut compressed = vec![0; compressor.zlib_compress_bound(brick.len())];
    let length = compressor.zlib_compress(&shuffled, &mut compressed)?;
    compressed.truncate(length);
    Ok(compressed)
}
