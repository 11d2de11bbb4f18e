//! Operations on single values, and their statistics.

mod logarithm;

pub use logarithm::MinusLog;
