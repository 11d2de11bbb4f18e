//! A part of the sample that stays in place is round about the axis, so it shows on both sides. A defect does not.

use ndarray::Array1;

use super::arrays::{Line, shifted};

/// The share of a feature's height that makes something across the axis its mirror image.
const LIKENESS: f32 = 0.3;

#[derive(Clone, Copy)]
pub struct Mirror {
    pub axis: f64,
}

impl Mirror {
    /// How far a column is from the axis.
    pub fn distance(self, column: usize) -> f64 {
        (column as f64 - self.axis).abs()
    }

    /// The line as seen across the axis. It is 0 where that lies beyond the detector.
    pub fn image(self, line: &Line) -> Line {
        let last = line.len() - 1;
        Line::from_shape_fn(line.len(), |column| match 2.0 * self.axis - column as f64 {
            place if (0.0..=last as f64).contains(&place) => {
                let (before, share) = (place as usize, place.fract() as f32);
                line[before] + share * (line[last.min(before + 1)] - line[before])
            }
            _ => 0.0,
        })
    }

    /// Where a line has no mirror image, to within a column. Nearer to the axis than `core`, none is looked for.
    pub fn lacks_image(self, line: &Line, core: f64) -> Array1<bool> {
        let extreme = |pick: fn(f32, f32) -> f32| {
            let [left, right] = [-1, 1].map(|by| shifted(line.view(), by));
            self.image(&Line::from_shape_fn(line.len(), |at| pick(pick(left[at], right[at]), line[at])))
        };
        let (highest, lowest) = (extreme(f32::max), extreme(f32::min));
        Array1::from_shape_fn(line.len(), |at| {
            let image = if line[at] > 0.0 { highest[at] } else { -lowest[at] };
            image <= LIKENESS * line[at].abs() || self.distance(at) < core
        })
    }
}
