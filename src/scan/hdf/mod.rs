//! Reading HDF5 files: links, small values, and stacks of frames.

mod file;
mod frames;
mod node;
mod plain;
mod raw;

pub use file::Files;
pub use frames::Frames;
pub use node::Node;
pub use plain::STAGING;
