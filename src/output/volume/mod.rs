//! Arrays stored in bricks, as NeXus HDF5, Zarr or OME-TIFF: what `save_volume` and `rechunk` write.
//!
//! Blocks go straight to their places among uncompressed bricks. Those are in the result itself,
//! unless it is to be compressed: then they are in a spool, which all ranks encode at the end.

mod deflate;
mod level;
mod method;
mod nexus;
mod ome_tiff;
mod pyramid;
mod shards;
#[cfg(test)]
mod tests;
mod writer;
mod zarr;

use std::path::Path;
use std::sync::Arc;

use httomo_api::{Context, Description, Error, Info, Memory, Method, Pattern, Result, Role, Scan};
use schemars::JsonSchema;
use serde::Deserialize;

use self::level::Level;
pub use self::method::SaveVolume;
use super::bricks::Slicing;
use super::bricks::grid::{Grid, Triple};
use super::files::MAX_HDF5_CHUNK_BYTES;
use super::{Output, OutputMethod};
use crate::base::size::{self, MIB};
use crate::scan::{Legend, Number, Views};

const AXES: [&str; 3] = ["z", "y", "x"];
/// HDF5's metadata cache, or the index of a shard.
const LIBRARY_BYTES: usize = 4 * MIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum VolumeFormat {
    Hdf5,
    Zarr,
    Tiff,
}

impl VolumeFormat {
    fn extension(self) -> &'static str {
        match self {
            Self::Hdf5 => "nxs",
            Self::Zarr => "zarr",
            Self::Tiff => "ome.tif",
        }
    }

    /// A plane costs as many planes as a cube is thick. Zarr's readers pay more for each chunk than HDF5's.
    fn cube_side(self) -> usize {
        match self {
            Self::Hdf5 | Self::Tiff => 32,
            Self::Zarr => 64,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Chunking {
    /// A chunk for each index of the first axis
    Projections,
    /// A chunk for each index of the second axis
    Sinograms,
    /// Cubic chunks, for reading in any direction
    Cubes,
}

/// An array to write. As a method, it is the one step of `rechunk`.
#[derive(Clone)]
pub struct Volume {
    /// Of its file or folder.
    pub name: String,
    pub format: VolumeFormat,
    pub chunking: Chunking,
    pub compress: bool,
    /// As it is stored.
    pub shape: Triple,
    /// The blocks hold these, whatever type carries them.
    pub number: Number,
    pub legend: Legend,
    /// If it is a stack of frames.
    pub views: Option<Views>,
}

impl Volume {
    fn grid(&self) -> Grid {
        let brick = match self.chunking {
            Chunking::Projections => [1, usize::MAX, usize::MAX],
            Chunking::Sinograms => [usize::MAX, 1, usize::MAX],
            Chunking::Cubes => [self.format.cube_side(); 3],
        };
        Grid::new(self.shape, brick, self.number.size())
    }

    pub fn chunk_shape(&self) -> Triple {
        self.grid().brick
    }

    /// The stored axis that counts the slices of a pattern.
    fn along(&self, pattern: Pattern) -> usize {
        if self.legend.is_volume { pattern.other().axis() } else { pattern.axis() }
    }

    fn memory(&self) -> Memory {
        let brick_bytes = self.grid().brick_bytes();
        let per_thread = match self.format {
            VolumeFormat::Hdf5 if self.compress => deflate::thread_bytes(brick_bytes),
            VolumeFormat::Hdf5 | VolumeFormat::Tiff => brick_bytes,
            VolumeFormat::Zarr => Level::all(self, Path::new(""))[0].thread_bytes(),
        };
        Memory { fixed: LIBRARY_BYTES, per_thread, per_slice: 0 }
    }
}

impl Method for Volume {
    fn info() -> Info {
        Info::new("rechunk", &["httomo_rs"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let grid = self.grid();
        if grid.brick_bytes() > MAX_HDF5_CHUNK_BYTES {
            let (bytes, most) = (size::show(grid.brick_bytes()), size::show(MAX_HDF5_CHUNK_BYTES));
            return Err(Error::new(format!("a chunk would take {bytes}, and the most is {most}; write cubes")));
        }
        let mut description = Description::sink(input, String::new());
        description.folder = None;
        let patterns =
            Pattern::ALL.into_iter().filter(|&pattern| Slicing::keeps_bricks_whole(&grid, self.along(pattern)));
        Ok(patterns.fold(description, |description, pattern| description.cut(pattern, self.memory())))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(Role::Pass)
    }
}

impl OutputMethod for Volume {
    fn output(&self, _: &Scan) -> Result<Arc<dyn Output>> {
        Ok(Arc::new(self.clone()))
    }
}
