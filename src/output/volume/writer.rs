//! A volume from its first block to its last sync.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use httomo_api::Block;

use super::bricks::BrickFile;
use super::{Volume, VolumeFormat, deflate, nexus, zarr};
use crate::cluster::Cluster;
use crate::error::{FileResult, Result};
use crate::h5;
use crate::output::folder::remove;
use crate::output::result::reserve;
use crate::output::{Provenance, RunFolder, sync_folder};

pub struct VolumeWriter<'a> {
    volume: &'a Volume,
    provenance: Provenance,
    folder: &'a RunFolder,
    bricks: BrickFile,
}

impl<'a> VolumeWriter<'a> {
    /// Makes the file of bricks, or goes on with that of an earlier attempt if `resumes`. All ranks call this.
    pub fn create(
        volume: &'a Volume,
        provenance: Provenance,
        resumes: bool,
        folder: &'a RunFolder,
        cluster: &dyn Cluster,
    ) -> Result<Self> {
        let (path, grid) = (volume.brick_path(folder), volume.grid());
        let in_hdf5 = |error: hdf5::Error| h5::reason(&error);
        let start = cluster.on_root(|| {
            if !resumes {
                // A rank that has outlived its run may still be writing to the old one.
                remove(&path).cannot("replace", &path)?;
                if volume.is_direct() {
                    nexus::lay_out(volume, &provenance, &path).map_err(in_hdf5).cannot("write", &path)?;
                    File::options()
                        .write(true)
                        .open(&path)
                        .and_then(|file| reserve(&file))
                        .cannot("make room for", &path)?;
                } else {
                    BrickFile::create(&path, &grid)?;
                }
            }
            if volume.is_direct() { nexus::brick_offset(&path).map_err(in_hdf5).cannot("write", &path) } else { Ok(0) }
        })?;
        Ok(Self { volume, provenance, folder, bricks: BrickFile::open(&path, start, grid)? })
    }

    pub fn write(&self, block: &Block<'_>) -> Result<()> {
        let along = self.volume.along(block.place.pattern);
        self.bricks.scatter(block, along)?;
        if self.volume.is_direct() {
            self.bricks.release(block, along);
        }
        Ok(())
    }

    /// What a sync of the slices written so far has to include.
    pub fn handle(&self) -> &Arc<File> {
        &self.bricks.file
    }

    /// Encodes and syncs the volume, which is then ready for its name. All ranks call this.
    pub fn finish(self, cluster: &dyn Cluster) -> Result<()> {
        let Self { volume, provenance, folder, bricks } = self;
        if volume.is_direct() {
            return bricks.file.sync_all().cannot("write", &bricks.path);
        }
        // NFS shows a node what others wrote only in a file that it opens after they have closed theirs.
        // The handle itself stays open, so that the record's syncs go on including it.
        let handle = bricks.file;
        drop(handle.try_clone());
        cluster.barrier();
        let spool = volume.brick_path(folder);
        let bricks = BrickFile::open(&spool, 0, volume.grid())?;
        match volume.format {
            VolumeFormat::Zarr => {
                zarr::fill(&folder.partial_folder(&volume.name, cluster)?, volume, &provenance, bricks, cluster)?
            }
            VolumeFormat::Hdf5 => {
                let path = folder.partial(&volume.name);
                cluster.on_root(|| {
                    remove(&path).cannot("replace", &path)?;
                    nexus::lay_out(volume, &provenance, &path)
                        .map_err(|error| h5::reason(&error))
                        .cannot("write", &path)
                })?;
                deflate::fill(&path, bricks, cluster)?;
                cluster.on_root(|| File::open(&path).and_then(|file| file.sync_all()).cannot("write", &path))?;
            }
        }
        cluster.on_root(|| remove(&spool).cannot("remove", &spool).map(|()| sync_folder(folder.path())))
    }
}

impl Volume {
    /// The file that its blocks go to.
    pub fn brick_path(&self, folder: &RunFolder) -> PathBuf {
        folder.partial(&if self.is_direct() { self.name.clone() } else { format!("{}.bricks", self.name) })
    }

    /// The bytes on disk that it is sure to need at once, and the most that it may.
    pub fn disk_bytes(&self) -> [usize; 2] {
        let bytes = self.grid().bytes();
        // A pyramid adds a seventh, and the bricks of its second level an eighth.
        let most = if self.is_direct() { bytes } else { 2 * bytes + bytes / 3 };
        [if self.is_direct() || self.compress { bytes } else { 2 * bytes }, most]
    }
}
