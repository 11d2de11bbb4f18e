//! Stripe removal that first finds the faulty columns.

use httomo_api::*;
use httomo_kernels::stripes::{LargeStripes, Repair, SortingStages};
use schemars::JsonSchema;
use serde::Deserialize;

use super::sorting::window;
use super::{GPU_MODULE, TOMOPY_MODULE, sorting_method};

/// Removes stripes of every kind, in three stages: interpolates over dead and flickering columns,
/// replaces large stripes, and then applies `remove_stripe_based_sorting`.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveAllStripe {
    /// How far a column must stand out of the noise to be faulty. Smaller finds more.
    #[schemars(extend("default" = 3.0, "exclusiveMinimum" = 0))]
    snr: f64,
    /// The median's width for dead and large stripes, at least twice that of the widest.
    #[schemars(range(min = 1, max = 4096), extend("default" = 61, "x-unit" = "pixels"))]
    la_size: usize,
    /// The median's width for the remaining stripes.
    #[schemars(range(min = 1, max = 4096), extend("default" = 21, "x-unit" = "pixels"))]
    sm_size: usize,
    /// In the last stage, 1 for a window of one rank, 2 for a square, which is much slower.
    #[schemars(extend("default" = 1, "enum" = [1, 2]))]
    dim: u8,
    /// Whether the second stage also divides every column by its gain.
    #[schemars(extend("default" = false))]
    normalize: bool,
}

impl RemoveAllStripe {
    fn filter(&self, _: &Scan) -> Result<SortingStages> {
        Ok(SortingStages {
            dead: Some((self.snr, self.la_size)),
            large: Some(LargeStripes { normalise: self.normalize, ..large(self.snr, self.la_size) }),
            small: Some(window("sm_size", self.sm_size, self.dim)?),
        })
    }
}

sorting_method!(RemoveAllStripe, "remove_all_stripe", GPU_MODULE, ["{}"]);

/// Removes stripes of every kind, in three stages: interpolates over dead and flickering columns,
/// divides every column by its gain and replaces large stripes, and then applies
/// `remove_stripe_based_sorting`.
#[derive(Deserialize, JsonSchema)]
pub struct TomopyRemoveAllStripe {
    /// How far a column must stand out of the noise to be faulty. Smaller finds more.
    #[schemars(extend("default" = 3.0, "exclusiveMinimum" = 0))]
    snr: f64,
    /// The median's width for dead and large stripes, at least twice that of the widest.
    #[schemars(range(min = 1, max = 4096), extend("default" = 61, "x-unit" = "pixels"))]
    la_size: usize,
    /// The median's width for the remaining stripes.
    #[schemars(range(min = 1, max = 4096), extend("default" = 21, "x-unit" = "pixels"))]
    sm_size: usize,
    /// In the last stage, 1 for a window of one rank, 2 for a square, which is much slower.
    #[schemars(extend("default" = 1, "enum" = [1, 2]))]
    dim: u8,
}

impl TomopyRemoveAllStripe {
    fn filter(&self, scan: &Scan) -> Result<SortingStages> {
        let Self { snr, la_size, sm_size, dim } = *self;
        RemoveAllStripe { snr, la_size, sm_size, dim, normalize: true }.filter(scan)
    }
}

sorting_method!(TomopyRemoveAllStripe, "remove_all_stripe", TOMOPY_MODULE, [r#"{"la_size": 21, "sm_size": 5}"#]);

/// Interpolates over dead and flickering columns: those that vary much less, or much more, from
/// angle to angle than their neighbours.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveDeadStripe {
    /// How far a column must stand out of the noise to be faulty. Smaller finds more.
    #[schemars(extend("default" = 3.0, "exclusiveMinimum" = 0))]
    snr: f64,
    /// The median's width, at least twice that of the widest stripe.
    #[schemars(range(min = 1, max = 4096), extend("default" = 51, "x-unit" = "pixels"))]
    size: usize,
    /// Whether `remove_large_stripe` follows, for what the interpolation leaves.
    #[schemars(extend("default" = true))]
    norm: bool,
}

impl RemoveDeadStripe {
    fn filter(&self, _: &Scan) -> Result<SortingStages> {
        let large = self.norm.then(|| large(self.snr, self.size));
        Ok(SortingStages { dead: Some((self.snr, self.size)), large, small: None })
    }
}

sorting_method!(RemoveDeadStripe, "remove_dead_stripe", TOMOPY_MODULE, [r#"{"norm": false}"#]);

/// Finds the columns whose gain differs from their neighbours', and replaces them by a median of
/// the sorted columns around them.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveLargeStripe {
    /// How far a column must stand out of the noise to be faulty. Smaller finds more.
    #[schemars(extend("default" = 3.0, "exclusiveMinimum" = 0))]
    snr: f64,
    /// The median's width, at least twice that of the widest stripe.
    #[schemars(range(min = 1, max = 4096), extend("default" = 51, "x-unit" = "pixels"))]
    size: usize,
    /// The share of a column's most extreme values that its gain ignores. More than 0.8 acts as 0.8.
    #[schemars(range(min = 0, max = 1), extend("default" = 0.1))]
    drop_ratio: f64,
    /// Whether every column is divided by its gain.
    #[schemars(extend("default" = true))]
    norm: bool,
}

impl RemoveLargeStripe {
    fn filter(&self, _: &Scan) -> Result<SortingStages> {
        Ok(only_large(large(self.snr, self.size), self.drop_ratio, self.norm))
    }
}

sorting_method!(RemoveLargeStripe, "remove_large_stripe", TOMOPY_MODULE, [r#"{"size": 21}"#]);

/// Finds the columns whose gain differs from their neighbours', and interpolates over them.
#[derive(Deserialize, JsonSchema)]
pub struct Interpolation {
    /// How far a column must stand out of the noise to be faulty. Smaller finds more.
    #[schemars(extend("default" = 3.0, "exclusiveMinimum" = 0))]
    snr: f64,
    /// The median's width, at least twice that of the widest stripe.
    #[schemars(range(min = 1, max = 4096), extend("default" = 31, "x-unit" = "pixels"))]
    size: usize,
    /// The share of a column's most extreme values that its gain ignores. More than 0.8 acts as 0.8.
    #[schemars(range(min = 0, max = 1), extend("default" = 0.1))]
    drop_ratio: f64,
    /// Whether every column is divided by its gain.
    #[schemars(extend("default" = true))]
    norm: bool,
}

impl Interpolation {
    fn filter(&self, _: &Scan) -> Result<SortingStages> {
        let large = LargeStripes { repair: Repair::Interpolation, ..large(self.snr, self.size) };
        Ok(only_large(large, self.drop_ratio, self.norm))
    }
}

sorting_method!(Interpolation, "remove_stripe_based_interpolation", TOMOPY_MODULE, ["{}"]);

fn large(snr: f64, size: usize) -> LargeStripes {
    LargeStripes { snr, size, dropped: 0.1, normalise: true, repair: Repair::Median }
}

fn only_large(large: LargeStripes, drop_ratio: f64, normalise: bool) -> SortingStages {
    let large = LargeStripes { dropped: drop_ratio.min(0.8), normalise, ..large };
    SortingStages { large: Some(large), ..SortingStages::default() }
}
