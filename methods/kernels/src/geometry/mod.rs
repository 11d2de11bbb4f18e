//! Warping, stitching and resampling.
