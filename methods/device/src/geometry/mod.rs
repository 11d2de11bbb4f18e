//! Moving pixels.

mod source_map;
mod stitch;
mod warp;

pub use stitch::Stitcher;
pub use warp::SplineWarp;
