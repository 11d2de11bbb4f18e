//! Sorts and medians.
//!
//! Values are compared as integer keys, so NaN has a place in the order and no result depends on
//! the sequence of comparisons.

mod bitonic;
mod columns;
mod key;
mod median;
mod select;
mod sliding;

pub(crate) use columns::{ColumnSorter, Table};
pub(crate) use key::Ranked;
pub use median::{Ends, MedianFilter, Replace, Slab};
pub(crate) use sliding::SlidingMedian;

/// The columns or ranks that are handled together: one cache line of floats.
const LANES: usize = 16;
/// How many rows ahead a walk down a strip of an array asks for its memory.
const AHEAD: usize = 16;

/// Puts each pair of places in order. Results that are never read cost nothing.
macro_rules! exchange {
    ($values:ident: $($low:literal $high:literal),*) => {{
        $(($values[$low], $values[$high]) = ($values[$low].min($values[$high]), $values[$low].max($values[$high]));)*
    }};
}
use exchange;
