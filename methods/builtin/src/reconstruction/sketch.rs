//! A small reconstruction for the report.

use httomo_api::{DataType, Memory, Result, Scan};
use ndarray::{Array2, ArrayView2};

use super::reconstruct::Reconstruct;

/// A scan of a single sinogram.
pub fn one_row(angles: &[f64], columns: usize) -> Scan {
    Scan::new([angles.len(), 1, columns], DataType::F32, angles.into())
}

/// What `reconstruct` makes of a sinogram with its defaults, but as wide as the detector.
pub fn sketch(sinogram: ArrayView2<'_, f32>, angles: &[f64], centre: f64) -> Result<Array2<f32>> {
    let (columns, sinogram) = (sinogram.ncols(), sinogram.as_standard_layout());
    let mut slice = Array2::zeros([columns; 2]);
    let kernel = Reconstruct::plain(centre, columns).kernel(&one_row(angles, columns))?;
    kernel.reconstruct(sinogram.as_slice().unwrap_or_default(), slice.as_slice_mut().unwrap_or_default());
    Ok(slice)
}

/// What [`sketch`] takes beside its result. It fails if that would.
pub fn sketch_memory(angles: &[f64], columns: usize, centre: f64) -> Result<Memory> {
    let footprint = Reconstruct::plain(centre, columns).footprint(&one_row(angles, columns))?;
    Ok(Memory { fixed: footprint.fixed + footprint.per_slice, per_thread: footprint.per_thread, per_slice: 0 })
}
