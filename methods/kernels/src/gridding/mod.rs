//! Filtered back-projection by Fourier gridding.
//!
//! The spectrum of each filtered projection is spread on half of an oversampled grid, which is
//! transformed down its columns and then along its rows. SIMD lanes hold neighbouring projections,
//! columns or rows of one slice. Two slices share the weights of spreading, but their values never mix.
//!
//! The tables are public, because the device form of gridding is built from them too.

mod filter;
mod layout;
mod spectra;
mod spread;
#[cfg(test)]
mod tests;
mod window;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

pub use filter::{Convolution, Edges};
pub use layout::{Disc, Filtering, Geometry};
use spectra::Spectra;
pub use spectra::{Ray, bin_factors};
use spread::{FIRST_COLUMN, PAIR, Strip};
pub use spread::{FRACTION_BITS, STEP_BITS, Spreader, WIDTH};
pub use window::{Window, ramp, sinc};

use crate::buffer::Buffer;
use crate::copy::AHEAD;
use crate::fft::{Fft, Footprint, Lanes, lanes, rows};
use crate::simd::prefetch;
use crate::workspaces::Workspaces;

/// The slices that threads share at once. At full width, that gives each of 64 threads several jobs.
const BATCH: usize = 4;

/// A reconstruction that is ready for any number of sinograms.
pub struct Gridding {
    geometry: Geometry,
    sizes: Sizes,
    spectra: Spectra,
    spreader: Spreader,
    strips: Vec<Strip>,
    grid: Fft,
    /// Undoes the spreader's taper, for each row and each column of the image.
    gains: [Vec<f32>; 2],
    /// The samples of a batch's rays, and its transformed strips.
    shared: Workspaces<[Buffer<f32>; 2]>,
    own: Workspaces<Buffer<f32>>,
}

/// Counts, and lengths in floats.
struct Sizes {
    lanes: usize,
    period: usize,
    grid: usize,
    ray_bands: usize,
    band_samples: usize,
    strips: usize,
    strip: usize,
}

impl Sizes {
    fn new(level: Level, geometry: &Geometry, filtering: &Filtering, views: usize) -> Self {
        let (lanes, period, grid) = (lanes(level), filtering.projected_period(geometry), geometry.grid());
        Self {
            lanes,
            period,
            grid,
            ray_bands: views.div_ceil(2 * lanes),
            band_samples: (period / 2 + 1) * 4 * lanes,
            strips: (grid / 2 + WIDTH).div_ceil(lanes),
            strip: geometry.shape[0].next_multiple_of(2 * lanes) * 2 * lanes,
        }
    }
}

impl Gridding {
    /// What it allocates, or none if a slice has too many samples to be indexed.
    pub fn footprint(level: Level, geometry: &Geometry, filtering: &Filtering, views: usize) -> Option<Footprint> {
        let sizes = Sizes::new(level, geometry, filtering, views);
        u32::try_from(sizes.ray_bands.checked_mul(sizes.band_samples / 2)?).ok()?;
        let lengths = [Convolution::length(geometry.columns, filtering), sizes.period, sizes.grid];
        let tables = lengths.map(|len| Fft::table_bytes(len) + len * size_of::<[f32; 2]>());
        Some(Footprint {
            fixed: Strip::bytes(sizes.strips, sizes.lanes, [views, sizes.period / 2 + 1], sizes.grid)
                + views * size_of::<Ray>()
                + tables.iter().sum::<usize>()
                + filtering.kept.len() * size_of::<[f32; 2]>()
                + Convolution::planning_bytes(filtering)
                + Spreader::BYTES,
            per_thread: lengths.map(Fft::room).into_iter().max()?.max(PAIR * sizes.grid)
                * 2
                * sizes.lanes
                * size_of::<f32>(),
            per_slice: (sizes.ray_bands * sizes.band_samples + sizes.strips * sizes.strip) * size_of::<f32>(),
            batch: BATCH,
        })
    }

