//! Spreading the samples of the rays on the grid, a strip of columns at a time.
//!
//! The samples that touch a strip are listed once, by the first row that they touch. The rows under
//! the window then stay in registers, and each is written once.

use std::f64::consts::PI;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::spectra::Ray;
use super::window::bessel_i0;
use crate::fft::{Lanes, MAX_LANES};
use crate::simd::prefetch;

/// The cells that a sample touches along each axis.
pub(super) const WIDTH: usize = 5;
/// The bin of the first column of the first strip.
pub(super) const FIRST_COLUMN: isize = -2;
/// The window is tabulated at this many positions within a cell.
const STEPS: usize = 1 << STEP_BITS;
const STEP_BITS: u32 = 11;
/// Positions on the grid are fixed-point numbers.
const FRACTION_BITS: u32 = 32;
/// Bounds how far into a strip the last column of a sample lies.
const SHIFTS: usize = 2 * MAX_LANES;
/// How many visits ahead a sample is fetched.
pub(super) const LOOK_AHEAD: usize = 96;

/// A Kaiser-Bessel window, shaped as by Beatty, Nishimura and Pauly (2005).
pub(super) struct Spreader {
    shape: f64,
    /// `WIDTH` weights for each step, with room around them for a whole vector.
    weights: Box<[f32; STEPS * WIDTH + 2 * SHIFTS]>,
}

impl Spreader {
    pub const BYTES: usize = size_of::<[f32; STEPS * WIDTH + 2 * SHIFTS]>();

    pub fn new(oversampling: f64) -> Self {
        let (width, oversampling) = (WIDTH as f64, oversampling.min(2.0));
        let shape = PI * ((width * (1.0 - 0.5 / oversampling)).powi(2) - 0.8).sqrt();
        let mut weights = Box::new([0.0; _]);
        for (index, weight) in weights[SHIFTS..][..STEPS * WIDTH].iter_mut().enumerate() {
            let distance = (index % WIDTH + 1) as f64 - width / 2.0 - (index / WIDTH) as f64 / STEPS as f64;
            *weight = (bessel_i0(shape * (1.0 - (2.0 * distance / width).powi(2)).sqrt()) / shape.sinh()) as f32;
        }
        Self { shape, weights }
    }

    /// What spreading multiplies a pixel by, at a fraction of the grid's side from the origin.
    pub fn taper(&self, position: f64) -> f64 {
        let root = (self.shape.powi(2) - (PI * WIDTH as f64 * position).powi(2)).sqrt();
        WIDTH as f64 * root.sinh() / root / self.shape.sinh()
    }
}

/// A sample in a strip.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    sample: u32,
    /// Its step across, and above those bits the lane of its last column.
    across: u16,
    /// Its step down.
    down: u16,
}

/// The visits to one strip.
pub(super) struct Strip {
    visits: Vec<Visit>,
    /// Where the visits that start in each row end.
    ends: Vec<u32>,
}

