//! The part of the data that a picture needs, as plain data: a grid of cells, each of which gives its mean.

use std::ops::Range;

use httomo_api::{Block, Element, Pattern, Result, with_element};
use httomo_device::blocks::SliceCells;
use ndarray::{Array3, Axis};

/// The cells along each axis of the data, in ascending order. Of a cell that spans slices, only the first slice counts.
pub struct Grid([Vec<Range<usize>>; 3]);

impl Grid {
    /// The plane at `index` across `axis`, with no more than `longest_side` cells along a side.
    pub fn plane(shape: [usize; 3], axis: usize, index: usize, longest_side: usize) -> Self {
        Self([0, 1, 2].map(|along| {
            let (length, step) = (shape[along], shape[along].div_ceil(longest_side));
            let (span, step) = if along == axis { (index..index + 1, 1) } else { (0..length, step) };
            span.step_by(step).map(|start| start..length.min(start + step)).collect()
        }))
    }

    /// The middle of the plane at `index` across `axis` in full resolution, with up to `side` cells along a side.
    pub fn detail(shape: [usize; 3], axis: usize, index: usize, side: usize) -> Self {
        Self([0, 1, 2].map(|along| {
            let span = if along == axis { index..index + 1 } else { middle(shape[along], side) };
            span.map(|at| at..at + 1).collect()
        }))
    }

    /// Keeps only the first view of each cell.
    pub fn with_single_views(mut self) -> Self {
        self.0[0].iter_mut().for_each(|cell| cell.end = cell.start + 1);
        self
    }

    /// Its cells along an axis.
    pub fn cells(&self, axis: usize) -> &[Range<usize>] {
        &self.0[axis]
    }

    /// Single values, spread evenly, with up to `count` along each axis.
    pub fn sample(shape: [usize; 3], count: usize) -> Self {
        Self(shape.map(|length| {
            let count = length.min(count);
            (0..count).map(|index| (2 * index + 1) * length / (2 * count)).map(|at| at..at + 1).collect()
        }))
    }

    /// The number of cells along each axis.
    pub fn shape(&self) -> [usize; 3] {
        self.0.each_ref().map(Vec::len)
    }

    /// None if the grid has no cells in that slice.
    pub fn in_slice(&self, pattern: Pattern, slice: usize) -> Option<SliceCells<'_>> {
        self.0[pattern.axis()].binary_search_by_key(&slice, |cell| cell.start).ok()?;
        Some(self.slice_cells(pattern))
    }

    /// The cells in each slice that has any.
    pub fn slice_cells(&self, pattern: Pattern) -> SliceCells<'_> {
        SliceCells { lines: &self.0[pattern.other().axis()], columns: &self.0[2] }
    }
}

/// Up to `count` indices around the middle of `length`.
pub fn middle(length: usize, count: usize) -> Range<usize> {
    let start = length.saturating_sub(count) / 2;
    start..length.min(start + count)
}

fn append_means<T: Element>(cells: SliceCells<'_>, values: &[T], width: usize, bytes: &mut Vec<u8>) {
    for lines in cells.lines {
        // A picture in full size has one value in each cell, and is much faster to copy.
        if lines.len() == 1 && cells.columns.len() == width {
            let line = &values[lines.start * width..][..width];
            bytes.extend(line.iter().flat_map(|value| value.to_f32().to_ne_bytes()));
            continue;
        }
        for columns in cells.columns {
            let cell = lines.clone().flat_map(|line| &values[line * width..][columns.clone()]);
            let mean = cell.map(|value| value.to_f32()).sum::<f32>() / (lines.len() * columns.len()) as f32;
            bytes.extend(mean.to_ne_bytes());
        }
    }
}

/// What one slice contributes: the means of its cells as native `f32`, grid after grid and line after line.
pub fn means(grids: &[Grid], slice: &Block<'_>) -> Result<Vec<u8>> {
    let place = &slice.place;
    let mut bytes = Vec::new();
    for cells in grids.iter().filter_map(|grid| grid.in_slice(place.pattern, place.slices.start)) {
        bytes.reserve_exact(cells.count() * size_of::<f32>());
        with_element!(place.dtype, T => append_means(cells, slice.values::<T>()?, place.whole[2], &mut bytes));
    }
    Ok(bytes)
}

/// The means of each grid, from the [`means`] of the slices in their order. Slices without cells may be left out.
pub fn assemble(grids: &[Grid], pattern: Pattern, partials: Vec<Vec<u8>>) -> Vec<Array3<f32>> {
    let axis = pattern.axis();
    let mut slices: Vec<usize> = grids.iter().flat_map(|grid| &grid.0[axis]).map(|cell| cell.start).collect();
    slices.sort_unstable();
    slices.dedup();
    let mut arrays: Vec<Array3<f32>> = grids.iter().map(|grid| Array3::zeros(grid.shape())).collect();
    let mut layers: Vec<_> = arrays.iter_mut().map(|array| array.axis_iter_mut(Axis(axis))).collect();
    for (slice, partial) in slices.into_iter().zip(partials.into_iter().filter(|partial| !partial.is_empty())) {
        let mut values = partial.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes));
        let met = grids.iter().zip(&mut layers).filter(|(grid, _)| grid.in_slice(pattern, slice).is_some());
        for layer in met.filter_map(|(_, layers)| layers.next()) {
            layer.into_iter().zip(&mut values).for_each(|(to, from)| *to = from);
        }
    }
    arrays
}
