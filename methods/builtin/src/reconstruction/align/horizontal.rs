//! The horizontal moves, by matching each view to the projection of a reconstruction, from coarse to fine.
//!
//! The mean of some rows is the sinogram of a thick slice, so a few of those keep all columns in little memory.

use std::ops::Range;

use httomo_api::*;
use httomo_kernels::gaussian::blur;
use httomo_kernels::geometry::{shift, shift_bytes};
use httomo_kernels::gridding::{Geometry, Radon};
use httomo_kernels::simd::Level;
use httomo_kernels::stop::unless_stopping;
use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{published, spread};
use crate::reconstruction::checked_centre;
use crate::reconstruction::reconstruct::Reconstruct;
use crate::reconstruction::sketch::one_row;
use crate::views::{self, binned, binned_place};

/// The most thick slices, and the most values in all their sinograms.
const MOST_SLABS: usize = 8;
const MOST_VALUES: usize = 1 << 24;
const LEAST_COLUMNS: usize = 16;
/// The coarsest matching has at least this many columns.
const COARSEST: usize = 64;
/// A level ends after so many rounds, or when a round changes the moves by less than this many of its columns.
const MOST_ROUNDS: usize = 20;
const SETTLED: f64 = 0.01;
/// A last round that changes them by more than this many columns is worth a warning.
const UNSETTLED: f64 = 0.05;
/// Whatever is broader than this many columns is left out of the match, since the background may differ.
const BACKGROUND: f64 = 4.0;
/// The sample is wider than the field if the outermost columns hold more than this share of the mean.
const MOST_AT_EDGES: f32 = 0.15;

#[derive(Deserialize, JsonSchema)]
pub struct Find {
    center: Option<f64>,
    vertical: Vec<f64>,
}

/// The rows that every view has seen, after these vertical moves.
pub fn common_rows(moves: &[f64], rows: usize) -> Range<usize> {
    let [above, below] =
        [1.0, -1.0].map(|way| moves.iter().map(|distance| way * distance).fold(0.0, f64::max).ceil() as usize);
    above..rows.saturating_sub(below)
}

fn slabs([views, rows, columns]: [usize; 3]) -> usize {
    (MOST_VALUES / (views * columns)).clamp(1, MOST_SLABS).min(rows)
}

fn geometry(columns: usize, centre: f64) -> Geometry {
    Geometry { columns, centre, shape: [columns; 2], axis: [(columns - 1) as f64 / 2.0; 2], mask: None }
}

impl Find {
    fn centre(&self, columns: usize) -> Result<f64> {
        checked_centre(self.center.unwrap_or((columns - 1) as f64 / 2.0), columns)
    }
}

