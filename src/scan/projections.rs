//! Chosen frames of a stack as a source of blocks, decoding each stored unit once per pass.

use std::ops::Range;
use std::sync::Arc;

use httomo_api::{BlockMut, Memory, Pattern, Place, Result};
use httomo_kernels::workspaces::Workspaces;
use parking_lot::Mutex;

use super::stack::{Crop, Lines, Scratch, Selection, Stack, Target, room};
use super::{Access, Source};

/// Units that are deeper than this would make blocks too long.
const LONGEST_GRANULE: usize = 64;

/// What one block of a pass leaves for the next.
#[derive(Default)]
struct Kept {
    /// The first slices of the next block.
    place: Option<Place>,
    values: Vec<u8>,
    scratch: Workspaces<Scratch>,
}

/// The previewed projections of a scan.
pub struct Projections {
    pub stack: Arc<dyn Stack>,
    pub frames: Vec<usize>,
    pub crop: Crop,
    is_verbatim: bool,
    fixed_bytes: usize,
    kept: Mutex<Kept>,
}

impl Projections {
    /// `frames` are ascending.
    pub fn new(stack: Arc<dyn Stack>, frames: Vec<usize>, crop: Crop) -> Self {
        let fixed_bytes = stack.form().cost.fixed;
        Self { stack, frames, crop, is_verbatim: false, fixed_bytes, kept: Mutex::default() }
    }

    /// Declares this much fixed memory in place of the stack's own.
    pub fn with_fixed_bytes(self, fixed_bytes: usize) -> Self {
        Self { fixed_bytes, ..self }
    }

    /// Makes it give values of their stored type, whatever type a block says that it holds.
    pub fn verbatim(self) -> Self {
        Self { is_verbatim: true, ..self }
    }

    fn len(&self, pattern: Pattern) -> usize {
        [self.frames.len(), self.crop.rows.len()][pattern.axis()]
    }

    /// How many frames and rows are read together.
    fn unit(&self) -> [usize; 2] {
        if self.stack.form().is_decoded { [1, 1] } else { self.stack.form().unit }
    }

    fn granule(&self, pattern: Pattern) -> usize {
        self.unit()[pattern.axis()].min(self.len(pattern))
    }

    fn is_efficient(&self, pattern: Pattern) -> bool {
        let ([granule, other_granule], [len, other_len]) =
            ([pattern, pattern.other()].map(|p| self.granule(p)), [pattern, pattern.other()].map(|p| self.len(p)));
        let shallow = granule <= LONGEST_GRANULE && 2 * granule <= len;
        granule == 1 || shallow || granule * other_len <= other_granule * len
    }

    /// Reading plain values again is cheaper than keeping them.
    fn keeps(&self) -> bool {
        self.unit() != [1, 1]
    }

    /// The end of the slices that are decoded together with the one before `end`.
    fn unit_end(&self, pattern: Pattern, end: usize) -> usize {
        let unit = self.unit()[pattern.axis()];
        match pattern {
            Pattern::Projection => self.frames.partition_point(|frame| frame / unit <= self.frames[end - 1] / unit),
            Pattern::Sinogram => (self.crop.rows.start + end).next_multiple_of(unit) - self.crop.rows.start,
        }
    }

    /// The frames and the rows of the stack in which some lines of some slices lie.
    pub fn extent(&self, pattern: Pattern, slices: Range<usize>, lines: Range<usize>) -> (&[usize], Range<usize>) {
        let (views, rows) = if pattern == Pattern::Projection { (slices, lines) } else { (lines, slices) };
        (&self.frames[views], self.crop.rows.start + rows.start..self.crop.rows.start + rows.end)
    }

    fn selection(&self, pattern: Pattern, slices: Range<usize>) -> Selection {
        let (frames, rows) = self.extent(pattern, slices, 0..self.len(pattern.other()));
        Selection::new(frames, rows, self.crop.columns.clone(), pattern)
    }
}

impl Source for Projections {
    fn access(&self, pattern: Pattern) -> Access {
        let form = self.stack.form();
        let lines = self.len(pattern.other());
        let values = lines * self.crop.columns.len();
        let once = lines * Lines::OVERHEAD + values * form.cost.per_value;
        let loaded = values * if self.is_verbatim { form.sample.size() } else { form.sample.loaded_as().size() };
        // A read fills the block, and at most as much again for the next.
        let per_slice = match self.granule(pattern) {
            _ if !self.keeps() => once,
            1 => once + loaded,
            _ => 2 * once + loaded,
        };
        Access {
            efficient: self.is_efficient(pattern),
            is_lent: self.stack.in_memory(pattern).is_some(),
            granule: self.granule(pattern),
            memory: Memory { fixed: self.fixed_bytes, per_thread: form.cost.per_thread, per_slice },
        }
    }

    fn read(&self, block: BlockMut<'_>) -> Result<()> {
        let read = self.read_before(block, 0..0);
        *self.kept.lock() = Kept::default();
        read
    }

    fn read_lines(&self, place: &Place, lines: Range<usize>, values: &mut [u8]) -> Result<()> {
        let ((frames, rows), columns) = (self.extent(place.pattern, place.slices.clone(), lines), &self.crop.columns);
        let lines = Lines::new([values], columns.len() * place.dtype.size());
        let target = Target { lines, number: place.dtype.into(), scratch: &self.kept.lock().scratch };
        self.stack.read(&Selection::new(frames, rows, columns.clone(), place.pattern), &target)
    }

    fn lend(&self, place: &Place) -> Option<&[u8]> {
        let form = self.stack.form();
        let is_whole = [self.frames.len(), self.crop.rows.len(), self.crop.columns.len()] == form.shape;
        let bytes = self.stack.in_memory(place.pattern).filter(|_| is_whole && form.sample.is(place.dtype.into()))?;
        bytes.get(place.slices.start * place.slice_bytes()..)?.get(..place.bytes())
    }

    fn read_before(&self, block: BlockMut<'_>, next: Range<usize>) -> Result<()> {
        let place = block.place.clone();
        let (Range { start, end }, size, memory) = (place.slices.clone(), place.slice_bytes(), block.bytes());
        if start == end {
            return Ok(());
        }
        let Kept { place: kept, values, scratch } = &mut *self.kept.lock();
        let usable = kept.take().filter(|kept| kept.at(start..end) == place && kept.slices.start == start);
        let fresh = usable.map_or(start, |kept| kept.slices.end.min(end));
        let (known, unknown) = memory.split_at_mut((fresh - start) * size);
        known.copy_from_slice(&values[..known.len()]);

        // The next block starts with this one's last slices if they have halos, and goes on with what is read ahead.
        let follows = self.keeps() && !next.is_empty() && (start..=end).contains(&next.start) && next.end >= end;
        let ahead = if follows && fresh < end { self.unit_end(place.pattern, end).min(next.end) } else { end };
        let keep = if follows { next.start..ahead } else { end..end };
        let (shared, beyond) = room(values, keep.len() * size).split_at_mut((end - keep.start) * size);
        if fresh < end {
            let number = if self.is_verbatim { self.stack.form().sample.number } else { place.dtype.into() };
            let lines = Lines::new([unknown, beyond], self.crop.columns.len() * number.size());
            let target = Target { lines, number, scratch };
            self.stack.read(&self.selection(place.pattern, fresh..ahead), &target)?;
        }
        shared.copy_from_slice(&memory[(keep.start - start) * size..]);
        *kept = Some(place.at(keep));
        Ok(())
    }
}
