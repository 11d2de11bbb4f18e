//! Data between sections.
//!
//! Each rank stores what it will read next: its chunk in the next pattern, and the halo. A finished
//! block is cut into tiles, one for each rank that wants part of it, and sent there in bounded
//! pieces. That one routine re-slices and exchanges halos, whether the tiles end in RAM or in a file.

mod medium;
#[cfg(test)]
mod tests;
mod tile;

use std::io::IoSliceMut;
use std::ops::Range;
use std::path::{Path, PathBuf};

use httomo_api::{Block, BlockMut, Memory, Needs, Pattern, Place};
use rayon::prelude::*;

pub use self::medium::{Location, Medium};
use self::tile::Tile;
use crate::base::checksum::Checksum;
use crate::base::chunks::{blocks, chunk, partners};
use crate::base::error::Result;
use crate::base::size::MIB;
use crate::cluster::Cluster;
use crate::scan::{Access, Source};

/// The most that a thread packs, writes or reads at once, unless one line is more.
const PIECE_BYTES: usize = if cfg!(test) { 100 } else { MIB / 2 };
/// The pieces that are sent at once.
const MESSAGE_PIECES: usize = 4;
/// The most that reading takes for each line of a block.
const LINE_OVERHEAD: usize = 96;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StorePlan {
    /// The whole dataset, in the pattern that it will be read in.
    pub place: Place,
    /// What a rank holds on each side of its chunk. With none, every rank holds everything.
    pub halo: Option<usize>,
    /// If the chunks are those of a result that is assembled from it, what the rows of that result need.
    pub needs: Option<Needs>,
    pub location: Location,
}

impl StorePlan {
    fn held_by(&self, rank: usize, ranks: usize) -> Place {
        self.halo.map_or(self.place.clone(), |halo| self.needed_by(rank, ranks, halo))
    }

    /// What a rank's chunk with this halo is made from.
    fn needed_by(&self, rank: usize, ranks: usize, halo: usize) -> Place {
        let Some(needs) = &self.needs else {
            return self.place.at(chunk(self.place.slices.end, rank, ranks)).with_halo(halo);
        };
        let rows = Place { whole: [1, needs.slices.len(), 1], pattern: Pattern::Sinogram, ..self.place.at(0..0) };
        self.place.at(needs.of(rows.at(chunk(needs.slices.len(), rank, ranks)).with_halo(halo).slices))
    }

    /// The most that any rank holds.
    pub fn bytes(&self, ranks: usize) -> usize {
        (0..ranks).map(|rank| self.held_by(rank, ranks).bytes()).max().unwrap_or(0)
    }

    /// The buffers that filling it takes. Only a store in a file needs one for each thread.
    pub fn writer_memory(&self) -> Memory {
        let per_thread = if self.location == Location::Disk { self.piece_bytes() } else { 0 };
        Memory { fixed: 2 * self.message_bytes(), per_thread, per_slice: 0 }
    }

    pub fn access(&self) -> Access {
        let [angles, rows, _] = self.place.whole;
        let per_slice = angles.max(rows) * LINE_OVERHEAD;
        let memory = Memory { fixed: per_slice, per_slice, per_thread: 0 };
        Access { efficient: true, is_lent: false, granule: 1, memory }
    }

    /// The medium for a rank's part, when no later attempt is to find it.
    pub fn medium(&self, cluster: &dyn Cluster, scratch: &Path) -> Result<Medium> {
        Medium::new(self.location, self.held_by(cluster.rank(), cluster.size()).bytes(), scratch)
    }

    /// The files of an earlier attempt that hold what a rank now wants, or none if any is damaged or out of
    /// reach. `rounds` are the blocks that each of that attempt's ranks gave, cut by `written`, and `file_of` gives
    /// the path and the checksum of such a rank's part.
    pub fn recover(
        &self,
        written: &Place,
        rounds: &[Vec<Range<usize>>],
        file_of: impl Fn(usize) -> (PathBuf, Checksum),
        cluster: &dyn Cluster,
    ) -> Option<Vec<Part>> {
        let (ranks, wanted) = (rounds.len(), self.held_by(cluster.rank(), cluster.size()));
        let recover_part = |rank: usize| {
            let (held, mut tiles, mut end) = (self.held_by(rank, ranks), Vec::new(), 0);
            for round in 0..rounds[rank].len() {
                for (_, from) in partners(rank, ranks) {
                    let tile = Tile::overlap(&held, &written.at(rounds[from].get(round)?.clone()));
                    let offset = end;
                    end += tile.lines() * self.line_bytes();
                    tiles.extend((tile.lines() > 0).then_some((tile, offset)));
                }
            }
            let (path, checksum) = file_of(rank);
            Some(Part { medium: Medium::left(&path, end, checksum)?, tiles })
        };
        let owned_by = |rank| self.needed_by(rank, ranks, 0);
        (0..ranks).filter(|&rank| Tile::overlap(&wanted, &owned_by(rank)).lines() > 0).map(recover_part).collect()
    }

