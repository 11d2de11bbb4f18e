//! The filtered spectrum of each projection: a ray of samples in the image's spectrum.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::filter::Filter;
use super::{Filtering, Geometry, sinc};
use crate::fft::{Fft, Lanes, MAX_LANES, phasor};

/// A projection's direction in the half of the spectrum where horizontal frequencies are positive.
#[derive(Clone, Copy)]
pub(super) struct Ray {
    /// Its row in the sinogram.
    view: usize,
    /// A unit vector, `[down, across]`.
    pub direction: [f64; 2],
    /// Whether the projection runs the other way.
    reversed: bool,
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
}

/// Turns bands of projections into samples: complex pairs in `[group of rays, bin, lane]` order.
pub(super) struct Spectra {
    pub rays: Vec<Ray>,
    columns: usize,
    filter: Filter,
    projected: Fft,
    /// For each bin: its weight, and the shift that brings the axis to 0.
    factors: Vec<[f32; 2]>,
    /// From the axis to the pixel that the grid's transform takes as its origin.
    origin: [f64; 2],
}

impl Spectra {
    pub fn new(level: Level, geometry: &Geometry, filtering: &Filtering, angles: &[f64], response: &[f64]) -> Self {
        let filter = Filter::new(level, geometry.columns, filtering, response);
        let projected = Fft::new(level, filtering.projected_period(geometry));
        let factor = |bin: usize| {
            let frequency = bin as f64 / projected.len as f64;
            let damping = if filtering.linear { sinc(frequency) } else { 1.0 };
            // A bin that is its own mirror would count twice, and unpacking doubles them all.
            let share = if bin == 0 || 2 * bin == projected.len { 0.25 } else { 0.5 };
            let weight = (share * damping.powi(2) * filter.normalisation(&projected)) as f32;
            phasor(frequency * (geometry.centre - filtering.kept.start as f64)).map(|part| part * weight)
        };
        Self {
            rays: Ray::sorted(angles),
            columns: geometry.columns,
            factors: (0..=projected.len / 2).map(factor).collect(),
            filter,
            projected,
            origin: [0, 1].map(|along| (geometry.shape[along] / 2) as f64 - geometry.axis[along]),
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
            let Ray { direction: [down, across], reversed, .. } = ray(index);
            *sign = if reversed { -1.0 } else { 1.0 };
            let at = index / lanes * element + index % lanes;
            [steps[at], steps[at + lanes]] =
                phasor((down * self.origin[0] + across * self.origin[1]) / self.projected.len as f64);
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
