//! Gaussian filters, cut at four standard deviations, with symmetric ends.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis};

use crate::boundary::Boundary;

const LINES_PER_JOB: usize = 16;
const CONTIGUOUS: &str = "lines are contiguous";

/// A Gaussian, or one of its derivatives, along one axis.
#[derive(Debug, Clone, PartialEq)]
pub struct Gaussian {
    weights: Vec<f32>,
}

impl Gaussian {
    /// How far a Gaussian of this standard deviation reads on each side.
    pub fn reach(sigma: f64) -> usize {
        (4.0 * sigma + 0.5) as usize
    }

    /// Smoothing. A `sigma` of 0 changes nothing.
    pub fn new(sigma: f64) -> Self {
        Self::derivative(sigma, 0)
    }

    /// The derivative of the given order of the smoothed values. A `sigma` of 0 changes nothing.
    pub fn derivative(sigma: f64, order: usize) -> Self {
        if sigma < 1e-15 {
            return Self { weights: vec![1.0] };
        }
        let reach = Self::reach(sigma) as isize;
        let places = (-reach..=reach).map(|offset| offset as f64 / sigma);
        let bell = |x: f64| (-0.5 * x * x).exp();
        let hermite = |x: f64| (0..order).fold((0.0, 1.0), |(before, last), n| (last, x * last - n as f64 * before)).1;
        let scale = places.clone().map(bell).sum::<f64>() * sigma.powi(order as i32);
        Self { weights: places.map(|x| (hermite(x) * bell(x) / scale) as f32).collect() }
    }

    fn radius(&self) -> usize {
        self.weights.len() / 2
    }

    fn is_identity(&self) -> bool {
        self.weights == [1.0]
    }

    /// The indices that the weights fall on, around `index` on an axis of `len`.
    fn around(&self, index: usize, len: usize) -> impl Iterator<Item = usize> {
        let radius = self.radius() as isize;
        (-radius..=radius).map(move |offset| Boundary::Symmetric.index(index as isize + offset, len))
    }
}

/// Smooths an image with the standard deviations `[down, across]`.
pub fn blur(level: Level, image: ArrayView2<'_, f32>, sigma: [f64; 2]) -> Array2<f32> {
    let [down, across] = sigma.map(Gaussian::new);
    let image = image.as_standard_layout();
    let mut output = Array2::zeros(image.dim());
    filter_lines(level, &down, &across, output.view_mut(), |line, sources| {
        sources.extend(down.around(line, image.nrows()).map(|line| contiguous(image.row(line))));
    });
    output
}

/// Which slices of a stack a call has.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    /// The index of the input's first slice. The input reaches as far as the filter does.
    pub input_start: usize,
    /// The index of the output's first slice.
    pub output_start: usize,
    /// The number of slices in the whole stack.
    pub count: usize,
}

/// Filters contiguous `[slice, line, column]` along each axis in turn. Only where both slices and
/// lines are filtered does it need `scratch`, which holds one slice.
pub fn filter_stack(
    level: Level,
    [through, down, across]: &[Gaussian; 3],
    window: Window,
    input: ArrayView3<'_, f32>,
    mut output: ArrayViewMut3<'_, f32>,
    scratch: &mut Array2<f32>,
) {
    let (_, lines, columns) = input.dim();
    let line_of = |slice: usize, line: usize| {
        contiguous(input.index_axis_move(Axis(0), slice - window.input_start).index_axis_move(Axis(0), line))
    };
    let through_slices = |slice: usize, across: &Gaussian, output: ArrayViewMut2<'_, f32>| {
        filter_lines(level, through, across, output, |line, sources| {
            sources.extend(through.around(slice, window.count).map(|slice| line_of(slice, line)));
        });
    };
    if through.is_identity() || down.is_identity() {
        output.outer_iter_mut().into_par_iter().enumerate().for_each(|(index, output)| {
            let slice = window.output_start + index;
            if down.is_identity() {
                return through_slices(slice, across, output);
            }
            filter_lines(level, down, across, output, |line, sources| {
                sources.extend(down.around(line, lines).map(|line| line_of(slice, line)));
            });
        });
        return;
    }
    if scratch.dim() != (lines, columns) {
        *scratch = Array2::zeros([lines, columns]);
    }
    for (slice, output) in (window.output_start..).zip(output.outer_iter_mut()) {
        through_slices(slice, &Gaussian::new(0.0), scratch.view_mut());
        filter_lines(level, down, across, output, |line, sources| {
            sources.extend(down.around(line, lines).map(|line| contiguous(scratch.row(line))));
        });
    }
}

fn contiguous(line: ArrayView1<'_, f32>) -> &[f32] {
    line.to_slice().expect(CONTIGUOUS)
}

