//! Where the flats show dust, or a flaw in the scintillator.

use ndarray::{Array2, ArrayView2, Zip};

use super::arrays::{Line, local_median, local_size, median_of, shifted};

/// The rows on each side that a row of blemishes depends on.
pub const BLEMISH_REACH: usize = 2;
/// The columns that a blemish is compared with. It may be up to half as wide.
const BACKGROUND: usize = 96;
/// The columns whose roughness it has to exceed, and by what factor.
const SURROUNDINGS: usize = 512;
const SIGNIFICANCE: f32 = 5.0;
/// A smaller share of the beam is no blemish.
const FAINTEST: f32 = 0.02;

/// For each pixel of the beam, how deep the blemish is that it lies in or beside, as attenuation, or else 0.
pub fn blemishes(beam: ArrayView2<'_, f32>) -> Array2<f32> {
    let mut depths = Array2::zeros(beam.dim());
    Zip::indexed(depths.rows_mut()).par_for_each(|row, mut depths| {
        // The median takes out the gains of single pixels.
        let smooth = median_of(square(beam, row)).mapv(|value| value.max(f32::MIN_POSITIVE).ln());
        let depth = (&smooth - local_median(smooth.view(), BACKGROUND)).abs();
        Zip::from(&mut depths).and(&depth).and(&local_size(depth.view(), SURROUNDINGS)).for_each(
            |to, &depth, usual| {
                *to = if depth > FAINTEST.max(SIGNIFICANCE * usual) { depth } else { 0.0 };
            },
        );
    });
    let mut widened = Array2::zeros(beam.dim());
    Zip::indexed(widened.rows_mut()).par_for_each(|row, mut widened| {
        square(depths.view(), row)
            .for_each(|line| widened.zip_mut_with(&line, |to: &mut f32, &depth| *to = to.max(depth)));
    });
    widened
}

/// A row, shifted to each place in a square of 3 x 3.
fn square(image: ArrayView2<'_, f32>, row: usize) -> impl ExactSizeIterator<Item = Line> {
    (0..9_usize).map(move |place| {
        shifted(image.row((row + place / 3).saturating_sub(1).min(image.nrows() - 1)), (place % 3) as isize - 1)
    })
}
