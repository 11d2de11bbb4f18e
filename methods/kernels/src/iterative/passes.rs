//! Which slices are solved together.

use std::ops::Range;

use super::{Algorithm, Problem};

/// Our own TV solves fixed groups of this many slices, so that neither its bits nor its memory depend on the split.
pub const GROUP: usize = 12;
/// The slices that it solves on each side of a group, and then drops. They keep a cut well below the error that remains.
const GROUP_MARGIN: usize = 4;
/// How far the slices of a group and its margins can lie from any one of the group.
pub const GROUP_HALO: usize = GROUP - 1 + GROUP_MARGIN;

/// Slices that are solved together, counted in the whole dataset.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pass {
    /// All of them.
    pub solved: Range<usize>,
    /// Those that are wanted.
    pub kept: Range<usize>,
}

impl Problem {
    /// Whether its slices are coupled only within fixed [groups](GROUP).
    pub fn is_grouped(&self) -> bool {
        matches!(self.stage.algorithm, Algorithm::RampTv { .. })
    }

    /// The passes that give the `wanted` slices from the `given` ones, which have their halo too. Independent slices
    /// go in batches.
    pub fn passes(&self, batch: Option<usize>, given: Range<usize>, wanted: Range<usize>) -> Vec<Pass> {
        let (first, length, margin) = match batch {
            Some(batch) => (wanted.start, batch, 0),
            None if self.is_grouped() => (wanted.start / GROUP * GROUP, GROUP, GROUP_MARGIN),
            None => return vec![Pass { solved: given, kept: wanted }],
        };
        let pass = |start: usize| Pass {
            solved: start.saturating_sub(margin)..given.end.min(start + length + margin),
            kept: start.max(wanted.start)..wanted.end.min(start + length),
        };
        (first..wanted.end).step_by(length).map(pass).collect()
    }

    /// The most slices in a pass over a dataset of so many `slices`, if they are grouped.
    pub fn longest_group(&self, slices: usize) -> Option<usize> {
        let passes = self.is_grouped().then(|| self.passes(None, 0..slices, 0..slices.min(2 * GROUP)))?;
        passes.iter().map(|pass| pass.solved.len()).max()
    }
}
