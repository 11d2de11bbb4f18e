//! Finding the rotation axis.
//!
//! A centre is a column index: 0 is the middle of the first pixel.

mod half_turn;
mod mirror;
mod overlap;
mod registration;

pub use half_turn::{HalfTurn, Wedge};
pub use mirror::Mirror;
pub use overlap::{Match, WindowSearch};
pub use registration::{Registration, shift_lines};
