//! Reading HDF5 files: links, small values, and stacks of frames.
//!
//! HDF5 gives a dataset's fill value for whatever it cannot find. So it is never asked to follow a link, open a virtual
//! source or read external storage, and it only reads values that are known to be stored.

mod external;
mod file;
mod frames;
mod lists;
mod mapped;
mod node;
mod raw;
mod search;
mod sources;
mod suspects;
mod tree;
pub mod watch;
mod written;

use std::sync::Arc;

use httomo_api::{Error, Result};

use super::stack::Stack;
pub use file::{Files, has_writer};
pub use frames::Frames;
pub use node::Node;
pub use suspects::{OpeningScan, Suspects};
pub use tree::{Entry, tree, walk};

/// The frames in a dataset. Axes of length 1 may stand in front of them, and one frame will do.
pub fn stack(node: &Node) -> Result<Arc<dyn Stack>> {
    let (shape, stack) = mapped::any_stack(node, 0)?;
    if shape.iter().rev().skip(2).filter(|&&len| len > 1).count() > 1 {
        return Err(misshapen(node));
    }
    Ok(stack)
}

/// `[frames, rows, columns]`, with all axes in front of the last two run together.
fn flatten(shape: &[usize]) -> Option<[usize; 3]> {
    let (frames, &[rows, columns]) = shape.split_last_chunk()?;
    let frames = size(frames);
    [rows, columns, frames.max(1)].iter().all(|len| (1..=1 << 24).contains(len)).then_some([frames, rows, columns])
}

/// The number of values in a shape. That of a damaged file may be too large to count.
fn size(shape: &[usize]) -> usize {
    shape.iter().fold(1, |size, &len| size.saturating_mul(len))
}

fn misshapen(node: &Node) -> Error {
    Error::new(format!("{node} has the shape {:?}, not [frames, rows, columns]", node.shape().unwrap_or_default()))
}
