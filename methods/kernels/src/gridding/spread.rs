//! Spreading the samples of the rays on the grid, a strip of columns at a time.
//!
//! The samples that touch each half of a strip are listed once, by the first row that they touch. The
//! rows under the window then stay in registers, and each is written once. Halves leave fewer lanes
//! outside the window than whole strips would, and leave registers for a second slice.

use std::f64::consts::PI;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::Geometry;
use super::spectra::Ray;
use super::window::bessel_i0;
use crate::fft::{Lanes, MAX_LANES};
use crate::simd::prefetch;

/// The cells that a sample touches along each axis.
pub const WIDTH: usize = 5;
/// The bin of the first column of the first strip.
pub(super) const FIRST_COLUMN: isize = -2;
/// The window is tabulated at this many positions within a cell.
const STEPS: usize = 1 << STEP_BITS;
/// The bits of a position's fraction that choose its weights.
pub const STEP_BITS: u32 = 11;
/// Positions on the grid are fixed-point numbers with this many bits after the point.
pub const FRACTION_BITS: u32 = 32;
/// From a sample to its first cell, with half a step for rounding.
const CORNER: f64 = 1.0 - WIDTH as f64 / 2.0 + 0.5 / STEPS as f64;
/// Bounds how far into half a strip the last column of a sample lies.
const SHIFTS: usize = 2 * MAX_LANES;
/// How many visits ahead a sample is fetched.
const LOOK_AHEAD: usize = 96;
/// The slices that are spread together.
pub(super) const PAIR: usize = 2;

type Weights = [[f32; 2]; STEPS * WIDTH + 2 * SHIFTS];

/// A Kaiser-Bessel window, shaped as by Beatty, Nishimura and Pauly (2005).
pub struct Spreader {
    shape: f64,
    /// `WIDTH` weights for each step, with room around them for a whole vector. Each is there twice,
    /// for both parts of a value.
    weights: Box<Weights>,
}

impl Spreader {
    /// What it allocates.
    pub const BYTES: usize = size_of::<Weights>();

    /// The window that suits the oversampling of this geometry's grid.
    pub fn new(geometry: &Geometry) -> Self {
        let (width, oversampling) = (WIDTH as f64, (geometry.grid() as f64 / geometry.side() as f64).min(2.0));
        let shape = PI * ((width * (1.0 - 0.5 / oversampling)).powi(2) - 0.8).sqrt();
        let mut weights = Box::new([[0.0; 2]; _]);
        for (index, weight) in weights[SHIFTS..][..STEPS * WIDTH].iter_mut().enumerate() {
            let distance = (index % WIDTH + 1) as f64 - width / 2.0 - (index / WIDTH) as f64 / STEPS as f64;
            *weight = [(bessel_i0(shape * (1.0 - (2.0 * distance / width).powi(2)).sqrt()) / shape.sinh()) as f32; 2];
        }
        Self { shape, weights }
    }

    /// Adding this to a sample's position gives its first cell, and in the fraction its step, rounded to the nearest.
    pub fn corner() -> i64 {
        fixed(CORNER)
    }

    /// The weight of one of the [`WIDTH`] cells of a sample.
    pub fn weight(&self, step: usize, cell: usize) -> f32 {
        self.weights[SHIFTS + step * WIDTH + cell][0]
    }

    /// The weights of all its cells, each twice. Bits above those of the step are ignored.
    #[inline(always)]
    pub(super) fn doubled_weights(&self, step: usize) -> &[[f32; 2]] {
        &self.weights[SHIFTS + step % STEPS * WIDTH..][..WIDTH]
    }

    /// What undoes its taper, for each row and each column of the image.
    pub fn gains(&self, geometry: &Geometry) -> [Vec<f32>; 2] {
        let grid = geometry.grid() as f64;
        let gain = |pixel, len: usize| 1.0 / self.taper((pixel as f64 - (len / 2) as f64) / grid) as f32;
        geometry.shape.map(|len| (0..len).map(|pixel| gain(pixel, len)).collect())
    }

    /// What spreading multiplies a pixel by, at a fraction of the grid's side from the origin.
    fn taper(&self, position: f64) -> f64 {
        let root = (self.shape.powi(2) - (PI * WIDTH as f64 * position).powi(2)).sqrt();
        WIDTH as f64 * root.sinh() / root / self.shape.sinh()
    }
}

/// A number of cells as a fixed-point position.
pub(super) fn fixed(cells: f64) -> i64 {
    (cells * (1u64 << FRACTION_BITS) as f64).round() as i64
}

/// A sample in half a strip.
#[derive(Clone, Copy, Default)]
struct Visit {
    sample: u32,
    /// Its step across, and above those bits its last column.
    across: u16,
    /// Its step down.
    down: u16,
}

/// The visits to one strip.
pub(super) struct Strip([Half; 2]);

/// As many columns as fill one vector with both their parts.
struct Half {
    visits: Vec<Visit>,
    /// Where the visits that start in each row end.
    ends: Vec<u32>,
}

impl Strip {
    /// The rays have the bins of a transform of `period`, and the grid a side of `grid`.
    pub fn new(index: usize, lanes: usize, rays: &[Ray], period: usize, grid: usize) -> Self {
        Self([0, 1].map(|half| Half::new(2 * index + half, lanes, rays, period, grid)))
    }

