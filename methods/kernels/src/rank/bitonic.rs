//! A bitonic sorting network that sorts every lane of some rows at once.
//!
//! All its comparators point the same way, so rows past the end can stand for infinity and any
//! length works. Each pass over memory does three levels of the network in registers.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{LANES, exchange};

/// Finite keys. Floats have a minimum and a maximum in every instruction set; 64-bit integers do not.
pub(super) type Row = [f64; LANES];

/// The rows that a pass holds in registers.
const GROUP: usize = 8;
/// The rows that are finished together, while they are in the first-level cache.
const CACHED: usize = 256;

/// Sorts each lane upwards.
pub(super) fn sort<S: Simd>(simd: S, rows: &mut [Row]) {
    if rows.len() > CACHED {
        let size = rows.len().next_power_of_two();
        rows.chunks_mut(size / 2).for_each(|half| sort(simd, half));
        return merge(simd, rows, size);
    }
    pass::<S, GROUP, SORT>(simd, rows, GROUP);
    let mut size = GROUP;
    while size < rows.len() {
        size *= 2;
        merge(simd, rows, size);
    }
}

/// Merges the sorted halves of each block of `size`.
fn merge<S: Simd>(simd: S, rows: &mut [Row], size: usize) {
    let levels = (size.ilog2() - 1) % 3 + 1;
    match levels {
        1 => pass::<S, 2, FOLD>(simd, rows, size),
        2 => pass::<S, 4, FOLD>(simd, rows, size),
        _ => pass::<S, 8, FOLD>(simd, rows, size),
    }
    clean(simd, rows, size >> levels);
}

/// Sorts each bitonic block of `size`, a power of [`GROUP`].
fn clean<S: Simd>(simd: S, rows: &mut [Row], size: usize) {
    if size > 1 {
        for part in rows.chunks_mut(size.max(CACHED)) {
            pass::<S, GROUP, CLEAN>(simd, part, size);
            clean(simd, part, size / GROUP);
        }
    }
}

/// Sorts a group outright.
const SORT: u8 = 0;
/// Starts a merge, by comparing each row with its mirror image in the block.
const FOLD: u8 = 1;
/// Goes on with a merge.
const CLEAN: u8 = 2;

/// Orders groups of `N` rows that are spread evenly over each block of `size`.
#[simd]
fn pass<S: Simd, const N: usize, const KIND: u8>(simd: S, rows: &mut [Row], size: usize) {
    let (stride, lanes) = (size / N, S::f64s::LEN);
    let infinity = S::f64s::splat(simd, f64::INFINITY);
    for block in rows.chunks_mut(size) {
        for offset in 0..stride.min(block.len()) {
            let mut places = [0; N];
            for (member, place) in places.iter_mut().enumerate() {
                let mirrored = KIND == FOLD && member >= N / 2;
                *place = member * stride + if mirrored { stride - 1 - offset } else { offset };
            }
            // Only the last block can be short, so the others need no check for each row.
            if block.len() == size {
                // SAFETY: each place lies in its own `stride` rows of the block.
                let members = unsafe { block.get_disjoint_unchecked_mut(places) };
                for part in 0..LANES / lanes {
                    let mut group = [infinity; GROUP];
                    for member in 0..N {
                        group[member] = S::f64s::from_slice(simd, &members[member][part * lanes..][..lanes]);
                    }
                    order::<S, N, KIND>(&mut group);
                    for member in 0..N {
                        group[member].store_slice(&mut members[member][part * lanes..][..lanes]);
                    }
                }
                continue;
            }
            for part in 0..LANES / lanes {
                let mut group = [infinity; GROUP];
                for member in 0..N {
                    if let Some(row) = block.get(places[member]) {
                        group[member] = S::f64s::from_slice(simd, &row[part * lanes..][..lanes]);
                    }
                }
                order::<S, N, KIND>(&mut group);
                for member in 0..N {
                    if let Some(row) = block.get_mut(places[member]) {
                        group[member].store_slice(&mut row[part * lanes..][..lanes]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn order<S: Simd, const N: usize, const KIND: u8>(group: &mut [S::f64s; GROUP]) {
    match (KIND, N) {
        (SORT, _) => {
            exchange!(group: 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7);
            exchange!(group: 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
        }
        (FOLD, 2) => exchange!(group: 0 1),
        (FOLD, 4) => exchange!(group: 0 3, 1 2, 0 1, 2 3),
        (FOLD, _) => exchange!(group: 0 7, 1 6, 2 5, 3 4, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7),
        _ => exchange!(group: 0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7),
    }
}