    /// A pixel is the plain sum over `angles` (radians) of the projections filtered by `response`,
    /// which has a gain for each of the bins `0..=period / 2`. The [footprint](Self::footprint) must exist.
    pub fn new(level: Level, geometry: &Geometry, filtering: &Filtering, angles: &[f64], response: &[f64]) -> Self {
        let sizes = Sizes::new(level, geometry, filtering, angles.len());
        let Sizes { lanes, period, grid, .. } = sizes;
        let spectra = Spectra::new(level, geometry, filtering, angles, response);
        let spreader = Spreader::new(geometry);
        let strip = |index| Strip::new(index, lanes, &spectra.rays, period, grid);
        Self {
            geometry: *geometry,
            strips: (0..sizes.strips).into_par_iter().map(strip).collect(),
            gains: spreader.gains(geometry),
            grid: Fft::new(level, grid),
            sizes,
            spectra,
            spreader,
            shared: Workspaces::default(),
            own: Workspaces::default(),
        }
    }

    /// Turns `[slice, angle, column]` into `[slice, row, column]`.
    pub fn reconstruct(&self, sinograms: &[f32], images: &mut [f32]) {
        let (sinogram, image) =
            (self.spectra.rays.len() * self.geometry.columns, self.geometry.shape.iter().product::<usize>());
        assert_eq!(sinograms.len() / sinogram * image, images.len(), "each sinogram needs an image");
        self.shared.with(Default::default, |[samples, strips]| {
            for (sinograms, images) in sinograms.chunks(BATCH * sinogram).zip(images.chunks_mut(BATCH * image)) {
                let slices = images.len() / image;
                let samples = samples.at_least(slices * self.sizes.ray_bands * self.sizes.band_samples);
                let strips = strips.at_least(slices * self.sizes.strips * self.sizes.strip);
                self.sample_rays(sinograms, slices, samples);
                self.transform_columns(samples, slices, strips);
                self.transform_rows(strips, slices, images);
            }
        });
    }

    fn scratch(&self) -> Buffer<f32> {
        Buffer::zeroed(self.spectra.floats().max(PAIR * self.grid.floats()))
    }

    fn sample_rays(&self, sinograms: &[f32], slices: usize, samples: &mut [f32]) {
        let (bands, sinogram) = (self.sizes.ray_bands, sinograms.len() / slices);
        self.own.for_each(
            samples.chunks_exact_mut(self.sizes.band_samples).enumerate(),
            || self.scratch(),
            |data, (job, samples)| self.spectra.band(&sinograms[job / bands * sinogram..], job % bands, data, samples),
        );
    }

    /// Fills `[strip, slice, row]`: pairs of slices take turns, while a strip's visits are in the cache.
    fn transform_columns(&self, samples: &[f32], slices: usize, strips: &mut [f32]) {
        let (per_slice, Self { grid, sizes, .. }) = (samples.len() / slices, self);
        let jobs =
            self.strips.iter().zip(strips.chunks_exact_mut(slices * sizes.strip)).flat_map(|(strip, outputs)| {
                samples
                    .chunks(PAIR * per_slice)
                    .zip(outputs.chunks_mut(PAIR * sizes.strip))
                    .map(move |pair| (strip, pair))
            });
        self.own.for_each(
            jobs,
            || self.scratch(),
            |data, (strip, (samples, outputs))| {
                let slices = samples.len() / per_slice;
                strip.spread(grid.level, &self.spreader, samples, slices, &mut data[..slices * grid.floats()]);
                for (output, data) in outputs.chunks_exact_mut(sizes.strip).zip(data.chunks_exact_mut(grid.floats())) {
                    grid.forward(data);
                    dispatch!(grid.level, simd => crop(simd, grid, data, &self.gains[0], output));
                }
            },
        );
    }

    fn transform_rows(&self, strips: &[f32], slices: usize, images: &mut [f32]) {
        let ([height, width], band_rows) = (self.geometry.shape, self.grid.element);
        let (bands, tile) = (height.div_ceil(band_rows), band_rows * self.grid.element);
        let jobs = images.chunks_exact_mut(height * width).flat_map(|image| image.chunks_mut(band_rows * width));
        self.own.for_each(
            (0..slices * bands).zip(jobs),
            || self.scratch(),
            |data, (job, band)| {
                let tiles = strips.chunks_exact(tile).skip(job).step_by(slices * bands);
                rows::join(&self.grid, tiles, FIRST_COLUMN, data);
                self.grid.inverse(data);
                rows::store(&self.grid, data, (self.grid.len - width / 2) % self.grid.len, &self.gains[1], band);
                if let Some(mask) = self.geometry.mask {
                    for (row, values) in (job % bands * band_rows..).zip(band.chunks_exact_mut(width)) {
                        mask.clear_outside(row, values);
                    }
                }
            },
        );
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