    fn line_bytes(&self) -> usize {
        self.place.whole[2] * self.place.dtype.size()
    }

    fn piece_lines(&self) -> usize {
        (PIECE_BYTES.min(self.place.bytes()) / self.line_bytes()).max(1)
    }

    fn piece_bytes(&self) -> usize {
        self.piece_lines() * self.line_bytes()
    }

    fn message_bytes(&self) -> usize {
        (MESSAGE_PIECES * self.piece_bytes()).min(self.place.bytes())
    }
}

pub struct Store {
    plan: StorePlan,
    /// Their tiles are in the order of their first slices.
    parts: Vec<Part>,
    /// The most slices in a tile.
    longest_tile: usize,
}

/// The tiles that one rank received in one attempt.
pub struct Part {
    medium: Medium,
    /// Each with its offset in the medium.
    tiles: Vec<(Tile, usize)>,
}

/// Fills a store. All ranks take each round together.
pub struct StoreWriter<'a> {
    plan: StorePlan,
    part: Part,
    cluster: &'a dyn Cluster,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
}

impl<'a> StoreWriter<'a> {
    pub fn new(plan: &StorePlan, medium: Medium, cluster: &'a dyn Cluster) -> Self {
        let (outgoing, incoming) = (vec![0; plan.message_bytes()], vec![0; plan.message_bytes()]);
        Self { plan: plan.clone(), part: Part { medium, tiles: Vec::new() }, cluster, outgoing, incoming }
    }

    /// Gives out this rank's block, which may be empty, and takes in what it wants of the others'.
    /// `slices_of` tells which slices each rank gives in this round.
    pub fn exchange(&mut self, block: &Block<'_>, slices_of: impl Fn(usize) -> Range<usize>) -> Result<()> {
        let (plan, Part { medium, tiles }) = (&self.plan, &mut self.part);
        let (rank, ranks) = (self.cluster.rank(), self.cluster.size());
        let (line_bytes, piece_bytes, message_bytes) = (plan.line_bytes(), plan.piece_bytes(), plan.message_bytes());
        for (to, from) in partners(rank, ranks) {
            let given = Tile::overlap(&plan.held_by(to, ranks), &block.place);
            let taken = Tile::overlap(&plan.held_by(rank, ranks), &block.place.at(slices_of(from)));
            let offset = medium.len();
            let pack = |start: usize, piece: &mut [u8]| given.pack(start / line_bytes, block, piece);
            let lengths = [&given, &taken].map(|tile| tile.lines() * line_bytes);
            if to == rank {
                medium.append_pieces(lengths[0], piece_bytes, pack)?;
            } else {
                for start in (0..lengths[0].max(lengths[1])).step_by(message_bytes) {
                    let [sent, received] = lengths.map(|length| length.saturating_sub(start).min(message_bytes));
                    let (outgoing, incoming) = (&mut self.outgoing[..sent], &mut self.incoming[..received]);
                    let pieces = outgoing.par_chunks_mut(piece_bytes).enumerate();
                    pieces.for_each(|(index, piece)| pack(start + index * piece_bytes, piece));
                    self.cluster.exchange(to, outgoing, from, incoming);
                    let copy =
                        |start: usize, piece: &mut [u8]| piece.copy_from_slice(&incoming[start..][..piece.len()]);
                    medium.append_pieces(received, piece_bytes, copy)?;
                }
            }
            if taken.lines() > 0 {
                tiles.push((taken, offset));
            }
        }
        Ok(())
    }

    /// The checksum of what this rank has stored so far, if its medium is named.
    pub fn checksum(&self) -> Checksum {
        self.part.medium.checksum()
    }

