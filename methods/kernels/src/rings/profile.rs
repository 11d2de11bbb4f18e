//! What is kept of a sinogram, and which of its pixels carry no signal.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, Zip};

use super::SECTORS;
use super::arrays::{Line, Sectors, median, median_of, shifted};
use super::mirror::Mirror;

/// The lines of a summary: for each sector its mean, and then for each the mean size of a change from view to view.
pub const SUMMARY_LINES: usize = 2 * SECTORS;
/// Less transmission than this counts as this.
const LEAST_TRANSMISSION: f32 = 1e-6;
/// A pixel carries no signal if it changes this many times less, or more, than those beside it.
const STUCK: f32 = 10.0;
const FLICKERING: f32 = 4.0;
/// The columns on each side that it is compared with.
const COMPARED: isize = 4;

/// The views in the order of their directions, so that each sector holds similar ones.
pub fn view_order(angles: &[f64]) -> Vec<usize> {
    let (least, mut order) = (angles.iter().copied().fold(f64::INFINITY, f64::min), Vec::from_iter(0..angles.len()));
    let direction = |view: usize| (angles[view] - least) % TAU;
    order.sort_by(|&a, &b| direction(a).total_cmp(&direction(b)));
    order
}

/// The [`SUMMARY_LINES`] of `[view, column]`.
pub(super) fn summarise(sinogram: ArrayView2<'_, f32>, order: &[usize]) -> Array2<f32> {
    let mut summary = Array2::zeros([SUMMARY_LINES, sinogram.ncols()]);
    let (mut means, mut changes) = summary.view_mut().split_at(Axis(0), SECTORS);
    let sectors = means.outer_iter_mut().zip(changes.outer_iter_mut()).enumerate();
    sectors.for_each(|(sector, (mut mean, mut change))| {
        let views = &order[sector * order.len() / SECTORS..(sector + 1) * order.len() / SECTORS];
        for (&view, &before) in views.iter().zip(views[..1].iter().chain(views)) {
            Zip::from(&mut mean).and(&mut change).and(sinogram.row(view)).and(sinogram.row(before)).for_each(
                |mean, change, value, before| (*mean, *change) = (*mean + value, *change + (value - before).abs()),
            );
        }
        mean /= views.len() as f32;
        change /= (views.len() - 1) as f32;
    });
    summary
}

/// A row of the detector through the scan.
pub struct Profile {
    /// The attenuation in each sector, with the pixels that carry no signal filled.
    pub(super) means: Sectors,
    /// The usual size of a change in attenuation from one view to the next.
    pub(super) changes: Line,
    /// For each column, the nearest to its left and right that carry a signal, which may be itself.
    pub(super) sources: Vec<[usize; 2]>,
}

impl Profile {
    /// What it holds.
    pub fn bytes(columns: usize) -> usize {
        columns * ((SECTORS + 1) * size_of::<f32>() + size_of::<[usize; 2]>())
    }

    pub(super) fn new(summary: ArrayView2<'_, f32>, is_transmission: bool, mirror: Mirror) -> Self {
        let finite = |value: f32| if value.is_finite() { value } else { 0.0 };
        let (means, changes) = summary.split_at(Axis(0), SECTORS);
        let (mut means, mut changes) = (means.mapv(finite), changes.mapv(finite));
        if is_transmission {
            Zip::from(&mut means).and(&mut changes).for_each(|mean, change| {
                let transmission = mean.max(LEAST_TRANSMISSION);
                (*mean, *change) = (-transmission.ln(), *change / transmission);
            });
        }
        let changes = median(changes);
        let sources = sources(&changes, mirror);
        for (column, &sources) in sources.iter().enumerate().filter(|&(column, &sources)| sources != [column; 2]) {
            means.rows_mut().into_iter().for_each(|mut line| line[column] = between(line.view(), column, sources));
        }
        Self { means, changes, sources }
    }
}

fn sources(changes: &Line, mirror: Mirror) -> Vec<[usize; 2]> {
    let usual = median_of((-COMPARED..COMPARED + 1).map(|by| shifted(changes.view(), by)));
    let faults = Zip::from(changes).and(&usual).map_collect(|&own, &usual| {
        f32::from(usual > 0.0 && own > FLICKERING * usual) - f32::from(STUCK * own < usual)
    });
    let lacks_image = mirror.lacks_image(&faults, 0.0);
    let alive: Vec<usize> = (0..changes.len()).filter(|&at| faults[at] == 0.0 || !lacks_image[at]).collect();
    let around = |column: usize| {
        let [left, right] = [
            alive[..alive.partition_point(|&it| it <= column)].last(),
            alive.get(alive.partition_point(|&it| it < column)),
        ];
        [left.or(right), right.or(left)].map(|source| source.copied().unwrap_or(column))
    };
    (0..changes.len()).map(around).collect()
}

/// Interpolates a column from two others.
pub(super) fn between(line: ArrayView1<'_, f32>, column: usize, [left, right]: [usize; 2]) -> f32 {
    let share = if left < right { (column - left) as f32 / (right - left) as f32 } else { 0.0 };
    line[left] + share * (line[right] - line[left])
}
