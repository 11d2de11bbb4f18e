//! Uncompressed bricks, one after another in files. Every value has a fixed place there, so any
//! rank can write blocks of any length in any order, and holds no more than one brick for it.

use std::array::from_fn;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_api::Block;
use rayon::prelude::*;

use super::grid::{Grid, Triple, extent, number, position};
use crate::base::error::{FileResult, Result};
use crate::cluster::Cluster;
use crate::output::files::{reserve, start_writeback};

/// Which bricks lie in which file.
#[derive(Clone)]
pub struct Placement {
    pub grid: Grid,
    /// How many bricks along each axis share a file. Files at the far ends hold fewer.
    pub group: Triple,
    /// One for each group, in row-major order.
    pub paths: Vec<PathBuf>,
    /// Where the first brick of a file lies.
    pub start: u64,
}

impl Placement {
    pub fn in_one_file(path: PathBuf, grid: Grid) -> Self {
        Self { grid, group: grid.counts(), paths: vec![path], start: 0 }
    }

    /// The number of files along each axis.
    pub fn groups(&self) -> Triple {
        from_fn(|axis| self.grid.counts()[axis].div_ceil(self.group[axis]))
    }

    /// The number of a brick's file, and its offset there.
    pub fn locate(&self, brick: Triple) -> (usize, u64) {
        let group = from_fn(|axis| brick[axis] / self.group[axis]);
        let within = number(from_fn(|axis| brick[axis] % self.group[axis]), self.extent(group));
        (number(group, self.groups()), self.start + (within * self.grid.brick_bytes()) as u64)
    }

    fn extent(&self, group: Triple) -> Triple {
        extent(group, self.group, self.grid.counts())
    }

    /// Makes files that hold nothing but bricks.
    pub fn create(&self) -> Result<()> {
        self.paths.iter().enumerate().try_for_each(|(index, path)| {
            let bytes = self.extent(position(index, self.groups())).iter().product::<usize>() * self.grid.brick_bytes();
            let made = create_file(path).and_then(|file| file.set_len(bytes as u64).and_then(|()| reserve(&file)));
            made.cannot("make room for", path)
        })
    }

    pub fn open(&self) -> Result<Bricks> {
        let open = |path: &PathBuf| File::options().read(true).write(true).open(path).cannot("write", path);
        let files = self.paths.iter().map(|path| open(path).map(Arc::new)).collect::<Result<_>>()?;
        Ok(Bricks { placement: self.clone(), files })
    }
}

/// With the folders above it.
pub fn create_file(path: &Path) -> std::io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path))
}

pub struct Bricks {
    pub placement: Placement,
    pub files: Vec<Arc<File>>,
}

impl Bricks {
    pub fn read(&self, brick: Triple) -> Result<Vec<u8>> {
        let ((file, offset), mut bytes) = (self.placement.locate(brick), vec![0; self.placement.grid.brick_bytes()]);
        self.files[file].read_exact_at(&mut bytes, offset).cannot("read back", &self.placement.paths[file])?;
        Ok(bytes)
    }

    /// Writes a brick from its byte `skipped` on.
    pub fn write(&self, brick: Triple, skipped: usize, bytes: &[u8]) -> Result<()> {
        let (file, offset) = self.placement.locate(brick);
        self.files[file].write_all_at(bytes, offset + skipped as u64).cannot("write", &self.placement.paths[file])
    }

    /// Whether what a brick holds of some slices along a stored axis is one run of bytes.
    pub fn take_slices(grid: &Grid, along: usize) -> bool {
        along == 0 || grid.brick[..2].contains(&1)
    }

    /// Gives each brick its part of a block, whose slices are counted along a stored axis that
    /// bricks [take](Self::take_slices).
    pub fn scatter(&self, block: &Block<'_>, along: usize) -> Result<()> {
        let (grid, slices, across) = (&self.placement.grid, &block.place.slices, 1 - along);
        let (row_bytes, slice_bytes) = (grid.brick[2] * grid.value_bytes, block.place.slice_bytes());
        let (line_bytes, face_bytes) = (grid.shape[2] * grid.value_bytes, grid.brick[across] * row_bytes);
        let (first_layer, mut counts) = (slices.start / grid.brick[along], grid.counts());
        counts[along] = slices.end.div_ceil(grid.brick[along]) - first_layer;
        let write = |piece: &mut Vec<u8>, index: usize| {
            let mut brick = position(index, counts);
            brick[along] += first_layer;
            let (origin, filled) = (grid.origin(brick), grid.filled(brick));
            let part = block.part(slices.start.max(origin[along])..slices.end.min(origin[along] + filled[along]))?;
            let skipped = (part.place.slices.start - origin[along]) * face_bytes;
            if grid.brick[across] == grid.shape[across] && row_bytes == line_bytes {
                return self.write(brick, skipped, part.bytes());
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
            self.write(brick, skipped, piece)
        };
        (0..counts.iter().product()).into_par_iter().try_for_each_init(Vec::new, write)
    }

    /// Lets the disk have the bricks that a block completes. Parts of bricks would make it seek.
    pub fn release(&self, block: &Block<'_>, along: usize) {
        let (placement @ Placement { grid, group, .. }, slices) = (&self.placement, &block.place.slices);
        let layers = slices.start / grid.brick[along]..slices.end / grid.brick[along];
        for (index, file) in self.files.iter().enumerate().filter(|_| along == 0 || grid.counts()[0] == 1) {
            let place = position(index, placement.groups());
            let (first, extent) = (place[along] * group[along], placement.extent(place));
            let layer_bytes = extent.iter().product::<usize>() / extent[along] * grid.brick_bytes();
            let offset = |layer: usize| (layer.clamp(first, first + extent[along]) - first) * layer_bytes;
            let [start, end] = [layers.start, layers.end].map(|layer| placement.start + offset(layer) as u64);
            if start < end {
                start_writeback(file, start..end);
            }
        }
    }

    /// The same files, for reading what any rank has written. All ranks call this.
    pub fn shared(&self, cluster: &dyn Cluster) -> Result<Self> {
        // NFS shows a node what others wrote only in a file that it opens after they have closed a handle of theirs.
        self.files.iter().for_each(|file| drop(file.try_clone()));
        cluster.barrier();
        self.placement.open()
    }

    pub fn sync(&self) -> Result<()> {
        self.files.iter().zip(&self.placement.paths).try_for_each(|(file, path)| file.sync_all().cannot("write", path))
    }
}
