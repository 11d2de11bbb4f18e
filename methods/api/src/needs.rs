use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{BlockMut, Pattern, Result};

/// Which slices of its input each row of a map's output is made from, where a halo cannot say that.
///
/// Such a map gives blocks of the sinogram pattern, and has the role [`Assemble`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Needs {
    /// Whether the input's slices are projections or sinograms.
    pub pattern: Pattern,
    /// For each row of the output, the first slice and the one after the last.
    pub slices: Vec<[usize; 2]>,
}

impl Needs {
    /// From a range of slices for each row of the output. A range may be empty.
    pub fn new(pattern: Pattern, slices: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self { pattern, slices: slices.into_iter().map(|range| [range.start, range.end]).collect() }
    }

    /// The shortest range that holds all that these rows of the output need.
    pub fn of(&self, rows: Range<usize>) -> Range<usize> {
        let ranges = || self.slices.get(rows.clone()).into_iter().flatten().filter(|[start, end]| start < end);
        ranges().map(|[start, _]| *start).min().unwrap_or(0)..ranges().map(|[_, end]| *end).max().unwrap_or(0)
    }
}

/// Makes a block of the output from input that it reads piece by piece, so that the input need not fit in memory.
pub trait Assemble: Send + Sync {
    /// Fills `output`. No slice of it may depend on which others are in the block. Gets one block at a time.
    fn apply(&self, input: &dyn Reader, output: BlockMut<'_>) -> Result<()>;
}

impl<F: Fn(&dyn Reader, BlockMut<'_>) -> Result<()> + Send + Sync> Assemble for F {
    fn apply(&self, input: &dyn Reader, output: BlockMut<'_>) -> Result<()> {
        self(input, output)
    }
}

/// The input of an [`Assemble`]. Only hosts implement this, and it may gain functions.
pub trait Reader: Sync {
    /// Fills `values` with `[slice, line, column]`, in the pattern of the [`Needs`] and the type that the method takes.
    /// The `slices` must be among those that the block needs.
    fn read(&self, slices: Range<usize>, lines: Range<usize>, values: &mut [u8]) -> Result<()>;
}
