//! Gridding one vertical frequency of a laminography scan.
//!
//! A view's spectrum is a plane that leans against the axis. It meets the plane of one vertical frequency in a line that
//! misses the origin, so the image is complex, and needs the whole grid and new positions for each frequency.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4, f32x8, f64x4};
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::spread::fixed;
use super::{FRACTION_BITS, Filtering, Geometry, STEP_BITS, Spreader, WIDTH};
use crate::buffer::Buffer;
use crate::stop::unless_stopping;
use crate::workspaces::Workspaces;

/// The columns of the grid that are transformed together.
const BAND: usize = 16;
/// The bins whose phases follow from one that is precise.
const RUN: usize = 32;
/// Samples that are spread one after the other lie this many bins apart, so that neither waits for the other's cells.
const STRIDE: usize = 8;
/// For each element of a transform: its tables, and the scratch that it may ask for.
const TABLE_BYTES: usize = 32;
const SCRATCH: usize = 2;

/// Back-projects complex sinograms, in which a view is also a wave along its rays.
pub struct PlaneGridding {
    level: Level,
    geometry: Geometry,
    /// The columns of a filtered line, and the one that the axis is on.
    kept: usize,
    centre: f64,
    /// The sine and the cosine of each angle, and its weight.
    views: Vec<[f64; 3]>,
    spreader: Spreader,
    gains: [Vec<f32>; 2],
    line: Arc<dyn Fft<f32>>,
    grid: Arc<dyn Fft<f32>>,
    own: Workspaces<Buffer<f32>>,
}

/// The cells of a grid with its border, of the lines that are being transformed, and of their scratch.
fn cells(period: usize, grid: usize) -> [usize; 3] {
    [(grid + WIDTH).pow(2), period.max(BAND * grid), SCRATCH * period.max(grid)]
}

impl PlaneGridding {
    /// What it allocates in all, and for each sinogram that a thread is working on.
    pub fn bytes(geometry: &Geometry, filtering: &Filtering, views: usize) -> [usize; 2] {
        let (period, grid) = (filtering.projected_period(geometry), geometry.grid());
        let tables = Spreader::BYTES + views * size_of::<[f64; 3]>() + (period + grid) * TABLE_BYTES;
        [tables, cells(period, grid).iter().sum::<usize>() * size_of::<Complex32>()]
    }

    /// For lines that hold the kept columns of `filtering`. There is a weight for each of the `angles`, which are in radians.
    pub fn new(level: Level, geometry: &Geometry, filtering: &Filtering, angles: &[f64], weights: &[f64]) -> Self {
        let (spreader, mut planner) = (Spreader::new(geometry), FftPlanner::new());
        Self {
            level,
            geometry: *geometry,
            kept: filtering.kept.len(),
            centre: geometry.centre - filtering.kept.start as f64,
            views: angles.iter().zip(weights).map(|(angle, &weight)| [angle.sin(), angle.cos(), weight]).collect(),
            gains: spreader.gains(geometry),
            spreader,
            line: planner.plan_fft_forward(filtering.projected_period(geometry)),
            grid: planner.plan_fft_inverse(geometry.grid()),
            own: Workspaces::default(),
        }
    }

    /// Turns `[slice, view, part, column]` into `[slice, row, part, column]`, with the real part first. Each slice has a
    /// frequency along the rays, in cycles per pixel towards the source.
    pub fn apply(&self, sinograms: &[f32], frequencies: impl Iterator<Item = f64>, images: &mut [f32]) {
        let ([height, width], lengths) = (self.geometry.shape, cells(self.line.len(), self.grid.len()));
        let sinograms = sinograms.chunks_exact(self.views.len() * 2 * self.kept);
        let jobs = sinograms.zip(frequencies).zip(images.chunks_exact_mut(height * 2 * width));
        let make = || Buffer::zeroed(2 * lengths.iter().sum::<usize>());
        self.own.for_each(jobs, make, |own, ((sinogram, frequency), image)| {
            let (grid, rest) = bytemuck::cast_slice_mut::<f32, Complex32>(own).split_at_mut(lengths[0]);
            let (lines, scratch) = rest.split_at_mut(lengths[1]);
            grid.fill(Complex32::ZERO);
            for (line, &view) in unless_stopping(sinogram.chunks_exact(2 * self.kept).zip(&self.views)) {
                let samples = &mut lines[..self.line.len()];
                dispatch!(self.level, simd => add_view(simd, self, line, (view, frequency), [samples, scratch, grid]));
            }
            self.invert(grid, lines, scratch, image);
        });
    }

