//! The vertical moves. A slice weighs the same from every side, so the sums of the rows match once the views are level.

use httomo_api::*;
use httomo_kernels::geometry::{shift, shift_bytes};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{published, spread};
use crate::reconstruction::check_angles;
use crate::views;

/// A projection is looked for within this part of the height, and no further than so many rows.
const REACH: usize = 4;
const FURTHEST: usize = 128;
const LEAST_ROWS: usize = 12;
const REFINEMENTS: usize = 6;
/// Sums that differ by more than this share of their variance, once level, do not show the moves.
const MOST_MISFIT: f32 = 0.3;

#[derive(Deserialize, JsonSchema)]
pub struct Find {}

impl Method for Find {
    fn info() -> Info {
        super::info().unsaveable().side_outputs(&["vertical"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if input.is_intensity() {
            return Err(Error::new("it takes attenuation, so put it after `minus_log`"));
        }
        check_angles(input)?;
        let [views, rows, _] = input.shape;
        let memory =
            views::memory(input, views, rows) + Memory::fixed(views * 64) + Memory::per_thread(3 * shift_bytes(rows));
        let mut description = Description::measure(input, None, published("vertical", &vec![0.0; views]));
        // The moves include any that the scan's motors have recorded.
        description.output.translations = None;
        Ok(description.cut(Pattern::Projection, memory))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        let solve = |sums: Array2<f32>, report: &dyn Report| {
            let moves = level(&sums).unwrap_or_else(|cause| {
                report.say(Importance::Warning, &format!("the projections are not moved vertically, since {cause}"));
                vec![0.0; sums.nrows()]
            });
            report.say(
                Importance::Info,
                &format!("The vertical moves are {:.2} pixels, as a root mean square", spread(&moves)),
            );
            Ok(published("vertical", &moves))
        };
        Ok(views::measure(|_, frame| frame.sum_axis(Axis(1)).to_vec(), solve))
    }
}

fn moved(sums: ArrayView1<'_, f32>, distance: f64) -> Array1<f32> {
    let mut moved = vec![0.0; sums.len()];
    shift(&sums.to_vec(), sums.len(), [0.0, distance], &mut moved);
    moved.into()
}

/// The whole move that best fits `sums` to the `reference`, whatever the level of the beam.
fn nearest(sums: ArrayView1<'_, f32>, reference: ArrayView1<'_, f32>) -> f64 {
    let (rows, reach) = (sums.len(), (sums.len() / REACH).min(FURTHEST) as isize);
    let misfit = |distance: isize| {
        let (from, to, len) = ((-distance).max(0) as usize, distance.max(0) as usize, rows - distance.unsigned_abs());
        let difference = &sums.slice(s![from..from + len]) - &reference.slice(s![to..to + len]);
        (difference.dot(&difference) - difference.sum().powi(2) / len as f32) / len as f32
    };
    let fits = (-reach..=reach).map(|distance| (distance, misfit(distance)));
    fits.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |(distance, _)| distance as f64)
}

/// The moves, whose mean is 0, that make the `[view, row]` sums agree.
fn level(sums: &Array2<f32>) -> Result<Vec<f64>, &'static str> {
    let (views, rows) = sums.dim();
    if rows < LEAST_ROWS {
        return Err("there are too few rows");
    }
    let each = |of: &(dyn Fn(usize) -> f64 + Sync)| {
        let moves: Vec<f64> = (0..views).into_par_iter().map(of).collect();
        let mean = moves.iter().sum::<f64>() / views as f64;
        moves.into_iter().map(|distance| distance - mean).collect::<Vec<_>>()
    };
    let mean = |moves: &[f64]| {
        let total = (0..views).fold(Array1::zeros(rows), |total, view| total + moved(sums.row(view), moves[view]));
        total / views as f32
    };
    let first = each(&|view| nearest(sums.row(view), sums.row(views / 2)));
    let reference = mean(&first);
    let mut moves = each(&|view| nearest(sums.row(view), reference.view()));
    let mut share = f32::NAN;
    for _ in 0..REFINEMENTS {
        // Only rows that every view has seen count.
        let inner = super::horizontal::common_rows(&moves, rows);
        let inner = inner.start + 1..inner.end.saturating_sub(1);
        if inner.len() < LEAST_ROWS / 3 {
            return Err("they have too few rows in common");
        }
        let reference = mean(&moves);
        let beside = |offset: usize| reference.slice(s![inner.start + offset - 1..inner.end + offset - 1]);
        let slope = (&beside(2) - &beside(0)) / 2.0;
        let slope = &slope - slope.sum() / inner.len() as f32;
        let residual = |view: usize| &moved(sums.row(view), moves[view]).slice(s![inner.clone()]) - &beside(1);
        share = (0..views).map(|view| residual(view).var(0.0)).sum::<f32>() / views as f32 / beside(1).var(0.0);
        let step = |view: usize| f64::from(residual(view).dot(&slope) / slope.dot(&slope).max(f32::MIN_POSITIVE));
        moves = each(&|view| moves[view] + step(view).clamp(-1.0, 1.0));
    }
    match share <= MOST_MISFIT && spread(&moves).is_finite() {
        true => Ok(moves),
        false => {
            Err("the sums of their rows do not match: the sample is the same at every height, or wider than the field")
        }
    }
}
