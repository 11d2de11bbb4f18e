//! Shifts and robust averages of lines, and of arrays of a line for each sector.

use ndarray::{Array, Array1, Array2, ArrayView, ArrayView1, Axis, Dimension, Zip, s};

/// `[sector, column]`
pub type Sectors = Array2<f32>;
/// A value for each column.
pub type Line = Array1<f32>;

/// The standard deviation of Gaussian noise, over the median of its size.
const SIGMA_PER_MEDIAN: f32 = 1.48;

/// Each column gets the value that lies `by` further on. The ends repeat.
pub fn shifted<D: Dimension>(values: ArrayView<'_, f32, D>, by: isize) -> Array<f32, D> {
    let mut result = Array::zeros(values.raw_dim());
    Zip::from(result.rows_mut()).and(values.rows()).for_each(|mut to, from| {
        let (len, moved) = (from.len(), by.unsigned_abs().min(from.len()));
        let (kept, source, rest, end) = match by < 0 {
            true => (moved..len, 0..len - moved, 0..moved, 0),
            false => (0..len - moved, moved..len, len - moved..len, len - 1),
        };
        to.slice_mut(s![kept]).assign(&from.slice(s![source]));
        to.slice_mut(s![rest]).fill(from[end]);
    });
    result
}

/// The mean of the two values that lie `distance` to the left and to the right. A slope does not change it.
pub fn sides<D: Dimension>(values: &Array<f32, D>, distance: isize) -> Array<f32, D> {
    (shifted(values.view(), distance) + shifted(values.view(), -distance)) * 0.5
}

/// Smooths with the weights 1, 4, 6, 4, 1, which lie `2^scale` columns apart.
pub fn smoothed<D: Dimension>(values: &Array<f32, D>, scale: usize) -> Array<f32, D> {
    let mut result = sides(values, 1 << scale);
    let far = sides(values, 2 << scale);
    Zip::from(&mut result)
        .and(values)
        .and(&far)
        .for_each(|near, own, far| *near = 0.375 * own + 0.5 * *near + 0.125 * far);
    result
}

/// Sorts each column, by Batcher's merge exchange, so that all columns take the same steps.
pub fn sorted(mut values: Array2<f32>) -> Array2<f32> {
    let count = values.nrows();
    let powers = |least: usize| {
        (0..count.next_power_of_two().ilog2()).rev().map(|power| 1 << power).filter(move |&it| it >= least)
    };
    for bit in powers(1) {
        let later = powers(2 * bit).map(|span: usize| (span - bit, bit));
        for (distance, set) in std::iter::once((bit, 0)).chain(later) {
            for row in (0..count.saturating_sub(distance)).filter(|row| row & bit == set) {
                let (low, high) = values.multi_slice_mut((s![row, ..], s![row + distance, ..]));
                Zip::from(low)
                    .and(high)
                    .for_each(|a, b| (*a, *b) = (if *b < *a { *b } else { *a }, if *b < *a { *a } else { *b }));
            }
        }
    }
    values
}

/// The median of each column.
pub fn median(values: Array2<f32>) -> Line {
    let (count, values) = (values.nrows(), sorted(values));
    (&values.row((count - 1) / 2) + &values.row(count / 2)) * 0.5
}

/// The median of some arrays of one shape, at each place.
pub fn median_of<D: Dimension>(arrays: impl ExactSizeIterator<Item = Array<f32, D>>) -> Array<f32, D> {
    let (count, mut shape, mut stack) = (arrays.len(), D::default(), Vec::new());
    for array in arrays {
        stack.reserve_exact(count * array.len() - stack.len());
        stack.extend_from_slice(array.as_slice().expect("the arrays are contiguous"));
        shape = array.raw_dim();
    }
    let stack = Array2::from_shape_vec([count, shape.size()], stack).expect("the arrays have one shape");
    median(stack).into_shape_with_order(shape).expect("there is a median for each place")
}

/// The standard deviation of the sectors about `centre`, which outliers hardly change.
pub fn scatter(values: &Sectors, centre: &Line) -> Line {
    median((values - centre).abs()) * SIGMA_PER_MEDIAN
}

/// The median within about `window` columns. It is taken at every quarter of that, and interpolated.
pub fn local_median(line: ArrayView1<'_, f32>, window: usize) -> Line {
    let step = window / 4;
    let at = |middle: usize| {
        let start = middle.saturating_sub(window / 2).min(line.len().saturating_sub(window));
        let mut values = line.slice(s![start..line.len().min(start + window)]).to_vec();
        let half = values.len() / 2;
        *values.select_nth_unstable_by(half, f32::total_cmp).1
    };
    let medians: Vec<f32> = (0..line.len() + step).step_by(step).map(at).collect();
    Line::from_shape_fn(line.len(), |column| {
        let [before, after] = [0, 1].map(|next| medians[column / step + next]);
        before + (after - before) * (column % step) as f32 / step as f32
    })
}

/// The standard deviation about 0 within `window` columns, which outliers hardly change.
pub fn local_size(line: ArrayView1<'_, f32>, window: usize) -> Line {
    local_median(line.abs().view(), window) * SIGMA_PER_MEDIAN
}

/// The value that is nearer to 0, or 0 if the signs differ.
pub fn agree(a: f32, b: f32) -> f32 {
    a.min(b).max(0.0) + a.max(b).min(0.0)
}

/// What all the arrays [`agree`] on, at each place.
pub fn agreed<D: Dimension>(arrays: impl IntoIterator<Item = Array<f32, D>>) -> Array<f32, D> {
    let join = |mut first: Array<f32, D>, next: Array<f32, D>| {
        first.zip_mut_with(&next, |a, &b| *a = agree(*a, b));
        first
    };
    arrays.into_iter().reduce(join).expect("there is an array")
}

/// The mean of the sectors.
pub fn mean(values: &Sectors) -> Line {
    values.sum_axis(Axis(0)) / values.nrows() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_rows_is_sorted() {
        for count in 1..24 {
            let values =
                Array2::from_shape_fn([count, 50], |(row, column)| ((row * 31 + 7) * (column * 17 + 3) % 101) as f32);
            for (found, given) in sorted(values.clone()).columns().into_iter().zip(values.columns()) {
                let mut expected = given.to_vec();
                expected.sort_by(f32::total_cmp);
                assert_eq!(found.to_vec(), expected);
            }
        }
    }
}
