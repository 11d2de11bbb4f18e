//! Uncompressed bricks, one after another in a file. Every value has a fixed place there, so any
//! rank can write blocks of any length in any order, and holds no more than one brick for it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_api::Block;
use rayon::prelude::*;

use super::grid::{Grid, Triple, number, position};
use crate::error::{FileResult, Result};
use crate::output::result::{reserve, start_writeback};

pub struct BrickFile {
    pub grid: Grid,
    pub path: PathBuf,
    pub file: Arc<File>,
    /// Where the first brick lies.
    start: u64,
}

impl BrickFile {
    /// Makes a file that holds nothing but bricks.
    pub fn create(path: &Path, grid: &Grid) -> Result<()> {
        let made = File::create(path).and_then(|file| file.set_len(grid.bytes() as u64).and_then(|()| reserve(&file)));
        made.cannot("make room for", path)
    }

    pub fn open(path: &Path, start: u64, grid: Grid) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path).cannot("write", path)?;
        Ok(Self { grid, path: path.to_owned(), file: Arc::new(file), start })
    }

    fn offset(&self, brick: Triple) -> u64 {
        self.start + (number(brick, self.grid.counts()) * self.grid.brick_bytes()) as u64
    }

    pub fn read(&self, brick: Triple) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.grid.brick_bytes()];
        self.file.read_exact_at(&mut bytes, self.offset(brick)).cannot("read back", &self.path)?;
        Ok(bytes)
    }

    pub fn write(&self, brick: Triple, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, self.offset(brick)).cannot("write", &self.path)
    }

    /// Whether what a brick holds of some slices along a stored axis is one run of bytes.
    pub fn takes_slices(grid: &Grid, along: usize) -> bool {
        along == 0 || grid.brick[..2].contains(&1)
    }

    /// Gives each brick its part of a block, whose slices are counted along a stored axis that it
    /// [takes](Self::takes_slices).
    pub fn scatter(&self, block: &Block<'_>, along: usize) -> Result<()> {
        let (grid, slices, across) = (&self.grid, &block.place.slices, 1 - along);
        let (row_bytes, slice_bytes) = (grid.brick[2] * grid.value_bytes, block.place.slice_bytes());
        let (line_bytes, face_bytes) = (grid.shape[2] * grid.value_bytes, grid.brick[across] * row_bytes);
        let (first_layer, mut counts) = (slices.start / grid.brick[along], grid.counts());
        counts[along] = slices.end.div_ceil(grid.brick[along]) - first_layer;
        let write = |piece: &mut Vec<u8>, index: usize| {
            let mut brick = position(index, counts);
            brick[along] += first_layer;
            let (origin, filled) = (grid.origin(brick), grid.filled(brick));
            let part = block.part(slices.start.max(origin[along])..slices.end.min(origin[along] + filled[along]))?;
            let offset = self.offset(brick) + ((part.place.slices.start - origin[along]) * face_bytes) as u64;
            if face_bytes == slice_bytes {
                return self.file.write_all_at(part.bytes(), offset).cannot("write", &self.path);
            }
            piece.clear();
            piece.reserve_exact(part.place.slices.len() * face_bytes);
            for (slice, count) in part.bytes().chunks_exact(slice_bytes).zip(1..) {
                for line in slice.chunks_exact(line_bytes).skip(origin[across]).take(filled[across]) {
                    let end = piece.len() + row_bytes;
                    piece.extend_from_slice(&line[origin[2] * grid.value_bytes..][..filled[2] * grid.value_bytes]);
                    piece.resize(end, 0);
                }
                piece.resize(count * face_bytes, 0);
            }
            self.file.write_all_at(piece, offset).cannot("write", &self.path)
        };
        (0..counts.iter().product()).into_par_iter().try_for_each_init(Vec::new, write)
    }

    /// Lets the disk have the bricks that a block completes. Parts of bricks would make it seek.
    pub fn release(&self, block: &Block<'_>, along: usize) {
        let (slices, depth) = (&block.place.slices, self.grid.brick[along]);
        if slices.start / depth < slices.end / depth {
            let layer = |slice: usize| self.offset([slice / depth, 0, 0]);
            start_writeback(&self.file, if along == 0 { layer(slices.start)..layer(slices.end) } else { 0..0 });
        }
    }
}
