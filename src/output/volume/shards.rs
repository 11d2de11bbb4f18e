//! The shards of a Zarr array, written brick by brick. `zarrs` would hold a whole one in memory, twice.

use std::borrow::Cow;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use zarrs::array::codec::Crc32cCodec;
use zarrs::array::{BytesToBytesCodecTraits, CodecOptions};

use crate::base::error::{FileResult, Result};
use crate::base::size::MIB;
use crate::output::bricks::grid::{Grid, Triple, number};
use crate::output::files::{PAGE_BYTES, create_file, start_writeback};

/// What the index says of a chunk that lies beyond the array.
const ABSENT: [u64; 2] = [u64::MAX; 2];
const WRITEBACK_BYTES: u64 = 16 * MIB as u64;
/// A rank has all the shards of an array open at once.
const MOST_SHARDS: usize = 1024;

/// The number of bricks along each axis of a shard of at least `bytes`, or of the whole array. It
/// is a multiple of `family`, unless it spans the axis.
pub fn shape(grid: &Grid, bytes: usize, family: usize) -> Triple {
    let counts = grid.counts();
    let is_small = |shape: Triple| {
        shape.iter().product::<usize>() * grid.brick_bytes() < bytes
            || (0..3).map(|axis| counts[axis].div_ceil(shape[axis])).product::<usize>() > MOST_SHARDS
    };
    let mut shape = counts.map(|count| count.min(family));
    while is_small(shape)
        && let Some(axis) = (0..3).rev().filter(|&axis| shape[axis] < counts[axis]).min_by_key(|&axis| shape[axis])
    {
        shape[axis] = counts[axis].min(2 * shape[axis]);
    }
    shape
}

pub struct Shard<'a> {
    path: &'a Path,
    file: File,
    /// In bricks.
    shape: Triple,
    length: u64,
    /// The offset and the length of each brick.
    index: Vec<[u64; 2]>,
}

impl<'a> Shard<'a> {
    /// An empty one, unless its file `has_bricks` already.
    pub fn open(path: &'a Path, shape: Triple, has_bricks: bool) -> Result<Self> {
        let file = if has_bricks { File::options().write(true).open(path) } else { create_file(path) };
        let index = vec![ABSENT; shape.iter().product()];
        Ok(Self { path, file: file.cannot("write", path)?, shape, length: 0, index })
    }

    /// Notes where a brick lies. It is counted in the whole array.
    pub fn enter(&mut self, brick: Triple, offset: u64, length: usize) {
        let within = std::array::from_fn(|axis| brick[axis] % self.shape[axis]);
        self.index[number(within, self.shape)] = [offset, length as u64];
        self.length = self.length.max(offset + length as u64);
    }

    pub fn append(&mut self, brick: Triple, encoded: &[u8]) -> Result<()> {
        let start = self.length;
        self.file.write_all_at(encoded, start).cannot("write", self.path)?;
        self.enter(brick, start, encoded.len());
        if start / WRITEBACK_BYTES < self.length / WRITEBACK_BYTES {
            start_writeback(&self.file, 0..self.length);
        }
        Ok(())
    }

    /// Adds the index, and syncs the file.
    pub fn finish(self) -> Result<()> {
        let index: Vec<u8> = self.index.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect();
        let index =
            Crc32cCodec::new().encode(Cow::Owned(index), &CodecOptions::default()).cannot("write", self.path)?;
        // The last page of the bricks may have had another writer, and the index must end the file.
        let start = self.length.next_multiple_of(PAGE_BYTES);
        let written =
            self.file.write_all_at(&index, start).and_then(|()| self.file.set_len(start + index.len() as u64));
        written.and_then(|()| self.file.sync_all()).cannot("write", self.path)
    }
}
