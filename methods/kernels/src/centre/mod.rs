//! Finding the rotation axis.
//!
//! A centre is a column index: 0 is the middle of the first pixel.

mod half_turn;

pub use half_turn::{HalfTurn, Wedge};
