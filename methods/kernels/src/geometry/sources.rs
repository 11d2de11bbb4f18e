//! Where the pixels of a warped image come from, and how they are read.

use super::spline::Prefilter;
use crate::boundary::Boundary;

/// How to read between the pixels.
#[derive(Debug, Clone, Copy)]
pub struct Interpolation {
    /// Of the B-spline, 0 to 5.
    pub order: usize,
    /// How the spline continues past the edges, or none for zeros.
    pub boundary: Option<Boundary>,
}

impl Interpolation {
    /// How far a pixel reads along an axis on which it moves by `distance`.
    pub fn reach(&self, distance: f64) -> usize {
        distance.ceil() as usize + self.footprint() / 2 + 2
    }

    /// The values that one pixel reads along an axis.
    pub fn footprint(&self) -> usize {
        self.order + 1 + 2 * self.margin()
    }

    /// The samples on each side that a spline coefficient depends on.
    pub fn margin(&self) -> usize {
        Prefilter::new(self.order).margin()
    }

    /// The stages that turn samples into spline coefficients. Each has a distance and a weight `w`, and gives
    /// `w` times the samples at that distance on both sides, plus `1 - 2 w` times the sample itself.
    pub fn stages(&self) -> Vec<(usize, f32)> {
        Prefilter::new(self.order).stages
    }

    /// The pixel that each sample of an extended axis holds, or none for a zero. A source whose whole part is `i`
    /// reads a [`footprint`](Self::footprint) of these, from number `i` on.
    pub fn extended_axis(&self, len: usize) -> impl Iterator<Item = Option<usize>> {
        let lead = self.lead() as isize;
        (0..len + self.footprint() - 1).map(move |sample| within(self.boundary, sample as isize - lead, len))
    }

    /// How many values of the footprint lie before the whole part of the source.
    pub(super) fn lead(&self) -> usize {
        self.order / 2 + self.margin()
    }
}

#[inline]
pub(super) fn within(boundary: Option<Boundary>, index: isize, len: usize) -> Option<usize> {
    boundary.map(|boundary| boundary.index(index, len)).or((0..len as isize).contains(&index).then_some(index as usize))
}

/// A smooth map, for images of one shape. Sources outside the image are moved to its edge.
#[derive(Debug)]
pub struct Sources<F> {
    /// `[rows, columns]`.
    pub shape: [usize; 2],
    /// How the sources are read.
    pub interpolation: Interpolation,
    /// `[row, column]`.
    pub centre: [f64; 2],
    /// Where a pixel comes from, both counted from the centre.
    pub seen_at: F,
}

impl<F: Fn([f64; 2]) -> [f64; 2]> Sources<F> {
    /// The source of a pixel. Its whole parts say which coefficients to read, and its fractions give their weights.
    #[inline]
    pub fn of(&self, [row, column]: [usize; 2]) -> [f32; 2] {
        // A spline of even order changes its taps halfway between two samples.
        let offset = if self.interpolation.order.is_multiple_of(2) { 0.5 } else { 0.0 };
        let seen = (self.seen_at)([row as f64 - self.centre[0], column as f64 - self.centre[1]]);
        let source = |axis: usize| (self.centre[axis] + seen[axis]).max(0.0).min((self.shape[axis] - 1) as f64);
        [source(0) as f32 + offset, source(1) as f32 + offset]
    }
}
