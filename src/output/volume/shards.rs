//! A shard of a Zarr array, written brick by brick. `zarrs` would hold all of it in memory, twice.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use zarrs::array::codec::Crc32cCodec;
use zarrs::array::{BytesToBytesCodecTraits, CodecOptions};

use super::grid::{Grid, Triple, number};
use crate::error::{FileResult, Result};
use crate::output::result::start_writeback;
use crate::size::MIB;

/// What the index says of a chunk that lies beyond the array.
const ABSENT: [u64; 2] = [u64::MAX; 2];
const WRITEBACK_BYTES: u64 = 16 * MIB as u64;

/// The number of bricks along each axis of a shard of at least `bytes`, or of the whole array. It
/// is a multiple of `family`, unless it spans the axis.
pub fn shape(grid: &Grid, bytes: usize, family: usize) -> Triple {
    let counts = grid.counts();
    let mut shape = counts.map(|count| count.min(family));
    while shape.iter().product::<usize>() * grid.brick_bytes() < bytes
        && let Some(axis) = (0..3).rev().filter(|&axis| shape[axis] < counts[axis]).min_by_key(|&axis| shape[axis])
    {
        shape[axis] = counts[axis].min(2 * shape[axis]);
    }
    shape
}

pub struct Shard {
    path: PathBuf,
    file: File,
    /// In bricks.
    shape: Triple,
    length: u64,
    /// The offset and the length of each brick.
    index: Vec<[u64; 2]>,
}

impl Shard {
    pub fn create(path: &Path, shape: Triple) -> Result<Self> {
        let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
        let index = vec![ABSENT; shape.iter().product()];
        Ok(Self { path: path.to_owned(), file: file.cannot("write", path)?, shape, length: 0, index })
    }

    /// `brick` is counted in the whole array.
    pub fn append(&mut self, brick: Triple, encoded: &[u8]) -> Result<()> {
        self.file.write_all(encoded).cannot("write", &self.path)?;
        let (within, start) = (std::array::from_fn(|axis| brick[axis] % self.shape[axis]), self.length);
        self.index[number(within, self.shape)] = [start, encoded.len() as u64];
        self.length += encoded.len() as u64;
        if start / WRITEBACK_BYTES < self.length / WRITEBACK_BYTES {
            start_writeback(&self.file, 0..self.length);
        }
        Ok(())
    }

    /// Adds the index, and syncs the file.
    pub fn finish(mut self) -> Result<()> {
        let index: Vec<u8> = self.index.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect();
        let index =
            Crc32cCodec::new().encode(Cow::Owned(index), &CodecOptions::default()).cannot("write", &self.path)?;
        self.file.write_all(&index).and_then(|()| self.file.sync_all()).cannot("write", &self.path)
    }
}
