//! The non-uniform Fourier transform from an image to the samples of its rays, and its transpose.
//!
//! The image is transformed along its rows and down its columns, on half of an oversampled grid, and the samples are
//! interpolated from that. The transpose spreads them on the grid, and transforms back.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use ndarray::{ArrayViewMut3, Axis};
use rayon::prelude::*;

use super::interpolate::{column_floats, interpolate, store_columns};
use super::scratch::ThreadScratch;
use super::spread::{FIRST_COLUMN, PAIR, Strip};
use super::{BATCH, Geometry, Ray, Spreader, WIDTH};
use crate::copy::AHEAD;
use crate::fft::{Fft, Footprint, Lanes, lanes, rows};
use crate::simd::prefetch;

/// Counts, and lengths in floats.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    lanes: usize,
    views: usize,
    /// The length of a line's transform.
    pub period: usize,
    grid: usize,
    pub ray_bands: usize,
    pub band_samples: usize,
    strips: usize,
    strip: usize,
}

impl Sizes {
    /// None if a slice has too many samples to be indexed.
    pub fn new(level: Level, geometry: &Geometry, period: usize, views: usize) -> Option<Self> {
        let (lanes, grid) = (lanes(level), geometry.grid());
        let (ray_bands, band_samples) = (views.div_ceil(2 * lanes), (period / 2 + 1) * 4 * lanes);
        u32::try_from(ray_bands.checked_mul(band_samples / 2)?).ok()?;
        let (strips, strip) =
            ((grid / 2 + WIDTH).div_ceil(lanes), geometry.shape[0].next_multiple_of(2 * lanes) * 2 * lanes);
        Some(Self { lanes, views, period, grid, ray_bands, band_samples, strips, strip })
    }

    /// Of one slice.
    pub fn samples(&self) -> usize {
        self.ray_bands * self.band_samples
    }

    /// Of one slice between its two transforms.
    pub fn mixed(&self) -> usize {
        self.strips * self.strip
    }

    /// Of the half grid of one slice, which only the forward transform holds whole.
    pub fn plane(&self) -> usize {
        self.strips * self.lanes * column_floats(self.grid)
    }

    /// What a thread needs for the grid and for transforms of lines that have this `room`.
    pub fn thread_floats(&self, room: usize) -> usize {
        room.max(PAIR * self.grid) * 2 * self.lanes
    }

    /// What the transpose allocates, with the spectra of the lines.
    pub fn footprint(&self, room: usize) -> Footprint {
        let tables = [self.period, self.grid].map(|len| Fft::table_bytes(len) + 2 * len * size_of::<[f32; 2]>());
        Footprint {
            fixed: Strip::bytes(self.strips, self.lanes, [self.views, self.period / 2 + 1], self.grid)
                + self.views * (size_of::<Ray>() + size_of::<[i64; 2]>())
                + tables.iter().sum::<usize>()
                + Spreader::BYTES,
            per_thread: self.thread_floats(room) * size_of::<f32>(),
            per_slice: (self.samples() + self.mixed()) * size_of::<f32>(),
            batch: BATCH,
        }
    }
}

/// The pair of transforms for one set of rays. Samples are complex pairs, in `[slice, group of rays, bin, lane]` order.
pub(super) struct Nufft {
    geometry: Geometry,
    pub sizes: Sizes,
    /// See [`Ray::steps`].
    steps: Vec<[i64; 2]>,
    spreader: Spreader,
    strips: Vec<Strip>,
    grid: Fft,
    /// Undoes the spreader's taper, for each row and each column of the image.
    gains: [Vec<f32>; 2],
    /// The gain of each column, at its place in the transform of a row.
    placed_gains: Vec<[f32; 2]>,
}

impl Nufft {
    pub fn new(level: Level, geometry: &Geometry, sizes: Sizes, rays: &[Ray]) -> Self {
        let Sizes { lanes, period, grid, .. } = sizes;
        let spreader = Spreader::new(geometry);
        let gains = spreader.gains(geometry);
        let placed = |place: usize| [gains[1].get((place + gains[1].len() / 2) % grid).copied().unwrap_or(0.0), 0.0];
        Self {
            geometry: *geometry,
            steps: rays.iter().map(|ray| ray.steps(period, grid)).collect(),
            strips: (0..sizes.strips)
                .into_par_iter()
                .map(|index| Strip::new(index, lanes, rays, period, grid))
                .collect(),
            placed_gains: (0..grid).map(placed).collect(),
            gains,
            grid: Fft::new(level, grid),
            sizes,
            spreader,
        }
    }

    /// Fills `samples` from a batch of `images`. `mixed` and `planes` are scratch for as many slices.
    pub fn forward(
        &self,
        scratch: &ThreadScratch,
        images: &[f32],
        [mixed, planes]: [&mut [f32]; 2],
        samples: &mut [f32],
    ) {
        let (Self { sizes, grid, .. }, slices) = (self, samples.len() / self.sizes.samples());
        self.transform_rows(scratch, images, slices, mixed);
        let jobs = planes.chunks_exact_mut(sizes.plane() / sizes.strips).enumerate();
        scratch.for_each(jobs, |data, (job, columns)| {
            let strip = &mixed[(job % sizes.strips * slices + job / sizes.strips) * sizes.strip..];
            dispatch!(grid.level, simd => embed(simd, grid, strip, &self.gains[0], data));
            grid.inverse(data);
            store_columns(grid, data, columns);
        });
        let groups = 2 * sizes.ray_bands;
        scratch.for_each(samples.chunks_exact_mut(sizes.band_samples / 2).enumerate(), |_, (job, samples)| {
            let plane = &planes[job / groups * sizes.plane()..][..sizes.plane()];
            let steps = &self.steps[(job % groups * sizes.lanes).min(sizes.views - 1)..];
            interpolate(grid, &self.spreader, plane, steps, samples);
        });
    }

