//! Wavelet-Fourier stripe removal.

use httomo_api::*;
use httomo_kernels::stripes::{Wavelet, WaveletFourier};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{GPU_MODULE, TOMOPY_MODULE, stripe_method};

const PAPER: &str = "Münch, Trtik, Marone and Stampanoni, Stripe and ring artifact removal with combined \
    wavelet-Fourier filtering, Optics Express 17, 8567 (2009)";
const NAMES: &str = "haar, db1 to db38, sym2 to sym20, coif1 to coif17, or a bior or rbio such as bior4.4";

/// Removes stripes by damping what is steady over angle in the vertical detail of a wavelet
/// transform.
///
/// The angles are first padded with zeros, by an eighth.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveStripeFw {
    /// The width of the damping along the angles. Larger also removes stripes that come and go, and
    /// more of the sample.
    #[schemars(extend("default" = 2.0, "exclusiveMinimum" = 0, "x-unit" = "frequency bins"))]
    sigma: f64,
    /// The wavelet, as PyWavelets names it: haar, db1 to db38, sym2 to sym20, coif1 to coif17, or
    /// any bior or rbio.
    #[schemars(extend("default" = "db5"))]
    wname: String,
    /// The wavelet steps; each reaches stripes twice as wide. Null means the base-2 logarithm of
    /// the sinogram's longer side, rounded up. Unlike in HTTomo, the number of rows never counts.
    #[schemars(range(min = 1, max = 24))]
    level: Option<usize>,
}

impl RemoveStripeFw {
    fn filter(&self, scan: &Scan) -> Result<WaveletFourier> {
        filter(scan, &self.wname, self.level, self.sigma, true)
    }
}

stripe_method!(RemoveStripeFw, "remove_stripe_fw", GPU_MODULE, PAPER, ["{}"]);

/// Removes stripes by damping what is steady over angle in the vertical detail of a wavelet
/// transform.
#[derive(Deserialize, JsonSchema)]
pub struct TomopyRemoveStripeFw {
    /// The wavelet steps; each reaches stripes twice as wide. Null means the base-2 logarithm of
    /// the sinogram's longer side, rounded up. Unlike in TomoPy, the number of rows never counts.
    #[schemars(range(min = 1, max = 24))]
    level: Option<usize>,
    /// The wavelet, as PyWavelets names it: haar, db1 to db38, sym2 to sym20, coif1 to coif17, or
    /// any bior or rbio.
    #[schemars(extend("default" = "db5"))]
    wname: String,
    /// The width of the damping along the angles. Larger also removes stripes that come and go, and
    /// more of the sample.
    #[schemars(extend("default" = 2.0, "exclusiveMinimum" = 0, "x-unit" = "frequency bins"))]
    sigma: f64,
    /// Whether the angles are first padded with zeros, by an eighth.
    #[schemars(extend("default" = true))]
    pad: bool,
}

impl TomopyRemoveStripeFw {
    fn filter(&self, scan: &Scan) -> Result<WaveletFourier> {
        filter(scan, &self.wname, self.level, self.sigma, self.pad)
    }
}

stripe_method!(
    TomopyRemoveStripeFw,
    "remove_stripe_fw",
    TOMOPY_MODULE,
    PAPER,
    [r#"{"wname": "sym8", "level": 2, "pad": false}"#]
);

fn filter(scan: &Scan, name: &str, level: Option<usize>, sigma: f64, pad: bool) -> Result<WaveletFourier> {
    let [angles, _, columns] = scan.shape;
    let unknown = || Error::parameter("wname", format!("there is no wavelet `{name}`; use {NAMES}"));
    Ok(WaveletFourier {
        wavelet: Wavelet::named(&name.to_lowercase()).ok_or_else(unknown)?,
        depth: level.unwrap_or(angles.max(columns).max(2).next_power_of_two().ilog2() as usize),
        sigma,
        pad: if pad { angles / 8 } else { 0 },
    })
}
