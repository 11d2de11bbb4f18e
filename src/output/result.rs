//! HTTomo's result files, which all ranks write together.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5::dataset::{AllocTime, FillTime};
use httomo_api::{Block, Place, Scan, with_element};
use ndarray::s;
use rayon::prelude::*;

use super::compressed::{self, CompressedSlices};
use super::files::{MAX_HDF5_CHUNK_BYTES, close, open_for_writing, reserve, start_writeback};
use super::{Provenance, RunFolder};
use crate::base::error::{FileResult, Result};
use crate::base::h5;
use crate::base::paths::remove;
use crate::base::size::MIB;
use crate::cluster::Cluster;
use crate::scan::Legend;

/// HDF5's metadata cache and selections, and MPI-IO's buffers.
const LIBRARY_BYTES: usize = 3 * MIB;

/// How `/data` is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultFormat {
    Contiguous,
    /// HDF5 chunks of this many whole slices.
    Chunked(usize),
    /// Blosc, with one slice to an HDF5 chunk, so that each lies within one block.
    Compressed,
}

impl ResultFormat {
    /// Whether reading it by slices costs no more than a store on disk.
    pub fn is_cheap_to_read(self) -> bool {
        self == Self::Chunked(1)
    }

    /// What writing one file takes.
    pub fn writer_bytes(self, place: &Place, threads: usize) -> usize {
        LIBRARY_BYTES + if self == Self::Compressed { threads * compressed::thread_bytes(place) } else { 0 }
    }
}

pub struct ResultFile {
    path: PathBuf,
    /// The same file, for syncing.
    plain: Arc<File>,
    writer: Writer,
}

enum Writer {
    /// Closing is collective, so a rank that fails must not do it.
    Together(ManuallyDrop<(hdf5::Dataset, hdf5::File)>),
    /// Where each slice lies. A lone process has many threads, which HDF5's lock would let write only in turn.
    Alone(Vec<u64>),
    Compressed(CompressedSlices),
}

impl ResultFile {
    /// Makes the file, or goes on with the one that an earlier attempt left if `resumes`. All ranks call this.
    pub fn create(
        name: &str,
        contents: Contents<'_>,
        resumes: bool,
        folder: &RunFolder,
        scratch: &Path,
        cluster: &dyn Cluster,
    ) -> Result<Self> {
        let path = folder.partial(name);
        if !resumes {
            cluster.on_root(|| {
                // A rank that has outlived its run may still be writing to the old one.
                remove(&path).cannot("replace", &path)?;
                contents.lay_out(name, &path).map_err(|error| h5::reason(&error)).cannot("write", &path)
            })?;
        }
        let plain = Arc::new(File::options().write(true).open(&path).cannot("write", &path)?);
        let writer = if contents.format == ResultFormat::Compressed {
            Writer::Compressed(CompressedSlices::new(&path, scratch, cluster)?)
        } else {
            cluster.on_root(|| reserve(&plain).cannot("make room for", &path))?;
            let is_alone = cluster.size() == 1 && contents.format == ResultFormat::Chunked(1);
            match is_alone.then(|| slice_offsets(&path, contents.place)).flatten() {
                Some(offsets) => Writer::Alone(offsets),
                None => Writer::Together(ManuallyDrop::new(open_for_writing(&path, cluster)?)),
            }
        };
        Ok(Self { path, plain, writer })
    }

    pub fn write(&mut self, block: &Block<'_>) -> Result<()> {
        match &mut self.writer {
            Writer::Together(open) => {
                for slice in block.place.slices.clone() {
                    let slice = block.part(slice..slice + 1)?;
                    let mut extent = slice.place.whole.map(|length| 0..length);
                    extent[slice.place.pattern.axis()] = slice.place.slices.clone();
                    let [angles, rows, _] = extent;
                    with_element!(slice.place.dtype, T => open.0.write_slice(slice.view::<T>()?, s![angles, rows, ..]))
                        .map_err(|error| h5::reason(&error))
                        .cannot("write", &self.path)?;
                }
            }
            Writer::Alone(offsets) => {
                let slices =
                    block.bytes().par_chunks(block.place.slice_bytes()).zip(&offsets[block.place.slices.clone()]);
                slices
                    .try_for_each(|(bytes, &offset)| self.plain.write_all_at(bytes, offset))
                    .cannot("write", &self.path)?;
            }
            Writer::Compressed(slices) => slices.write(block)?,
        }
        start_writeback(&self.plain, 0..0);
        Ok(())
    }

    /// What a sync of the slices written so far has to include.
    pub fn handle(&self) -> &Arc<File> {
        &self.plain
    }

    /// Closes and syncs the file, which is then ready for its name. All ranks call this.
    pub fn finish(self, cluster: &dyn Cluster) -> Result<()> {
        cluster.barrier();
        match self.writer {
            Writer::Together(open) => close(ManuallyDrop::into_inner(open), &self.path)?,
            Writer::Alone(_) => {}
            Writer::Compressed(slices) => slices.finish(cluster)?,
        }
        self.plain.sync_all().cannot("write", &self.path)
    }
}

/// What a result file will hold.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub place: &'a Place,
    pub scan: &'a Scan,
    pub format: ResultFormat,
    pub provenance: &'a Provenance,
}

impl Contents<'_> {
    /// Writes everything but the values of `/data`.
    fn lay_out(&self, name: &str, path: &Path) -> hdf5::Result<()> {
        let file = hdf5::File::create(path)?;
        self.provenance.write_attributes(&Legend::of(self.scan), &file)?;
        file.new_dataset_builder().with_data(&self.scan.angles[..]).create("angles")?;
        let [rows, columns] = self.scan.field_shape.map(|length| length as i64);
        file.create_group("data_dims")?.new_dataset_builder().with_data(&[columns, rows]).create("detector_x_y")?;
        file.new_dataset_builder().with_data(&[0i64, 0]).create(name)?;

        let hdf5_chunk = |slices: usize| {
            let mut shape = self.place.whole;
            shape[self.place.pattern.axis()] =
                slices.min(self.place.slices.end).min(MAX_HDF5_CHUNK_BYTES / self.place.slice_bytes()).max(1);
            shape
        };
        let data = with_element!(self.place.dtype, T => file.new_dataset::<T>()).shape(self.place.whole);
        let allocated = data.clone().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
        match self.format {
            ResultFormat::Contiguous => allocated.no_chunk(),
            ResultFormat::Chunked(slices) => allocated.chunk(hdf5_chunk(slices)),
            ResultFormat::Compressed => data.chunk(hdf5_chunk(1)).blosc_lz4(compressed::LEVEL, true),
        }
        .create("data")?;
        h5::close(file)
    }
}

/// Of a file with one slice in each HDF5 chunk.
fn slice_offsets(path: &Path, place: &Place) -> Option<Vec<u64>> {
    let data = hdf5::File::open(path).ok()?.dataset("data").ok()?;
    let offset = |slice: usize| {
        let chunk = data.chunk_info(slice)?;
        let is_it = chunk.offset[place.pattern.axis()] == slice as u64 && chunk.size == place.slice_bytes() as u64;
        is_it.then_some(chunk.addr)
    };
    place.slices.clone().map(offset).collect()
}