    /// Fills a batch of `images` from their `samples`. `mixed` is scratch for as many slices.
    pub fn transpose(&self, scratch: &ThreadScratch, samples: &[f32], mixed: &mut [f32], images: &mut [f32]) {
        let slices = samples.len() / self.sizes.samples();
        self.spread_columns(scratch, samples, slices, mixed);
        self.invert_rows(scratch, mixed, slices, images);
    }

    /// The place of the image's first column in the transform of a row.
    fn first_column(&self) -> usize {
        (self.grid.len - self.geometry.shape[1] / 2) % self.grid.len
    }

    fn transform_rows(&self, scratch: &ThreadScratch, images: &[f32], slices: usize, mixed: &mut [f32]) {
        let (grid, [height, width]) = (&self.grid, self.geometry.shape);
        let bands = height.div_ceil(grid.element);
        let shape = [self.sizes.strips, slices * bands, grid.element * grid.element];
        let mut tiles = ArrayViewMut3::from_shape(shape, mixed).expect("strips hold whole tiles");
        scratch.for_each(tiles.axis_iter_mut(Axis(1)).enumerate(), |data, (job, mut tiles)| {
            let (image, top) = (&images[job / bands * height * width..], job % bands * grid.element);
            rows::load(grid, |row| &image[(top + row).min(height - 1) * width..][..width], self.first_column(), data);
            rows::pad(grid, self.first_column(), width, [0, 0], data);
            grid.multiply(data, &self.placed_gains, false);
            grid.forward(data);
            rows::split(grid, data, FIRST_COLUMN, tiles.outer_iter_mut().filter_map(|tile| tile.into_slice()));
        });
    }

    /// Fills `[strip, slice, row]`: pairs of slices take turns, while a strip's visits are in the cache.
    fn spread_columns(&self, scratch: &ThreadScratch, samples: &[f32], slices: usize, mixed: &mut [f32]) {
        let (per_slice, Self { grid, sizes, .. }) = (self.sizes.samples(), self);
        let jobs = self.strips.iter().zip(mixed.chunks_exact_mut(slices * sizes.strip)).flat_map(|(strip, outputs)| {
            samples.chunks(PAIR * per_slice).zip(outputs.chunks_mut(PAIR * sizes.strip)).map(move |pair| (strip, pair))
        });
        scratch.for_each(jobs, |data, (strip, (samples, outputs))| {
            let slices = samples.len() / per_slice;
            strip.spread(grid.level, &self.spreader, samples, slices, &mut data[..slices * grid.floats()]);
            for (output, data) in outputs.chunks_exact_mut(sizes.strip).zip(data.chunks_exact_mut(grid.floats())) {
                grid.forward(data);
                dispatch!(grid.level, simd => crop(simd, grid, data, &self.gains[0], output));
            }
        });
    }

    fn invert_rows(&self, scratch: &ThreadScratch, mixed: &[f32], slices: usize, images: &mut [f32]) {
        let ([height, width], band_rows) = (self.geometry.shape, self.grid.element);
        let (bands, tile) = (height.div_ceil(band_rows), band_rows * self.grid.element);
        let jobs = images.chunks_exact_mut(height * width).flat_map(|image| image.chunks_mut(band_rows * width));
        scratch.for_each((0..slices * bands).zip(jobs), |data, (job, band)| {
            rows::join(&self.grid, mixed.chunks_exact(tile).skip(job).step_by(slices * bands), FIRST_COLUMN, data);
            self.grid.inverse(data);
            rows::store(&self.grid, data, self.first_column(), &self.gains[1], band);
            if let Some(mask) = self.geometry.mask {
                for (row, values) in (job % bands * band_rows..).zip(band.chunks_exact_mut(width)) {
                    mask.clear_outside(row, values);
                }
            }
        });
    }
}

/// Keeps the rows of the image. Reading a forward transform backwards inverts it.
#[simd]
fn crop<S: Simd>(simd: S, grid: &Fft, data: &[f32], gains: &[f32], strip: &mut [f32]) {
    for (row, &gain) in gains.iter().enumerate() {
        let slot = grid.slot((gains.len() / 2) as isize - row as isize);
        prefetch(strip.as_ptr().wrapping_add(row * Lanes::<S>::FLOATS).wrapping_byte_add(AHEAD));
        Lanes::load(simd, data, slot).scale(S::f32s::splat(simd, gain)).store(strip, row);
    }
    // Rows share transforms, so those that fill the last band must not hold another slice's values.
    strip[gains.len() * Lanes::<S>::FLOATS..].fill(0.0);
}

/// The transpose of [`crop`].
#[simd]
fn embed<S: Simd>(simd: S, grid: &Fft, strip: &[f32], gains: &[f32], data: &mut [f32]) {
    data[..grid.floats()].fill(0.0);
    for (row, &gain) in gains.iter().enumerate() {
        let slot = grid.slot((gains.len() / 2) as isize - row as isize);
        Lanes::load(simd, strip, row).scale(S::f32s::splat(simd, gain)).store(data, slot);
    }
}
