//! Moving the pixels of each projection by a smooth map.
//!
//! The output is made in tiles whose spline coefficients stay in cache. The map is smooth, so
//! neighbouring pixels mostly read neighbouring coefficients: whole vectors are loaded, with no gathers.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis};
use rayon::prelude::*;

use super::sources::within;
use super::spline::{Prefilter, weights};
use super::{Interpolation, Pixel, Sources, Transfer, line, line_mut};
use crate::boundary::Boundary;
use crate::buffer::Buffer;
use crate::workspaces::Workspaces;

/// The most lanes that a vector has.
const LANES: usize = 16;
/// A tile is halved until its source has at most this many values.
const TILE_CAPACITY: usize = 96 << 10;
const ROWS_PER_JOB: usize = 64;
/// How many projections share a tile's part of the map while it is in cache.
const ANGLES_PER_JOB: usize = 8;

impl Interpolation {
    fn tile_capacity(&self, [rows, columns]: [usize; 2]) -> usize {
        TILE_CAPACITY.min((rows + self.footprint()) * (columns + self.footprint() + LANES))
    }
}

/// One map, for images of one shape. Sources outside the image are moved to its edge.
#[derive(Debug)]
pub struct Warp {
    level: Level,
    shape: [usize; 2],
    interpolation: Interpolation,
    prefilter: Prefilter,
    /// For each row, the source rows and then the source columns, each with a vector to spare. Their
    /// whole parts say which coefficients to read.
    map: Buffer<f32>,
    workspaces: Workspaces<Workspace>,
}

#[derive(Debug)]
struct Workspace {
    coefficients: Buffer<f32>,
    line: Vec<f32>,
}

/// Output pixels, and the whole parts of their sources, as `[rows, columns]`.
struct Tile {
    pixels: [Range<usize>; 2],
    sources: [Range<usize>; 2],
    /// The values read for it, margins included, `[rows, columns]`.
    extent: [usize; 2],
}

impl Warp {
    /// The memory for images of this shape: shared, and for each thread.
    pub fn bytes(shape: [usize; 2], interpolation: Interpolation) -> (usize, usize) {
        let width = shape[1] + LANES;
        (8 * shape[0] * width, 4 * (interpolation.tile_capacity(shape) + LANES + width))
    }

    /// Makes the table of the `sources`.
    pub fn new(level: Level, sources: &Sources<impl Fn([f64; 2]) -> [f64; 2] + Sync>) -> Self {
        let Sources { shape, interpolation, .. } = *sources;
        let width = shape[1] + LANES;
        let mut map = Buffer::zeroed(2 * shape[0] * width);
        map.par_chunks_mut(2 * width).enumerate().for_each(|(row, line)| {
            let (rows, columns) = line.split_at_mut(width);
            for (index, (source_row, source_column)) in rows.iter_mut().zip(columns).enumerate() {
                [*source_row, *source_column] = sources.of([row, index]);
            }
        });
        let prefilter = Prefilter::new(interpolation.order);
        Self { level, shape, interpolation, prefilter, map, workspaces: Workspaces::default() }
    }

    /// Corrects whole projections or some of their rows. The input and the output start at the given
    /// rows, and the input holds the [`halo`](Self::halo).
    pub fn apply(&self, first_rows: [usize; 2], transfer: Transfer<'_>) {
        match transfer {
            Transfer::U16(input, output) => self.apply_to(first_rows, input, output),
            Transfer::F32(input, output) => self.apply_to(first_rows, input, output),
        }
    }