/// Makes each line from the lines that `find` lists for it, weighted by `between`, and filters it along itself.
fn filter_lines<'a>(
    level: Level,
    between: &Gaussian,
    along: &Gaussian,
    mut output: ArrayViewMut2<'_, f32>,
    find: impl Fn(usize, &mut Vec<&'a [f32]>) + Sync,
) {
    let (columns, radius) = (output.ncols(), along.radius());
    output.axis_chunks_iter_mut(Axis(0), LINES_PER_JOB).into_par_iter().enumerate().for_each(|(job, mut lines)| {
        let (mut sources, mut padded) = (Vec::new(), vec![0.0; columns + 2 * radius]);
        for (index, line) in (job * LINES_PER_JOB..).zip(lines.outer_iter_mut()) {
            let line = line.into_slice().expect(CONTIGUOUS);
            sources.clear();
            find(index, &mut sources);
            dispatch!(level, simd => weighted_sum(simd, &between.weights, sources.iter().copied(), line));
            if !along.is_identity() {
                Boundary::Symmetric.pad(line, radius, &mut padded);
                dispatch!(level, simd => weighted_sum(simd, &along.weights, padded.windows(columns), line));
            }
        }
    });
}

#[simd]
fn weighted_sum<'a, S: Simd>(
    simd: S,
    weights: &[f32],
    sources: impl Iterator<Item = &'a [f32]> + Clone,
    output: &mut [f32],
) {
    const VECTORS: usize = 4;
    let (lanes, len) = (S::f32s::LEN, output.len());
    let width = VECTORS * lanes;
    if len < width {
        for (column, output) in output.iter_mut().enumerate() {
            *output = sources.clone().zip(weights).map(|(source, weight)| source[column] * weight).sum();
        }
        return;
    }
    // The last group overlaps the one before it.
    for start in (0..len).step_by(width).map(|start| start.min(len - width)) {
        let mut sums = [S::f32s::splat(simd, 0.0); VECTORS];
        for (source, &weight) in sources.clone().zip(weights) {
            for (sum, values) in sums.iter_mut().zip(source[start..start + width].chunks_exact(lanes)) {
                *sum = S::f32s::from_slice(simd, values).mul_add(weight, *sum);
            }
        }
        for (sum, output) in sums.iter().zip(output[start..start + width].chunks_exact_mut(lanes)) {
            sum.store_slice(output);
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;
    use crate::simd::levels;

    fn filtered(level: Level, filters: &[Gaussian; 3], input: &Array3<f32>) -> Array3<f32> {
        let window = Window { input_start: 0, output_start: 0, count: input.dim().0 };
        let mut output = Array3::zeros(input.dim());
        filter_stack(level, filters, window, input.view(), output.view_mut(), &mut Array2::default([0, 0]));
        output
    }

    #[test]
    fn matches_a_direct_sum() {
        for (shape, sigma) in
            [([1, 1, 1], [0.0, 2.0, 2.0]), ([4, 3, 71], [0.7, 0.0, 1.5]), ([5, 19, 9], [1.0, 0.6, 0.0])]
        {
            let input = Array3::from_shape_fn(shape, |(a, b, c)| ((a * 31 + b * 17 + c * 7) % 23) as f32);
            let taps = |axis: usize, at: usize| {
                let filter = Gaussian::new(sigma[axis]);
                filter.around(at, shape[axis]).zip(filter.weights.iter().map(|&w| f64::from(w))).collect::<Vec<_>>()
            };
            let expected = Array3::from_shape_fn(shape, |(a, b, c)| {
                let line = |a, b| taps(2, c).iter().map(|&(c, w)| w * f64::from(input[[a, b, c]])).sum::<f64>();
                let slice = |a| taps(1, b).iter().map(|&(b, w)| w * line(a, b)).sum::<f64>();
                taps(0, a).iter().map(|&(a, w)| w * slice(a)).sum::<f64>()
            });
            for level in levels() {
                let got = filtered(level, &sigma.map(Gaussian::new), &input);
                assert!(got.iter().zip(&expected).all(|(&got, expected)| (f64::from(got) - expected).abs() < 1e-5));
            }
        }
    }

    #[test]
    fn differentiates_a_parabola() {
        let input = Array3::from_shape_fn([1, 1, 41], |(_, _, column)| (column as f32 - 18.0).powi(2));
        for (order, expected) in [(0, 4.0 + 4.0), (1, 4.0), (2, 2.0)] {
            let filters = [Gaussian::new(0.0), Gaussian::new(0.0), Gaussian::derivative(2.0, order)];
            assert!((filtered(Level::new(), &filters, &input)[[0, 0, 20]] - expected).abs() < 0.01, "order {order}");
        }
    }
}
