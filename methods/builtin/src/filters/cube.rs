//! Medians of a cube of angles, rows and columns.

use httomo_api::*;
use httomo_kernels::rank::{Ends, Replace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::median::{Median, median_method};

/// Removes zingers and dead pixels: values that are far from the median of a cube around them,
/// on either side, become that median.
///
/// The mean dark and flat are filtered too, once. Counts stay uint16.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveOutlier {
    /// The side of the cube.
    #[schemars(extend("default" = 3, "enum" = [3, 5, 7, 9, 11, 13], "x-unit" = "pixels"))]
    kernel_size: usize,
    /// The least distance from the median that makes an outlier, in the units of the data: counts
    /// before the flat-field correction, transmission after it.
    #[schemars(extend("default" = 1000.0, "exclusiveMinimum" = 0))]
    dif: f32,
}

impl RemoveOutlier {
    fn median(&self, scan: &Scan) -> Median {
        Median { filters_fields: true, ..cube(scan, self.kernel_size, Replace::Apart(self.dif)) }
    }
}

median_method!(
    RemoveOutlier,
    Info::new("remove_outlier", &["httomolibgpu.misc.corr"])
        .padded()
        .examples(&[r#"{"dif": 0.02}"#, r#"{"kernel_size": 5, "dif": 300}"#])
);

/// Replaces each value by the median of a cube around it.
///
/// Counts stay uint16.
#[derive(Deserialize, JsonSchema)]
pub struct MedianFilter {
    /// The side of the cube.
    #[schemars(extend("default" = 3, "enum" = [3, 5, 7, 9, 11, 13], "x-unit" = "pixels"))]
    kernel_size: usize,
    /// Values nearer than this to their median stay as they are.
    #[schemars(range(min = 0), extend("default" = 0.0))]
    dif: f32,
}

impl MedianFilter {
    fn median(&self, scan: &Scan) -> Median {
        cube(scan, self.kernel_size, if self.dif > 0.0 { Replace::Apart(self.dif) } else { Replace::All })
    }
}

median_method!(MedianFilter, Info::new("median_filter", &["httomolibgpu.misc.corr"]).padded());

/// Removes zingers and dead pixels: values that are far from the median of a cube around them,
/// on either side, become that median.
///
/// The dark and flat are left alone. Counts stay uint16.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveOutlier3d {
    /// The least distance from the median that makes an outlier, in the units of the data.
    #[schemars(range(min = 0))]
    dif: f32,
    /// The side of the cube. An even size acts as the odd one below it.
    #[schemars(range(min = 3, max = 31), extend("default" = 3, "x-unit" = "pixels"))]
    size: usize,
}

impl RemoveOutlier3d {
    fn median(&self, scan: &Scan) -> Median {
        cube(scan, self.size, Replace::Apart(self.dif))
    }
}

median_method!(
    RemoveOutlier3d,
    Info::new("remove_outlier3d", &["tomopy.misc.corr"]).padded().examples(&[r#"{"dif": 0.02, "size": 4}"#])
);

/// Replaces each value by the median of a cube around it.
///
/// Counts stay uint16.
#[derive(Deserialize, JsonSchema)]
pub struct MedianFilter3d {
    /// The side of the cube. An even size acts as the odd one below it.
    #[schemars(range(min = 3, max = 31), extend("default" = 3, "x-unit" = "pixels"))]
    size: usize,
}

impl MedianFilter3d {
    fn median(&self, scan: &Scan) -> Median {
        cube(scan, self.size, Replace::All)
    }
}

median_method!(MedianFilter3d, Info::new("median_filter3d", &["tomopy.misc.corr"]).padded());

fn cube(scan: &Scan, size: usize, replace: Replace) -> Median {
    // HTTomo pads its blocks along the axis that it slices, and leaves the other two to the filter.
    let mut ends = [Ends::Centre; 3];
    ends[scan.auto_axis.axis()] = Ends::Edge;
    Median { window: [(size - 1) / 2 * 2 + 1; 3], ends, replace, keeps_counts: true, filters_fields: false }
}
