//! Uncompressed bricks, one after another in files. Every value has a fixed place there, so any thread of any rank can
//! write blocks of any length in any order. Result files and volumes are both written this way.

pub mod grid;
mod mapping;
mod pages;
mod pieces;
mod placement;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_api::Block;
use rayon::prelude::*;

use self::grid::Triple;
pub use self::mapping::mapped_bytes;
use self::pages::SharedPages;
use self::pieces::Piece;
pub use self::pieces::{PIECE_BYTES, Slicing};
pub use self::placement::Placement;
use super::files::start_writeback;
use crate::base::checksum::Checksum;
use crate::base::chunks::{blocks, chunk};
use crate::base::error::{FileResult, Result};
use crate::base::size::MIB;
use crate::cluster::{Alone, Cluster};

/// What one thread hands to the disk at once.
const WRITEBACK_BYTES: usize = 8 * MIB;

/// The open files of a [`Placement`].
pub struct Bricks {
    pub placement: Placement,
    pub files: Vec<Arc<File>>,
    can_map: bool,
    shared_pages: Option<SharedPages>,
    rank: usize,
    ranks: usize,
}

impl Bricks {
    /// Opens them for this rank's part of the writing, which [`finish`](Self::finish) ends. All ranks call this.
    pub fn open(placement: Placement, cluster: &dyn Cluster, scratch: &Path) -> Result<Self> {
        let ends = (0..placement.paths.len()).map(|file| placement.end(file)).collect();
        let shared_pages = SharedPages::new(ends, cluster, scratch)?;
        let open = |path: &PathBuf| File::options().read(true).write(true).open(path).cannot("write", path);
        let files: Vec<_> = placement.paths.iter().map(|path| open(path).map(Arc::new)).collect::<Result<_>>()?;
        let can_map = files.iter().all(|file| mapping::suits(file));
        Ok(Self { placement, files, can_map, shared_pages, rank: cluster.rank(), ranks: cluster.size() })
    }

    /// Opens what an earlier attempt has written. None unless all the files are there, in their full length.
    pub fn left(placement: Placement) -> Option<Self> {
        let bricks = Self::open(placement, &Alone, Path::new("")).ok()?;
        let is_whole =
            |file: usize| bricks.files[file].metadata().is_ok_and(|it| it.len() >= bricks.placement.end(file));
        (0..bricks.files.len()).all(is_whole).then_some(bricks)
    }

    /// Reads a whole brick into `bytes`, whose memory is used again.
    pub fn read(&self, brick: Triple, bytes: &mut Vec<u8>) -> Result<()> {
        let (file, offset) = self.placement.locate(brick);
        bytes.resize(self.placement.grid.brick_bytes(), 0);
        self.files[file].read_exact_at(bytes, offset).cannot("read back", &self.placement.paths[file])
    }

    /// Writes a whole brick.
    pub fn write(&self, brick: Triple, bytes: &[u8]) -> Result<()> {
        let (file, offset) = self.placement.locate(brick);
        self.write_own_pages(file, offset, bytes, || offset..offset + bytes.len() as u64)
    }

    /// Gives each brick its part of a block of this rank's chunk, whose slices are counted along a stored axis.
    pub fn scatter(&self, block: &Block<'_>, along: usize) -> Result<Checksum> {
        let slicing = Slicing { placement: &self.placement, along };
        let own = chunk(self.placement.grid.shape[along], self.rank, self.ranks);
        let write = |staging: &mut Vec<u8>, piece: Piece| {
            let (part, offset) = (block.part(piece.slices.clone())?, slicing.range(&piece).start);
            let bytes = slicing.gather(&piece, &part, staging);
            self.write_own_pages(piece.file, offset, bytes, || slicing.exclusive_range(&piece, &own))?;
            Ok(Checksum::of(self.place_of(&piece, offset), bytes))
        };
        let pieces: Result<Checksum> = slicing.pieces(block.place.slices.clone()).map_init(Vec::new, write).sum();
        Ok(self.placement.structure + pieces?)
    }

    /// What [`scatter`](Self::scatter) gave for a block of these slices, if the files still hold it.
    pub fn checksum(&self, slices: Range<usize>, along: usize) -> Option<Checksum> {
        let slicing = Slicing { placement: &self.placement, along };
        let read = |piece: Piece| {
            let range = slicing.range(&piece);
            Checksum::read(self.place_of(&piece, range.start), &self.files[piece.file], range).ok()
        };
        Some(self.placement.structure + slicing.pieces(slices).map(read).sum::<Option<Checksum>>()?)
    }

    fn place_of(&self, piece: &Piece, offset: u64) -> u64 {
        offset * self.files.len() as u64 + piece.file as u64
    }

    /// `exclusive` gives the range around the bytes that no other rank writes to.
    fn write_own_pages(
        &self,
        file: usize,
        offset: u64,
        bytes: &[u8],
        exclusive: impl Fn() -> Range<u64>,
    ) -> Result<()> {
        let now = match &self.shared_pages {
            Some(pages) => pages.keep_back(file, offset, bytes, exclusive())?,
            None => 0..bytes.len(),
        };
        self.write_at(file, offset + now.start as u64, &bytes[now])
    }

    fn write_at(&self, file: usize, offset: u64, bytes: &[u8]) -> Result<()> {
        let (path, file) = (&self.placement.paths[file], &self.files[file]);
        if self.can_map { mapping::write(file, offset, bytes) } else { file.write_all_at(bytes, offset) }
            .cannot("write", path)
    }

    /// Lets the disk have the bricks that a block completes. Parts of bricks would make it seek.
    pub fn release(&self, block: &Block<'_>, along: usize) {
        let (thickness, slices) = (self.placement.grid.brick[along], &block.place.slices);
        let layers = slices.start / thickness..slices.end / thickness;
        self.files.par_iter().enumerate().for_each(|(index, file)| {
            let bytes = self.placement.bytes_of_layers(index, along, layers.clone()).unwrap_or_default();
            let runs = blocks(bytes.start as usize..bytes.end as usize, WRITEBACK_BYTES).collect::<Vec<_>>();
            runs.into_par_iter().for_each(|run| start_writeback(file, run.start as u64..run.end as u64));
        });
    }

    /// Writes the pages that several ranks have parts of. All ranks call this, after their last block.
    pub fn finish(&mut self, cluster: &dyn Cluster) -> Result<()> {
        let Some(pages) = self.shared_pages.take() else { return Ok(()) };
        pages.deliver(cluster, |file, offset, bytes| self.write_at(file, offset, bytes))
    }

    /// Finishes, and opens the same files for reading what any rank has written. All ranks call this.
    pub fn shared(&mut self, cluster: &dyn Cluster) -> Result<Self> {
        self.finish(cluster)?;
        // NFS shows a node what others wrote only in a file that it opens after they have closed a handle of theirs.
        self.files.iter().for_each(|file| drop(file.try_clone()));
        cluster.barrier();
        Self::open(self.placement.clone(), &Alone, Path::new(""))
    }

    pub fn sync(&self) -> Result<()> {
        self.files
            .par_iter()
            .zip(&self.placement.paths)
            .try_for_each(|(file, path)| file.sync_all().cannot("write", path))
    }
}