impl Strip {
    /// The rays have the bins of a transform of `period`, and the grid a side of `grid`.
    pub fn new(index: usize, lanes: usize, rays: &[Ray], period: usize, grid: usize) -> Self {
        let fixed = |cells: f64| (cells * (1u64 << FRACTION_BITS) as f64).round() as i64;
        let bins = period / 2 + 1;
        // From a sample to its first cell, with half a step for rounding.
        let corner = 1.0 - WIDTH as f64 / 2.0 + 0.5 / STEPS as f64;
        let left = fixed(corner + (WIDTH - 1) as f64 - FIRST_COLUMN as f64 - (index * lanes) as f64);
        let top = fixed(corner);
        let inside = |step: i64| -> Range<usize> {
            let first_from = |cells: usize| match fixed(cells as f64) - left {
                ..=0 => 0,
                distance => (distance as u64).div_ceil(step.max(1) as u64).min(bins as u64) as usize,
            };
            first_from(0)..first_from(lanes + WIDTH - 1)
        };
        let row = |down: i64| match down >> FRACTION_BITS {
            row @ ..0 => (row + grid as i64) as usize,
            row => row as usize,
        };
        let steps = |ray: &Ray| ray.direction.map(|part| fixed(part * grid as f64 / period as f64));

        let mut ends = vec![0u32; grid];
        for [down, across] in rays.iter().map(steps) {
            inside(across).for_each(|bin| ends[row(top + bin as i64 * down)] += 1);
        }
        let mut total = 0;
        for end in &mut ends {
            (*end, total) = (total, total + *end);
        }
        let mut visits = vec![Visit::default(); total as usize + LOOK_AHEAD];
        for (ray, [down, across]) in rays.iter().map(steps).enumerate() {
            let first_sample = ray / lanes * bins * lanes + ray % lanes;
            for bin in inside(across) {
                let (down, across) = (top + bin as i64 * down, left + bin as i64 * across);
                let end = &mut ends[row(down)];
                visits[*end as usize] = Visit {
                    sample: (first_sample + bin * lanes) as u32,
                    across: (across >> (FRACTION_BITS - STEP_BITS)) as u16,
                    down: (down >> (FRACTION_BITS - STEP_BITS)) as u16,
                };
                *end += 1;
            }
        }
        Self { visits, ends }
    }

    /// Fills an element of `data` for each row of the grid.
    pub fn spread(&self, level: Level, spreader: &Spreader, samples: &[f32], data: &mut [f32]) {
        dispatch!(level, simd => spread(simd, self, spreader, samples.as_chunks().0, data));
    }
}

/// Ones under the window, for each lane that its last column can lie in.
#[repr(align(64))]
struct Covers([[f32; MAX_LANES]; SHIFTS]);

static COVERS: Covers = {
    let mut covers = [[0.0; MAX_LANES]; SHIFTS];
    let mut index = 0;
    while index < SHIFTS * MAX_LANES {
        let (last, lane) = (index / MAX_LANES, index % MAX_LANES);
        covers[last][lane] = if lane <= last && last < lane + WIDTH { 1.0 } else { 0.0 };
        index += 1;
    }
    Covers(covers)
};

#[simd]
fn spread<S: Simd>(simd: S, strip: &Strip, spreader: &Spreader, samples: &[[f32; 2]], data: &mut [f32]) {
    let (lanes, weights) = (Lanes::<S>::COUNT, &*spreader.weights);
    let zero = Lanes::splat(simd, [0.0; 2]);
    let mut sums = [zero; WIDTH];
    let mut start = 0;
    for (row, &end) in strip.ends.iter().enumerate() {
        for (index, visit) in (start..).zip(&strip.visits[start..end as usize]) {
            // SAFETY: `Strip::new` puts `LOOK_AHEAD` more visits after the last of `ends`.
            let later = unsafe { strip.visits.get_unchecked(index + LOOK_AHEAD) };
            prefetch(samples.as_ptr().wrapping_add(later.sample as usize));
            let (last, step) = (usize::from(visit.across) / STEPS, usize::from(visit.across) % STEPS);
            let across = S::f32s::from_slice(simd, &weights[SHIFTS + step * WIDTH + WIDTH - 1 - last..][..lanes])
                * S::f32s::from_slice(simd, &COVERS.0[last][..lanes]);
            // Copying the pair would take it through an integer register.
            let [re, im] = &samples[visit.sample as usize];
            let value = Lanes::<S> { re: across * *re, im: across * *im };
            let down = &weights[SHIFTS + usize::from(visit.down) % STEPS * WIDTH..][..WIDTH];
            for (sum, &weight) in sums.iter_mut().zip(down) {
                *sum = value.scale_add(S::f32s::splat(simd, weight), *sum);
            }
        }
        sums[0].store(data, row);
        sums = [sums[1], sums[2], sums[3], sums[4], zero];
        start = end as usize;
    }
    // The grid is periodic.
    for (row, &sum) in sums.iter().enumerate() {
        (Lanes::load(simd, data, row) + sum).store(data, row);
    }
}
