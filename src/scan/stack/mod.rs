//! Stacks of frames, however they are stored, and the memory that they are read into.

mod adjusted;
mod decoded;
mod mosaic;
pub mod plain;
mod sample;
mod swapped;
mod target;
mod transposed;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use httomo_api::{Pattern, Result};
use serde::Serialize;

pub use adjusted::Adjusted;
pub use decoded::Decoded;
pub use mosaic::{Mosaic, Part, Run};
pub use sample::{Number, Sample};
pub use swapped::Swapped;
pub use target::{Lines, Pick, Scratch, Segment, Selection, Target, room};
pub use transposed::Transposed;

/// Stored values, `[frame, row, column]`.
pub trait Stack: Send + Sync {
    /// What it holds and how.
    fn form(&self) -> &Form;

    /// The values that its files hold where room was set aside and nothing written, if their format has such values.
    fn fill_values(&self) -> &[f32] {
        &[]
    }

    /// If it is put together from sources that have fill values, where each of them lies.
    fn areas(&self) -> Vec<Area> {
        Vec::new()
    }

    /// The bytes in its file of the compressed piece that holds a `[frame, row, column]`, if that is known.
    fn stored_bytes(&self, _at: [usize; 3]) -> Option<u64> {
        None
    }

    /// All its values, if they lie in memory as one slice of `pattern` after another.
    fn in_memory(&self, _pattern: Pattern) -> Option<&[u8]> {
        None
    }

    /// Finds the selected frames that were not stored in full, without reading them.
    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>>;

    /// Fills the target's lines on the current pool.
    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()>;
}

impl dyn Stack + '_ {
    /// Some ascending rows of some ascending frames, frame after frame.
    pub fn read_rows(&self, frames: &[usize], rows: &[usize], columns: Range<usize>) -> Result<Vec<f32>> {
        let mut values = vec![0f32; frames.len() * rows.len() * columns.len()];
        self.read_into(frames, rows, columns, Number::F32, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// The same into `values`, as any type of number.
    pub fn read_into(
        &self,
        frames: &[usize],
        rows: &[usize],
        columns: Range<usize>,
        number: Number,
        values: &mut [u8],
    ) -> Result<()> {
        let lines = Lines::new([values], columns.len() * number.size());
        let mut selection = Selection::new(frames, 0..rows.len(), columns, Pattern::Projection);
        selection.picks[1] = rows.iter().enumerate().map(|(to, &from)| Pick { from, to }).collect();
        self.read(&selection, &Target { lines, number, scratch: &Default::default() })
    }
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
    /// Whether all of it has been decoded already, so that any rows can be read whatever the unit.
    pub is_decoded: bool,
    /// What reading it allocates.
    pub cost: Cost,
    /// How it is stored.
    pub storage: Storage,
    /// The files that hold its values.
    pub files: BTreeSet<PathBuf>,
}

/// The most that reading a stack allocates, in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    /// Tables that grow as it is read.
    pub fixed: usize,
    /// For each thread.
    pub per_thread: usize,
    /// For each value of one read.
    pub per_value: usize,
}

/// How frames are stored, for the user to see.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Storage {
    /// In a few words.
    pub kind: String,
    /// The shape of an HDF5 chunk.
    pub chunks: Option<Vec<usize>>,
    /// Compression and the like, in the order in which they were applied.
    pub filters: Vec<String>,
}

/// Frames that hold no data.
#[derive(Debug)]
pub struct Gap {
    /// Their [`Pick::to`].
    pub frames: Vec<usize>,
    /// What became of them.
    pub reason: String,
}

/// What one source gives of a stack. Its writer may have stopped while the others went on.
pub struct Area {
    pub frames: Vec<Range<usize>>,
    pub pixels: Crop,
}

/// A part of the detector, such as the one that is read.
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

    /// The pixels that both have, if there are any.
    pub fn overlap(&self, other: &Self) -> Option<Self> {
        let common = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        let (rows, columns) = (common(&self.rows, &other.rows), common(&self.columns, &other.columns));
        (!rows.is_empty() && !columns.is_empty()).then_some(Self { rows, columns })
    }
}
