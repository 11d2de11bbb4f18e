//! ToMoBAR's filtered back-projection.

use std::f64::consts::PI;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::gridding::{Filtering, sinc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Fbp, Frame, Framing};

const DEFAULT_CUTOFF: f64 = 0.35;

/// Filtered back-projection with a sinc-windowed ramp.
///
/// It keeps HTTomo's scale: contrast is about 1.85 times the attenuation per pixel, on a negative
/// background. The sum over angles is taken by Fourier gridding, which leaves out the aliases of linear
/// interpolation, so noise and sharp edges differ from HTTomo's by a few percent. An odd width behaves as
/// an even one does, and a whole-number `detector_pad` holds for every slice.
#[derive(Deserialize, JsonSchema)]
pub struct Fbp3d {
    #[serde(flatten)]
    framing: Framing,
    /// The width of the sinc window. Despite its name, a larger value gives a smoother and fainter image.
    #[schemars(range(max = 100), extend("default" = DEFAULT_CUTOFF, "exclusiveMinimum" = 0))]
    filter_freq_cutoff: f64,
}

impl Method for Fbp3d {
    fn info() -> Info {
        Info::new("FBP3d_tomobar", &["httomolibgpu.recon.algorithm"])
            .reconstruction()
            .cites("Kazantsev and Wadeson (2020), TOmographic MOdel-BAsed Reconstruction (ToMoBAR) software for high resolution synchrotron X-ray tomography, CT Meeting")
            .examples(&[r#"{"center": 77}"#, r#"{"center": null, "detector_pad": true, "recon_size": 61}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.fbp(input)?.describe(input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.fbp(context.scan)?.role(context.scan))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.fbp(context.scan)?.device_role(context.scan, target)
    }
}

impl Fbp3d {
    fn fbp(&self, scan: &Scan) -> Result<Fbp> {
        Ok(Fbp::fbp3d(&self.framing.resolve(scan)?, Some(self.filter_freq_cutoff)))
    }
}

impl Fbp {
    /// As `FBP3d_tomobar`, with this `filter_freq_cutoff` or the default.
    pub fn fbp3d(frame: &Frame, cutoff: Option<f64>) -> Self {
        let (pad, cutoff) = (frame.pad as isize, cutoff.unwrap_or(DEFAULT_CUTOFF));
        Self {
            geometry: frame.geometry(),
            filtering: Filtering {
                edges: [frame.pad; 2],
                period: frame.padded(),
                kept: -pad..frame.columns as isize + pad,
                repeats: false,
                linear: true,
            },
            response: Box::new(move |period| response(period, cutoff)),
        }
    }
}

fn response(period: usize, cutoff: f64) -> Vec<f64> {
    let frequency = |bin: usize| bin as f64 / period as f64;
    // The slope of the line that best fits a sine over the whole band, squared.
    let band = || (0..period).map(|bin| frequency(bin) - 0.5);
    let fit = band().map(|f| f * f * sinc(cutoff * f)).sum::<f64>() / band().map(|f| f * f).sum::<f64>();
    let gain = |f: f64| (2.0 * (PI * cutoff * f).sin() / (PI * cutoff)).abs();
    (0..=period / 2).map(|bin| fit.powi(2) * gain(frequency(bin))).collect()
}