    /// The store, with the `parts` that earlier attempts left.
    pub fn finish(mut self, mut parts: Vec<Part>) -> Store {
        self.part.medium.finish();
        parts.push(self.part);
        parts.iter_mut().for_each(|part| part.tiles.sort_unstable_by_key(|(tile, _)| tile.slices().start));
        let tiles = parts.iter().flat_map(|part| &part.tiles);
        let longest_tile = tiles.map(|(tile, _)| tile.slices().len()).max().unwrap_or(0);
        Store { plan: self.plan, parts, longest_tile }
    }
}

impl Store {
    /// Those of a part's tiles that a block can overlap.
    fn near<'a>(&self, tiles: &'a [(Tile, usize)], place: &Place) -> &'a [(Tile, usize)] {
        if place.pattern != self.plan.place.pattern {
            return tiles;
        }
        let starting_before = |slice: usize| tiles.partition_point(|(tile, _)| tile.slices().start < slice);
        &tiles[starting_before(place.slices.start.saturating_sub(self.longest_tile))..starting_before(place.slices.end)]
    }

    /// Cuts the bytes of the `wanted` lines of the one slice of `place` into pieces, and adds them to `pieces` with
    /// their sources.
    fn cut<'a>(
        &self,
        place: &Place,
        wanted: &Range<usize>,
        mut unfilled: &'a mut [u8],
        pieces: &mut Vec<Piece<'a>>,
    ) -> httomo_api::Result<()> {
        let (line_bytes, mut runs) = (self.plan.line_bytes(), Vec::new());
        for (part, Part { tiles, .. }) in self.parts.iter().enumerate() {
            for (tile, offset) in self.near(tiles, place) {
                let of_tile = tile.runs_in(place.pattern, place.slices.start);
                runs.extend(of_tile.map(|(first, lines)| (lines, part, offset + first * line_bytes)));
            }
        }
        runs.sort_unstable_by_key(|(lines, ..)| lines.start);
        // The parts of earlier attempts may overlap, so each run gives only the lines that are still missing.
        let mut filled = wanted.start;
        for (lines, part, offset) in runs {
            if !lines.contains(&filled) {
                continue;
            }
            for piece in blocks(filled..lines.end.min(wanted.end), self.plan.piece_lines()) {
                let bytes = unfilled.split_off_mut(..piece.len() * line_bytes).unwrap_or_default();
                pieces.push(Piece { part, offset: offset + (piece.start - lines.start) * line_bytes, bytes });
            }
            filled = lines.end;
        }
        if !unfilled.is_empty() {
            return Err(httomo_api::Error::new("the store does not hold these slices"));
        }
        Ok(())
    }
}

/// Some bytes of a block, and where they are stored.
struct Piece<'a> {
    part: usize,
    offset: usize,
    bytes: &'a mut [u8],
}

impl Source for Store {
    fn access(&self, _: Pattern) -> Access {
        self.plan.access()
    }

    fn read(&self, block: BlockMut<'_>) -> httomo_api::Result<()> {
        let place = block.place.clone();
        self.read_lines(&place, 0..place.slice_shape()[0], block.bytes())
    }

    fn read_lines(&self, place: &Place, lines: Range<usize>, values: &mut [u8]) -> httomo_api::Result<()> {
        let mut pieces = Vec::new();
        for (bytes, slice) in values.chunks_mut(lines.len() * self.plan.line_bytes()).zip(place.slices.clone()) {
            self.cut(&place.at(slice..slice + 1), &lines, bytes, &mut pieces)?;
        }
        // What is stored together is read at once, up to the size of a message.
        pieces.sort_unstable_by_key(|piece| (piece.part, piece.offset));
        let stretch = |piece: &Piece<'_>| (piece.part, piece.offset / self.plan.message_bytes());
        let reads = pieces.par_chunk_by_mut(|a, b| stretch(a) == stretch(b) && a.offset + a.bytes.len() == b.offset);
        reads.try_for_each(|pieces| {
            let Piece { part, offset, .. } = pieces[0];
            let mut buffers: Vec<_> = pieces.iter_mut().map(|piece| IoSliceMut::new(piece.bytes)).collect();
            self.parts[part].medium.read_at(offset, &mut buffers)
        })
    }
}
