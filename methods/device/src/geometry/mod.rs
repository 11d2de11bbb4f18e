//! Moving pixels.
