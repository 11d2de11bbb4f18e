//! Medians and sorting.
//!
//! Values are compared as the integer keys that the CPU's kernels use, so the results are the same to the bit.

mod columns;
mod median;
mod sliding;

pub(crate) use columns::{ColumnSorter, Sinograms};
pub use median::{MedianFilter, Slab};
pub(crate) use sliding::SlidingMedian;

/// Keys, sorting networks and the symmetric boundary, for any program that needs them.
pub(crate) const KEYS: &str = include_str!("keys.cl");
