//! The filtered spectrum of each projection: a ray of samples in the image's spectrum.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::filter::Filter;
use super::spread::fixed;
use super::{Filtering, Geometry, sinc};
use crate::fft::{Fft, Lanes, MAX_LANES, phasor};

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

/// Turns bands of projections into samples: complex pairs in `[group of rays, bin, lane]` order.
pub(super) struct Spectra {
    pub rays: Vec<Ray>,
    columns: usize,
    filter: Filter,
    projected: Fft,
    factors: Vec<[f32; 2]>,
    origin: [f64; 2],
}

impl Spectra {
    pub fn new(level: Level, geometry: &Geometry, filtering: &Filtering, angles: &[f64], response: &[f64]) -> Self {
        let filter = Filter::new(level, geometry.columns, filtering, response);
        let projected = Fft::new(level, filtering.projected_period(geometry));
        Self {
            rays: Ray::sorted(angles),
            columns: geometry.columns,
            factors: bin_factors(geometry, filtering, filter.normalisation(&projected)),
            filter,
            projected,
            origin: geometry.origin(),
        }
    }

    /// The scratch that [`Self::band`] needs.
    pub fn floats(&self) -> usize {
        self.filter.fft.floats().max(self.projected.floats())
    }

    pub fn band(&self, sinogram: &[f32], band: usize, data: &mut [f32], samples: &mut [f32]) {
        let element = self.projected.element;
        let ray = |index: usize| self.rays[(band * element + index).min(self.rays.len() - 1)];
        self.filter.apply(|row| &sinogram[ray(row).view * self.columns..][..self.columns], &self.projected, data);
        let (mut signs, mut steps) = ([0.0; 2 * MAX_LANES], [0.0; 4 * MAX_LANES]);
        let lanes = element / 2;
        for (index, sign) in signs[..element].iter_mut().enumerate() {
            *sign = if ray(index).reversed { -1.0 } else { 1.0 };
            let at = index / lanes * element + index % lanes;
            [steps[at], steps[at + lanes]] = phasor(ray(index).turns(self.origin, self.projected.len));
        }
        dispatch!(self.projected.level, simd => unpack(simd, self, data, &signs, &steps, samples));
    }
}

#[simd]
fn unpack<S: Simd>(simd: S, spectra: &Spectra, data: &[f32], signs: &[f32], steps: &[f32], samples: &mut [f32]) {
    let (fft, lanes) = (&spectra.projected, Lanes::<S>::COUNT);
    let mut phases = [Lanes::splat(simd, [1.0, 0.0]); 2];
    for (bin, &factor) in spectra.factors.iter().enumerate() {
        let halves =
            Lanes::load(simd, data, fft.slot(bin as isize)).unpack(Lanes::load(simd, data, fft.slot(-(bin as isize))));
        for (half, phase) in phases.iter_mut().enumerate() {
            let mut value = halves[half] * Lanes::splat(simd, factor);
            value.im *= S::f32s::from_slice(simd, &signs[half * lanes..][..lanes]);
            let value = value * *phase;
            *phase = *phase * Lanes::load(simd, steps, half);
            let (re, im) = value.re.interleave(value.im);
            Lanes::<S> { re, im }.store(samples, half * spectra.factors.len() + bin);
        }
    }
}