    /// Leaves the image of a grid, which is spoilt.
    fn invert(&self, grid: &mut [Complex32], lines: &mut [Complex32], scratch: &mut [Complex32], image: &mut [f32]) {
        let ([height, width], side) = (self.geometry.shape, self.grid.len());
        let (grid, border) = grid.split_at_mut(side * (side + WIDTH));
        grid.iter_mut().zip(border).for_each(|(cell, beyond)| *cell += *beyond);
        for row in grid.chunks_exact_mut(side + WIDTH) {
            let (row, border) = row.split_at_mut(side);
            row.iter_mut().zip(border).for_each(|(cell, beyond)| *cell += *beyond);
            self.grid.process_with_scratch(row, scratch);
        }
        let place = |pixel: usize, len: usize| if pixel < len / 2 { pixel + side - len / 2 } else { pixel - len / 2 };
        for first in (0..width).step_by(BAND) {
            let columns = first..width.min(first + BAND);
            let lines = &mut lines[..columns.len() * side];
            for (index, row) in grid.chunks_exact(side + WIDTH).enumerate() {
                for (line, column) in columns.clone().enumerate() {
                    lines[line * side + index] = row[place(column, width)];
                }
            }
            self.grid.process_with_scratch(lines, scratch);
            for (index, row) in image.chunks_exact_mut(2 * width).enumerate() {
                for (line, column) in columns.clone().enumerate() {
                    let value =
                        lines[line * side + place(index, height)] * (self.gains[0][index] * self.gains[1][column]);
                    (row[column], row[width + column]) = (value.re, value.im);
                }
            }
        }
    }
}

/// Spreads the spectrum of one line on the grid.
#[simd]
fn add_view<S: Simd>(
    simd: S,
    plan: &PlaneGridding,
    line: &[f32],
    ([sin, cos, weight], frequency): ([f64; 3], f64),
    [samples, scratch, grid]: [&mut [Complex32]; 3],
) {
    let (period, side, (re, im)) = (samples.len(), plan.grid.len(), line.split_at(plan.kept));
    samples.iter_mut().zip(re.iter().zip(im)).for_each(|(sample, (&re, &im))| *sample = Complex32::new(re, im));
    samples[plan.kept..].fill(Complex32::ZERO);
    plan.line.process_with_scratch(samples, scratch);
    samples.rotate_right(period / 2);

    // The frequencies `[down, across]` of the first sample, and from one to the next.
    let (lowest, step) = (-((period / 2) as f64), [-sin, cos].map(|part| part / period as f64));
    let first = [lowest * step[0] + frequency * cos, lowest * step[1] + frequency * sin];
    let (origin, centre) = (plan.geometry.origin(), plan.centre / period as f64);
    let phase = |bins: f64, [down, across]: [f64; 2]| {
        Complex64::cis(TAU * (bins * centre + down * origin[0] + across * origin[1]))
    };
    let single = |value: Complex64| Complex32::new(value.re as f32, value.im as f32);
    let (turn, mut stride) = (phase(1.0, step), Complex64::ONE);
    let within: [Complex32; RUN] = std::array::from_fn(|_| {
        let own = stride;
        stride *= turn;
        single(own)
    });
    let mut start = phase(lowest, first) * weight / period as f64;
    for run in samples.chunks_mut(RUN) {
        let factor = single(start);
        run.iter_mut().zip(within).for_each(|(sample, turn)| *sample *= factor * turn);
        start *= stride;
    }

    // No frequency reaches a whole cycle, so adding one grid makes every position positive.
    let first = first.map(|part| fixed((part + 1.0) * side as f64) + Spreader::corner());
    let (step, grid) = (step.map(|part| fixed(part * side as f64)), bytemuck::cast_slice_mut::<_, f32>(grid));
    for offset in 0..STRIDE {
        for (bin, sample) in samples.iter().enumerate().skip(offset).step_by(STRIDE) {
            let locate = |along: usize| {
                let position = (first[along] + bin as i64 * step[along]) as usize;
                let cell = position >> FRACTION_BITS;
                let weights = plan.spreader.doubled_weights(position >> (FRACTION_BITS - STEP_BITS));
                (if cell < side { cell } else { cell - side }, weights)
            };
            let ((top, down), (left, across)) = (locate(0), locate(1));
            // Four cells fill one vector, and the fifth half of another.
            let pair = f64x4::splat(simd, bytemuck::cast::<_, f64>(*sample)).bitcast::<f32x8<S>>();
            let most = f32x8::from_slice(simd, &across.as_flattened()[..8]) * pair;
            let last = f32x4::from_slice(simd, &[across[4][0], across[4][1], 0.0, 0.0]) * pair.split().0;
            for (row, weight) in down.iter().enumerate() {
                let (first, rest) = grid[2 * ((top + row) * (side + WIDTH) + left)..][..12].split_at_mut(8);
                most.mul_add(f32x8::splat(simd, weight[0]), f32x8::from_slice(simd, first)).store_slice(first);
                last.mul_add(f32x4::splat(simd, weight[0]), f32x4::from_slice(simd, rest)).store_slice(rest);
            }
        }
    }
}
