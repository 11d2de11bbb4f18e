//! Chosen frames of a stack as a source of blocks.

use std::sync::Arc;

use httomo_api::{BlockMut, Memory, Pattern, Result};
use httomo_kernels::workspaces::Workspaces;

use super::stack::{Crop, Lines, Scratch, Selection, Stack, Target};
use super::{Access, Source};

/// The previewed projections of a scan.
pub struct Projections {
    stack: Arc<dyn Stack>,
    frames: Vec<usize>,
    crop: Crop,
    scratch: Workspaces<Scratch>,
}

impl Projections {
    /// `frames` are ascending.
    pub fn new(stack: Arc<dyn Stack>, frames: Vec<usize>, crop: Crop) -> Self {
        Self { stack, frames, crop, scratch: Workspaces::default() }
    }
}

impl Source for Projections {
    fn access(&self, pattern: Pattern) -> Access {
        let form = self.stack.form();
        let [slices, lines, _] = pattern.arrange([self.frames.len(), self.crop.rows.len(), 0]);
        let granule = form.unit[pattern.axis()].min(slices);
        Access {
            efficient: granule == 1 || pattern == Pattern::Projection,
            granule,
            memory: Memory { fixed: 0, per_thread: form.scratch, per_slice: lines * Lines::OVERHEAD },
        }
    }

    fn read(&self, block: BlockMut<'_>) -> Result<()> {
        let place = block.place.clone();
        let Crop { rows, columns } = self.crop.clone();
        let (frames, rows) = match place.pattern {
            Pattern::Projection => (&self.frames[place.slices], rows),
            Pattern::Sinogram => (&self.frames[..], rows.start + place.slices.start..rows.start + place.slices.end),
        };
        let lines = Lines::new([block.bytes()], columns.len() * place.dtype.size());
        let target = Target { lines, dtype: place.dtype, scratch: &self.scratch };
        self.stack.read(&Selection::new(frames, rows, columns, place.pattern), &target)
    }
}
