//! Making rows fit for comparing, whatever steps they have been through.

use httomo_api::{Context, Region};
use httomo_kernels::rank::{Ends, MedianFilter, Replace, Slab};
use httomo_kernels::simd::Level;
use ndarray::{Array2, Array3, Axis};

use crate::centres::finder::zero_non_finite;

/// A median across the columns, which removes zingers, dead pixels and narrow stripes.
const MEDIAN: [usize; 3] = [1, 1, 5];
/// Neither transmission nor attenuation is often above this, and counts nearly always are.
pub const LEAST_COUNTS: f32 = 16.0;
/// A pixel with less than this share of the bright ones' beam lies behind a slit.
const UNLIT: f32 = 0.05;

/// The dark and the beam in the rows that are compared, if the data still has their shape.
pub struct Input(Option<[Array2<f32>; 2]>);

impl Input {
    pub fn new(context: &Context<'_>, rows: &Region) -> Self {
        Self((context.scan.shape[1..] == context.scan.field_shape).then(|| {
            let [dark, flat] =
                [&context.fields.dark, &context.fields.flat].map(|field| field.select(Axis(0), &rows.slices));
            let beam = flat - &dark;
            [dark, beam]
        }))
    }

    /// The scratch of each thread.
    pub fn bytes_per_thread(rows: usize, columns: usize) -> usize {
        MedianFilter::bytes_per_thread(MEDIAN, [rows, columns])
    }

    /// Corrects `[view, row, column]` if it holds counts, and hides what is not the sample.
    pub fn clean(&self, mut values: Array3<f32>) -> Array3<f32> {
        if let Some([dark, beam]) = &self.0 {
            let bright = nearly_highest(beam.iter(), beam.len());
            if bright.min(nearly_highest(values.iter(), values.len())) > LEAST_COUNTS {
                values -= dark;
                values /= beam;
            }
            for (mut row, beam) in values.axis_iter_mut(Axis(1)).zip(beam.outer_iter()) {
                let is_lit = |&beam: &f32| beam > UNLIT * bright;
                let first = beam.iter().position(is_lit).unwrap_or(0);
                for mut line in row.outer_iter_mut() {
                    let mut last_lit = line[first];
                    line.zip_mut_with(
                        &beam,
                        |value, beam| if is_lit(beam) { last_lit = *value } else { *value = last_lit },
                    );
                }
            }
        }
        zero_non_finite(&mut values);
        let mut filtered = Array3::zeros(values.dim());
        let median = MedianFilter::new(Level::new(), MEDIAN, [Ends::Symmetric; 3], Replace::All);
        median.apply_f32(Slab { values: values.view(), first: 0 }, filtered.view_mut());
        filtered
    }
}

/// What a tenth of the values exceed, from a sample.
fn nearly_highest<'a>(values: impl Iterator<Item = &'a f32>, count: usize) -> f32 {
    let mut sample: Vec<f32> = values.step_by((count / 1000) | 1).copied().filter(|value| value.is_finite()).collect();
    sample.sort_unstable_by(f32::total_cmp);
    sample.get(sample.len() * 9 / 10).copied().unwrap_or_default()
}
