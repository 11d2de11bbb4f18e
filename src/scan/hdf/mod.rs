//! Reading HDF5 files: links, small values, and stacks of frames.

mod file;
mod frames;
mod mapped;
mod node;
mod raw;
mod tree;

use std::sync::Arc;

use httomo_api::{Error, Result};

use super::stack::Stack;
pub use file::Files;
pub use frames::Frames;
pub use node::Node;
pub use tree::{Entry, tree, walk};

/// The frames in a dataset. Axes of length 1 may stand in front of them, and one frame will do.
pub fn stack(node: &Node) -> Result<Arc<dyn Stack>> {
    let shape = node.handle()?.shape();
    if shape.iter().rev().skip(2).filter(|&&len| len > 1).count() > 1 {
        return Err(misshapen(node));
    }
    mapped::any_stack(node, 0)
}

/// `[frames, rows, columns]`, with all axes in front of the last two run together.
fn flatten(shape: &[usize]) -> Option<[usize; 3]> {
    let (frames, &[rows, columns]) = shape.split_last_chunk()?;
    let frames = frames.iter().try_fold(1usize, |count, &len| count.checked_mul(len))?;
    [rows, columns, frames.max(1)].iter().all(|len| (1..=1 << 24).contains(len)).then_some([frames, rows, columns])
}

fn misshapen(node: &Node) -> Error {
    Error::new(format!("{node} has the shape {:?}, not [frames, rows, columns]", node.shape().unwrap_or_default()))
}
