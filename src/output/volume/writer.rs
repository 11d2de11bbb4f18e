//! A volume from its first block to its last sync.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use httomo_api::Block;

use super::bricks::{Bricks, Placement};
use super::level::Level;
use super::{Volume, VolumeFormat, deflate, nexus, zarr};
use crate::base::error::{FileResult, Result};
use crate::base::h5;
use crate::base::paths::remove;
use crate::base::paths::sync_folder;
use crate::cluster::Cluster;
use crate::output::files::reserve;
use crate::output::{Provenance, RunFolder};

pub struct VolumeWriter<'a> {
    volume: &'a Volume,
    provenance: Provenance,
    folder: &'a RunFolder,
    bricks: Bricks,
}

impl<'a> VolumeWriter<'a> {
    /// Makes room for the bricks, or goes on with those of an earlier attempt if `resumes`. All ranks call this.
    pub fn create(
        volume: &'a Volume,
        provenance: Provenance,
        resumes: bool,
        folder: &'a RunFolder,
        cluster: &dyn Cluster,
    ) -> Result<Self> {
        let (path, mut placement) = (folder.partial(&volume.name), volume.placement(folder));
        let is_in_hdf5 = volume.format == VolumeFormat::Hdf5 && !volume.compress;
        placement.start = cluster.on_root(|| {
            if !resumes {
                // A rank that has outlived its run may still be writing to the old files.
                placement.paths.iter().chain([&path]).try_for_each(|path| remove(path).cannot("replace", path))?;
                if is_in_hdf5 { lay_out(volume, &provenance, &path) } else { placement.create() }?;
            }
            let start = is_in_hdf5.then(|| nexus::brick_offset(&path)).transpose();
            start.map(Option::unwrap_or_default).map_err(|error| h5::reason(&error)).cannot("write", &path)
        })?;
        Ok(Self { volume, provenance, folder, bricks: placement.open()? })
    }

    pub fn write(&self, block: &Block<'_>) -> Result<()> {
        let along = self.volume.along(block.place.pattern);
        self.bricks.scatter(block, along)?;
        if !self.volume.compress {
            self.bricks.release(block, along);
        }
        Ok(())
    }

    /// What a sync of the slices written so far has to include. They stay open until the volume is finished.
    pub fn handles(&self) -> &[Arc<File>] {
        &self.bricks.files
    }

    /// Syncs the bricks, unless they are only there to be encoded.
    pub fn sync(&self) -> Result<()> {
        if self.volume.compress { Ok(()) } else { self.bricks.sync() }
    }

    /// Encodes and syncs the volume, which is then ready for its name. All ranks call this.
    pub fn finish(self, cluster: &dyn Cluster) -> Result<()> {
        let (Self { volume, provenance, folder, bricks }, path) = (&self, self.folder.partial(&self.volume.name));
        match volume.format {
            VolumeFormat::Zarr => zarr::fill(&path, volume, provenance, bricks.shared(cluster)?, cluster),
            VolumeFormat::Hdf5 if !volume.compress => bricks.sync(),
            VolumeFormat::Hdf5 => {
                cluster.on_root(|| lay_out(volume, provenance, &path))?;
                deflate::fill(&path, &bricks.shared(cluster)?, cluster)?;
                cluster.on_root(|| {
                    File::open(&path).and_then(|file| file.sync_all()).cannot("write", &path)?;
                    bricks.placement.paths.iter().try_for_each(|spool| remove(spool).cannot("remove", spool))?;
                    sync_folder(folder.path());
                    Ok(())
                })
            }
        }
    }
}

fn lay_out(volume: &Volume, provenance: &Provenance, path: &Path) -> Result<()> {
    remove(path).cannot("replace", path)?;
    nexus::lay_out(volume, provenance, path).map_err(|error| h5::reason(&error)).cannot("write", path)?;
    File::options().write(true).open(path).and_then(|file| reserve(&file)).cannot("make room for", path)
}

impl Volume {
    /// Where its blocks go.
    fn placement(&self, folder: &RunFolder) -> Placement {
        let in_file = |name: &str| Placement::in_one_file(folder.partial(name), self.grid());
        match self.format {
            VolumeFormat::Zarr => Level::all(self, &folder.partial(&self.name)).swap_remove(0).bricks,
            VolumeFormat::Hdf5 if self.compress => in_file(&format!("{}.bricks", self.name)),
            VolumeFormat::Hdf5 => in_file(&self.name),
        }
    }

    /// Whether the files that an earlier attempt gave its blocks to are there.
    pub fn is_begun(&self, folder: &RunFolder) -> bool {
        self.placement(folder).paths.iter().all(|path| path.exists())
    }

    /// The bytes on disk that it is sure to need at once, and the most that it may.
    pub fn disk_bytes(&self) -> [usize; 2] {
        let bytes = match self.format {
            VolumeFormat::Hdf5 => self.grid().bytes(),
            VolumeFormat::Zarr => Level::all(self, Path::new("")).iter().map(|level| level.shards.grid.bytes()).sum(),
        };
        [bytes, bytes << usize::from(self.compress)]
    }
}
