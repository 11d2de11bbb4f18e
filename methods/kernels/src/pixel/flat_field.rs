//! Turning counts into transmission.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::parallel::prelude::*;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis};

/// How many projections share one row of the dark and flat while it is in cache.
const ANGLES_PER_JOB: usize = 32;

/// Projections as `[angle, row, column]`, with contiguous lines.
#[derive(Debug, Clone, Copy)]
pub enum Counts<'a> {
    /// As most detectors give them.
    U16(ArrayView3<'a, u16>),
    /// Any other type, converted.
    F32(ArrayView3<'a, f32>),
}

/// `(counts - dark) / (flat - dark)`, with limits.
#[derive(Debug, Clone, Copy)]
pub struct FlatField {
    /// Multiplies the dark.
    pub dark_scale: f32,
    /// Multiplies the flat.
    pub flat_scale: f32,
    /// The least that `flat - dark` counts as.
    pub least_beam: f32,
    /// The largest result.
    pub upper: f32,
    /// The smallest result. It is applied after `upper`.
    pub lower: f32,
}

impl FlatField {
    /// Corrects `counts`, given the same rows of the dark and the flat. All lines are contiguous.
    pub fn apply(
        &self,
        level: Level,
        counts: Counts<'_>,
        dark: ArrayView2<'_, f32>,
        flat: ArrayView2<'_, f32>,
        output: ArrayViewMut3<'_, f32>,
    ) {
        match counts {
            Counts::U16(counts) => self.apply_to(level, counts, dark, flat, output),
            Counts::F32(counts) => self.apply_to(level, counts, dark, flat, output),
        }
    }

    fn apply_to<T: Copy + Into<f32> + Sync>(
        &self,
        level: Level,
        counts: ArrayView3<'_, T>,
        dark: ArrayView2<'_, f32>,
        flat: ArrayView2<'_, f32>,
        mut output: ArrayViewMut3<'_, f32>,
    ) {
        const CONTIGUOUS: &str = "lines are contiguous";
        output.axis_iter_mut(Axis(1)).into_par_iter().enumerate().for_each(|(row, mut sinogram)| {
            let [dark, flat] = [dark.row(row), flat.row(row)].map(|line| line.to_slice().expect(CONTIGUOUS));
            let counts = counts.index_axis(Axis(1), row);
            let jobs = sinogram.axis_chunks_iter_mut(Axis(0), ANGLES_PER_JOB).into_par_iter();
            jobs.zip(counts.axis_chunks_iter(Axis(0), ANGLES_PER_JOB)).for_each(|(mut output, counts)| {
                for (output, counts) in output.outer_iter_mut().zip(counts.outer_iter()) {
                    let (output, counts) =
                        (output.into_slice().expect(CONTIGUOUS), counts.to_slice().expect(CONTIGUOUS));
                    dispatch!(level, simd => correct_line(simd, *self, counts, dark, flat, output));
                }
            });
        });
    }
}

#[simd]
fn correct_line<S: Simd, T: Copy + Into<f32>>(
    _: S,
    field: FlatField,
    counts: &[T],
    dark: &[f32],
    flat: &[f32],
    output: &mut [f32],
) {
    // Comparisons rather than `min` and `max`, which would hide a NaN from the host's check.
    for (((output, &count), dark), flat) in output.iter_mut().zip(counts).zip(dark).zip(flat) {
        let dark = dark * field.dark_scale;
        let beam = flat * field.flat_scale - dark;
        let value = (count.into() - dark) / if beam < field.least_beam { field.least_beam } else { beam };
        let value = if value > field.upper { field.upper } else { value };
        *output = if value < field.lower { field.lower } else { value };
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Array3};

    use super::*;
    use crate::simd::levels;

    #[test]
    fn follows_the_formula_for_both_types() {
        let field = FlatField { dark_scale: 2.0, flat_scale: 1.5, least_beam: 1e-3, upper: 3.0, lower: 0.25 };
        let counts = Array3::from_shape_fn([35, 2, 71], |(angle, row, column)| (angle * 9 + row * 5 + column) as u16);
        let floats = counts.mapv(f32::from);
        let dark = Array2::from_shape_fn([2, 71], |(row, column)| (row + column % 7) as f32);
        let flat = Array2::from_shape_fn([2, 71], |(row, column)| (row + 3 * (column % 50)) as f32);
        for level in levels() {
            for input in [Counts::U16(counts.view()), Counts::F32(floats.view())] {
                let mut output = Array3::zeros(counts.dim());
                field.apply(level, input, dark.view(), flat.view(), output.view_mut());
                for ((angle, row, column), &got) in output.indexed_iter() {
                    let dark = 2.0 * dark[[row, column]];
                    let beam = (1.5 * flat[[row, column]] - dark).max(1e-3);
                    assert_eq!(got, ((floats[[angle, row, column]] - dark) / beam).clamp(0.25, 3.0));
                }
            }
        }
    }
}
