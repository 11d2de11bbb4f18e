//! TomoPy's medians of a square.

use httomo_api::*;
use httomo_kernels::rank::{Ends, Replace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::median::{Median, median_method};

/// Removes bright spots: values that are far above the median of a square around them become that
/// median.
///
/// The mean dark and flat are filtered too, once. The result is float32.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveOutlier {
    /// The least excess over the median that makes an outlier, in the units of the data: counts
    /// before the flat-field correction, transmission after it.
    #[schemars(range(min = 0))]
    dif: f32,
    /// The side of the square.
    #[schemars(range(min = 1, max = 101), extend("default" = 3, "x-unit" = "pixels"))]
    size: usize,
    /// The axis that the square lies across: 0 filters projections, 1 sinograms.
    axis: AxisChoice,
}

impl RemoveOutlier {
    fn median(&self, scan: &Scan) -> Median {
        Median { filters_fields: true, ..square(self.axis.resolve(scan), self.size, Replace::Above(self.dif)) }
    }
}

median_method!(
    RemoveOutlier,
    Info::new("remove_outlier", &["tomopy.misc.corr"]).examples(&[r#"{"dif": 0.01}"#, r#"{"dif": 0.01, "axis": 2}"#])
);

/// Replaces each value by the median of a square around it.
///
/// The result is float32.
#[derive(Deserialize, JsonSchema)]
pub struct MedianFilter {
    /// The side of the square.
    #[schemars(range(min = 1, max = 101), extend("default" = 3, "x-unit" = "pixels"))]
    size: usize,
    /// The axis that the square lies across: 0 filters projections, 1 sinograms.
    axis: AxisChoice,
}

impl MedianFilter {
    fn median(&self, scan: &Scan) -> Median {
        square(self.axis.resolve(scan), self.size, Replace::All)
    }
}

median_method!(MedianFilter, Info::new("median_filter", &["tomopy.misc.corr"]).examples(&[r#"{"size": 4}"#]));

fn square(across: usize, size: usize, replace: Replace) -> Median {
    let mut window = [size; 3];
    window[across] = 1;
    Median { window, ends: [Ends::Symmetric; 3], replace, keeps_counts: false, filters_fields: false }
}
