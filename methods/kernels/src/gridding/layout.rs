//! What a reconstruction is asked for, and the lengths that follow from it.

use std::ops::Range;

use crate::fft::{best_length, fast_length};

/// How much finer the frequency grid is than the image needs.
const OVERSAMPLING: f64 = 1.4;
const SMALLEST_GRID: usize = 16;

/// Pixel `[i, j]` is seen at angle θ on column `centre + (j - axis[1]) cos θ - (i - axis[0]) sin θ`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Geometry {
    /// The width of a sinogram.
    pub columns: usize,
    /// The column of the rotation axis.
    pub centre: f64,
    /// The rows and columns of the image.
    pub shape: [usize; 2],
    /// Where the axis lands in the image, within a few pixels of its middle.
    pub axis: [f64; 2],
    /// Pixels outside it are 0.
    pub mask: Option<Disc>,
}

/// A disc in an image.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Disc {
    /// Its row and column.
    pub middle: [f64; 2],
    /// In pixels. The rim is inside.
    pub radius: f64,
}

impl Disc {
    /// The columns that lie inside it, in one row of an image of `width`.
    pub fn inside(&self, row: usize, width: usize) -> Range<usize> {
        let squared = self.radius.powi(2) - (row as f64 - self.middle[0]).powi(2);
        if squared < 0.0 {
            return 0..0;
        }
        let [start, end] = [(self.middle[1] - squared.sqrt()).ceil(), (self.middle[1] + squared.sqrt()).floor() + 1.0]
            .map(|column| (column as usize).min(width));
        start..end
    }

    /// Zeroes what lies outside it in one row of an image.
    pub fn clear_outside(&self, row: usize, values: &mut [f32]) {
        let inside = self.inside(row, values.len());
        values[..inside.start].fill(0.0);
        values[inside.end..].fill(0.0);
    }
}

impl Geometry {
    /// From the axis to the furthest pixel within the mask.
    pub fn reach(&self) -> f64 {
        let [down, across] =
            [0, 1].map(|along| self.axis[along].max((self.shape[along] - 1) as f64 - self.axis[along]));
        let rim = |disc: Disc| disc.radius + (disc.middle[0] - self.axis[0]).hypot(disc.middle[1] - self.axis[1]);
        self.mask.map_or(f64::INFINITY, rim).min(down.hypot(across))
    }

    /// The columns that those pixels are seen on.
    pub fn seen(&self) -> Range<isize> {
        self.columns_within(self.reach())
    }

    /// The columns that cover this distance on both sides of the axis.
    pub fn columns_within(&self, reach: f64) -> Range<isize> {
        (self.centre - reach).floor() as isize..(self.centre + reach).ceil() as isize + 1
    }

    /// From the axis to the pixel that the grid's transform takes as its origin.
    pub fn origin(&self) -> [f64; 2] {
        [0, 1].map(|along| (self.shape[along] / 2) as f64 - self.axis[along])
    }

    pub(super) fn side(&self) -> usize {
        self.shape[0].max(self.shape[1])
    }

    /// The side of the frequency grid, which is a multiple of 4.
    pub fn grid(&self) -> usize {
        best_length(((OVERSAMPLING * self.side() as f64) as usize).max(SMALLEST_GRID))
    }
}

/// How each row of a sinogram becomes the function that is back-projected.
#[derive(Debug, Clone, PartialEq)]
pub struct Filtering {
    /// How often the first and the last column are repeated. Zeros fill the rest of the period.
    pub edges: [usize; 2],
    /// The length of the circular convolution: at least that of the row with its edges.
    pub period: usize,
    /// The columns of the result that are used: at least one, and at most a period.
    pub kept: Range<isize>,
    /// Whether they repeat on both sides. Otherwise zeros surround them.
    pub repeats: bool,
    /// Whether to damp frequencies as linear interpolation between columns does.
    pub linear: bool,
}

impl Filtering {
    /// The period of what is back-projected: long enough that no pixel sees an unwanted repeat.
    pub fn projected_period(&self, geometry: &Geometry) -> usize {
        if self.repeats {
            return self.kept.len();
        }
        let seen = geometry.seen();
        let clear = (self.kept.end - seen.start).max(seen.end - self.kept.start).max(0);
        fast_length(self.kept.len().max(clear as usize))
    }
}
