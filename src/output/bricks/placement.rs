//! Which bricks lie in which file, and the making of those files.

use std::array::from_fn;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::grid::{Grid, Triple, extent, number, position};
use crate::base::checksum::Checksum;
use crate::base::error::{FileResult, Result};
use crate::base::h5;
use crate::cluster::Cluster;
use crate::output::files::{create_file, reserve};

#[derive(Clone)]
pub struct Placement {
    pub grid: Grid,
    /// How many bricks along each axis share a file. Files at the far ends hold fewer.
    pub group: Triple,
    /// One for each group, in row-major order.
    pub paths: Vec<PathBuf>,
    /// Where the first brick of a file lies.
    pub(super) start: u64,
    /// The checksum of what lies around the bricks.
    pub(super) structure: Checksum,
}

impl Placement {
    /// In files that hold nothing but bricks. `path_of` names the file at a position.
    pub fn in_groups(grid: Grid, group: Triple, path_of: impl Fn(Triple) -> PathBuf) -> Self {
        let mut placement = Self { grid, group, paths: Vec::new(), start: 0, structure: Checksum::default() };
        let groups = placement.groups();
        placement.paths = (0..groups.iter().product()).map(|file| path_of(position(file, groups))).collect();
        placement
    }

    pub fn in_one_file(path: &Path, grid: Grid) -> Self {
        Self::in_groups(grid, grid.counts(), |_| path.to_owned())
    }

    /// In a dataset of a file from [`create_hdf5`](crate::output::files::create_hdf5). All ranks call this.
    pub fn in_hdf5(path: &Path, dataset: &str, grid: Grid, cluster: &dyn Cluster) -> Result<Self> {
        let start = || {
            let data = h5::options().open(path).and_then(|file| file.dataset(dataset));
            let data = data.map_err(|error| h5::reason(&error)).cannot("write", path)?;
            let start = if data.is_chunked() { h5::first_chunk_offset(&data) } else { data.offset() };
            start.ok_or("this HDF5 library has not laid the chunks out in order").cannot("write", path)
        };
        Self::within(path, start, grid, cluster)
    }

    /// In a file of some format, in which rank 0 finds their `start`. All ranks call this.
    pub fn within(path: &Path, start: impl FnOnce() -> Result<u64>, grid: Grid, cluster: &dyn Cluster) -> Result<Self> {
        let (start, structure) = cluster.on_root(|| {
            let start = start()?;
            let around = |file: File| -> std::io::Result<_> {
                let (end, length) = (start + grid.bytes() as u64, file.metadata()?.len());
                Ok(Checksum::read(0, &file, 0..start)? + Checksum::read(length, &file, end..length)?)
            };
            Ok((start, File::open(path).and_then(around).cannot("read back", path)?))
        })?;
        Ok(Self { start, structure, ..Self::in_one_file(path, grid) })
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

    /// Where the bricks of a file end.
    pub(super) fn end(&self, file: usize) -> u64 {
        let bricks: usize = self.extent(position(file, self.groups())).iter().product();
        self.start + (bricks * self.grid.brick_bytes()) as u64
    }

    /// The bytes that some layers of bricks along an axis take in a file, if they are one run.
    pub(super) fn bytes_of_layers(&self, file: usize, along: usize, layers: Range<usize>) -> Option<Range<u64>> {
        let place = position(file, self.groups());
        let (first, extent) = (place[along] * self.group[along], self.extent(place));
        let layer_bytes = (self.end(file) - self.start) / extent[along] as u64;
        let offset =
            |layer: usize| self.start + (layer.clamp(first, first + extent[along]) - first) as u64 * layer_bytes;
        Some(offset(layers.start)..offset(layers.end))
            .filter(|bytes| !bytes.is_empty() && (along == 0 || extent[0] == 1))
    }

    /// Makes files that hold nothing but bricks.
    pub fn create(&self) -> Result<()> {
        self.paths.iter().enumerate().try_for_each(|(index, path)| {
            let made = create_file(path).and_then(|file| file.set_len(self.end(index)).and_then(|()| reserve(&file)));
            made.cannot("make room for", path)
        })
    }
}
