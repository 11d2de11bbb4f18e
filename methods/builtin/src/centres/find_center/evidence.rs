//! The straight line through the rows on which opposite views agree best.
//!
//! Places count half columns, and a slope is in places per row.

use httomo_kernels::centre::Mirror;
use httomo_kernels::simd::Level;
use ndarray::Array3;
use rayon::prelude::*;

use super::input::without_outliers;
use super::opposites::Opposites;
use super::search::{CLEAR_TILT, FEWEST_ROWS, PRECISE_TILT};
use crate::convention::STEEPEST_TILT;

/// The evidence that noise alone reaches somewhere in a row.
const CHANCE: f64 = 30.0;
/// Keeps a perfect match in one clean row from outweighing all the others.
const BEST_AGREEMENT: f64 = 0.95;
/// Pairs of one row share their stripes, so more than this many add no evidence.
const INDEPENDENT_PAIRS: usize = 4;
/// The half width of a peak, in places for each column of the finest blur.
const PEAK: f64 = 4.0;
/// A slope that is tried among many has to raise the peak by this factor.
const CLEAR_GAIN: f64 = 1.3;
/// The search goes past the steepest tilt, so that a result at its end is not taken for a measurement.
const SEARCHED_TILT: f64 = 1.1 * STEEPEST_TILT;

/// How strongly each row speaks for each place.
pub struct Evidence {
    mirrors: Vec<Mirror>,
    pairs: usize,
    rows: Vec<Row>,
}

struct Row {
    /// From the middle row.
    offset: f64,
    /// By scale and place: the log-likelihood of the agreement, for one independent value.
    strengths: Vec<Vec<f32>>,
    /// Their sum, weighted by the overlap.
    total: Vec<f32>,
}

/// What the evidence comes to.
pub struct Axis {
    /// Its column in the middle row.
    pub centre: f64,
    /// In degrees, if the rows show it. The shape of the sample can falsify it, since a tilt also takes what one row
    /// shows to other rows in the opposite view.
    pub tilt: Option<f64>,
    /// From 0 to 1: by what share it beats the next best place.
    pub confidence: f64,
    /// The evidence for each place, along the tilt.
    pub curve: Vec<f64>,
}

/// Weighs each row of `[view, row, column]`, which holds the views of `opposites`. `offsets` are from the middle row.
pub fn compare_rows(opposites: &Opposites, values: Array3<f32>, offsets: impl Iterator<Item = f64>) -> Evidence {
    let (columns, values) = (values.dim().2, without_outliers(values));
    let mirrors: Vec<Mirror> = opposites.scales.iter().map(|scale| Mirror { columns, sigma: scale.sigma }).collect();
    let evidence = Evidence { mirrors: mirrors.clone(), pairs: opposites.pairs(), rows: Vec::new() };
    let weigh = |&(offset, views): &(f64, _)| {
        let agreements = opposites.scales.iter().zip(&mirrors).map(|(scale, mirror)| {
            let [one, other] = opposites.lines(scale, views);
            mirror.agreement(Level::new(), one.view(), other.view())
        });
        evidence.row(offset, agreements.collect())
    };
    let rows: Vec<_> = offsets.zip(values.axis_iter(ndarray::Axis(1))).collect();
    let rows =
        rows.chunks(opposites.rows_at_once).flat_map(|rows| rows.par_iter().map(weigh).collect::<Vec<_>>()).collect();
    Evidence { rows, ..evidence }
}

impl Evidence {
    /// What it holds for a number of rows and scales.
    pub fn bytes(rows: usize, scales: usize, columns: usize) -> usize {
        (rows * (scales + 1) + 8) * 2 * columns * size_of::<f32>()
    }

    /// A row with the agreement at each scale.
    fn row(&self, offset: f64, mut strengths: Vec<Vec<f32>>) -> Row {
        for agreement in strengths.iter_mut().flatten() {
            *agreement = -(-BEST_AGREEMENT * f64::from(agreement.clamp(0.0, 1.0)).powi(2)).ln_1p() as f32;
        }
        let mut row = Row { offset, strengths, total: Vec::new() };
        row.total = (0..self.places()).map(|place| self.at(&row, place as f64, place) as f32).collect();
        row
    }

    fn places(&self) -> usize {
        2 * self.mirrors[0].columns - 1
    }

    fn peak_width(&self) -> usize {
        (PEAK * self.mirrors[0].sigma) as usize
    }

    /// With the overlap held at that of `anchor`, which would otherwise draw a peak towards the middle.
    fn at(&self, row: &Row, place: f64, anchor: usize) -> f64 {
        let scales = row.strengths.iter().zip(&self.mirrors);
        let sum: f64 = scales.map(|(strengths, mirror)| between(strengths, place) * mirror.overlap(anchor)).sum();
        sum * self.pairs.min(INDEPENDENT_PAIRS) as f64
    }

    fn curve(&self, slope: f64) -> Vec<f64> {
        let mut curve = vec![0.0; self.places()];
        for row in &self.rows {
            let shift = (slope * row.offset).round() as isize;
            let totals = row.total.iter().skip(shift.max(0) as usize);
            curve
                .iter_mut()
                .skip((-shift).max(0) as usize)
                .zip(totals)
                .for_each(|(sum, &total)| *sum += f64::from(total));
        }
        curve
    }

