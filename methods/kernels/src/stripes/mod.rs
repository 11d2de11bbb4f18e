//! Removing stripes from sinograms.
//!
//! Every kernel takes a stack of `[angle, column]` sinograms and shares one sinogram at a time among
//! the threads, so that the large scratch does not grow with their number.

mod columns;
mod detection;
mod sorting;

pub use sorting::{LargeStripes, Repair, SortingStages, StripeSorter, Window};
