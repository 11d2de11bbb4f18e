//! Measuring and mending whole columns of a sinogram.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::rules::{BAND, EDGE_COLUMNS, MEAN_WINDOW};
use crate::boundary::Boundary;

/// The size of the scratch for [`roughness`], in values.
pub(super) fn partial_sums([angles, columns]: [usize; 2]) -> usize {
    angles.div_ceil(BAND) * columns
}

/// For each column, the summed distance of its values from their running mean.
pub(super) fn roughness(level: Level, sinogram: &[f32], columns: usize, partial_sums: &mut [f32]) -> Vec<f32> {
    partial_sums.par_chunks_mut(columns).enumerate().for_each(|(band, sums)| {
        dispatch!(level, simd => band_roughness(simd, sinogram, band * BAND, sums));
    });
    let mut totals = vec![0.0; columns];
    for sums in partial_sums.chunks(columns) {
        totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += f64::from(sum));
    }
    totals.into_iter().map(|total| total as f32).collect()
}

#[simd]
fn band_roughness<S: Simd>(_simd: S, sinogram: &[f32], first: usize, sums: &mut [f32]) {
    let columns = sums.len();
    let angles = sinogram.len() / columns;
    sums.fill(0.0);
    for angle in first..angles.min(first + BAND) {
        let mut rows = [&sinogram[..columns]; MEAN_WINDOW];
        for (step, row) in rows.iter_mut().enumerate() {
            let neighbour = Boundary::Symmetric.index((angle + step) as isize - MEAN_WINDOW as isize / 2, angles);
            *row = &sinogram[neighbour * columns..][..columns];
        }
        for (column, sum) in sums.iter_mut().enumerate() {
            // Differences first, so that a constant column has no roughness at all.
            let (value, mut excess) = (rows[MEAN_WINDOW / 2][column], 0.0f32);
            for row in &rows {
                excess += row[column] - value;
            }
            *sum += excess.abs() * (1.0 / MEAN_WINDOW as f32);
        }
    }
}

/// The mean of some values.
pub(super) fn mean(level: Level, values: &[f32]) -> f32 {
    (dispatch!(level, simd => sum(simd, values)) / values.len() as f64) as f32
}

#[simd]
fn sum<S: Simd>(simd: S, values: &[f32]) -> f64 {
    let (vectors, rest) = values.as_chunks();
    let mut sums = f32x16::splat(simd, 0.0).widen();
    for vector in vectors {
        let (left, right) = f32x16::load_array_ref(simd, vector).widen();
        sums = (sums.0 + left, sums.1 + right);
    }
    (sums.0 + sums.1).iter().copied().chain(rest.iter().map(|&value| f64::from(value))).sum()
}

/// Copies a sinogram on all threads.
pub(super) fn copy(from: &[f32], to: &mut [f32]) {
    const PIECE: usize = 1 << 14;
    to.par_chunks_mut(PIECE).zip(from.par_chunks(PIECE)).for_each(|(to, from)| to.copy_from_slice(from));
}

/// Divides each column by its gain.
pub(super) fn divide(sinogram: &mut [f32], gains: &[f32]) {
    sinogram.par_chunks_mut(gains.len()).with_min_len(BAND).for_each(|row| {
        row.iter_mut().zip(gains).for_each(|(value, gain)| *value /= gain);
    });
}

/// Replaces flagged columns by a line between the nearest others. The outermost ones stay.
pub(super) fn interpolate(sinogram: &mut [f32], flagged: &[bool]) {
    let columns = flagged.len();
    let good: Vec<usize> = (0..columns)
        .filter(|&column| !flagged[column] || column < EDGE_COLUMNS || column + EDGE_COLUMNS >= columns)
        .collect();
    let gaps: Vec<[usize; 2]> = good.array_windows().copied().filter(|[left, right]| right - left > 1).collect();
    sinogram.par_chunks_mut(columns).with_min_len(BAND).for_each(|row| {
        for &[left, right] in &gaps {
            let slope = (row[right] - row[left]) / (right - left) as f32;
            for column in left + 1..right {
                row[column] = row[left] + slope * (column - left) as f32;
            }
        }
    });
}
