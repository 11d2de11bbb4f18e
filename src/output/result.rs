//! HTTomo's result files, which all ranks write together.

use std::fs::File;
use std::path::PathBuf;

use hdf5::dataset::{AllocTime, FillTime};
use httomo_api::{Block, Pattern, Place, Scan, with_element};

use super::bricks::grid::Grid;
use super::bricks::{Bricks, PIECE_BYTES, Placement, Slicing};
use super::compressed::{self, CompressedSlices};
use super::files::{MAX_HDF5_CHUNK_BYTES, create_hdf5, start_writeback};
use super::{Output, OutputContext, OutputWriter, Provenance, ReadBack, RunFolder, SyncTracker};
use crate::base::checksum::Checksum;
use crate::base::error::{FileResult, Result};
use crate::base::size::MIB;
use crate::cluster::{Alone, Cluster};
use crate::scan::Legend;

pub const DATA: &str = "data";
/// HDF5's metadata cache, and the messages between ranks.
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

impl Output for ResultFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn disk_bytes(&self) -> [usize; 2] {
        [if self.format == ResultFormat::Compressed { 0 } else { self.place.bytes() }, self.place.bytes()]
    }

    fn memory_bytes(&self, threads: usize) -> usize {
        let per_thread = match self.format {
            ResultFormat::Compressed => compressed::thread_bytes(&self.place),
            _ if Slicing::keeps_bricks_whole(&self.grid(), self.place.pattern.axis()) => 0,
            _ => PIECE_BYTES.max(self.place.whole[2] * self.place.dtype.size()).min(self.place.bytes()),
        };
        LIBRARY_BYTES + threads * per_thread
    }

    /// Compressed slices wait in a spool that does not outlive the process.
    fn can_resume(&self) -> bool {
        self.format != ResultFormat::Compressed
    }

    fn read_back(&self, folder: &RunFolder, pattern: Pattern) -> Option<ReadBack> {
        let bricks = Bricks::left(Placement::in_hdf5(&folder.partial(&self.name), DATA, self.grid(), &Alone).ok()?)?;
        Some(Box::new(move |slices| bricks.checksum(slices, pattern.axis())))
    }

    fn open<'a>(&'a self, context: OutputContext<'a>) -> Result<Box<dyn OutputWriter + 'a>> {
        let OutputContext { cluster, folder, scratch, provenance, resumes, tracker, .. } = context;
        let path = folder.partial(&self.name);
        if !resumes {
            cluster.on_root(|| create_hdf5(&folder.start(&self.name)?, |file| self.lay_out(&provenance, file)))?;
        }
        if self.format == ResultFormat::Compressed {
            let file = File::options().write(true).open(&path).cannot("write", &path)?;
            let slices = CompressedSlices::new(&path, scratch, cluster)?;
            return Ok(Box::new(CompressedWriter { cluster, path, file, slices }));
        }
        let bricks = Bricks::open(Placement::in_hdf5(&path, DATA, self.grid(), cluster)?, cluster, scratch)?;
        bricks.files.iter().for_each(|file| tracker.track(file));
        Ok(Box::new(PlainWriter { cluster, tracker, bricks }))
    }
}

impl ResultFile {
    /// The HDF5 chunks of `/data`. A contiguous dataset is one brick.
    fn grid(&self) -> Grid {
        let mut brick = self.place.whole;
        let most = (MAX_HDF5_CHUNK_BYTES / self.place.slice_bytes()).max(1);
        brick[self.place.pattern.axis()] = match self.format {
            ResultFormat::Contiguous => usize::MAX,
            ResultFormat::Chunked(slices) => slices.clamp(1, most),
            ResultFormat::Compressed => 1,
        };
        Grid::new(self.place.whole, brick, self.place.dtype.size())
    }

    /// Writes everything but the values of `/data`.
    fn lay_out(&self, provenance: &Provenance, file: &hdf5::File) -> hdf5::Result<()> {
        provenance.write_attributes(&Legend::of(&self.scan), file)?;
        file.new_dataset_builder().with_data(&self.scan.angles[..]).create("angles")?;
        let [rows, columns] = self.scan.field_shape.map(|length| length as i64);
        file.create_group("data_dims")?.new_dataset_builder().with_data(&[columns, rows]).create("detector_x_y")?;
        file.new_dataset_builder().with_data(&[0i64, 0]).create(self.name.as_str())?;

        let data = with_element!(self.place.dtype, T => file.new_dataset::<T>()).shape(self.place.whole);
        let allocated = data.clone().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
        let data = match self.format {
            ResultFormat::Contiguous => allocated.no_chunk(),
            ResultFormat::Chunked(_) => allocated.chunk(self.grid().brick),
            ResultFormat::Compressed => data.chunk(self.grid().brick).blosc_lz4(compressed::LEVEL, true),
        };
        data.create(DATA).map(drop)
    }
}

/// Puts the values straight into their places, since HDF5's lock would let threads write only in turn.
struct PlainWriter<'a> {
    cluster: &'a dyn Cluster,
    tracker: &'a dyn SyncTracker,
    bricks: Bricks,
}

impl OutputWriter for PlainWriter<'_> {
    fn write(&mut self, block: &Block<'_>) -> Result<Checksum> {
        let checksum = self.bricks.scatter(block, block.place.pattern.axis())?;
        self.bricks.files.iter().for_each(|file| start_writeback(file, 0..0));
        Ok(checksum)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.bricks.finish(self.cluster)?;
        self.tracker.check(self.bricks.sync())
    }
}

struct CompressedWriter<'a> {
    cluster: &'a dyn Cluster,
    path: PathBuf,
    /// The file that HDF5 writes, for syncing.
    file: File,
    slices: CompressedSlices,
}

impl OutputWriter for CompressedWriter<'_> {
    fn write(&mut self, block: &Block<'_>) -> Result<Checksum> {
        self.slices.write(block)?;
        start_writeback(&self.file, 0..0);
        Ok(Checksum::default())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.slices.finish(self.cluster)?;
        self.file.sync_all().cannot("write", &self.path)
    }
}
