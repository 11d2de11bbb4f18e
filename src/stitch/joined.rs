//! The parts as one source of blocks: moved by fractions of a pixel, levelled, and blended where they overlap.

use std::array::from_fn;
use std::ops::Range;

use httomo_api::{BlockMut, DataType, Memory, Pattern, Place, Result, Scan};
use httomo_kernels::geometry::{TAPS, shift, shift_bytes, shift_through};
use ndarray::{Array1, Array3, ArrayViewMut2, ArrayViewMut3, Axis, Zip, aview1, s};
use rayon::prelude::*;

use super::{Layout, Part, Placement};
use crate::scan::{Access, Source};

/// Zeros beyond this share of a slice's radius are those of a mask, if its corners are 0. They are not levelled.
const MASK: f64 = 0.9;

pub struct Joined<'a> {
    pub scan: Scan,
    parts: &'a [Part],
    layout: &'a Layout,
    /// For each part and axis, how much it counts at each index of the whole.
    weights: Vec<[Array1<f32>; 3]>,
}

impl<'a> Joined<'a> {
    pub fn new(parts: &'a [Part], layout: &'a Layout) -> Self {
        let (first, start) = (&parts[layout.first], layout.placements[layout.first].start);
        let mut scan = first.scan.clone();
        (scan.shape, scan.translations) = (first.kind.pattern().arrange(layout.shape), None);
        scan.field_shape = [scan.shape[1], scan.shape[2]];
        // The first part keeps its place.
        let [lines, rows, columns] = scan.calibration.spacing.map(|spacing| spacing.unwrap_or(1.0));
        let [line, row, column] = first.kind.pattern().arrange([0, 1, 2]).map(|axis| start[axis]);
        scan.calibration.row_shift -= row * rows;
        scan.shifts = [scan.shifts[0] - line * lines, scan.shifts[1] - column * columns];
        // All scans are read in the order of the first that was named.
        scan.angles = parts[0].scan.angles.clone();
        let weights = |(part, placement): (&Part, &Placement)| {
            from_fn(|axis| {
                Array1::from_shape_fn(layout.shape[axis], |index| {
                    let from_start = index as f64 - placement.start[axis].round() + 0.5;
                    let from_end = from_start.min(part.shape[axis] as f64 - from_start).max(0.0) as f32;
                    if axis == part.kind.along() { from_end } else { f32::from(from_end > 0.0) }
                })
            })
        };
        Self { scan, parts, layout, weights: parts.iter().zip(&layout.placements).map(weights).collect() }
    }

    /// The slices that are read beyond those that a part gives.
    fn reach(&self, part: usize) -> usize {
        if self.layout.placements[part].start[0].fract() == 0.0 { 0 } else { TAPS / 2 }
    }

    /// Adds a part's share to a block that starts at the slice `first`.
    fn add(&self, index: usize, first: usize, mut block: ArrayViewMut3<'_, f32>) -> Result<()> {
        let (part, Placement { start, gain, offset }) = (&self.parts[index], self.layout.placements[index]);
        let (whole, [count, height, width]) = (start.map(|start| start.round() as isize), part.shape);
        let own = |slice: usize| slice.saturating_add_signed(-whole[0]).min(count);
        let (given, reach) = (own(first)..own(first + block.len_of(Axis(0))), self.reach(index));
        if given.is_empty() {
            return Ok(());
        }
        let read = given.start.saturating_sub(reach)..count.min(given.end + reach);
        let mut values: Array3<f32> = part.read(read.clone(), 0..height)?;
        let is_corner = |line: usize, column: usize| {
            let [down, across] =
                [(line, height), (column, width)].map(|(at, len)| (2 * at + 1) as f64 / len as f64 - 1.0);
            down * down + across * across > MASK * MASK
        };
        let corners = values.slice(s![.., ..;(height - 1).max(1), ..;(width - 1).max(1)]);
        let masked = Vec::from_iter(corners.outer_iter().map(|corners| corners.iter().all(|&value| value == 0.0)));
        Zip::indexed(&mut values).par_for_each(|(slice, line, column), value| {
            if *value != 0.0 || !masked[slice] || !is_corner(line, column) {
                *value = gain as f32 * *value + offset as f32;
            }
        });
        let image = |slice: isize| {
            let index = slice.max(0).unsigned_abs().clamp(read.start, read.end - 1) - read.start;
            values.index_axis(Axis(0), index).to_slice().unwrap_or_default()
        };
        let slices = block.outer_iter_mut().into_par_iter().enumerate().map(|(index, sums)| (first + index, sums));
        slices.filter(|(slice, _)| self.weights[index][0][*slice] > 0.0).for_each(|(slice, sums)| {
            let [mut level, mut moved] = [(); 2].map(|()| vec![0.0; height * width]);
            shift_through(image, slice, start[0], &mut level);
            shift(&level, width, [1, 2].map(|axis| start[axis] - whole[axis] as f64), &mut moved);
            self.blend(index, slice, (&moved, [whole[1], whole[2]]), sums);
        });
        Ok(())
    }