    /// The most that `strips` of them hold, for `rays` of `bins` samples.
    pub fn bytes(strips: usize, lanes: usize, [rays, bins]: [usize; 2], grid: usize) -> usize {
        let columns = lanes / 2;
        let visits = rays * ((bins + 2) * (columns + WIDTH - 1)).div_ceil(columns);
        (visits + 2 * strips * LOOK_AHEAD) * size_of::<Visit>()
            + strips * (2 * grid * size_of::<u32>() + size_of::<Self>())
    }

    /// Takes the samples of one slice or a [`PAIR`], and fills an element of `data` for each row of their grids.
    pub fn spread(&self, level: Level, spreader: &Spreader, samples: &[f32], slices: usize, data: &mut [f32]) {
        let samples = samples.as_chunks().0;
        dispatch!(level, simd => {
            for (place, half) in self.0.iter().enumerate() {
                match slices {
                    PAIR => spread::<_, PAIR>(simd, half, place, spreader, samples, data),
                    _ => spread::<_, 1>(simd, half, place, spreader, samples, data),
                }
            }
            separate_parts(simd, data);
        });
    }
}

impl Half {
    fn new(index: usize, lanes: usize, rays: &[Ray], period: usize, grid: usize) -> Self {
        let columns = lanes / 2;
        let bins = period / 2 + 1;
        let left = fixed(CORNER + (WIDTH - 1) as f64 - FIRST_COLUMN as f64 - (index * columns) as f64);
        let top = Spreader::corner();
        let inside = |step: i64| -> Range<usize> {
            let first_from = |cells: usize| match fixed(cells as f64) - left {
                ..=0 => 0,
                distance => (distance as u64).div_ceil(step.max(1) as u64).min(bins as u64) as usize,
            };
            first_from(0)..first_from(columns + WIDTH - 1)
        };
        let row = |down: i64| match down >> FRACTION_BITS {
            row @ ..0 => (row + grid as i64) as usize,
            row => row as usize,
        };
        let steps = |ray: &Ray| ray.steps(period, grid);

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
}

/// Ones under the window, for each place of its last column.
#[repr(align(64))]
struct Covers([[f32; MAX_LANES]; SHIFTS]);

static COVERS: Covers = {
    let mut covers = [[0.0; MAX_LANES]; SHIFTS];
    let mut index = 0;
    while index < SHIFTS * MAX_LANES {
        let (last, lane) = (index / MAX_LANES, index % MAX_LANES);
        covers[last][lane] = if lane / 2 <= last && last < lane / 2 + WIDTH { 1.0 } else { 0.0 };
        index += 1;
    }
    Covers(covers)
};

/// Fills the first or the second vector of each element, as `place` says, with complex pairs.
#[simd]
fn spread<S: Simd, const SLICES: usize>(
    simd: S,
    half: &Half,
    place: usize,
    spreader: &Spreader,
    samples: &[[f32; 2]],
    data: &mut [f32],
) {
    let (lanes, weights) = (Lanes::<S>::COUNT, spreader.weights.as_flattened());
    let per_slice = samples.len() / SLICES;
    let samples: [_; SLICES] = std::array::from_fn(|slice| &samples[slice * per_slice..][..per_slice]);
    let at = |slice: usize, row: usize| (2 * (slice * half.ends.len() + row) + place) * lanes;
    let zero = [S::f32s::splat(simd, 0.0); SLICES];
    let mut sums = [zero; WIDTH];
    let mut start = 0;
    for (row, &end) in half.ends.iter().enumerate() {
        for (index, visit) in (start..).zip(&half.visits[start..end as usize]) {
            // SAFETY: `Half::new` puts `LOOK_AHEAD` more visits after the last of `ends`.
            let later = unsafe { half.visits.get_unchecked(index + LOOK_AHEAD) };
            let (last, step) = (usize::from(visit.across) / STEPS, usize::from(visit.across) % STEPS);
            let across = S::f32s::from_slice(simd, &weights[2 * (SHIFTS + step * WIDTH + WIDTH - 1 - last)..][..lanes])
                * S::f32s::from_slice(simd, &COVERS.0[last][..lanes]);
            let mut values = zero;
            for (value, samples) in values.iter_mut().zip(samples) {
                prefetch(samples.as_ptr().wrapping_add(later.sample as usize));
                let pair: f64 = bytemuck::cast(samples[visit.sample as usize]);
                *value = S::f64s::splat(simd, pair).bitcast::<S::f32s>() * across;
            }
            for (sums, weight) in sums.iter_mut().zip(spreader.doubled_weights(visit.down.into())) {
                let weight = S::f32s::splat(simd, weight[0]);
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = value.mul_add(weight, *sum);
                }
            }
        }
        for (slice, sum) in sums[0].iter().enumerate() {
            sum.store_slice(&mut data[at(slice, row)..][..lanes]);
        }
        sums = [sums[1], sums[2], sums[3], sums[4], zero];
        start = end as usize;
    }
    // The grid is periodic.
    for (row, sums) in sums.iter().enumerate() {
        for (slice, &sum) in sums.iter().enumerate() {
            let cells = &mut data[at(slice, row)..][..lanes];
            (S::f32s::from_slice(simd, cells) + sum).store_slice(cells);
        }
    }
}

/// Turns complex pairs into elements.
#[simd]
fn separate_parts<S: Simd>(simd: S, data: &mut [f32]) {
    for element in data.chunks_exact_mut(Lanes::<S>::FLOATS) {
        let halves = Lanes::load(simd, element, 0);
        let (re, im) = halves.re.deinterleave(halves.im);
        Lanes::<S> { re, im }.store(element, 0);
    }
}
