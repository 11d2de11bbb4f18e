//! HTTomo's three Paganin filters.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::fft::fast_length;
use httomo_kernels::phase::PaddedAxis;
use schemars::JsonSchema;
use serde::Deserialize;

use super::filter::{CITATION, LARGEST_PAD, PhaseFilter, decay, inclusive_frequency};

/// HTTomo's frequencies are this many times the physical ones.
const FREQUENCY_SCALE: f64 = 2.0;

/// Single-distance phase retrieval for a sample of one material.
///
/// It takes the negative logarithm itself, so no `minus_log` should follow. As in HTTomo,
/// `ratio_delta_beta` acts four times as strongly as in Paganin's formula.
#[derive(Deserialize, JsonSchema)]
pub struct Paganin {
    #[serde(flatten)]
    beam: Beam,
    /// How far the edges are repeated: to the next power of two above the size, to the next length
    /// with no prime factor over 7 (which adds little or nothing), or by `pad_x_y`.
    #[schemars(extend("default" = "next_power_of_2"))]
    calculate_padding_value_method: Padding,
    /// For `use_pad_x_y`: the columns and the rows to add on each side.
    #[schemars(inner(range(max = LARGEST_PAD)), extend("x-unit" = "pixels"))]
    pad_x_y: Option<[usize; 2]>,
}

