//! The numbers that decide which columns are faulty. The CPU's kernels and a device's share them.

use std::ops::Range;

/// The angles whose roughness is summed in single precision, before those sums are added more exactly.
pub const BAND: usize = 32;
/// The angles in the running mean that roughness is measured from.
pub const MEAN_WINDOW: usize = 10;
/// The columns on each side that are never interpolated over.
pub const EDGE_COLUMNS: usize = 2;
/// The least noise that a ratio is measured against.
pub const LEAST_NOISE: f64 = 1e-6;

/// The ranks that a line is fitted to, among `count` ratios in falling order. With fewer than two, nothing is flagged.
pub fn fitted_ranks(count: usize) -> Range<usize> {
    count / 4..count.saturating_sub(count / 4 + 1)
}

/// The ranks that a column's gain is taken from, when the share `dropped` of its `angles` is ignored.
pub fn kept_ranks(dropped: f64, angles: usize) -> Range<usize> {
    let ignored = ((0.5 * dropped * angles as f64) as usize).min((angles - 1) / 2);
    ignored..angles - ignored
}
