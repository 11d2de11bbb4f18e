//! Turning counts into transmission under a beam that changes from projection to projection.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Zip, s};

use super::Counts;

/// The beam of one projection: a weighted sum of two flats, each less the dark.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Blend {
    /// Which flats.
    pub flats: [usize; 2],
    /// How much of each.
    pub weights: [f32; 2],
}

/// `(counts - dark) / beam`, or 1 where there is no beam. All lines are contiguous.
#[derive(Debug, Clone, Copy)]
pub struct DriftingBeam<'a> {
    /// The rows of the dark that the counts have.
    pub dark: ArrayView2<'a, f32>,
    /// The same rows of each flat.
    pub flats: &'a [ArrayView2<'a, f32>],
    /// One for each projection of the counts.
    pub blends: &'a [Blend],
    /// The smallest result.
    pub floor: f32,
}

impl DriftingBeam<'_> {
    /// Corrects `counts`.
    pub fn apply(&self, level: Level, counts: Counts<'_>, output: ArrayViewMut3<'_, f32>) {
        match counts {
            Counts::U16(counts) => self.apply_to(level, counts, output),
            Counts::F32(counts) => self.apply_to(level, counts, output),
        }
    }

    fn apply_to<T: Copy + Into<f32> + Sync>(
        &self,
        level: Level,
        counts: ArrayView3<'_, T>,
        mut output: ArrayViewMut3<'_, f32>,
    ) {
        const CONTIGUOUS: &str = "lines are contiguous";
        Zip::indexed(output.rows_mut()).par_for_each(|(angle, row), output| {
            let Blend { flats: [earlier, later], weights } = self.blends[angle];
            let fields = [&self.dark, &self.flats[earlier], &self.flats[later]]
                .map(|field| field.row(row).to_slice().expect(CONTIGUOUS));
            let counts = counts.slice(s![angle, row, ..]).to_slice().expect(CONTIGUOUS);
            let output = output.into_slice().expect(CONTIGUOUS);
            dispatch!(level, simd => correct_line(simd, counts, fields, weights, self.floor, output));
        });
    }
}

#[simd]
fn correct_line<S: Simd, T: Copy + Into<f32>>(
    _: S,
    counts: &[T],
    [dark, earlier, later]: [&[f32]; 3],
    weights: [f32; 2],
    floor: f32,
    output: &mut [f32],
) {
    for ((((output, &count), dark), earlier), later) in output.iter_mut().zip(counts).zip(dark).zip(earlier).zip(later)
    {
        let beam = weights[0] * (earlier - dark) + weights[1] * (later - dark);
        // Comparisons that a NaN fails, so that it reaches the host's check.
        let value = if beam <= 0.0 { 1.0 } else { (count.into() - dark) / beam };
        *output = if value < floor { floor } else { value };
    }
}
