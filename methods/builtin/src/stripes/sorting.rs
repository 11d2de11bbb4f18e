//! Stripe removal by sorting, and what the methods that build on it share.

use httomo_api::*;
use httomo_kernels::simd::Level;
use httomo_kernels::stripes::{SortingStages, StripeSorter, Window};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{GPU_MODULE, TOMOPY_MODULE, each_sinogram};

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
    fn stages(&self, scan: &Scan) -> Result<SortingStages> {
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
    fn stages(&self, scan: &Scan) -> Result<SortingStages> {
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

pub(super) fn memory(stages: &SortingStages, scan: &Scan) -> Memory {
    let shape = [scan.shape[0], scan.shape[2]];
    Memory::fixed(stages.shared_bytes(shape)) + Memory::per_thread(stages.bytes_per_thread(shape))
}

pub(super) fn kernel(stages: SortingStages, scan: &Scan) -> StripeSorter {
    StripeSorter::new(Level::new(), stages, [scan.shape[0], scan.shape[2]])
}

pub(super) fn prepare(stages: SortingStages, scan: &Scan) -> Role {
    let mut sorter = kernel(stages, scan);
    each_sinogram(move |input, output| sorter.apply(input, output))
}

/// Implements [`Method`] for a struct with a `stages(&self, &Scan) -> Result<SortingStages>`.
macro_rules! sorting_method {
    ($type:ty, $name:literal, $modules:expr, $examples:expr) => {
        impl Method for $type {
            fn info() -> Info {
                Info::new($name, $modules).pattern(Pattern::Sinogram).cites(super::sorting::PAPER).examples(&$examples)
            }

            fn describe(&self, input: &Scan) -> Result<Description> {
                let memory = super::sorting::memory(&self.stages(input)?, input);
                Ok(Description::map(input).cut(Pattern::Sinogram, memory))
            }

            fn prepare(&self, context: Context<'_>) -> Result<Role> {
                Ok(super::sorting::prepare(self.stages(context.scan)?, context.scan))
            }
        }
    };
}
pub(super) use sorting_method;
