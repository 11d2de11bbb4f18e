//! The runs of bytes that some slices take among bricks.

use std::ops::Range;

use httomo_api::Block;
use rayon::prelude::*;

use super::grid::{Grid, Triple, position};
use super::placement::Placement;
use crate::base::chunks::blocks;
use crate::base::size::MIB;

/// The most that a piece holds, unless its part of one slice is more.
pub const PIECE_BYTES: usize = MIB;

/// What one brick holds of some slices, or of one line of them, as a run of bytes.
pub struct Piece {
    pub brick: Triple,
    pub slices: Range<usize>,
    /// The lines of each slice that it holds, without those that pad the brick.
    lines: Range<usize>,
    pub file: usize,
    /// Where the brick's first slice starts in this run of bytes.
    base: u64,
}

/// The cut of bricks into slices, which are counted along the stored axis 0 or 1.
pub struct Slicing<'a> {
    pub placement: &'a Placement,
    pub along: usize,
}

impl Slicing<'_> {
    /// Whether what a brick holds of some slices is one run of bytes. If not, each of its lines is a piece.
    pub fn keeps_bricks_whole(grid: &Grid, along: usize) -> bool {
        along == 0 || grid.brick[..2].contains(&1)
    }

    /// How many lines of each slice a piece has room for.
    fn lines(&self) -> usize {
        let grid = &self.placement.grid;
        if Self::keeps_bricks_whole(grid, self.along) { grid.brick[1 - self.along] } else { 1 }
    }

    /// What a piece holds of each slice.
    fn face_bytes(&self) -> usize {
        self.lines() * self.placement.grid.brick[2] * self.placement.grid.value_bytes
    }

    pub fn pieces(&self, slices: Range<usize>) -> impl ParallelIterator<Item = Piece> {
        let (grid, along, across) = (&self.placement.grid, self.along, 1 - self.along);
        let (thickness, lines) = (grid.brick[along], self.lines());
        let within = |layer: usize| slices.start.max(layer * thickness)..slices.end.min((layer + 1) * thickness);
        let layers = (slices.start / thickness..slices.end.div_ceil(thickness)).map(within);
        let runs: Vec<_> = layers.flat_map(|layer| blocks(layer, (PIECE_BYTES / self.face_bytes()).max(1))).collect();
        let counts = [runs.len(), grid.shape[across].div_ceil(lines), grid.counts()[2]];
        (0..counts.iter().product()).into_par_iter().map(move |index| {
            let [run, band, column] = position(index, counts);
            let (slices, first_line, mut brick) = (runs[run].clone(), band * lines, [0, 0, column]);
            (brick[along], brick[across]) = (slices.start / thickness, first_line / grid.brick[across]);
            let (file, offset) = self.placement.locate(brick);
            let base = offset + (first_line % grid.brick[across] * thickness * self.face_bytes()) as u64;
            Piece { brick, slices, lines: first_line..grid.shape[across].min(first_line + lines), file, base }
        })
    }

    /// Where a piece lies in its file.
    pub fn range(&self, piece: &Piece) -> Range<u64> {
        self.range_of(piece, piece.slices.clone())
    }

    /// The bytes around a piece that only the owner of `chunk` writes.
    pub fn exclusive_range(&self, piece: &Piece, chunk: &Range<usize>) -> Range<u64> {
        let (grid, along) = (&self.placement.grid, self.along);
        // Nobody writes the slices that pad the last layer.
        let end = if chunk.end == grid.shape[along] { grid.counts()[along] * grid.brick[along] } else { chunk.end };
        let whole_layers = chunk.start.div_ceil(grid.brick[along])..end / grid.brick[along];
        let is_among_them = whole_layers.contains(&piece.brick[along]);
        let layers = self.placement.bytes_of_layers(piece.file, along, whole_layers).filter(|_| is_among_them);
        layers.unwrap_or_else(|| self.range_of(piece, chunk.start..end))
    }

    /// Where some slices lie in a piece's run of bytes, as far as its brick holds them.
    fn range_of(&self, piece: &Piece, slices: Range<usize>) -> Range<u64> {
        let grid = &self.placement.grid;
        let (first, thickness) = (grid.origin(piece.brick)[self.along], grid.brick[self.along]);
        let offset =
            |slice: usize| piece.base + ((slice.clamp(first, first + thickness) - first) * self.face_bytes()) as u64;
        offset(slices.start)..offset(slices.end)
    }

    /// The bytes of a piece, from the `part` of a block that has its slices. They are put in `staging` if need be.
    pub fn gather<'b>(&self, piece: &Piece, part: &Block<'b>, staging: &'b mut Vec<u8>) -> &'b [u8] {
        let (grid, face_bytes, slice_bytes) = (&self.placement.grid, self.face_bytes(), part.place.slice_bytes());
        let [line_bytes, row_bytes, start, filled] =
            [grid.shape, grid.brick, grid.origin(piece.brick), grid.filled(piece.brick)]
                .map(|it| it[2] * grid.value_bytes);
        if self.lines() == grid.shape[1 - self.along] && row_bytes == line_bytes {
            return part.bytes();
        }
        staging.clear();
        staging.reserve_exact(piece.slices.len() * face_bytes);
        for (slice, count) in part.bytes().chunks_exact(slice_bytes).zip(1..) {
            for line in slice.chunks_exact(line_bytes).skip(piece.lines.start).take(piece.lines.len()) {
                let end = staging.len() + row_bytes;
                staging.extend_from_slice(&line[start..][..filled]);
                staging.resize(end, 0);
            }
            staging.resize(count * face_bytes, 0);
        }
        staging
    }
}
