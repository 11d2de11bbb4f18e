//! Which slices of the input a range of output slices needs. A halo is the simplest case.

use std::ops::Range;

use httomo_api::Pattern;

use super::Stage;

/// What some slices at the end of a chain of stages need at its start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Needed {
    pub slices: Range<usize>,
    /// Whether every stage works on blocks of this pattern, so that a section can compute just those slices.
    /// Otherwise the scan has to be cropped to them before it reaches the stages.
    pub is_streamable: bool,
}

/// What the slices `output` of the last stage need of the first stage's input. Both are counted along `pattern`'s axis.
pub fn needed<'a>(
    stages: impl IntoIterator<Item = &'a Stage, IntoIter: DoubleEndedIterator>,
    pattern: Pattern,
    output: Range<usize>,
) -> Needed {
    stages.into_iter().rfold(Needed { slices: output, is_streamable: true }, |later, stage| Needed {
        slices: input_slices(stage, pattern, later.slices),
        is_streamable: later.is_streamable && stage.can_cut(pattern),
    })
}

fn input_slices(stage: &Stage, pattern: Pattern, output: Range<usize>) -> Range<usize> {
    let (description, length) = (&stage.description, stage.input.shape[pattern.axis()]);
    // Such a stage would make other rows of a scan that had been cropped.
    if stage.makes_own_rows() {
        return 0..length;
    }
    let reach = match description.row_reach {
        Some(rows) if pattern == Pattern::Sinogram => rows,
        _ if stage.can_cut(pattern) => description.halo(pattern),
        _ => return 0..length,
    };
    // Once a stage changes the number of slices, their indices before and after it no longer correspond.
    if description.output.shape[pattern.axis()] != length {
        return 0..length;
    }
    output.start.saturating_sub(reach)..output.end.saturating_add(reach).min(length)
}

impl Stage {
    /// Whether the rows of its output are others than those of its input, as in a cone beam's volume.
    pub fn makes_own_rows(&self) -> bool {
        self.needs().is_some() || self.input.original.is_some()
    }
}