    /// The slope with the highest peak, unless an upright axis does nearly as well.
    fn rough_slope(&self) -> f64 {
        let furthest = self.rows.iter().map(|row| row.offset.abs()).fold(1.0, f64::max);
        let step = self.mirrors[0].sigma / furthest;
        let steps = (2.0 * SEARCHED_TILT.to_radians().tan() / step) as isize;
        let height = |slope: f64| highest(self.curve(slope)).1;
        let slopes = (-steps..=steps).map(|index| index as f64 * step);
        let best = slopes.map(|slope| (slope, height(slope))).max_by(|a, b| a.1.total_cmp(&b.1));
        best.filter(|best| best.1 > CLEAR_GAIN * height(0.0) + CHANCE).map_or(0.0, |best| best.0)
    }

    /// The place near `around` at which `height` is greatest, between whole numbers, and that height.
    fn summit(&self, around: f64, height: impl Fn(f64) -> f64) -> (f64, f64) {
        let first = around.round() - self.peak_width() as f64;
        let (index, top) = highest((0..=2 * self.peak_width()).map(|index| height(first + index as f64)));
        let place = first + index as f64;
        let [before, after] = [place - 1.0, place + 1.0].map(&height);
        let vertex = (before - after) / (2.0 * (before - 2.0 * top + after));
        (place + if vertex.abs() <= 0.5 { vertex } else { 0.0 }, top)
    }

    /// The slope through the rows' own peaks near a rough line, if it is known well enough.
    fn fitted_slope(&self, place: usize, slope: f64) -> Option<f64> {
        let peak = |row: &Row| {
            let (found, height) = self.summit(place as f64 + slope * row.offset, |at| self.at(row, at, place));
            (height > 2.0 * CHANCE).then_some([row.offset, found, height])
        };
        let peaks: Vec<[f64; 3]> = self.rows.iter().filter_map(peak).collect();
        let [slope, error] = (peaks.len() >= FEWEST_ROWS).then(|| robust_slope(&peaks))?;
        (degrees(error) < PRECISE_TILT || slope.abs() > CLEAR_TILT * error).then_some(slope)
    }

    /// The column in the middle row of the best line with this slope.
    fn centre_along(&self, slope: f64) -> f64 {
        let ((place, top), last) = (highest(self.curve(slope)), (self.places() - 1) as f64);
        let along = |at: f64| self.rows.iter().map(|row| self.at(row, at + slope * row.offset, place)).sum();
        if top > 0.0 { self.summit(place as f64, along).0.clamp(0.0, last) / 2.0 } else { last / 4.0 }
    }

    /// The same for a tilt in degrees.
    pub fn centre_with_tilt(&self, tilt: f64) -> f64 {
        self.centre_along(2.0 * tilt.to_radians().tan())
    }

    pub fn axis(&self) -> Axis {
        let rough = self.rough_slope();
        let measured = self.fitted_slope(highest(self.curve(rough)).0, rough).or((rough != 0.0).then_some(rough));
        let slope = measured.unwrap_or(0.0);
        let curve = self.curve(slope);
        let (place, top) = highest(curve.iter().copied());
        let is_rival = |&other: &usize| {
            other.abs_diff(place) > self.peak_width() && curve[other] >= curve[other - 1].max(curve[other + 1])
        };
        let rival = (1..curve.len() - 1).filter(is_rival).map(|other| curve[other]).fold(CHANCE, f64::max);
        Axis {
            centre: self.centre_along(slope),
            tilt: measured.map(degrees),
            confidence: (1.0 - rival / top).max(0.0),
            curve,
        }
    }
}

fn degrees(slope: f64) -> f64 {
    (slope / 2.0).atan().to_degrees()
}

fn highest(values: impl IntoIterator<Item = f64>) -> (usize, f64) {
    values.into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

/// Interpolates linearly, with zeros beyond the ends.
fn between(values: &[f32], place: f64) -> f64 {
    let value = |place: f64| values.get(place as usize).filter(|_| place >= 0.0).map_or(0.0, |&value| value.into());
    let (whole, part) = (place.floor(), place - place.floor());
    value(whole) * (1.0 - part) + value(whole + 1.0) * part
}

/// The slope of a line through `[x, y, weight]` that outliers hardly move, and its standard error.
fn robust_slope(points: &[[f64; 3]]) -> [f64; 2] {
    const ROUNDS: usize = 10;
    /// In places: no row is known better than this.
    const LEAST_SCATTER: f64 = 0.05;
    let (mut weights, mut fit): (Vec<f64>, _) = (points.iter().map(|point| point[2]).collect(), [0.0; 2]);
    for _ in 0..ROUNDS {
        let total: f64 = weights.iter().sum();
        let mean = |term: &dyn Fn(&[f64; 3]) -> f64| {
            points.iter().zip(&weights).map(|(point, weight)| term(point) * weight).sum::<f64>() / total
        };
        let (x, y) = (mean(&|point| point[0]), mean(&|point| point[1]));
        let spread = mean(&|point| (point[0] - x).powi(2));
        let slope = mean(&|point| (point[0] - x) * (point[1] - y)) / spread;
        let misses: Vec<f64> = points.iter().map(|point| (point[1] - y - slope * (point[0] - x)).abs()).collect();
        let mut sorted = misses.clone();
        sorted.sort_by(f64::total_cmp);
        let scatter = (1.5 * sorted[sorted.len() / 2]).max(LEAST_SCATTER);
        fit = [slope, scatter / (spread * (points.len() - 2) as f64).sqrt()];
        weights =
            points.iter().zip(misses).map(|(point, miss)| point[2] / (1.0 + (miss / scatter / 2.0).powi(2))).collect();
    }
    fit
}
