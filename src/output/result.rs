//! HTTomo's result files, which all ranks write together.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5::dataset::{AllocTime, FillTime};
use httomo_api::{Block, Place, Scan, with_element};
use ndarray::s;
use rayon::prelude::*;

use super::compressed::{self, CompressedSlices};
use super::files::{MAX_HDF5_CHUNK_BYTES, close, open_for_writing, reserve, start_writeback};
use super::{Output, OutputContext, OutputWriter, Provenance, SyncTracker};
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
}

/// The saved result of a step.
pub struct ResultFile {
    pub name: String,
    /// The whole dataset, cut as the blocks will be.
    pub place: Place,
    pub scan: Scan,
    pub format: ResultFormat,
}

struct ResultWriter<'a> {
    cluster: &'a dyn Cluster,
    tracker: &'a dyn SyncTracker,
    path: PathBuf,
    /// The same file, for syncing.
    plain: Arc<File>,
    writer: Writer,
}

enum Writer {
    Together(h5::OpenDataset),
    /// Where each slice lies. A lone process has many threads, which HDF5's lock would let write only in turn.
    Alone(Vec<u64>),
    Compressed(CompressedSlices),
}

impl Output for ResultFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn disk_bytes(&self) -> [usize; 2] {
        [if self.format == ResultFormat::Compressed { 0 } else { self.place.bytes() }, self.place.bytes()]
    }

    fn memory_bytes(&self, threads: usize) -> usize {
        let is_compressed = self.format == ResultFormat::Compressed;
        LIBRARY_BYTES + if is_compressed { threads * compressed::thread_bytes(&self.place) } else { 0 }
    }

    /// Compressed slices wait in a spool that does not outlive the process.
    fn can_resume(&self) -> bool {
        self.format != ResultFormat::Compressed
    }

    fn open<'a>(&'a self, context: OutputContext<'a>) -> Result<Box<dyn OutputWriter + 'a>> {
        let OutputContext { cluster, folder, scratch, provenance, resumes, tracker, .. } = context;
        let path = folder.partial(&self.name);
        if !resumes {
            cluster.on_root(|| {
                // A rank that has outlived its run may still be writing to the old one.
                remove(&path).cannot("replace", &path)?;
                self.lay_out(&provenance, &path).map_err(|error| h5::reason(&error)).cannot("write", &path)
            })?;
        }
        let plain = Arc::new(File::options().write(true).open(&path).cannot("write", &path)?);
        let writer = if self.format == ResultFormat::Compressed {
            Writer::Compressed(CompressedSlices::new(&path, scratch, cluster)?)
        } else {
            cluster.on_root(|| reserve(&plain).cannot("make room for", &path))?;
            let is_alone = cluster.size() == 1 && self.format == ResultFormat::Chunked(1);
            match is_alone.then(|| slice_offsets(&path, &self.place)).flatten() {
                Some(offsets) => Writer::Alone(offsets),
                None => Writer::Together(open_for_writing(&path, cluster)?),
            }
        };
        tracker.track(&plain);
        Ok(Box::new(ResultWriter { cluster, tracker, path, plain, writer }))
    }
}

impl OutputWriter for ResultWriter<'_> {
    fn write(&mut self, block: &Block<'_>) -> Result<()> {
        match &mut self.writer {
            Writer::Together(open) => {
                for slice in block.place.slices.clone() {
                    let slice = block.part(slice..slice + 1)?;
                    let mut extent = slice.place.whole.map(|length| 0..length);
                    extent[slice.place.pattern.axis()] = slice.place.slices.clone();
                    let [angles, rows, _] = extent;
                    with_element!(slice.place.dtype, T => open.dataset().write_slice(slice.view::<T>()?, s![angles, rows, ..]))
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

    fn finish(self: Box<Self>) -> Result<()> {
        self.cluster.barrier();
        let closed = match self.writer {
            Writer::Together(open) => close(open, &self.path),
            Writer::Alone(_) => Ok(()),
            Writer::Compressed(slices) => slices.finish(self.cluster),
        };
        self.tracker.check(closed.and_then(|()| self.plain.sync_all().cannot("write", &self.path)))
    }
}

impl ResultFile {
    /// Writes everything but the values of `/data`.
    fn lay_out(&self, provenance: &Provenance, path: &Path) -> hdf5::Result<()> {
        let file = hdf5::File::create(path)?;
        provenance.write_attributes(&Legend::of(&self.scan), &file)?;
        file.new_dataset_builder().with_data(&self.scan.angles[..]).create("angles")?;
        let [rows, columns] = self.scan.field_shape.map(|length| length as i64);
        file.create_group("data_dims")?.new_dataset_builder().with_data(&[columns, rows]).create("detector_x_y")?;
        file.new_dataset_builder().with_data(&[0i64, 0]).create(self.name.as_str())?;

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
