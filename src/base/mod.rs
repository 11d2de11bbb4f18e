//! What every other layer uses: errors, sizes, paths and the split of a range.

pub mod chunks;
pub mod error;
pub mod h5;
pub mod paths;
pub mod size;
