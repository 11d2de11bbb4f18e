//! Value-by-value arithmetic and statistics.
//!
//! Loops that change values are scalar code that the compiler vectorises, so a value gets the same
//! bits in a vector lane as in the remainder of a line.

mod background;
mod census;
mod drift;
mod flat_field;
mod histogram;
mod logarithm;
mod quantise;
mod select;
mod summary;

pub use background::{divide_by_edges, divide_by_window, level_by_air};
pub use census::census;
pub use drift::{Blend, DriftingBeam};
pub use flat_field::{Counts, FlatField};
pub use histogram::{Bar, Histogram, percentile};
pub(crate) use logarithm::ln;
pub use logarithm::minus_log;
pub use quantise::{Integers, Ramp, quantise};
pub use select::{Unwanted, otsu_threshold, replace, threshold};
pub use summary::Summary;

use rayon::prelude::*;

/// Values per parallel job.
const PIECE: usize = 1 << 15;

fn in_pieces<T: Send>(input: &[f32], output: &mut [T], work: impl Fn(&[f32], &mut [T]) + Sync) {
    output.par_chunks_mut(PIECE).zip(input.par_chunks(PIECE)).for_each(|(output, input)| work(input, output));
}