    fn apply_to<T: Pixel>(
        &self,
        [input_row, output_row]: [usize; 2],
        input: ArrayView3<'_, T>,
        output: ArrayViewMut3<'_, T>,
    ) {
        let jobs: Vec<_> = pieces(output, Axis(0), ANGLES_PER_JOB)
            .flat_map(|(angle, group)| pieces(group, Axis(1), ROWS_PER_JOB).map(move |(row, band)| (angle, row, band)))
            .collect();
        let make = || Workspace {
            coefficients: Buffer::zeroed(self.interpolation.tile_capacity(self.shape) + LANES),
            line: vec![0.0; self.shape[1] + LANES],
        };
        self.workspaces.for_each(jobs.into_iter(), make, |work, (angle, row, mut band)| {
            let first = output_row + row;
            let mut pending = vec![[first..first + band.len_of(Axis(1)), 0..self.shape[1]]];
            while let Some(pixels) = pending.pop() {
                let tile = self.tile(pixels);
                if tile.extent[0] * tile.extent[1] > self.interpolation.tile_capacity(self.shape) {
                    pending.extend(halves(tile.pixels));
                    continue;
                }
                for (image, output) in input.outer_iter().skip(angle).zip(band.outer_iter_mut()) {
                    self.find_coefficients(&tile, image, input_row, &mut work.coefficients);
                    self.interpolate(&tile, work, output, first);
                }
            }
        });
    }

    /// The source rows and columns of some pixels of a row, followed by a vector's worth more.
    fn sources(&self, row: usize, columns: &Range<usize>) -> [&[f32]; 2] {
        let width = self.shape[1] + LANES;
        [0, 1].map(|axis| &self.map[(2 * row + axis) * width..][columns.start..columns.end + LANES])
    }

    fn tile(&self, pixels: [Range<usize>; 2]) -> Tile {
        let sources = [0, 1].map(|axis| {
            let lines = pixels[0].clone().map(|row| &self.sources(row, &pixels[1])[axis][..pixels[1].len()]);
            dispatch!(self.level, simd => whole_parts(simd, lines))
        });
        let [rows, columns] = sources.each_ref().map(|range| range.len() + self.interpolation.footprint() - 1);
        Tile { pixels, sources, extent: [rows, columns.next_multiple_of(LANES)] }
    }

    /// Leaves the first tap of the tile's least source at the start of `values`, in lines as wide as its extent.
    fn find_coefficients<T: Pixel>(&self, tile: &Tile, image: ArrayView2<'_, T>, first_row: usize, values: &mut [f32]) {
        let ([rows, stride], margin) = (tile.extent, self.prefilter.margin());
        let boundary = self.interpolation.boundary;
        let [top, left] = [0, 1].map(|axis| tile.sources[axis].start as isize - self.interpolation.lead() as isize);
        let values = &mut values[..rows * stride];
        for (row, values) in (top..).zip(values.chunks_exact_mut(stride)) {
            match within(boundary, row, self.shape[0]) {
                Some(row) => {
                    let pixels = line(image.row(row.saturating_sub(first_row).min(image.nrows() - 1)));
                    dispatch!(self.level, simd => extend(simd, pixels, boundary, left, values));
                }
                None => values.fill(0.0),
            }
        }
        self.prefilter.apply(self.level, values, stride);
        // What spills from one line into the next lands in the margin.
        for lines in values[..(rows - 2 * margin) * stride].chunks_mut(4 * stride) {
            self.prefilter.apply(self.level, lines, 1);
        }
    }

    fn interpolate<T: Pixel>(
        &self,
        tile: &Tile,
        work: &mut Workspace,
        mut output: ArrayViewMut2<'_, T>,
        first_row: usize,
    ) {
        let [rows, columns] = &tile.pixels;
        let (coefficients, values) = (&work.coefficients[..], &mut work.line[..columns.len() + LANES]);
        for row in rows.clone() {
            let sources = self.sources(row, columns);
            let output = &mut line_mut(output.row_mut(row - first_row))[columns.clone()];
            dispatch!(self.level, simd => {
                match self.interpolation.order {
                    0 => evaluate::<_, 1>(simd, tile, coefficients, sources, values),
                    1 => evaluate::<_, 2>(simd, tile, coefficients, sources, values),
                    2 => evaluate::<_, 3>(simd, tile, coefficients, sources, values),
                    3 => evaluate::<_, 4>(simd, tile, coefficients, sources, values),
                    4 => evaluate::<_, 5>(simd, tile, coefficients, sources, values),
                    _ => evaluate::<_, 6>(simd, tile, coefficients, sources, values),
                }
                round(simd, values, output);
            });
        }
    }
}

