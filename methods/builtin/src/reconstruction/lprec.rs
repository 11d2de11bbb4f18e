//! ToMoBAR's Fourier reconstruction.

use std::f64::consts::PI;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::gridding::{Filtering, Geometry, Window};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Fbp, Frame, Framing};

/// The quadrature weights that stand in for the ramp's first bins.
const LOW_BINS: [f64; 20] = [
    0.129, 1.060, 2.008, 2.559, 5.326, 2.750, 8.544, 4.986, 9.134, 8.537, 10.154, 10.927, 12.081, 12.877, 14.164,
    14.831, 16.128, 16.932, 18.024, 18.995,
];

/// Filtered back-projection by Fourier gridding, of rows whose ends are repeated far out.
///
/// It keeps HTTomo's scale, 8/π (about 2.55) times the attenuation per pixel, and puts the axis on
/// pixel `recon_size // 2`. Unlike in HTTomo, neighbouring slices do not leak into each other, and an odd
/// width behaves as an even one does.
#[derive(Deserialize, JsonSchema)]
pub struct LpRec {
    #[serde(flatten)]
    framing: Framing,
    /// The window of the ramp filter.
    #[schemars(extend("default" = "shepp"))]
    filter_type: LpRecFilter,
    /// Despite its name, a gain: it multiplies the result.
    #[schemars(extend("default" = 1.0, "exclusiveMinimum" = 0))]
    filter_freq_cutoff: f64,
    /// Whether rows are filtered at the power of two that holds three detector widths, or else at four widths.
    #[schemars(extend("default" = true))]
    power_of_2_oversampling: Option<bool>,
    /// Whether filtered rows are kept out to the next power of two, if the padded detector is within a tenth of it.
    #[schemars(extend("default" = false))]
    power_of_2_cropping: Option<bool>,
    /// Has no effect, since the plan bounds the memory.
    min_mem_usage_filter: Option<bool>,
    /// Has no effect, since the plan bounds the memory.
    min_mem_usage_ifft2: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LpRecFilter {
    Ramp,
    Shepp,
    Cosine,
    Cosine2,
    Hamming,
    Hann,
    Parzen,
}

impl Method for LpRec {
    fn info() -> Info {
        Info::new("LPRec3d_tomobar", &["httomolibgpu.recon.algorithm"])
            .reconstruction()
            .cites("Andersson, Carlsson and Nikitin (2016), Fast algorithms and efficient GPU implementations for the Radon transform and the back-projection operator represented as convolution operators, SIAM J. Imaging Sci. 9, 637")
            .examples(&[
                r#"{"center": 77}"#,
                r#"{"center": 77, "detector_pad": 4, "filter_type": "parzen", "recon_size": 45}"#,
                r#"{"center": 77, "detector_pad": 45, "power_of_2_oversampling": false, "power_of_2_cropping": true}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let mut description = self.fbp(input)?.describe(input)?;
        for (name, value) in
            [("min_mem_usage_filter", self.min_mem_usage_filter), ("min_mem_usage_ifft2", self.min_mem_usage_ifft2)]
        {
            if value.is_some() {
                description = description.notice(format!("`{name}` has no effect; --max-memory bounds the memory"));
            }
        }
        Ok(description)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.fbp(context.scan)?.role(context.scan))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.fbp(context.scan)?.device_role(context.scan, target)
    }
}

impl LpRec {
    fn fbp(&self, scan: &Scan) -> Result<Fbp> {
        let frame = self.framing.resolve(scan)?;
        if frame.size > frame.padded() {
            let problem = format!(
                "{} is more than the {} columns of the padded detector, past which the image would repeat; \
                 lower it, or raise `detector_pad`",
                frame.size,
                frame.padded()
            );
            return Err(Error::parameter("recon_size", problem));
        }
        let next_power = frame.padded().next_power_of_two();
        let is_widened = self.power_of_2_cropping == Some(true) && 10 * frame.padded() > 9 * next_power;
        let kept = if is_widened { next_power } else { frame.padded() };
        let period = match self.power_of_2_oversampling {
            Some(false) => (4 * frame.columns).max(kept),
            _ => usual_period(&frame),
        };
        Ok(Fbp::lprec_with(&frame, self.filter_type, self.filter_freq_cutoff, period, kept))
    }
}

fn usual_period(frame: &Frame) -> usize {
    (3 * frame.columns).max(frame.padded()).next_power_of_two()
}

impl Fbp {
    /// As `LPRec3d_tomobar` with its defaults.
    pub fn lprec(frame: &Frame) -> Self {
        Self::lprec_with(frame, LpRecFilter::Shepp, 1.0, usual_period(frame), frame.padded())
    }

    /// Filters rows at the length `period`, and keeps `kept` columns about the axis.
    fn lprec_with(frame: &Frame, filter: LpRecFilter, gain: f64, period: usize, kept: usize) -> Self {
        let added = period - frame.columns;
        let first = (frame.centre - kept as f64 / 2.0).round() as isize;
        Self {
            geometry: Geometry { axis: [(frame.size / 2) as f64; 2], ..frame.geometry() },
            filtering: Filtering {
                edges: [added / 2, added - added / 2],
                period,
                kept: first..first + kept as isize,
                repeats: true,
                linear: false,
            },
            response: Box::new(move |period| {
                (0..=period / 2).map(|bin| 8.0 / PI * gain * filter.at(bin, period)).collect()
            }),
        }
    }
}

impl LpRecFilter {
    fn at(self, bin: usize, period: usize) -> f64 {
        let ramp = LOW_BINS.get(bin).copied().unwrap_or(bin as f64) / period as f64;
        let x = (2 * bin) as f64 / period as f64;
        match self {
            Self::Ramp => ramp,
            Self::Shepp => ramp * Window::SheppLogan.at(x),
            Self::Cosine => ramp * Window::Cosine.at(x),
            Self::Cosine2 | Self::Hann => ramp * Window::Hann.at(x),
            Self::Hamming => ramp * Window::Hamming.at(x),
            Self::Parzen => ramp * (1.0 - x).powi(3),
        }
    }
}
