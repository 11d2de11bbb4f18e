//! Gaussian smoothing of slices.

use httomo_api::*;
use httomo_kernels::gaussian::{Gaussian, Window, filter_stack};
use httomo_kernels::simd::Level;
use httomo_kernels::workspaces::Workspaces;
use ndarray::Array2;
use schemars::JsonSchema;
use serde::Deserialize;

const WIDEST_SIGMA: f64 = 1000.0;
const HIGHEST_ORDER: usize = 3;

/// Filters each slice with a Gaussian or one of its derivatives, mirrored at the edges.
///
/// Slices are filtered whole along any axis, where HTTomo filters each block by itself.
#[derive(Deserialize, JsonSchema)]
pub struct GaussianFilter {
    /// The standard deviation, up to 1000: one for both axes of a slice, or one for each.
    #[schemars(extend("default" = 3, "x-unit" = "pixels"))]
    sigma: PerAxis<f64>,
    /// The derivative, 0 to 3: one for both axes of a slice, or one for each.
    #[schemars(extend("default" = 0))]
    order: PerAxis<usize>,
    /// The axis that counts the slices, along which nothing is filtered.
    axis: AxisChoice,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
enum PerAxis<T> {
    Both(T),
    Each([T; 2]),
}

impl<T: Copy + Default> PerAxis<T> {
    /// For `[angle, row, column]`, with 0 on the axis that is left out.
    fn without(self, axis: usize) -> [T; 3] {
        let pair = match self {
            Self::Both(value) => [value; 2],
            Self::Each(pair) => pair,
        };
        [0, 1, 2].map(|index| if index == axis { T::default() } else { pair[index - usize::from(index > axis)] })
    }
}

impl Method for GaussianFilter {
    fn info() -> Info {
        Info::new("gaussian_filter", &["tomopy.misc.corr"])
            .examples(&[r#"{"sigma": 1.5}"#, r#"{"sigma": [0.6, 1], "order": [1, 0], "axis": 2}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let axis = self.axis.resolve(input);
        let sigma = self.sigma.without(axis);
        if !sigma.iter().all(|sigma| (0.0..=WIDEST_SIGMA).contains(sigma)) {
            return Err(Error::parameter("sigma", format!("must lie between 0 and {WIDEST_SIGMA}")));
        }
        if self.order.without(axis).iter().any(|&order| order > HIGHEST_ORDER) {
            return Err(Error::parameter("order", format!("must lie between 0 and {HIGHEST_ORDER}")));
        }
        let (reach, [_, rows, columns]) = (sigma.map(Gaussian::reach), input.shape);
        let taps = 2 * reach.iter().sum::<usize>();
        let lines = Memory { fixed: 4 * taps, per_thread: 4 * columns + 32 * taps, per_slice: 0 };
        let description = Description::map(input).same_units(input).row_reach(reach[1]);
        // Filtering angles and rows in the other order would round differently, so that has one cut.
        Ok(match axis {
            2 => description
                .cut(Pattern::Projection, Cut { halo: reach[0], memory: lines + Memory::fixed(4 * rows * columns) }),
            _ => description.any_cut(|pattern| Cut { halo: reach[pattern.axis()], memory: lines }),
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let axis = self.axis.resolve(context.scan);
        let (sigma, order) = (self.sigma.without(axis), self.order.without(axis));
        let filters = context.pattern.arrange([0, 1, 2]).map(|axis| Gaussian::derivative(sigma[axis], order[axis]));
        let (level, count, scratch) = (Level::new(), context.scan.shape[context.pattern.axis()], Workspaces::default());
        Ok(Role::map(move |input, output| {
            let window =
                Window { input_start: input.place.slices.start, output_start: output.place.slices.start, count };
            let (input, output) = (input.stack()?, output.stack()?);
            scratch.with(
                || Array2::zeros([0, 0]),
                |scratch| filter_stack(level, &filters, window, input, output, scratch),
            );
            Ok(())
        }))
    }
}
