//! Making lines fit for comparing, whatever steps they have been through.

use httomo_api::{Context, Quantity, Scan};
use httomo_kernels::rank::{Ends, MedianFilter, Replace, Slab};
use httomo_kernels::simd::Level;
use ndarray::{Array2, Array3, Axis};

use super::picks::Picks;
use crate::centres::finder::zero_non_finite;
use crate::correction::flat_field::has_flats;

/// A median across the columns, which removes zingers, dead pixels and narrow stripes.
const MEDIAN: [usize; 3] = [1, 1, 5];
/// Neither transmission nor attenuation is often above this, and counts nearly always are.
pub const LEAST_COUNTS: f32 = 16.0;
/// A pixel with less than this share of the bright ones' beam lies behind a slit.
const UNLIT: f32 = 0.05;
/// The share of the beam that is added before the logarithm, which would otherwise magnify the noise of opaque parts.
const PEDESTAL: f32 = 0.05;

/// What is known of the lines that are compared.
pub struct Input {
    /// Their dark, and their beam if there are flats. None if the data no longer has the shape of those.
    fields: Option<(Array2<f32>, Option<Array2<f32>>)>,
    quantity: Option<Quantity>,
    is_intensity: bool,
}

impl Input {
    pub fn new(context: &Context<'_>, picks: &Picks) -> Self {
        let fields = (context.scan.shape[1..] == context.scan.field_shape).then(|| {
            let dark = picks.of_frame(context.fields.dark.view());
            let beam = has_flats(context.fields).then(|| picks.of_frame(context.fields.flat.view()) - &dark);
            (dark, beam)
        });
        Self { fields, ..Self::corrected(context.scan) }
    }

    /// For lines that need no dark and flat.
    pub fn corrected(scan: &Scan) -> Self {
        Self { fields: None, quantity: scan.quantity, is_intensity: scan.is_intensity() }
    }

    /// The scratch of each thread.
    pub fn bytes_per_thread(rows: usize, columns: usize) -> usize {
        MedianFilter::bytes_per_thread(MEDIAN, [rows, columns])
    }

    /// Turns `[view, row, column]` into attenuation, as far as it can tell what they are, and hides what is not the sample.
    /// In transmission, the sample's outline would outweigh all that lies behind it.
    pub fn attenuation(&self, mut values: Array3<f32>) -> Array3<f32> {
        let mut is_intensity = self.is_intensity;
        match &self.fields {
            Some((dark, Some(beam))) => {
                let bright = nearly_highest(beam.iter(), beam.len());
                let looks_raw = || bright.min(nearly_highest(values.iter(), values.len())) > LEAST_COUNTS;
                if self.quantity.map_or_else(looks_raw, |quantity| quantity == Quantity::Counts) {
                    values -= dark;
                    values /= beam;
                    is_intensity = true;
                }
                hide_unlit(&mut values, beam, UNLIT * bright);
            }
            Some((dark, None)) if self.quantity == Some(Quantity::Counts) => values -= dark,
            _ => {}
        }
        zero_non_finite(&mut values);
        let pedestal = PEDESTAL * nearly_highest(values.iter(), values.len());
        if is_intensity && pedestal > 0.0 {
            values.par_mapv_inplace(|value| -(value.max(0.0) + pedestal).ln());
        }
        values
    }
}

/// Repeats the last lit pixel of each line over those that have no more than `least` of the beam.
fn hide_unlit(values: &mut Array3<f32>, beam: &Array2<f32>, least: f32) {
    for (mut row, beam) in values.axis_iter_mut(Axis(1)).zip(beam.outer_iter()) {
        let first = beam.iter().position(|&beam| beam > least).unwrap_or(0);
        for mut line in row.outer_iter_mut() {
            let mut last_lit = line[first];
            line.zip_mut_with(&beam, |value, &beam| if beam > least { last_lit = *value } else { *value = last_lit });
        }
    }
}

pub fn without_outliers(values: Array3<f32>) -> Array3<f32> {
    let values = if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned() };
    let mut filtered = Array3::zeros(values.dim());
    let median = MedianFilter::new(Level::new(), MEDIAN, [Ends::Symmetric; 3], Replace::All);
    median.apply_f32(Slab { values: values.view(), first: 0 }, filtered.view_mut());
    filtered
}

/// What a tenth of the values exceed, from a sample.
fn nearly_highest<'a>(values: impl Iterator<Item = &'a f32>, count: usize) -> f32 {
    let mut sample: Vec<f32> = values.step_by((count / 1000) | 1).copied().filter(|value| value.is_finite()).collect();
    sample.sort_unstable_by(f32::total_cmp);
    sample.get(sample.len() * 9 / 10).copied().unwrap_or_default()
}
