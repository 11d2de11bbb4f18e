//! A volume from its first block to its last sync.

use std::fs::File;
use std::path::Path;

use httomo_api::Block;

use super::bricks::{Bricks, Placement};
use super::level::Level;
use super::{Volume, VolumeFormat, deflate, nexus, zarr};
use crate::base::error::{FileResult, Result};
use crate::base::h5;
use crate::base::paths::{remove, sync_folder};
use crate::cluster::Cluster;
use crate::output::files::reserve;
use crate::output::{Output, OutputContext, OutputWriter, Provenance, RunFolder, SyncTracker};

impl Output for Volume {
    fn name(&self) -> &str {
        &self.name
    }

    fn disk_bytes(&self) -> [usize; 2] {
        let bytes = match self.format {
            VolumeFormat::Hdf5 => self.grid().bytes(),
            VolumeFormat::Zarr => Level::all(self, Path::new("")).iter().map(|level| level.shards.grid.bytes()).sum(),
        };
        [bytes, bytes << usize::from(self.compress)]
    }

    fn can_resume(&self) -> bool {
        true
    }

    fn has_partial(&self, folder: &RunFolder, _: usize) -> bool {
        self.placement(folder).paths.iter().all(|path| path.exists())
    }

    fn open<'a>(&'a self, context: OutputContext<'a>) -> Result<Box<dyn OutputWriter + 'a>> {
        let OutputContext { cluster, folder, provenance, resumes, tracker, .. } = context;
        let (path, mut placement) = (folder.partial(&self.name), self.placement(folder));
        let is_in_hdf5 = self.format == VolumeFormat::Hdf5 && !self.compress;
        placement.start = cluster.on_root(|| {
            if !resumes {
                // A rank that has outlived its run may still be writing to the old files.
                placement.paths.iter().chain([&path]).try_for_each(|path| remove(path).cannot("replace", path))?;
                if is_in_hdf5 { lay_out(self, &provenance, &path) } else { placement.create() }?;
            }
            let start = is_in_hdf5.then(|| nexus::brick_offset(&path)).transpose();
            start.map(Option::unwrap_or_default).map_err(|error| h5::reason(&error)).cannot("write", &path)
        })?;
        let bricks = placement.open()?;
        bricks.files.iter().for_each(|file| tracker.track(file));
        Ok(Box::new(VolumeWriter { volume: self, provenance, folder, cluster, tracker, bricks }))
    }
}

struct VolumeWriter<'a> {
    volume: &'a Volume,
    provenance: Provenance,
    folder: &'a RunFolder,
    cluster: &'a dyn Cluster,
    tracker: &'a dyn SyncTracker,
    bricks: Bricks,
}

impl OutputWriter for VolumeWriter<'_> {
    fn write(&mut self, block: &Block<'_>) -> Result<()> {
        let along = self.volume.along(block.place.pattern);
        self.bricks.scatter(block, along)?;
        if !self.volume.compress {
            self.bricks.release(block, along);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { volume, ref provenance, folder, cluster, tracker, ref bricks } = *self;
        let path = folder.partial(&volume.name);
        // Bricks that are only there to be encoded need no sync.
        if !volume.compress {
            tracker.check(bricks.sync())?;
        }
        match volume.format {
            VolumeFormat::Zarr => zarr::fill(&path, volume, provenance, bricks.shared(cluster)?, cluster),
            VolumeFormat::Hdf5 if !volume.compress => Ok(()),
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
}
