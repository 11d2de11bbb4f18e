//! Filters that act on a few profiles: weighted sums of a sinogram's rows.
//!
//! A stripe hardly changes with angle, so a filter for it touches only the lowest angular
//! frequencies. Taking those out and putting them back is far cheaper than a 2D transform.

use fearless_simd::Level;

use super::product::Weights;
use super::{Cleaner, Scratch};
use crate::buffer::Buffer;

/// How a profile is taken from the angles, and how it is spread over them again.
pub(super) struct Weighting {
    pub gather: Vec<f32>,
    pub spread: Vec<f32>,
}

/// The profiles of sinograms of one shape.
pub(super) struct Profiles {
    gather: Weights,
    spread: Weights,
    /// `[profile, column]`
    pub values: Buffer<f32>,
}

impl Profiles {
    /// There are `count` weightings, at least one.
    pub fn new(
        level: Level,
        [angles, columns]: [usize; 2],
        count: usize,
        weightings: impl Iterator<Item = Weighting>,
    ) -> Self {
        let (mut gather, mut spread) = (Weights::zeros(level, [count, angles]), Weights::zeros(level, [angles, count]));
        for (profile, weighting) in weightings.enumerate() {
            for angle in 0..angles {
                gather.set(profile, angle, weighting.gather[angle]);
                spread.set(angle, profile, weighting.spread[angle]);
            }
        }
        Self { gather, spread, values: Buffer::zeroed(count * columns) }
    }

    pub fn scratch([angles, columns]: [usize; 2], count: usize) -> Scratch {
        let values = Scratch { shared: count * columns * size_of::<f32>(), per_thread: 0 };
        Weights::scratch([count, angles], columns) + Weights::scratch([angles, count], columns) + values
    }

    pub fn gather(&mut self, sinogram: &[f32]) {
        self.gather.multiply(sinogram, None, &mut self.values);
    }

    pub fn spread(&self, base: Option<&[f32]>, sinogram: &mut [f32]) {
        self.spread.multiply(&self.values, base, sinogram);
    }

    /// A cleaner that adds what `correction` makes of the profiles.
    pub fn into_cleaner(mut self, correction: impl Fn(&mut [f32]) + Send + 'static) -> Cleaner {
        Box::new(move |input, output| {
            self.gather(input);
            correction(&mut self.values);
            self.spread(Some(input), output);
        })
    }
}
