//! Holding another finder's answer against the mirror symmetry of opposite views.

use httomo_api::{Importance, Report};
use httomo_kernels::gaussian::blur;
use httomo_kernels::simd::Level;
use ndarray::{ArrayView2, ArrayView3, Axis, s};

use super::find_center::{Opposites, compare_rows, is_sure};
use crate::turn::is_full_turn;

/// Two answers agree within this many columns, or this many times the blur of the comparison.
const TOLERANCE: f64 = 2.0;
/// Neighbouring views of a sample are correlated at least this much, on top of chance.
const LEAST_CORRELATION: f64 = 0.02;

/// The most that [`warn_if_poor`] allocates.
pub fn bytes(angles: &[f64], rows: usize, columns: usize) -> usize {
    let bytes = |opposites: Opposites| {
        2 * opposites.views.slices.len() * rows * columns * size_of::<f32>() + opposites.search_bytes(rows, columns)
    };
    Opposites::new(angles, rows, columns).map_or(0, bytes)
}

/// Warns if `[view, row, column]` speaks against `centre`, or shows no sample. `advice` says how to search elsewhere.
pub fn warn_if_poor(values: ArrayView3<'_, f32>, angles: &[f64], centre: f64, advice: &str, report: &dyn Report) {
    let (views, rows, columns) = values.dim();
    let Some(opposites) = Opposites::new(angles, rows, columns).ok().filter(|_| angles.len() == views) else { return };
    let offsets = (0..rows).map(|row| row as f64 - (rows - 1) as f64 / 2.0);
    let axis = compare_rows(&opposites, values.select(Axis(0), &opposites.views.slices), offsets).axis();
    let is_elsewhere = (axis.centre - centre).abs() > TOLERANCE * opposites.scales[0].sigma;
    let warning = if ends_as_it_starts(values.index_axis(Axis(1), rows / 2), angles, centre) {
        format!(
            "the centre {centre} and the volume may be wrong: the last view repeats the first, and the middle one mirrors \
             it, so this is a full turn, though the angles say a half. Set the loader's `rotation_angles`"
        )
    } else if is_sure(axis.confidence) && is_elsewhere {
        format!(
            "the centre {centre} may be wrong, since opposite views mirror each other about column {:.1}: {advice}, or \
             use `find_center`",
            axis.centre
        )
    } else if !is_sure(axis.confidence) && views == 2 {
        format!("the centre {centre} is a guess, since the two views do not mirror each other about any one column")
    } else if axis.confidence == 0.0 {
        return warn_if_blank(values.index_axis(Axis(1), 0), report);
    } else {
        return;
    };
    report.say(Importance::Warning, &warning);
}

/// Warns if a sinogram holds only noise.
pub fn warn_if_blank(sinogram: ArrayView2<'_, f32>, report: &dyn Report) {
    if is_noise(sinogram) {
        report.say(
            Importance::Warning,
            "the centre is a guess, since the row shows nothing that turns: choose another with `ind`",
        );
    }
}

/// Whether a sinogram that should be a half turn is a full one about `centre`.
fn ends_as_it_starts(sinogram: ArrayView2<'_, f32>, angles: &[f64], centre: f64) -> bool {
    let ((views, columns), place) = (sinogram.dim(), (2.0 * centre).round() as usize);
    if views < 3 || is_full_turn(angles) {
        return false;
    }
    let lines = blur(Level::new(), sinogram.select(Axis(0), &[0, views / 2, views - 1]).view(), [0.0, TOLERANCE]);
    let shared = (place + 1).saturating_sub(columns)..columns.min(place + 1);
    let distance = |other: usize, is_mirrored: bool| {
        let difference =
            |column: usize| lines[[0, column]] - lines[[other, if is_mirrored { place - column } else { column }]];
        shared.clone().map(|column| difference(column).powi(2)).sum::<f32>()
    };
    4.0 * distance(2, false).max(distance(1, true)) < distance(2, true).min(distance(1, false))
}

/// Whether what changes from view to view has nothing in common with the next view.
fn is_noise(sinogram: ArrayView2<'_, f32>) -> bool {
    let Some(still) = sinogram.mean_axis(Axis(0)) else { return true };
    let moving = |view: usize| {
        let line = &sinogram.slice(s![view, ..]) - &still;
        let level = line.mean().unwrap_or(0.0);
        line - level
    };
    let (mut shared, mut total) = (0.0, 0.0);
    for view in 1..sinogram.nrows() {
        let (before, after) = (moving(view - 1), moving(view));
        shared += f64::from(before.dot(&after));
        total += f64::from(after.dot(&after));
    }
    shared <= total * (LEAST_CORRELATION + 4.0 / (sinogram.len() as f64).sqrt())
}