/// Consecutive parts of `view`, each with its first index.
fn pieces<T>(
    view: ArrayViewMut3<'_, T>,
    axis: Axis,
    size: usize,
) -> impl Iterator<Item = (usize, ArrayViewMut3<'_, T>)> {
    let (len, mut rest) = (view.len_of(axis), Some(view));
    (0..len).step_by(size).filter_map(move |start| {
        let (piece, after) = rest.take()?.split_at(axis, size.min(len - start));
        rest = Some(after);
        Some((start, piece))
    })
}

fn halves(pixels: [Range<usize>; 2]) -> [[Range<usize>; 2]; 2] {
    let axis = usize::from(pixels[1].len() >= pixels[0].len());
    let middle = pixels[axis].start.midpoint(pixels[axis].end);
    let [mut first, mut second] = [pixels.clone(), pixels];
    (first[axis].end, second[axis].start) = (middle, middle);
    [second, first]
}

#[simd]
fn whole_parts<'a, S: Simd>(_: S, lines: impl Iterator<Item = &'a [f32]>) -> Range<usize> {
    // Floats that are not negative are ordered like their bits, whose extremes vectorise.
    let (mut least, mut most) = (u32::MAX, 0);
    for values in lines {
        for value in values {
            (least, most) = (least.min(value.abs().to_bits()), most.max(value.abs().to_bits()));
        }
    }
    f32::from_bits(least) as usize..f32::from_bits(most) as usize + 1
}

/// Reads a line from column `left` on, which may lie outside it.
#[simd]
fn extend<S: Simd, T: Pixel>(_: S, pixels: &[T], boundary: Option<Boundary>, left: isize, values: &mut [f32]) {
    let inside = (-left).max(0) as usize..values.len().min((pixels.len() as isize - left) as usize);
    for (value, &pixel) in values[inside.clone()].iter_mut().zip(&pixels[left.max(0) as usize..]) {
        *value = pixel.into();
    }
    for at in (0..inside.start).chain(inside.end..values.len()) {
        values[at] = within(boundary, left + at as isize, pixels.len()).map_or(0.0, |column| pixels[column].into());
    }
}

#[simd]
fn round<S: Simd, T: Pixel>(_: S, values: &[f32], output: &mut [T]) {
    for (output, &value) in output.iter_mut().zip(values) {
        *output = T::rounded(value);
    }
}

/// Fills all of `values` but its last vector's worth.
#[simd]
fn evaluate<S: Simd, const TAPS: usize>(
    simd: S,
    tile: &Tile,
    coefficients: &[f32],
    [rows, columns]: [&[f32]; 2],
    values: &mut [f32],
) {
    let (lanes, stride) = (S::f32s::LEN, tile.extent[1]);
    let (zero, one) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 1.0));
    let lane_numbers = S::f32s::from_fn(simd, |lane| lane as f32);
    let mut at = 0;
    while at + LANES < values.len() {
        // Every lane is taken to continue the first. Those that do not are done again in the next round.
        let (row, column) = (rows[at] as i32, columns[at] as i32);
        let down = S::f32s::from_slice(simd, &rows[at..at + lanes]) - row as f32;
        let across = S::f32s::from_slice(simd, &columns[at..at + lanes]) - (lane_numbers + column as f32);
        let continuing = down.min(across).simd_ge(zero) & down.max(across).simd_lt(one);

        let first = (row as usize - tile.sources[0].start) * stride + column as usize - tile.sources[1].start;
        let (down, across) = (weights::<_, TAPS>(down, one), weights::<_, TAPS>(across, one));
        let mut sum = zero;
        for (tap, down) in down.into_iter().enumerate() {
            let window = &coefficients[first + tap * stride..][..lanes + TAPS - 1];
            let mut line = S::f32s::from_slice(simd, &window[..lanes]) * across[0];
            for tap in 1..TAPS {
                line = S::f32s::from_slice(simd, &window[tap..tap + lanes]).mul_add(across[tap], line);
            }
            sum = line.mul_add(down, sum);
        }
        sum.store_slice(&mut values[at..at + lanes]);
        if continuing.all_true() {
            at += lanes;
        } else {
            std::hint::cold_path();
            at += continuing.to_bitmask().trailing_ones().max(1) as usize;
        }
    }
}

#[cfg(test)]
mod tests;
