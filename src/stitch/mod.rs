//! Joining volumes that lie one above the other, or scans that lie side by side.
//!
//! Axes are `[z, y, x]` in volumes, and `[view, row, column]` in scans.

mod joined;
mod layout;
mod part;
mod seam;

use httomo_api::Pattern;

pub use self::joined::Joined;
pub use self::layout::{Layout, Placement};
pub use self::part::Part;
pub use self::seam::Seam;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Volumes,
    Scans,
}

impl Kind {
    /// The pattern whose slices lie along the first axis.
    pub fn pattern(self) -> Pattern {
        match self {
            Self::Volumes => Pattern::Sinogram,
            Self::Scans => Pattern::Projection,
        }
    }

    /// The axis along which the parts follow each other.
    pub fn along(self) -> usize {
        match self {
            Self::Volumes => 0,
            Self::Scans => 2,
        }
    }

    pub fn axes(self) -> [&'static str; 3] {
        match self {
            Self::Volumes => ["z", "y", "x"],
            Self::Scans => ["view", "row", "column"],
        }
    }
}
