//! A volume from its first block to its last sync.

use std::fs::File;
use std::path::Path;

use httomo_api::{Block, Pattern};

use super::level::Level;
use super::{Volume, VolumeFormat, deflate, nexus, ome_tiff, zarr};
use crate::base::checksum::Checksum;
use crate::base::error::{FileResult, Result};
use crate::cluster::{Alone, Cluster};
use crate::output::bricks::{Bricks, Placement};
use crate::output::files::create_hdf5;
use crate::output::{Output, OutputContext, OutputWriter, Provenance, ReadBack, RunFolder, SyncTracker};

impl Output for Volume {
    fn name(&self) -> &str {
        &self.name
    }

    fn disk_bytes(&self) -> [usize; 2] {
        let bytes = match self.format {
            VolumeFormat::Hdf5 | VolumeFormat::Tiff => self.grid().bytes(),
            VolumeFormat::Zarr => Level::all(self, Path::new("")).iter().map(|level| level.shards.grid.bytes()).sum(),
        };
        [bytes, bytes << usize::from(self.compress)]
    }

    fn can_resume(&self) -> bool {
        true
    }

    fn read_back(&self, folder: &RunFolder, pattern: Pattern) -> Option<ReadBack> {
        let (bricks, along) = (Bricks::left(self.placement(folder, &Alone).ok()?)?, self.along(pattern));
        Some(Box::new(move |slices| bricks.checksum(slices, along)))
    }

    fn open<'a>(&'a self, context: OutputContext<'a>) -> Result<Box<dyn OutputWriter + 'a>> {
        let OutputContext { cluster, folder, scratch, provenance, resumes, tracker, .. } = context;
        if !resumes {
            cluster.on_root(|| match (self.format, self.compress) {
                (VolumeFormat::Hdf5, false) => self.create_hdf5(&provenance, folder),
                (VolumeFormat::Hdf5, true) => {
                    folder.start(&Self::spool_name(&self.name)).and_then(|_| self.placement(folder, &Alone)?.create())
                }
                (VolumeFormat::Tiff, _) => ome_tiff::create(self, &provenance, &folder.start(&self.name)?),
                (VolumeFormat::Zarr, _) => {
                    folder.start(&self.name).and_then(|_| self.placement(folder, &Alone)?.create())
                }
            })?;
        }
        let bricks = Bricks::open(self.placement(folder, cluster)?, cluster, scratch)?;
        bricks.files.iter().for_each(|file| tracker.track(file));
        Ok(Box::new(VolumeWriter { volume: self, provenance, folder, scratch, cluster, tracker, bricks }))
    }
}

impl Volume {
    /// Where its blocks go. All ranks call this.
    fn placement(&self, folder: &RunFolder, cluster: &dyn Cluster) -> Result<Placement> {
        let path = folder.partial(&self.name);
        Ok(match self.format {
            VolumeFormat::Zarr => Level::all(self, &path).swap_remove(0).bricks,
            VolumeFormat::Hdf5 if self.compress => {
                Placement::in_one_file(&folder.partial(&Self::spool_name(&self.name)), self.grid())
            }
            VolumeFormat::Hdf5 => Placement::in_hdf5(&path, nexus::DATA, self.grid(), cluster)?,
            VolumeFormat::Tiff => Placement::within(&path, || ome_tiff::start(&path), self.grid(), cluster)?,
        })
    }

    /// The partial in which the bricks of a compressed HDF5 volume wait.
    pub fn spool_name(name: &str) -> String {
        format!("{name}.bricks")
    }

    fn create_hdf5(&self, provenance: &Provenance, folder: &RunFolder) -> Result<()> {
        create_hdf5(&folder.start(&self.name)?, |file| nexus::lay_out(self, provenance, file))
    }
}

struct VolumeWriter<'a> {
    volume: &'a Volume,
    provenance: Provenance,
    folder: &'a RunFolder,
    scratch: &'a Path,
    cluster: &'a dyn Cluster,
    tracker: &'a dyn SyncTracker,
    bricks: Bricks,
}

impl OutputWriter for VolumeWriter<'_> {
    fn write(&mut self, block: &Block<'_>) -> Result<Checksum> {
        let along = self.volume.along(block.place.pattern);
        let checksum = self.bricks.scatter(block, along)?;
        if !self.volume.compress {
            self.bricks.release(block, along);
        }
        Ok(checksum)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { volume, ref provenance, folder, scratch, cluster, tracker, mut bricks } = *self;
        let path = folder.partial(&volume.name);
        bricks.finish(cluster)?;
        // Bricks that are only there to be encoded need no sync.
        if !volume.compress {
            tracker.check(bricks.sync())?;
        }
        match volume.format {
            VolumeFormat::Zarr => zarr::fill(&path, volume, provenance, bricks.shared(cluster)?, cluster, scratch),
            VolumeFormat::Hdf5 if volume.compress => {
                cluster.on_root(|| volume.create_hdf5(provenance, folder))?;
                deflate::fill(&path, &bricks.shared(cluster)?, cluster)?;
                cluster.on_root(|| {
                    File::open(&path).and_then(|file| file.sync_all()).cannot("write", &path)?;
                    folder.remove_partial(&Volume::spool_name(&volume.name))
                })
            }
            VolumeFormat::Hdf5 | VolumeFormat::Tiff => Ok(()),
        }
    }
}
