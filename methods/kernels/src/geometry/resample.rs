//! Reading images on another rectangular grid.

use ndarray::{ArrayView3, ArrayViewMut3, Zip, s};

use super::{line, line_mut};

/// Where one output sample lies on an axis of the input.
#[derive(Debug, Clone, Copy)]
pub struct Tap {
    /// The sample at or before it.
    pub index: u32,
    /// The weight of the next sample, which must exist unless this is 0.
    pub fraction: f32,
}

impl Tap {
    fn pair(self) -> [usize; 2] {
        [self.index as usize, self.index as usize + usize::from(self.fraction > 0.0)]
    }

    fn mix(self, [this, next]: [f32; 2]) -> f32 {
        this + (next - this) * self.fraction
    }
}

/// Interpolates each slice of `[slice, line, column]` linearly, at the taps for lines and for
/// columns. Samples past the last tap become 0.
pub fn resample([lines, columns]: &[Vec<Tap>; 2], input: ArrayView3<'_, f32>, mut output: ArrayViewMut3<'_, f32>) {
    Zip::indexed(output.rows_mut()).par_for_each(|(slice, index), output| {
        let output = line_mut(output);
        let Some(down) = lines.get(index) else { return output.fill(0.0) };
        let [upper, lower] = down.pair().map(|index| line(input.slice(s![slice, index, ..])));
        for (output, across) in output.iter_mut().zip(columns) {
            *output = across.mix(across.pair().map(|column| down.mix([upper[column], lower[column]])));
        }
        output[columns.len()..].fill(0.0);
    });
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, array};

    use super::*;

    #[test]
    fn keeps_a_plane_and_zeroes_what_lies_beyond() {
        let input = Array3::from_shape_fn([1, 2, 3], |(_, line, column)| (1 + 8 * line + 2 * column) as f32);
        let tap = |index, fraction| Tap { index, fraction };
        let mut output = Array3::ones([1, 3, 3]);
        resample(&[vec![tap(0, 0.25), tap(1, 0.0)], vec![tap(0, 0.5), tap(2, 0.0)]], input.view(), output.view_mut());
        assert_eq!(output, array![[[4.0, 7.0, 0.0], [10.0, 13.0, 0.0], [0.0, 0.0, 0.0]]]);
    }
}
