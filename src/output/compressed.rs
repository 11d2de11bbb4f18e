//! Blosc-compressed results. Their HDF5 chunks have no fixed places, so each
//! rank compresses its own slices, and the ranks take turns to put them into the file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use httomo_api::{Block, Place};
use rayon::prelude::*;

use super::files::{close, open_for_writing, write_hdf5_chunk};
use super::result::DATA;
use crate::base::error::{Error, Result};
use crate::base::h5::OpenDataset;
use crate::base::size::MIB;
use crate::cluster::Cluster;
use crate::store::{Location, Medium};

/// With LZ4 and byte shuffling, the defaults of hdf5plugin.
pub const LEVEL: u8 = 5;
const HEADER_BYTES: usize = blosc_src::BLOSC_MAX_OVERHEAD as usize;
const CODEC_BYTES: usize = 2 * MIB;

pub fn thread_bytes(place: &Place) -> usize {
    place.slice_bytes() + HEADER_BYTES + CODEC_BYTES
}

/// Where an HDF5 chunk starts.
type Origin = [u64; 3];

pub struct CompressedSlices {
    path: PathBuf,
    target: Target,
}

enum Target {
    /// The first turn is rank 0's, so it writes as it goes.
    File(OpenDataset),
    Waiting {
        spool: Medium,
        slices: Vec<(Origin, Range<usize>)>,
    },
}

impl CompressedSlices {
    pub fn new(path: &Path, scratch: &Path, cluster: &dyn Cluster) -> Result<Self> {
        let target = if cluster.is_root() {
            Target::File(open_for_writing(path, DATA)?)
        } else {
            Target::Waiting { spool: Medium::new(Location::Disk, 0, scratch)?, slices: Vec::new() }
        };
        Ok(Self { path: path.to_owned(), target })
    }

    pub fn write(&mut self, block: &Block<'_>) -> Result<()> {
        let slices: Vec<usize> = block.place.slices.clone().collect();
        for group in slices.chunks(rayon::current_num_threads()) {
            let compressed: Result<Vec<_>> =
                group.par_iter().map(|&slice| compress(&block.part(slice..slice + 1)?)).collect();
            for (&slice, bytes) in group.iter().zip(compressed?) {
                let origin = block.place.pattern.arrange([slice, 0, 0]).map(|start| start as u64);
                match &mut self.target {
                    Target::File(open) => write_hdf5_chunk(open.dataset(), origin, &bytes, &self.path)?,
                    Target::Waiting { spool, slices } => slices.push((origin, spool.append(&bytes)?)),
                }
            }
        }
        Ok(())
    }

    /// All ranks call this.
    pub fn finish(self, cluster: &dyn Cluster) -> Result<()> {
        (0..cluster.rank()).for_each(|_| cluster.barrier());
        match self.target {
            Target::File(open) => close(open, &self.path)?,
            Target::Waiting { spool, slices } => {
                let open = open_for_writing(&self.path, DATA)?;
                for (origin, range) in slices {
                    write_hdf5_chunk(open.dataset(), origin, &spool.read(range)?, &self.path)?;
                }
                close(open, &self.path)?;
            }
        }
        (cluster.rank()..cluster.size()).for_each(|_| cluster.barrier());
        Ok(())
    }
}

fn compress(slice: &Block<'_>) -> Result<Vec<u8>> {
    let bytes = slice.bytes();
    let mut compressed = vec![0u8; bytes.len() + HEADER_BYTES];
    let (shuffle, automatic_blocks, threads) = (1, 0, 1);
    // SAFETY: both buffers are as long as stated, and this entry point keeps no shared state.
    let length = unsafe {
        blosc_src::blosc_compress_ctx(
            LEVEL.into(),
            shuffle,
            slice.place.dtype.size(),
            bytes.len(),
            bytes.as_ptr().cast(),
            compressed.as_mut_ptr().cast(),
            compressed.len(),
            c"lz4".as_ptr(),
            automatic_blocks,
            threads,
        )
    };
    if length <= 0 {
        return Err(Error::new("Blosc cannot compress a slice of 2 GiB or more; leave out --compress-intermediate"));
    }
    compressed.truncate(length as usize);
    Ok(compressed)
}
