//! Stripe removal that corrects only what is smooth along the angles.

use httomo_api::*;
use httomo_kernels::stripes::{Filtering, Fitting};
use schemars::JsonSchema;
use serde::Deserialize;

use super::sorting::{PAPER, only_small};
use super::{TOMOPY_MODULE, stripe_method};

/// Applies `remove_stripe_based_sorting` to the part of each column that changes slowly with
/// angle, and keeps the rest.
#[derive(Deserialize, JsonSchema)]
pub struct ByFiltering {
    /// The width of the Gaussian window that keeps the slow part. 3 to 10 is usual.
    #[schemars(extend("default" = 3.0, "exclusiveMinimum" = 0, "x-unit" = "frequency bins"))]
    sigma: f64,
    /// The median's width, at least twice that of the stripes. Null means 21 on a detector of more
    /// than 2000 columns, and otherwise 1% of the columns, at least 5.
    #[schemars(range(min = 1, max = 4096), extend("x-unit" = "pixels"))]
    size: Option<usize>,
    /// 1 for a window of one rank, 2 for a square, which is much slower.
    #[schemars(extend("default" = 1, "enum" = [1, 2]))]
    dim: u8,
}

impl ByFiltering {
    fn filter(&self, scan: &Scan) -> Result<Filtering> {
        Ok(Filtering { sigma: self.sigma, sorting: only_small(scan, self.size, self.dim)? })
    }
}

stripe_method!(ByFiltering, "remove_stripe_based_filtering", TOMOPY_MODULE, PAPER, ["{}"]);

/// Removes broad, faint stripes: fits polynomials along each column, blurs that fit, and scales
/// the data by the ratio of the two.
///
/// It divides by the fit, so it belongs before `minus_log`.
#[derive(Deserialize, JsonSchema)]
pub struct ByFitting {
    /// The degree of the polynomials. 1 to 5 is usual.
    #[schemars(range(max = 20), extend("default" = 3))]
    order: usize,
    /// The widths of the blur's Gaussian window, across the columns and along the angles. Smaller
    /// blurs more.
    #[schemars(extend("default" = [5.0, 20.0], "x-unit" = "frequency bins"))]
    sigma: [f64; 2],
}

impl ByFitting {
    fn filter(&self, _: &Scan) -> Result<Fitting> {
        let [across, along] = self.sigma;
        if across.min(along) < 0.1 {
            return Err(Error::parameter("sigma", "both widths must be at least 0.1, or the blur keeps nothing"));
        }
        Ok(Fitting { order: self.order, sigma: [along, across] })
    }
}

stripe_method!(ByFitting, "remove_stripe_based_fitting", TOMOPY_MODULE, PAPER, ["{}"]);
