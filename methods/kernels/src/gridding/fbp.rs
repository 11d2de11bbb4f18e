//! Filtered back-projection.

use fearless_simd::Level;

use super::filter::Filter;
use super::nufft::{Nufft, Sizes};
use super::scratch::ThreadScratch;
use super::spectra::Spectra;
use super::{BATCH, Convolution, Filtering, Geometry, RayWeights};
use crate::buffer::Buffer;
use crate::fft::{Fft, Footprint};
use crate::workspaces::Workspaces;

/// A reconstruction that is ready for any number of sinograms.
pub struct Gridding {
    geometry: Geometry,
    filter: Filter,
    spectra: Spectra,
    nufft: Nufft,
    /// The samples of a batch's rays, and its transformed strips.
    shared: Workspaces<[Buffer<f32>; 2]>,
    own: ThreadScratch,
}

/// The elements that the transforms of a line work in.
fn room(geometry: &Geometry, filtering: &Filtering, sizes: &Sizes) -> usize {
    Fft::room(Convolution::length(geometry.columns, filtering)).max(Fft::room(sizes.period))
}

impl Gridding {
    /// What it allocates, or none if a slice has too many samples to be indexed.
    pub fn footprint(level: Level, geometry: &Geometry, filtering: &Filtering, views: usize) -> Option<Footprint> {
        let sizes = Sizes::new(level, geometry, filtering.projected_period(geometry), views)?;
        let footprint = sizes.footprint(room(geometry, filtering, &sizes));
        Some(Footprint { fixed: footprint.fixed + Filter::bytes(filtering, [views, geometry.columns]), ..footprint })
    }

    /// A pixel is the plain sum over `angles` (radians) of the projections filtered by `response`,
    /// which has a gain for each of the bins `0..=period / 2`. The [footprint](Self::footprint) must exist.
    pub fn new(level: Level, geometry: &Geometry, filtering: &Filtering, angles: &[f64], response: &[f64]) -> Self {
        let sizes = Sizes::new(level, geometry, filtering.projected_period(geometry), angles.len());
        let sizes = sizes.expect("the footprint exists");
        let filter = Filter::new(level, geometry.columns, filtering, response);
        let spectra = Spectra::new(level, geometry, filtering, angles, filter.normalisation(sizes.period));
        Self {
            geometry: *geometry,
            nufft: Nufft::new(level, geometry, sizes, &spectra.rays),
            filter,
            spectra,
            shared: Workspaces::default(),
            own: ThreadScratch::new(sizes.thread_floats(room(geometry, filtering, &sizes))),
        }
    }

    /// Makes it weight the sinograms before it filters them.
    pub fn weighted(mut self, weights: Option<RayWeights>) -> Self {
        self.filter.weights = weights;
        self
    }

    /// Turns `[slice, angle, column]` into `[slice, row, column]`.
    pub fn reconstruct(&self, sinograms: &[f32], images: &mut [f32]) {
        let (Self { spectra, geometry, .. }, sizes) = (self, self.nufft.sizes);
        let (sinogram, image) = (spectra.rays.len() * geometry.columns, geometry.shape.iter().product::<usize>());
        assert_eq!(sinograms.len() / sinogram * image, images.len(), "each sinogram needs an image");
        self.shared.with(Default::default, |[samples, mixed]| {
            for (sinograms, images) in sinograms.chunks(BATCH * sinogram).zip(images.chunks_mut(BATCH * image)) {
                let slices = images.len() / image;
                let samples = samples.at_least(slices * sizes.samples());
                self.own.for_each(samples.chunks_exact_mut(sizes.band_samples).enumerate(), |data, (job, samples)| {
                    let (sinogram, band) = (&sinograms[job / sizes.ray_bands * sinogram..], job % sizes.ray_bands);
                    self.filter.transform(sinogram, |row| spectra.ray(band, row).view, &spectra.fft, data);
                    spectra.unpack(band, data, samples);
                });
                self.nufft.transpose(&self.own, samples, mixed.at_least(slices * sizes.mixed()), images);
            }
        });
    }
}
