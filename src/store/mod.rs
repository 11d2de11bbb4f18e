//! Data between sections.
//!
//! Each rank stores what it will read next: its chunk in the next pattern, and the halo. A finished
//! block is cut into tiles, one for each rank that wants part of it, and sent there in bounded
//! pieces. That one routine re-slices and exchanges halos, whether the tiles end in RAM or in a file.

mod medium;
#[cfg(test)]
mod tests;
mod tile;

use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use httomo_api::{Block, BlockMut, Memory, Pattern, Place};

pub use self::medium::{Location, Medium};
use self::tile::Tile;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::plan::chunk;
use crate::scan::{Access, Source};
use crate::size::MIB;

/// The most that is sent, written or read at once.
const PIECE_BYTES: usize = if cfg!(test) { 100 } else { 2 * MIB };

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StorePlan {
    /// The whole dataset, in the pattern that it will be read in.
    pub place: Place,
    /// What a rank holds on each side of its chunk. With none, every rank holds everything.
    pub halo: Option<usize>,
    pub location: Location,
}

impl StorePlan {
    fn held_by(&self, rank: usize, ranks: usize) -> Place {
        match self.halo {
            Some(halo) => self.place.at(chunk(self.place.slices.end, rank, ranks)).with_halo(halo),
            None => self.place.clone(),
        }
    }

    /// The most that any rank holds.
    pub fn bytes(&self, ranks: usize) -> usize {
        (0..ranks).map(|rank| self.held_by(rank, ranks).bytes()).max().unwrap_or(0)
    }

    /// The buffers that filling it takes.
    pub fn writer_bytes(&self) -> usize {
        2 * self.piece_bytes()
    }

    pub fn access(&self) -> Access {
        let staging = if self.location == Location::Disk { self.piece_bytes() } else { 0 };
        Access { efficient: true, granule: 1, memory: Memory::fixed(staging) }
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
}

pub struct Store {
    plan: StorePlan,
    medium: Medium,
    /// Each with its offset in the medium.
    tiles: Vec<(Tile, usize)>,
    staging: Mutex<Vec<u8>>,
}

/// Fills a store. All ranks take each round together.
pub struct StoreWriter<'a> {
    store: Store,
    cluster: &'a dyn Cluster,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
}

impl<'a> StoreWriter<'a> {
    /// A store on disk is a file without a name in `scratch`, so nothing is ever left behind.
    pub fn new(plan: &StorePlan, cluster: &'a dyn Cluster, scratch: &Path) -> Result<Self> {
        let medium = Medium::new(plan.location, plan.held_by(cluster.rank(), cluster.size()).bytes(), scratch)?;
        let store = Store { plan: plan.clone(), medium, tiles: Vec::new(), staging: Mutex::default() };
        Ok(Self { store, cluster, outgoing: vec![0; plan.piece_bytes()], incoming: vec![0; plan.piece_bytes()] })
    }

    /// Gives out this rank's block, which may be empty, and takes in what it wants of the others'.
    /// `slices_of` tells which slices each rank gives in this round.
    pub fn exchange(&mut self, block: &Block<'_>, slices_of: impl Fn(usize) -> Range<usize>) -> Result<()> {
        let Store { plan, medium, tiles, .. } = &mut self.store;
        let (rank, ranks) = (self.cluster.rank(), self.cluster.size());
        let (line_bytes, piece_lines) = (plan.line_bytes(), plan.piece_lines());
        for shift in 0..ranks {
            let (to, from) = ((rank + shift) % ranks, (rank + ranks - shift) % ranks);
            let given = Tile::overlap(&plan.held_by(to, ranks), &block.place);
            let taken = Tile::overlap(&plan.held_by(rank, ranks), &block.place.at(slices_of(from)));
            let offset = medium.len();
            for first in (0..given.lines().max(taken.lines())).step_by(piece_lines) {
                let piece = |tile: &Tile| first.min(tile.lines())..(first + piece_lines).min(tile.lines());
                let outgoing = &mut self.outgoing[..piece(&given).len() * line_bytes];
                given.pack(piece(&given), block, outgoing);
                if shift == 0 {
                    medium.append(outgoing)?;
                } else {
                    let incoming = &mut self.incoming[..piece(&taken).len() * line_bytes];
                    self.cluster.exchange(to, outgoing, from, incoming);
                    medium.append(incoming)?;
                }
            }
            if taken.lines() > 0 {
                tiles.push((taken, offset));
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Store {
        self.store
    }
}

impl Source for Store {
    fn access(&self, _: Pattern) -> Access {
        self.plan.access()
    }

    fn read(&self, block: BlockMut<'_>) -> httomo_api::Result<()> {
        let (place, line_bytes) = (block.place.clone(), self.plan.line_bytes());
        let target = block.bytes();
        let mut staging = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        let mut filled = 0;
        for (tile, offset) in &self.tiles {
            let lines = tile.lines_around(&place);
            for first in lines.clone().step_by(self.plan.piece_lines()) {
                let piece = first..(first + self.plan.piece_lines()).min(lines.end);
                let bytes = self
                    .medium
                    .read(offset + piece.start * line_bytes..offset + piece.end * line_bytes, &mut staging)?;
                filled += tile.unpack(piece, bytes, &place, target);
            }
        }
        if filled * line_bytes != target.len() {
            return Err(httomo_api::Error::new("the store does not hold these slices"));
        }
        Ok(())
    }
}
