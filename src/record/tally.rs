//! What finished blocks leave behind apart from their data, which a resume must not lose.

use std::collections::BTreeMap;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// What each slice has contributed to each measure, by stage and then by slice.
pub type Partials = BTreeMap<usize, BTreeMap<usize, Vec<u8>>>;

/// Counts of the values in a map's output that deserve a warning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Those that were NaN or infinite.
    pub zeroed: usize,
    /// Those that the method asks to be told of.
    pub watched: usize,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { zeroed: self.zeroed + other.zeroed, watched: self.watched + other.watched }
    }
}
