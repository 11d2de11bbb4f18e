//! Replacing bad pixels, in the projections, the darks and the flats alike, so that their ratio is that of the neighbours.

use std::ops::Range;
use std::sync::Arc;

use httomo_api::{BlockMut, DataType, Element, Error, Memory, Pattern, Place, Result, with_element};
use ndarray::parallel::prelude::*;
use ndarray::{Array1, Array2, ArrayViewMut1, ArrayViewMut2, ArrayViewMut3, Zip, s};

use super::pixels::PixelMap;
use super::responses::Flaw;
use crate::scan::projections::Projections;
use crate::scan::stack::Lines;
use crate::scan::{Access, Source};

pub struct Filling {
    pub(super) map: PixelMap,
    /// What unlit rows become: a value that later steps take for air.
    pub(super) blank: f32,
}

/// The value a `share` of the way from one to another, rounded to the nearest of its type.
fn between<T: Element>(from: T, to: T, share: f32) -> T {
    let value = from.to_f32() + (to.to_f32() - from.to_f32()) * share;
    T::from_f32(if T::TYPE == DataType::F32 { value } else { value.round() })
}

impl Filling {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<(usize, Range<usize>, Flaw)>() * (self.map.bad.capacity() + self.map.lit_columns.capacity())
    }

    /// Those of the detector's `rows` that have beam, counted from the first of them.
    pub fn lit_among(&self, rows: &Range<usize>) -> Range<usize> {
        let [start, end] =
            [self.map.lit_rows.start, self.map.lit_rows.end].map(|row| row.clamp(rows.start, rows.end) - rows.start);
        start..end
    }

    fn dead_among(&self, rows: &Range<usize>) -> impl Iterator<Item = &Range<usize>> {
        let rows = rows.clone();
        self.map
            .dead_rows
            .iter()
            .map(|(dead, _)| dead)
            .filter(move |dead| dead.start < rows.end && rows.start < dead.end)
    }

    /// The other rows, at most two, that filling the detector's `rows` needs.
    pub fn rows_outside(&self, rows: &Range<usize>) -> Vec<usize> {
        self.dead_among(rows).flat_map(|dead| [dead.start - 1, dead.end]).filter(|row| !rows.contains(row)).collect()
    }

    /// Repairs `[frame, row, column]`, which starts at the detector's row `first`. `outside` has each of
    /// [`rows_outside`](Self::rows_outside) as `[frame, column]`.
    pub fn apply<T: Element>(&self, first: usize, mut frames: ArrayViewMut3<'_, T>, outside: &[(usize, Array2<f32>)]) {
        frames.outer_iter_mut().into_par_iter().enumerate().for_each(|(index, frame)| {
            let outside = |row: usize| {
                let (_, lines) = outside.iter().find(|(other, _)| *other == row)?;
                let mut line = lines.row(index).mapv(T::from_f32);
                self.fill_line(row, line.view_mut());
                Some(line)
            };
            self.fill_frame(first, frame, outside);
        });
    }

    fn fill_frame<T: Element>(
        &self,
        first: usize,
        mut frame: ArrayViewMut2<'_, T>,
        outside: impl Fn(usize) -> Option<Array1<T>>,
    ) {
        let rows = first..first + frame.nrows();
        rows.clone().zip(frame.outer_iter_mut()).for_each(|(row, line)| self.fill_line(row, line));
        for dead in self.dead_among(&rows) {
            let [above, below] =
                [dead.start - 1, dead.end].map(|row| outside(row).unwrap_or_else(|| frame.row(row - first).to_owned()));
            for row in dead.start.max(rows.start)..dead.end.min(rows.end) {
                let share = (row + 1 - dead.start) as f32 / (dead.len() + 1) as f32;
                let line = Zip::from(frame.row_mut(row - first)).and(&above).and(&below);
                line.for_each(|value, &above, &below| *value = between(above, below, share));
            }
        }
    }

    fn fill_line<T: Element>(&self, row: usize, mut line: ArrayViewMut1<'_, T>) {
        let lit = self.map.lit_columns(row);
        if lit.is_empty() {
            return line.fill(T::from_f32(self.blank));
        }
        for run in self.map.runs_in(row) {
            let [left, right] =
                [run.start.checked_sub(1), Some(run.end)].map(|at| Some(line[at.filter(|at| lit.contains(at))?]));
            let Some((left, right)) = left.or(right).zip(right.or(left)) else { continue };
            for (step, column) in run.clone().enumerate() {
                line[column] = between(left, right, (step + 1) as f32 / (run.len() + 1) as f32);
            }
        }
        let (first, last) = (line[lit.start], line[lit.end - 1]);
        line.slice_mut(s![..lit.start]).fill(first);
        line.slice_mut(s![lit.end..]).fill(last);
    }
}

/// Projections whose bad pixels are filled as they are read.
pub struct FilledSource {
    pub projections: Projections,
    pub filling: Arc<Filling>,
}

impl FilledSource {
    /// Reads a block with `read`, and repairs it.
    fn fill(&self, block: BlockMut<'_>, read: impl FnOnce(BlockMut<'_>) -> Result<()>) -> Result<()> {
        let (place, memory) = (block.place.clone(), block.bytes());
        read(BlockMut::new(place.clone(), memory)?)?;
        if place.slices.is_empty() { Ok(()) } else { self.repair(&place, 0..place.slice_shape()[0], memory) }
    }

    /// Repairs some `lines` of the slices of `place`, which `memory` holds.
    fn repair(&self, place: &Place, lines: Range<usize>, memory: &mut [u8]) -> Result<()> {
        let Projections { stack, crop, .. } = &self.projections;
        let (frames, rows) = self.projections.extent(place.pattern, place.slices.clone(), lines);
        let read_row = |row: usize| {
            let values = stack.read_rows(frames, &[row], crop.columns.clone())?;
            let lines = Array2::from_shape_vec([frames.len(), crop.columns.len()], values);
            Ok((row, lines.map_err(|error| Error::new(error.to_string()))?))
        };
        let outside: Vec<_> = self.filling.rows_outside(&rows).into_iter().map(read_row).collect::<Result<_>>()?;
        let whole = [frames.len(), rows.len(), crop.columns.len()];
        let block = BlockMut::new(Place { whole, slices: 0..place.slices.len(), ..*place }, memory)?;
        with_element!(place.dtype, T => self.filling.apply(rows.start, block.view::<T>()?, &outside));
        Ok(())
    }
}

impl Source for FilledSource {
    fn access(&self, pattern: Pattern) -> Access {
        let (Projections { stack, frames, crop, .. }, mut access) =
            (&self.projections, self.projections.access(pattern));
        if !self.filling.map.dead_rows.is_empty() {
            let cost = stack.form().cost;
            let lines = crop.columns.len() * (2 * size_of::<f32>() + cost.per_value) + Lines::OVERHEAD;
            let outside = match pattern {
                Pattern::Projection => Memory::per_slice(lines),
                Pattern::Sinogram => Memory::fixed(frames.len() * lines),
            };
            access.memory = access.memory + outside + Memory::per_thread(lines + cost.per_thread);
        }
        access
    }

    fn read(&self, block: BlockMut<'_>) -> Result<()> {
        self.fill(block, |block| self.projections.read(block))
    }

    fn read_lines(&self, place: &Place, lines: Range<usize>, values: &mut [u8]) -> Result<()> {
        self.projections.read_lines(place, lines.clone(), values).and_then(|()| self.repair(place, lines, values))
    }

    fn read_before(&self, block: BlockMut<'_>, next: Range<usize>) -> Result<()> {
        self.fill(block, |block| self.projections.read_before(block, next))
    }
}
