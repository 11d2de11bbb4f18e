//! The OpenCL driver, and the device's kernels in physical conventions.
//!
//! Each module has the text of its kernels, in OpenCL C 1.2, beside the code that launches them. The kernels use no
//! extensions, atomics, doubles or warp size, and at most 256 work-items and 32 KiB of local memory in a group. Tables
//! come from `httomo-kernels`, so that both forms of a method share them.

pub mod blocks;
pub mod cone;
pub mod denoise;
pub mod fft;
pub mod geometry;
pub mod gridding;
pub mod iterative;
pub mod opencl;
pub mod phase;
pub mod pixel;
pub mod rank;
pub mod stripes;