impl Method for Find {
    fn info() -> Info {
        super::info().unsaveable().side_outputs(&["horizontal"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let ([views, rows, columns], slabs) = (input.shape, slabs(input.shape));
        if columns < LEAST_COLUMNS {
            return Err(Error::new(format!("it needs {LEAST_COLUMNS} columns, and there are {columns}")));
        }
        let centre = self.centre(columns)?;
        let back = Reconstruct::plain(centre, columns).footprint(&one_row(&input.angles, columns))?;
        let forth = Radon::footprint(Level::new(), &geometry(columns, centre), [views].into_iter());
        let mut memory = views::memory(input, views, slabs * columns);
        for kernel in forth.into_iter().chain([back]) {
            memory = memory + Memory::fixed(kernel.fixed + kernel.per_slice) + Memory::per_thread(kernel.per_thread);
        }
        // One slice, the sinograms of it that are compared, and a level projection.
        let [fixed, per_thread] =
            [columns * (columns + 5 * views) + 24 * views, rows * columns].map(|values| values * size_of::<f32>());
        memory = memory + Memory { fixed, per_thread: per_thread + shift_bytes(columns), per_slice: 0 };
        Ok(Description::measure(input, None, published("horizontal", &vec![0.0; views]))
            .cut(Pattern::Projection, memory))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let ([_, rows, columns], angles, vertical) = (scan.shape, scan.angles.clone(), self.vertical.clone());
        let (centre, common) = (self.centre(columns)?, common_rows(&vertical, rows));
        let common = if common.is_empty() { 0..rows } else { common };
        let thickness = common.len().div_ceil(slabs(scan.shape));
        let reduce = move |view: usize, frame: ArrayView2<'_, f32>| {
            let mut level = Array2::zeros([rows, columns]);
            shift(
                frame.as_slice().unwrap_or_default(),
                columns,
                [vertical[view], 0.0],
                level.as_slice_mut().unwrap_or_default(),
            );
            let level = level.slice(s![common.clone(), ..]);
            level.axis_chunks_iter(Axis(0), thickness).flat_map(|slab| slab.sum_axis(Axis(0))).collect()
        };
        Ok(views::measure(reduce, move |values, report| {
            let sinograms: Vec<_> = values.axis_chunks_iter(Axis(1), columns).collect();
            let mut moves = by_mass(&sinograms, &angles, centre).unwrap_or_else(|| {
                let warning =
                    "the sample reaches the sides of the field, so a slow drift and the axis may not be found";
                report.say(Importance::Warning, warning);
                vec![0.0; angles.len()]
            });
            let mut change = 0.0;
            for level in (0..=(columns / COARSEST).max(1).ilog2()).rev() {
                change = matched(&sinograms, &angles, centre, 1 << level, &mut moves)?;
            }
            if change > UNSETTLED {
                let warning = format!(
                    "the horizontal moves still change by {change:.2} pixels a round, so the volume may be blurred"
                );
                report.say(Importance::Warning, &warning);
            }
            report.say(
                Importance::Info,
                &format!("The horizontal moves are {:.2} pixels, as a root mean square", spread(&moves)),
            );
            Ok(published("horizontal", &moves))
        }))
    }
}

/// The moves that make the centre of mass circle the column `centre`. None if some of the mass is not seen.
fn by_mass(sinograms: &[ArrayView2<'_, f32>], angles: &[f64], centre: f64) -> Option<Vec<f64>> {
    let all = sinograms.iter().fold(Array2::<f32>::zeros(sinograms.first()?.dim()), |all, sinogram| all + sinogram);
    let edges = [0, all.ncols() - 1].map(|column| all.column(column).mean().unwrap_or(0.0));
    if edges[0].max(edges[1]) >= MOST_AT_EDGES * all.mean()? {
        return None;
    }
    let middle = |line: ndarray::ArrayView1<'_, f32>| {
        line.iter().zip(0..).map(|(&value, column)| f64::from(value) * f64::from(column)).sum::<f64>()
            / f64::from(line.sum())
    };
    let mut moves: Vec<f64> = all.outer_iter().map(|line| centre - middle(line)).collect();
    // A sine in the moves only moves the sample, so the one that fits them best is left out. A constant is no part of it.
    let centred = |values: &[f64]| &ndarray::aview1(values) - values.iter().sum::<f64>() / values.len() as f64;
    let waves = [f64::cos, f64::sin].map(|wave| angles.iter().copied().map(wave).collect::<Vec<_>>());
    let [cos, sin, own] = [&waves[0], &waves[1], &moves].map(|values| centred(values));
    let (cc, cs, ss) = (cos.dot(&cos), cos.dot(&sin), sin.dot(&sin));
    let [of_cos, of_sin] = [own.dot(&cos) * ss - own.dot(&sin) * cs, own.dot(&sin) * cc - own.dot(&cos) * cs]
        .map(|part| part / (cc * ss - cs * cs));
    moves
        .iter_mut()
        .enumerate()
        .for_each(|(view, distance)| *distance -= of_cos * waves[0][view] + of_sin * waves[1][view]);
    spread(&moves).is_finite().then_some(moves)
}

/// Improves the `moves` on columns that are `bin` wide, and gives the change of its last round.
fn matched(
    sinograms: &[ArrayView2<'_, f32>],
    angles: &[f64],
    centre: f64,
    bin: usize,
    moves: &mut [f64],
) -> Result<f64> {
    let (level, columns, centre) = (Level::new(), sinograms[0].ncols() / bin, binned_place(centre, bin));
    let back = Reconstruct::plain(centre, columns).kernel(&one_row(angles, columns))?;
    let mut forth = Radon::new(level, &geometry(columns, centre), [angles].into_iter());
    let (mut slice, mut change) = (vec![0.0; columns * columns], 0.0);
    let [mut measured, mut model] = [(); 2].map(|()| Array2::zeros([angles.len(), columns]));
    for _ in unless_stopping(0..MOST_ROUNDS) {
        let mut sums = vec![[0.0f64; 2]; angles.len()];
        for sinogram in sinograms {
            let (lines, values) = (binned(sinogram.view(), [1, bin]), measured.as_slice_mut().unwrap_or_default());
            values.par_chunks_mut(columns).enumerate().for_each(|(view, moved)| {
                shift(&lines.row(view).to_vec(), columns, [0.0, moves[view] / bin as f64], moved);
            });
            back.reconstruct(values, &mut slice);
            forth.forward(0, &slice, model.as_slice_mut().unwrap_or_default());
            for lines in [&mut measured, &mut model] {
                *lines -= &blur(level, lines.view(), [0.0, BACKGROUND]);
            }
            sums.par_iter_mut().enumerate().for_each(|(view, [product, norm])| {
                let margin = 2 + (moves[view].abs() / bin as f64).min(columns as f64) as usize;
                for column in margin..columns.saturating_sub(margin) {
                    let slope = f64::from(model[[view, column + 1]] - model[[view, column - 1]]) / 2.0;
                    *product += slope * f64::from(measured[[view, column]] - model[[view, column]]);
                    *norm += slope * slope;
                }
            });
        }
        let step = |&[product, norm]: &[f64; 2]| {
            Some(product / norm).filter(|step| step.is_finite()).unwrap_or(0.0).clamp(-1.0, 1.0)
        };
        let steps: Vec<f64> = sums.iter().map(step).collect();
        moves.iter_mut().zip(&steps).for_each(|(distance, step)| *distance += step * bin as f64);
        change = spread(&steps);
        if change < SETTLED {
            break;
        }
    }
    Ok(change)
}
