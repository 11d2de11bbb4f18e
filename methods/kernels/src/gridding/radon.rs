//! The Radon transform of an image and its transpose, by the Fourier slice theorem.

use fearless_simd::Level;

use super::nufft::{Nufft, Sizes};
use super::scratch::ThreadScratch;
use super::spectra::Spectra;
use super::{BATCH, Filtering, Geometry};
use crate::buffer::Buffer;
use crate::fft::{Fft, Footprint, rows};

/// Projects along any of several sets of views, and back.
///
/// A ray has the profile of linear interpolation between columns, up to the detector's highest frequency and without
/// its aliases. So some of its weights are slightly negative.
pub struct Radon {
    columns: usize,
    pixels: usize,
    sets: Vec<(Spectra, Nufft)>,
    /// A gain for each column.
    ones: Vec<f32>,
    /// The samples of a batch's rays, its transformed strips, and its grids.
    shared: [Buffer<f32>; 3],
    own: ThreadScratch,
}

impl Radon {
    /// How it treats a line, which it does not filter.
    pub fn lines(columns: usize) -> Filtering {
        Filtering { edges: [0, 0], period: columns, kept: 0..columns as isize, repeats: false, linear: true }
    }

    fn sizes(level: Level, geometry: &Geometry, views: usize) -> Option<Sizes> {
        Sizes::new(level, geometry, Self::lines(geometry.columns).projected_period(geometry), views)
    }

    /// What it allocates for sets of these many views, or none if a slice has too many samples to be indexed.
    pub fn footprint(level: Level, geometry: &Geometry, sets: impl Iterator<Item = usize>) -> Option<Footprint> {
        let mut all =
            Footprint { fixed: geometry.columns * size_of::<f32>(), per_thread: 0, per_slice: 0, batch: BATCH };
        for views in sets {
            let sizes = Self::sizes(level, geometry, views)?;
            let Footprint { fixed, per_thread, per_slice, .. } = sizes.footprint(2 * Fft::room(sizes.period));
            let per_slice = per_slice + sizes.plane() * size_of::<f32>() + views * size_of::<&mut [f32]>();
            all = Footprint { fixed: all.fixed + fixed, per_thread, per_slice: all.per_slice.max(per_slice), ..all };
        }
        Some(all)
    }

    /// Each set lists angles in radians. The [footprint](Self::footprint) must exist, and the geometry have no mask.
    pub fn new<'a>(level: Level, geometry: &Geometry, sets: impl Iterator<Item = &'a [f64]>) -> Self {
        let (lines, mut floats) = (Self::lines(geometry.columns), 0);
        let set = |angles: &[f64]| {
            let sizes = Self::sizes(level, geometry, angles.len()).expect("the footprint exists");
            let spectra = Spectra::new(level, geometry, &lines, angles, 1.0 / sizes.period as f64);
            let nufft = Nufft::new(level, geometry, sizes, &spectra.rays);
            floats = sizes.thread_floats(2 * Fft::room(sizes.period));
            (spectra, nufft)
        };
        Self {
            sets: sets.map(set).collect(),
            columns: geometry.columns,
            pixels: geometry.shape.iter().product(),
            ones: vec![1.0; geometry.columns],
            shared: Default::default(),
            own: ThreadScratch::new(floats),
        }
    }

    /// Turns `[slice, row, column]` into `[slice, view, column]`, for the views of one set.
    pub fn forward(&mut self, set: usize, images: &[f32], sinograms: &mut [f32]) {
        let (columns, pixels, (spectra, nufft)) = (self.columns, self.pixels, &self.sets[set]);
        let ([samples, mixed, planes], sizes, fft) = (&mut self.shared, nufft.sizes, &spectra.fft);
        let sinogram = spectra.rays.len() * columns;
        for (images, sinograms) in images.chunks(BATCH * pixels).zip(sinograms.chunks_mut(BATCH * sinogram)) {
            let slices = images.len() / pixels;
            let samples = samples.at_least(slices * sizes.samples());
            let scratch = [mixed.at_least(slices * sizes.mixed()), planes.at_least(slices * sizes.plane())];
            nufft.forward(&self.own, images, scratch, samples);
            let mut lines = Vec::with_capacity(slices * spectra.rays.len());
            for sinogram in sinograms.chunks_exact_mut(sinogram) {
                let mut by_view: Vec<_> = sinogram.chunks_exact_mut(columns).collect();
                lines.extend(spectra.rays.iter().map(|ray| std::mem::take(&mut by_view[ray.view])));
            }
            let bands =
                lines.chunks_mut(spectra.rays.len()).flat_map(|lines| lines.chunks_mut(fft.element).enumerate());
            self.own.for_each(bands.zip(samples.chunks_exact(sizes.band_samples)), |data, ((band, lines), samples)| {
                let (data, stored) = data.split_at_mut(fft.floats());
                spectra.pack(band, samples, data);
                fft.inverse(data);
                rows::store(fft, data, 0, &self.ones, &mut stored[..fft.element * columns]);
                lines.iter_mut().zip(stored.chunks(columns)).for_each(|(line, values)| line.copy_from_slice(values));
            });
        }
    }

    /// The transpose of [`Self::forward`].
    pub fn back(&mut self, set: usize, sinograms: &[f32], images: &mut [f32]) {
        let (columns, pixels, (spectra, nufft)) = (self.columns, self.pixels, &self.sets[set]);
        let ([samples, mixed, _], sizes, fft) = (&mut self.shared, nufft.sizes, &spectra.fft);
        let sinogram = spectra.rays.len() * columns;
        for (sinograms, images) in sinograms.chunks(BATCH * sinogram).zip(images.chunks_mut(BATCH * pixels)) {
            let slices = images.len() / pixels;
            let samples = samples.at_least(slices * sizes.samples());
            self.own.for_each(samples.chunks_exact_mut(sizes.band_samples).enumerate(), |data, (job, samples)| {
                let (sinogram, band) = (&sinograms[job / sizes.ray_bands * sinogram..], job % sizes.ray_bands);
                rows::load(fft, |row| &sinogram[spectra.ray(band, row).view * columns..][..columns], 0, data);
                rows::pad(fft, 0, columns, [0, 0], data);
                fft.forward(data);
                spectra.unpack(band, data, samples);
            });
            nufft.transpose(&self.own, samples, mixed.at_least(slices * sizes.mixed()), images);
        }
    }
}
