//! Many stencil steps over a volume, in place, a cache-sized tile at a time.
//!
//! A tile slides back by one row, slice and vector at every step. Whatever it then reads from a
//! direct neighbour was written, and is not yet overwritten, by a tile that comes no later on any
//! axis, time included. Tiles whose indices have the same sum can therefore run together.

use std::ops::Range;

use crate::stop::unless_stopping;
use rayon::prelude::*;

/// Slices, rows and vectors in a tile.
const TILE: [usize; 3] = [8, 8, 32];
/// Steps that a tile takes before the next one starts.
const STEPS: usize = 32;

/// A part of the volume to take one step in, with slices outermost and in ascending order.
pub(super) struct Patch {
    pub step: usize,
    pub slices: Range<usize>,
    pub rows: Range<usize>,
    pub vectors: Range<usize>,
}

/// Covers `[slices, rows, vectors]` once for each step. A place is visited after those before it on
/// each axis have taken the same step, and after all its neighbours have taken the previous one.
pub(super) fn sweep(shape: [usize; 3], steps: usize, visit: impl Fn(Patch) + Sync) {
    let steps_of = |round: usize| round * STEPS..steps.min((round + 1) * STEPS);
    let tiles_of = |round: usize| {
        let steps = steps_of(round);
        [0, 1, 2].map(|axis| steps.start / TILE[axis]..(shape[axis] + steps.end - 1).div_ceil(TILE[axis]))
    };
    let mut rounds = 0..steps.div_ceil(STEPS);
    let mut together = Vec::new();
    for wave in unless_stopping(0..) {
        together.clear();
        for round in rounds.clone() {
            let [slices, rows, vectors] = tiles_of(round);
            if wave < round + slices.start + rows.start + vectors.start {
                break;
            }
            if wave >= round + slices.end + rows.end + vectors.end {
                rounds.start = round + 1;
            }
            for (z, x) in slices.flat_map(|z| vectors.clone().map(move |x| (z, x))) {
                let y = wave.checked_sub(round + z + x).filter(|y| rows.contains(y));
                together.extend(y.map(|y| (round, [z, y, x])));
            }
        }
        if rounds.is_empty() {
            return;
        }
        together.par_iter().with_max_len(1).for_each(|&(round, tile)| {
            #[cfg(test)]
            super::races::start_tile(wave);
            for step in steps_of(round) {
                let [slices, rows, vectors] = [0, 1, 2].map(|axis| {
                    let edge = |tile: usize| (tile * TILE[axis]).saturating_sub(step).min(shape[axis]);
                    edge(tile[axis])..edge(tile[axis] + 1)
                });
                if !(slices.is_empty() || rows.is_empty() || vectors.is_empty()) {
                    visit(Patch { step, slices, rows, vectors });
                }
            }
        });
    }
}
