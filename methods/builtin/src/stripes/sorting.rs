//! Stripe removal by sorting, and what the methods that build on it share.

use httomo_api::*;
use httomo_kernels::stripes::{SortingStages, Window};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{GPU_MODULE, TOMOPY_MODULE, sorting_method};

pub(super) const PAPER: &str = "Vo, Atwood and Drakopoulos, Superior techniques for eliminating ring artifacts in \
    X-ray micro-tomography, Optics Express 26, 28396 (2018)";
const LARGEST_SQUARE: usize = 101;

/// Removes narrow stripes, partial ones too: sorts each column over angle, takes a median across
/// the columns, and undoes the sort.
///
/// Equal values keep the order of their angles.
#[derive(Deserialize, JsonSchema)]
pub struct Sorting {
    /// The median's width, at least twice that of the stripes. Null means 21 on a detector of more
    /// than 2000 columns, and otherwise 1% of the columns, at least 5.
    #[schemars(range(min = 1, max = 4096), extend("default" = 11, "x-unit" = "pixels"))]
    size: Option<usize>,
    /// 1 for a window of one rank, 2 for a square, which is much slower.
    #[schemars(extend("default" = 1, "enum" = [1, 2]))]
    dim: u8,
}

impl Sorting {
    fn filter(&self, scan: &Scan) -> Result<SortingStages> {
        only_small(scan, self.size, self.dim)
    }
}

sorting_method!(Sorting, "remove_stripe_based_sorting", GPU_MODULE, ["{}", r#"{"size": 4, "dim": 2}"#]);

/// Removes narrow stripes, partial ones too: sorts each column over angle, takes a median across
/// the columns, and undoes the sort.
///
/// Equal values keep the order of their angles.
#[derive(Deserialize, JsonSchema)]
pub struct TomopySorting {
    /// The median's width, at least twice that of the stripes. Null means 21 on a detector of more
    /// than 2000 columns, and otherwise 1% of the columns, at least 5.
    #[schemars(range(min = 1, max = 4096), extend("x-unit" = "pixels"))]
    size: Option<usize>,
    /// 1 for a window of one rank, 2 for a square, which is much slower.
    #[schemars(extend("default" = 1, "enum" = [1, 2]))]
    dim: u8,
}

impl TomopySorting {
    fn filter(&self, scan: &Scan) -> Result<SortingStages> {
        only_small(scan, self.size, self.dim)
    }
}

sorting_method!(TomopySorting, "remove_stripe_based_sorting", TOMOPY_MODULE, ["{}"]);

pub(super) fn only_small(scan: &Scan, size: Option<usize>, dim: u8) -> Result<SortingStages> {
    let columns = scan.shape[2];
    let size = size.unwrap_or(if columns > 2000 { 21 } else { (columns / 100).max(5) });
    Ok(SortingStages { small: Some(window("size", size, dim)?), ..SortingStages::default() })
}

/// The window of `size`, which the parameter `name` gave.
pub(super) fn window(name: &str, size: usize, dim: u8) -> Result<Window> {
    match dim {
        1 => Ok(Window::Line(size)),
        _ if size <= LARGEST_SQUARE => Ok(Window::Square(size)),
        _ => Err(Error::parameter(name, format!("a square window is at most {LARGEST_SQUARE} wide; use `dim: 1`"))),
    }
}
