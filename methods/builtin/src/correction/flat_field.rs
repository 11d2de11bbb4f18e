//! Dark and flat correction.

use std::ops::Range;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::pixel::FieldCorrection;
use httomo_kernels::pixel::{Counts, FlatField};
use httomo_kernels::simd::Level;
use ndarray::{ArcArray2, s};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::geometry::counts_or_floats;

/// What HTTomo clips at when no bound is given.
const NO_BOUND: f32 = 1e12;

/// Turns counts into transmission: `(data - dark) / (flat - dark)`, with the means of the scan's
/// darks and flats.
///
/// Where the flat does not exceed the dark, the divisor is 1e-7. It must come before any step that
/// changes the size of the projections.
#[derive(Deserialize, JsonSchema)]
pub struct DarkFlatFieldCorrection {
    /// Multiplies the flat, for flats taken with another exposure.
    #[schemars(extend("default" = 1.0, "exclusiveMinimum" = 0))]
    flats_multiplier: f32,
    /// Multiplies the dark.
    #[schemars(range(min = 0), extend("default" = 1.0))]
    darks_multiplier: f32,
    /// Larger results are set to this.
    upper_bound: Option<f32>,
    /// Smaller results are set to this.
    lower_bound: Option<f32>,
    /// Whether to warn when half or more of the results lie on a bound.
    #[schemars(extend("default" = false))]
    clipping_warning: bool,
}

impl DarkFlatFieldCorrection {
    fn kernel(&self) -> FlatField {
        FlatField {
            dark_scale: self.darks_multiplier,
            flat_scale: self.flats_multiplier,
            least_beam: 1e-7,
            upper: self.upper_bound.unwrap_or(NO_BOUND),
            lower: self.lower_bound.unwrap_or(-NO_BOUND),
        }
    }
}

impl Method for DarkFlatFieldCorrection {
    fn info() -> Info {
        Info::new("dark_flat_field_correction", &["httomolibgpu.prep.normalize"])
            .fields(Use::Required)
            .pattern(Pattern::Projection)
            .examples(&[r#"{"flats_multiplier": 1.1, "upper_bound": 0.85, "lower_bound": 0.5}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let FlatField { upper, lower, .. } = self.kernel();
        if lower >= upper {
            let name = if self.lower_bound.is_some() { "lower_bound" } else { "upper_bound" };
            let problem = format!("the lower bound, {lower}, must be less than the upper bound, {upper}");
            return Err(Error::parameter(name, problem));
        }
        let levelling = Levelling { factor: self.flats_multiplier != 1.0, ..Levelling::default() };
        let description = describe(input)?.levelling(levelling).on_device(|_| FieldCorrection::form(input.field_shape));
        Ok(match self.clipping_warning {
            true => description.watch([lower, upper], "were clipped to `lower_bound` or `upper_bound`"),
            false => description,
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(correct(self.kernel(), context.fields))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        correct_on_device(self.kernel(), context.fields, target)
    }
}

/// Turns counts into transmission: `(data - dark) / (flat - dark)`, with the means of the scan's
/// darks and flats.
///
/// Where the flat does not exceed the dark, the divisor is 1e-6. It must come before any step that
/// changes the size of the projections.
#[derive(Deserialize, JsonSchema)]
pub struct Normalize {
    /// Larger results are set to this.
    cutoff: Option<f32>,
    /// Has no effect, as in HTTomo: the darks and flats are reduced to their means on loading.
    #[schemars(extend("default" = "mean"))]
    averaging: Averaging,
}

/// How several frames become one.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Averaging {
    Mean,
    Median,
}

impl Normalize {
    fn kernel(&self) -> FlatField {
        let upper = self.cutoff.unwrap_or(f32::INFINITY);
        FlatField { dark_scale: 1.0, flat_scale: 1.0, least_beam: 1e-6, upper, lower: f32::NEG_INFINITY }
    }
}

impl Method for Normalize {
    fn info() -> Info {
        Info::new("normalize", &["tomopy.prep.normalize"]).fields(Use::Required).pattern(Pattern::Projection)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let description = describe(input)?.on_device(|_| FieldCorrection::form(input.field_shape));
        Ok(match self.averaging {
            Averaging::Mean => description,
            Averaging::Median => description
                .notice("`averaging: median` has no effect: darks and flats are reduced to their means on loading"),
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(correct(self.kernel(), context.fields))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        correct_on_device(self.kernel(), context.fields, target)
    }
}

/// A correction, which needs projections of the size of the dark and flat.
pub fn describe(input: &Scan) -> Result<Description> {
    let ([_, rows, columns], [field_rows, field_columns]) = (input.shape, input.field_shape);
    if [rows, columns] != input.field_shape {
        return Err(Error::new(format!(
            "the projections are now {rows} x {columns}, but the dark and flat are {field_rows} x {field_columns}; \
             move the correction before the step that blends, stitches or resizes them"
        )));
    }
    Ok(from_counts(counts_or_floats(input).dtype(DataType::F32).any_cut(|_| Cut::default())))
}

/// Says that counts become transmission.
pub fn from_counts(mut description: Description) -> Description {
    if description.output.quantity == Some(Quantity::Counts) {
        description.output.quantity = Some(Quantity::Transmission);
    }
    description
}

/// A scan without flats has ones in their place.
pub fn has_flats(fields: &Fields) -> bool {
    fields.flat.iter().any(|&value| value != 1.0)
}

/// A dark or a flat as the kernels take it.
pub fn contiguous(field: &ArcArray2<f32>) -> ArcArray2<f32> {
    if field.is_standard_layout() { field.clone() } else { field.as_standard_layout().into_owned().into_shared() }
}

/// The projections or the rows that a block has part of.
pub fn span(place: &Place, pattern: Pattern) -> Range<usize> {
    if place.pattern == pattern { place.slices.clone() } else { 0..place.whole[pattern.axis()] }
}

/// The input of a correction.
pub fn counts<'a>(input: &Block<'a>) -> Result<Counts<'a>> {
    Ok(if input.place.dtype == DataType::U16 { Counts::U16(input.view()?) } else { Counts::F32(input.view()?) })
}

fn correct_on_device(kernel: FlatField, fields: &Fields, target: DeviceContext<'_>) -> Result<Role> {
    Ok(Role::DeviceMap(Box::new(FieldCorrection::new(target.device, kernel, fields.dark.view(), fields.flat.view())?)))
}

fn correct(kernel: FlatField, fields: &Fields) -> Role {
    let [dark, flat] = [&fields.dark, &fields.flat].map(contiguous);
    let level = Level::new();
    Role::map(move |input, output| {
        let (rows, counts) = (span(&input.place, Pattern::Sinogram), counts(&input)?);
        kernel.apply(level, counts, dark.slice(s![rows.clone(), ..]), flat.slice(s![rows, ..]), output.view()?);
        Ok(())
    })
}
