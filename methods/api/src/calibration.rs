use serde::{Deserialize, Serialize};

use crate::{Description, Scan};

/// What the indices and the values of the data stand for, as far as the steps so far have said.
/// A step that changes the length of an axis or the values, and says nothing, makes them unknown.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Calibration {
    /// By axis, the distance between neighbours in loaded pixels.
    pub spacing: [Option<f64>; 3],
    /// How many loaded pixels the first row lies below the [`origin`](Scan::origin).
    pub row_shift: f64,
    /// For integers that were floats, the `[slope, offset]` of `float = slope * integer + offset`.
    pub scale: Option<[f64; 2]>,
}

impl Default for Calibration {
    /// That of projections as loaded.
    fn default() -> Self {
        Self { spacing: [None, Some(1.0), Some(1.0)], row_shift: 0.0, scale: None }
    }
}

impl Description {
    /// Says that sample `i` of an axis lies at `first + i * step` in the input. It follows
    /// [`shape`](Self::shape).
    pub fn sampled(mut self, input: &Scan, axis: usize, first: f64, step: f64) -> Self {
        let (before, after) = (input.calibration, &mut self.output.calibration);
        after.spacing[axis] = before.spacing[axis].map(|spacing| spacing * step).filter(|&spacing| spacing > 0.0);
        if axis == 1 {
            after.row_shift = before.row_shift + first * before.spacing[1].unwrap_or(0.0);
        }
        self
    }

    /// Says that an integer which it gives stands for the input's `slope * integer + offset`.
    pub fn quantised(mut self, input: &Scan, slope: f64, offset: f64) -> Self {
        let [outer_slope, outer_offset] = input.calibration.scale.unwrap_or([1.0, 0.0]);
        self.output.calibration.scale = Some([outer_slope * slope, outer_slope * offset + outer_offset]);
        self
    }
}