    /// Adds a part's share to one slice. Its `image` starts at that line and column.
    fn blend(
        &self,
        part: usize,
        slice: usize,
        (image, [top, left]): (&[f32], [isize; 2]),
        mut sums: ArrayViewMut2<'_, f32>,
    ) {
        let width = self.parts[part].shape[2];
        let columns = s![left..left + width as isize];
        for (line, values) in (top..).zip(image.chunks_exact(width)) {
            let Some(line) = usize::try_from(line).ok().filter(|&line| line < sums.nrows()) else { continue };
            let factor = |[slices, lines, _]: &[Array1<f32>; 3]| slices[slice] * lines[line];
            let mut totals = Array1::zeros(width);
            for weights in self.weights.iter().filter(|weights| factor(weights) > 0.0) {
                totals.scaled_add(factor(weights), &weights[2].slice(columns));
            }
            let (own, weights) = (factor(&self.weights[part]), self.weights[part][2].slice(columns));
            Zip::from(sums.row_mut(line).slice_mut(columns))
                .and(aview1(values))
                .and(weights)
                .and(&totals)
                .for_each(|sum, value, weight, total| *sum += value * (own * weight / total));
        }
    }
}

impl Source for Joined<'_> {
    fn access(&self, pattern: Pattern) -> Access {
        let mut memory = Memory::default();
        for (index, part) in self.parts.iter().enumerate() {
            let Memory { fixed, per_thread, per_slice } = part.memory();
            memory.fixed = memory.fixed.max(fixed + 2 * self.reach(index) * per_slice);
            memory.per_thread =
                memory.per_thread.max(per_thread + 2 * (part.slice_bytes() + shift_bytes(part.shape[2])));
            memory.per_slice = memory.per_slice.max(per_slice);
        }
        Access {
            efficient: pattern == self.parts[0].kind.pattern(),
            is_lent: false,
            granule: self.parts[0].granule(),
            memory,
        }
    }

    fn read(&self, block: BlockMut<'_>) -> Result<()> {
        let (first, mut slices) = (block.place.slices.start, block.stack::<f32>()?);
        slices.outer_iter_mut().into_par_iter().for_each(|mut slice| slice.fill(0.0));
        (0..self.parts.len()).try_for_each(|part| self.add(part, first, slices.view_mut()))
    }

    fn read_lines(&self, place: &Place, lines: Range<usize>, values: &mut [u8]) -> Result<()> {
        let (place, line_bytes) =
            (Place { dtype: DataType::F32, ..place.clone() }, self.layout.shape[2] * size_of::<f32>());
        let mut whole = vec![0f32; place.slice_bytes() / size_of::<f32>()];
        for (slice, wanted) in place.slices.clone().zip(values.chunks_mut(lines.len() * line_bytes)) {
            self.read(BlockMut::new(place.at(slice..slice + 1), bytemuck::cast_slice_mut(&mut whole))?)?;
            wanted.copy_from_slice(&bytemuck::cast_slice(&whole)[lines.start * line_bytes..lines.end * line_bytes]);
        }
        Ok(())
    }
}
