//! Undoing a lens's radial distortion (Vo, Atwood and Drakopoulos 2015).

use super::{Interpolation, Sources, Warp};
use crate::boundary::Boundary;

/// A pixel at distance `r` from the centre is seen at `r Σ factors[i] r^i`.
#[derive(Debug, Clone, PartialEq)]
pub struct RadialModel {
    /// `[row, column]`.
    pub centre: [f64; 2],
    /// From the constant term upwards.
    pub factors: Vec<f64>,
}

impl RadialModel {
    #[inline(always)]
    fn gain(&self, radius: f64) -> f64 {
        self.factors.iter().rev().fold(0.0, |sum, factor| sum * radius + factor)
    }

    /// The map that undoes the distortion.
    pub fn sources(
        &self,
        shape: [usize; 2],
        interpolation: Interpolation,
    ) -> Sources<impl Fn([f64; 2]) -> [f64; 2] + Sync> {
        let seen_at = |[down, across]: [f64; 2]| {
            let gain = self.gain((down * down + across * across).sqrt());
            [gain * down, gain * across]
        };
        Sources { shape, interpolation, centre: self.centre, seen_at }
    }

    /// Radii that cover an image of this shape closely, with the gain at each.
    pub fn gains(&self, shape: [usize; 2]) -> impl Iterator<Item = (f64, f64)> {
        const SAMPLES: u32 = 2048;
        let [near, far] = self.distances(shape).map(|[down, across]| down.hypot(across));
        (0..=SAMPLES)
            .map(move |step| near + (far - near) * f64::from(step) / f64::from(SAMPLES))
            .map(|r| (r, self.gain(r)))
    }

    /// From the centre to the nearest and to the furthest pixel, along each axis.
    fn distances(&self, shape: [usize; 2]) -> [[f64; 2]; 2] {
        let ends = [0, 1].map(|axis| (self.centre[axis], (shape[axis] - 1) as f64 - self.centre[axis]));
        [ends.map(|(before, after)| -before.min(after).min(0.0)), ends.map(|(before, after)| before.max(after))]
    }
}

impl Warp {
    /// The rows on each side that a row of the output reads.
    pub fn halo(model: &RadialModel, shape: [usize; 2], interpolation: Interpolation) -> usize {
        if interpolation.boundary == Some(Boundary::Wrap) {
            return shape[0];
        }
        let [_, [furthest_row, _]] = model.distances(shape);
        let moves = model.gains(shape).map(|(radius, gain)| (gain - 1.0).abs() * radius.min(furthest_row));
        interpolation.reach(moves.fold(0.0, f64::max).min(shape[0] as f64)).min(shape[0])
    }
}
