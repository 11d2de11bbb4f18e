//! A measure that reduces each projection to a few values, and then looks at all of those.

use httomo_api::*;
use ndarray::{Array2, ArrayView2};

struct ByView<R, S> {
    reduce: R,
    solve: S,
}

/// `reduce` gets a projection's number and its finite values, and gives as many values for each. `solve` gets them as
/// `[view, value]`. The method's estimate includes [`memory`].
pub fn measure(
    reduce: impl Fn(usize, ArrayView2<'_, f32>) -> Vec<f32> + Send + Sync + 'static,
    solve: impl Fn(Array2<f32>, &dyn Report) -> Result<SideOutputs> + Send + Sync + 'static,
) -> Role {
    Role::Measure(Box::new(ByView { reduce, solve }))
}

/// For `views` projections of a scan that give so many `values` each.
pub fn memory(scan: &Scan, views: usize, values: usize) -> Memory {
    let [fixed, per_thread] = [2 * views * (values + 8), scan.shape[1] * scan.shape[2] + values];
    Memory { fixed: fixed * size_of::<f32>(), per_thread: per_thread * size_of::<f32>(), per_slice: 0 }
}

impl<R, S> Measure for ByView<R, S>
where
    R: Fn(usize, ArrayView2<'_, f32>) -> Vec<f32> + Send + Sync,
    S: Fn(Array2<f32>, &dyn Report) -> Result<SideOutputs> + Send + Sync,
{
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let finite = |value: f32| if value.is_finite() { value } else { 0.0 };
        let frames = with_element!(slice.place.dtype, T => slice.stack::<T>()?.mapv(|value| finite(value.to_f32())));
        let values = (self.reduce)(slice.place.slices.start, frames.index_axis(ndarray::Axis(0), 0));
        Ok(bytemuck::cast_slice(&values).to_vec())
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        let mut values =
            Array2::zeros([partials.len(), partials.first().map_or(0, |bytes| bytes.len() / size_of::<f32>())]);
        for (mut view, bytes) in values.outer_iter_mut().zip(partials) {
            view.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, bytes)| *value = f32::from_ne_bytes(*bytes));
        }
        (self.solve)(values, report)
    }
}

/// The means of boxes of `[rows, columns]` pixels. What is left over at the ends is dropped.
pub fn binned(image: ArrayView2<'_, f32>, size: [usize; 2]) -> Array2<f32> {
    ndarray::Zip::from(image.exact_chunks(size)).map_collect(|pixels| pixels.sum() / pixels.len() as f32)
}

/// Where a column lies once `bin` of them have become one.
pub fn binned_place(column: f64, bin: usize) -> f64 {
    (column + 0.5) / bin as f64 - 0.5
}
