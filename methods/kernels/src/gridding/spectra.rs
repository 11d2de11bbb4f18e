//! The spectrum of each projection: a ray of samples in the image's spectrum.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::spread::fixed;
use super::{Filtering, Geometry, sinc};
use crate::fft::{Fft, Lanes, MAX_LANES, phasor, rows};

/// A projection's direction in the half of the spectrum where horizontal frequencies are positive.
#[derive(Clone, Copy)]
pub struct Ray {
    /// Its row in the sinogram.
    pub view: usize,
    /// A unit vector, `[down, across]`.
    pub direction: [f64; 2],
    /// Whether the projection runs the other way, which conjugates its spectrum.
    pub reversed: bool,
}

impl Ray {
    /// In the order of their directions, which keeps samples that are close together in the
    /// spectrum close together in memory.
    pub fn sorted(angles: &[f64]) -> Vec<Self> {
        let ray = |(view, angle): (usize, &f64)| {
            let (sin, cos) = angle.sin_cos();
            Self { view, direction: if cos < 0.0 { [sin, -cos] } else { [-sin, cos] }, reversed: cos < 0.0 }
        };
        let mut rays: Vec<_> = angles.iter().enumerate().map(ray).collect();
        rays.sort_by(|a, b| a.direction[0].total_cmp(&b.direction[0]));
        rays
    }

    /// From one bin to the next on the grid, `[down, across]`, in cells with [`FRACTION_BITS`](super::FRACTION_BITS).
    pub fn steps(&self, period: usize, grid: usize) -> [i64; 2] {
        self.direction.map(|part| fixed(part * grid as f64 / period as f64))
    }

    /// The turns of phase from one bin to the next that move the axis to the [`Geometry::origin`].
    pub fn turns(&self, origin: [f64; 2], period: usize) -> f64 {
        (self.direction[0] * origin[0] + self.direction[1] * origin[1]) / period as f64
    }
}

/// For each bin of twice the spectrum of the kept columns: its weight times `normalisation`, and the shift that
/// brings the axis to 0. The image is then the sum of the waves of all bins and of their mirrors.
pub fn bin_factors(geometry: &Geometry, filtering: &Filtering, normalisation: f64) -> Vec<[f32; 2]> {
    let period = filtering.projected_period(geometry);
    let factor = |bin: usize| {
        let frequency = bin as f64 / period as f64;
        let damping = if filtering.linear { sinc(frequency) } else { 1.0 };
        // A bin that is its own mirror would count twice, and unpacking doubles them all.
        let share = if bin == 0 || 2 * bin == period { 0.25 } else { 0.5 };
        let weight = (share * damping.powi(2) * normalisation) as f32;
        phasor(frequency * (geometry.centre - filtering.kept.start as f64)).map(|part| part * weight)
    };
    (0..=period / 2).map(factor).collect()
}

/// Goes between the transforms of bands of lines and their samples: complex pairs in `[group of rays, bin, lane]` order.
pub(super) struct Spectra {
    pub rays: Vec<Ray>,
    /// The transform of a line.
    pub fft: Fft,
    factors: Vec<[f32; 2]>,
    origin: [f64; 2],
}

/// For each ray of a band: -1 if it is reversed, and in elements the step of its phase from bin to bin.
struct Band {
    signs: [f32; 2 * MAX_LANES],
    steps: [f32; 4 * MAX_LANES],
}

impl Spectra {
    /// `normalisation` turns the transform of a line into Fourier coefficients.
    pub fn new(level: Level, geometry: &Geometry, filtering: &Filtering, angles: &[f64], normalisation: f64) -> Self {
        Self {
            rays: Ray::sorted(angles),
            fft: Fft::new(level, filtering.projected_period(geometry)),
            factors: bin_factors(geometry, filtering, normalisation),
            origin: geometry.origin(),
        }
    }

    /// The last ray also fills the rest of its band.
    pub fn ray(&self, band: usize, row: usize) -> Ray {
        self.rays[(band * self.fft.element + row).min(self.rays.len() - 1)]
    }

    fn band(&self, index: usize) -> Band {
        let (mut band, element) = (Band { signs: [0.0; _], steps: [0.0; _] }, self.fft.element);
        let lanes = element / 2;
        for row in 0..element {
            let (ray, at) = (self.ray(index, row), row / lanes * element + row % lanes);
            band.signs[row] = if ray.reversed { -1.0 } else { 1.0 };
            [band.steps[at], band.steps[at + lanes]] = phasor(ray.turns(self.origin, self.fft.len));
        }
        band
    }

    /// From the transformed band in `data` to its samples.
    pub fn unpack(&self, band: usize, data: &[f32], samples: &mut [f32]) {
        let band = self.band(band);
        dispatch!(self.fft.level, simd => unpack(simd, self, &band, data, samples));
    }

    /// The transpose of [`Self::unpack`].
    pub fn pack(&self, band: usize, samples: &[f32], data: &mut [f32]) {
        let band = self.band(band);
        data[..self.fft.len * self.fft.element].fill(0.0);
        dispatch!(self.fft.level, simd => pack(simd, self, &band, samples, data));
    }
}

#[simd]
fn unpack<S: Simd>(simd: S, spectra: &Spectra, band: &Band, data: &[f32], samples: &mut [f32]) {
    let (fft, lanes) = (&spectra.fft, Lanes::<S>::COUNT);
    let mut phases = [Lanes::splat(simd, [1.0, 0.0]); 2];
    for (bin, &factor) in spectra.factors.iter().enumerate() {
        let halves =
            Lanes::load(simd, data, fft.slot(bin as isize)).unpack(Lanes::load(simd, data, fft.slot(-(bin as isize))));
        for (half, phase) in phases.iter_mut().enumerate() {
            let mut value = halves[half] * Lanes::splat(simd, factor);
            value.im *= S::f32s::from_slice(simd, &band.signs[half * lanes..][..lanes]);
            let value = value * *phase;
            *phase = *phase * Lanes::load(simd, &band.steps, half);
            let (re, im) = value.re.interleave(value.im);
            Lanes::<S> { re, im }.store(samples, half * spectra.factors.len() + bin);
        }
    }
}

#[simd]
fn pack<S: Simd>(simd: S, spectra: &Spectra, band: &Band, samples: &[f32], data: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    let mut phases = [Lanes::splat(simd, [1.0, 0.0]); 2];
    for (bin, &[factor_re, factor_im]) in spectra.factors.iter().enumerate() {
        let mut halves = phases;
        for (half, phase) in phases.iter_mut().enumerate() {
            let pairs = Lanes::load(simd, samples, half * spectra.factors.len() + bin);
            let (re, im) = pairs.re.deinterleave(pairs.im);
            let mut value = Lanes::<S> { re, im } * Lanes { re: phase.re, im: -phase.im };
            value.im *= S::f32s::from_slice(simd, &band.signs[half * lanes..][..lanes]);
            halves[half] = value * Lanes::splat(simd, [factor_re, -factor_im]);
            *phase = *phase * Lanes::load(simd, &band.steps, half);
        }
        rows::add_bin(simd, &spectra.fft, bin, halves, data);
    }
}