#[derive(Deserialize, JsonSchema)]
struct Beam {
    /// The size of a pixel at the sample.
    #[schemars(extend("default" = 1.28, "exclusiveMinimum" = 0, "x-unit" = "µm"))]
    pixel_size: f64,
    /// From the sample to the detector.
    #[schemars(range(min = 0), extend("default" = 1.0, "x-unit" = "m"))]
    distance: f64,
    /// The energy of the beam.
    #[schemars(extend("default" = 53.0, "exclusiveMinimum" = 0, "x-unit" = "keV"))]
    energy: f64,
    /// The material's δ/β. A larger value smooths more, and 0 not at all.
    #[schemars(range(min = 0), extend("default" = 250))]
    ratio_delta_beta: f64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
enum Padding {
    #[serde(rename = "next_power_of_2")]
    PowerOfTwo,
    #[serde(rename = "next_fast_length")]
    FastLength,
    #[serde(rename = "use_pad_x_y")]
    Given,
}

impl Beam {
    /// By Paganin's formula, in pixels.
    fn decay(&self) -> f64 {
        decay(self.pixel_size, self.distance, self.energy, self.ratio_delta_beta)
    }
}

/// An even size gets the same on both sides, even if that falls one short.
fn padded_towards(len: usize, target: usize) -> PaddedAxis {
    let added = target - len;
    PaddedAxis { len, edges: [added / 2, if len.is_multiple_of(2) { added / 2 } else { added - added / 2 }] }
}

fn padded_to_power_of_two(scan: &Scan) -> [PaddedAxis; 2] {
    [scan.shape[1], scan.shape[2]].map(|len| padded_towards(len, (len + 1).next_power_of_two()))
}

impl Paganin {
    fn filter(&self, scan: &Scan) -> Result<PhaseFilter> {
        let [_, rows, columns] = scan.shape;
        let axes = match (self.calculate_padding_value_method, self.pad_x_y) {
            (Padding::PowerOfTwo, _) => padded_to_power_of_two(scan),
            (Padding::FastLength, _) => [rows, columns].map(|len| padded_towards(len, fast_length(len))),
            (Padding::Given, Some([x, y])) => {
                [PaddedAxis { len: rows, edges: [y; 2] }, PaddedAxis { len: columns, edges: [x; 2] }]
            }
            (Padding::Given, None) => {
                return Err(Error::parameter("pad_x_y", "use_pad_x_y needs it, as [columns, rows]"));
            }
        };
        Ok(PhaseFilter {
            decay: FREQUENCY_SCALE * self.beam.decay(),
            aspect: 1.0,
            axes,
            minus_log: true,
            frequency: inclusive_frequency,
            shape: None,
        })
    }
}

impl Method for Paganin {
    fn info() -> Info {
        Info::new("paganin_filter", &["httomolibgpu.prep.phase"])
            .gives(Quantity::Attenuation)
            .pattern(Pattern::Projection)
            .cites(CITATION)
            .examples(&[
                "{}",
                r#"{"calculate_padding_value_method": "next_fast_length", "ratio_delta_beta": 0}"#,
                r#"{"calculate_padding_value_method": "use_pad_x_y", "pad_x_y": [4, 3]}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let description = self.filter(input)?.describe(input)?;
        Ok(if self.pad_x_y.is_some() && self.calculate_padding_value_method != Padding::Given {
            description.notice("`pad_x_y` has no effect unless `calculate_padding_value_method` is use_pad_x_y")
        } else {
            description
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.filter(context.scan)?.role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.filter(context.scan)?.device_role(target)
    }
}

/// Single-distance phase retrieval, with `ratio_delta_beta` as strong as in Savu and in Paganin's formula.
///
/// It takes the negative logarithm itself, so no `minus_log` should follow. The edges are repeated to
/// the next power of two above the size.
#[derive(Deserialize, JsonSchema)]
pub struct SavuPaganin {
    #[serde(flatten)]
    beam: Beam,
}

impl SavuPaganin {
    fn filter(&self, scan: &Scan) -> PhaseFilter {
        PhaseFilter {
            decay: self.beam.decay(),
            aspect: 1.0,
            axes: padded_to_power_of_two(scan),
            minus_log: true,
            frequency: inclusive_frequency,
            shape: None,
        }
    }
}

impl Method for SavuPaganin {
    fn info() -> Info {
        Info::new("paganin_filter_savu_legacy", &["httomolibgpu.prep.phase"])
            .gives(Quantity::Attenuation)
            .pattern(Pattern::Projection)
            .cites(CITATION)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.filter(input).describe(input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.filter(context.scan).role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.filter(context.scan).device_role(target)
    }
}

/// Single-distance phase retrieval, with lengths in centimetres and `alpha` in place of δ/β.
///
/// It takes the negative logarithm itself, so no `minus_log` should follow. The edges are repeated to
/// the next power of two above the size.
#[derive(Deserialize, JsonSchema)]
pub struct CpuPaganin {
    /// The size of a pixel at the sample.
    #[schemars(extend("default" = 1e-4, "exclusiveMinimum" = 0, "x-unit" = "cm"))]
    pixel_size: f64,
    /// From the sample to the detector.
    #[schemars(range(min = 0), extend("default" = 50.0, "x-unit" = "cm"))]
    dist: f64,
    /// The energy of the beam.
    #[schemars(extend("default" = 53.0, "exclusiveMinimum" = 0, "x-unit" = "keV"))]
    energy: f64,
    /// The inverse of httomolibgpu's `ratio_delta_beta`. A smaller value smooths more.
    #[schemars(extend("default" = 1e-3, "exclusiveMinimum" = 0))]
    alpha: f64,
}

impl CpuPaganin {
    fn filter(&self, scan: &Scan) -> PhaseFilter {
        let Self { pixel_size, dist, energy, alpha } = *self;
        let beam = Beam { pixel_size: pixel_size * 1e4, distance: dist / 100.0, energy, ratio_delta_beta: 1.0 / alpha };
        PhaseFilter {
            decay: FREQUENCY_SCALE * beam.decay(),
            aspect: 1.0,
            axes: padded_to_power_of_two(scan),
            minus_log: true,
            frequency: inclusive_frequency,
            shape: None,
        }
    }
}

impl Method for CpuPaganin {
    fn info() -> Info {
        Info::new("paganin_filter", &["httomolib.prep.phase"])
            .gives(Quantity::Attenuation)
            .pattern(Pattern::Projection)
            .cites(CITATION)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.filter(input).describe(input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.filter(context.scan).role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.filter(context.scan).device_role(target)
    }
}
