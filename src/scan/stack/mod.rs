//! Stacks of frames, however they are stored, and the memory that they are read into.

mod sample;
mod target;

use std::ops::Range;

use httomo_api::Result;

pub use sample::{Number, Sample};
pub use target::{Lines, Scratch, Segment, Selection, Target, room};

/// Stored values, `[frame, row, column]`.
pub trait Stack: Send + Sync {
    /// What it holds and how.
    fn form(&self) -> &Form;

    /// Finds the selected frames that were not stored in full, without reading them.
    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>>;

    /// Fills the target's lines on the current pool.
    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()>;
}

/// What is known of a stack without reading it.
#[derive(Debug, Clone)]
pub struct Form {
    /// What messages call it.
    pub name: String,
    /// `[frame, row, column]`.
    pub shape: [usize; 3],
    /// The type of its values.
    pub sample: Sample,
    /// How many frames and rows can only be decoded together.
    pub unit: [usize; 2],
    /// The most that a thread allocates while reading.
    pub scratch: usize,
}

/// Frames that hold no data.
#[derive(Debug)]
pub struct Gap {
    /// Their [`Pick::to`].
    pub frames: Vec<usize>,
    /// What became of them.
    pub reason: String,
}

/// The part of the detector that is read.
#[derive(Debug, Clone)]
pub struct Crop {
    /// In the stack's pixels.
    pub rows: Range<usize>,
    /// In the stack's pixels.
    pub columns: Range<usize>,
}

impl Crop {
    /// `[row, column]`.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows.len(), self.columns.len()]
    }
}
