//! Where two parts overlap: first in coarse views of all of them, and then in ever finer windows of the overlap.

use std::array::from_fn;

use httomo_api::Result;
use httomo_kernels::matching::{self, LEAST_OVERLAP, MARGIN, Match};
use ndarray::{Array3, ArrayView3, Axis};
use serde::{Deserialize, Serialize};

use super::Kind;
use super::part::{Part, Window};

/// The most cells of a coarse view, along the axis of the joining and along the others.
const COARSE_CELLS: [usize; 2] = [256, 28];
/// The most cells of a window.
const WINDOW_CELLS: usize = 64;
/// The sideways lags that are tried, in coarse cells.
const REACH: usize = 3;
/// Each window's cells are this many times smaller than the last one's.
const ZOOM: usize = 3;
/// Rings lie in the same rows of both parts, so lags of up to this many cells are no sign of an overlap.
const SAME_PLACE: isize = 2;
/// The files' positions are trusted to this share of a part's length. A match near them needs this correlation.
const NEAR_POSITION: f64 = 0.08;
const CLEAR_CORRELATION: f64 = 0.7;
/// A window with less correlation shows mostly noise, and the last one's shift stands.
const LEAST_CORRELATION: f64 = 0.1;
/// A shift this near to whole pixels is taken as whole, so that the values need no interpolation.
const WHOLE: f64 = 0.06;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seam {
    pub parts: [usize; 2],
    /// Where the second part starts in the first.
    pub shift: [f64; 3],
    /// The same along the axis of the joining, as the files have it.
    pub expected: Option<f64>,
    /// From 0 to 1: the share by which the best shift beats the next.
    pub confidence: f64,
    /// The gain and the offset that give the second part the values of the first, as attenuation.
    pub levelling: [f64; 2],
    /// The evidence for each shift along the axis of the joining.
    pub curve: Vec<[f64; 2]>,
}

/// Swaps the axis of the joining with the last, as the kernels have it, or back.
fn swapped<T>(kind: Kind, mut by_axis: [T; 3]) -> [T; 3] {
    by_axis.swap(kind.along(), 2);
    by_axis
}

fn detail(kind: Kind, mut means: Array3<f32>) -> Array3<f32> {
    if let (Kind::Scans, Some(still)) = (kind, means.mean_axis(Axis(0))) {
        // What does not turn belongs to the detector.
        means -= &still;
    }
    means.swap_axes(kind.along(), 2);
    matching::detail(means.view(), [kind == Kind::Volumes, true])
}

/// The size of the coarse cells, which is the same for all parts.
pub fn coarse_bin(parts: &[Part]) -> [usize; 3] {
    from_fn(|axis| {
        let lens = || parts.iter().map(|part| part.shape[axis]);
        let most = COARSE_CELLS[usize::from(axis != parts[0].kind.along())];
        lens().max().unwrap_or(1).div_ceil(most).min(lens().min().unwrap_or(1))
    })
}

/// The detail of all of a part.
pub fn coarse_view(part: &Part, bin: [usize; 3]) -> Result<Array3<f32>> {
    let cells = from_fn(|axis| part.shape[axis] / bin[axis]);
    Ok(detail(part.kind, part.means(Window { start: [0; 3], cells, bin })?))
}

/// What the coarse views of all parts and the windows of one seam take.
pub fn bytes(parts: &[Part]) -> usize {
    let bin = coarse_bin(parts);
    let coarse = parts.iter().map(|part| (0..3).map(|axis| part.shape[axis] / bin[axis]).product::<usize>());
    let window = parts[0].shape.iter().map(|&len| len.min(WINDOW_CELLS)).product::<usize>();
    (3 * coarse.sum::<usize>() + 7 * window) * size_of::<f32>()
}

impl Seam {
    /// The best match of the coarse views of two of the parts, if they are long enough to have one.
    pub fn coarse(parts: &[Part], pair: [usize; 2], views: [ArrayView3<'_, f32>; 2], bin: [usize; 3]) -> Option<Self> {
        let ([first, second], kind) = (pair.map(|index| &parts[index]), parts[0].kind);
        let (cell, shapes) = (swapped(kind, bin), [first, second].map(|part| swapped(kind, part.shape)));
        // The axes of volumes lie in their middles, and the rows of scans count from the top.
        let middles = [0, 1].map(|axis| (shapes[0][axis] as isize - shapes[1][axis] as isize) / 2);
        let level = if kind == Kind::Volumes { middles } else { [0; 2] };
        let level_cells = [0, 1].map(|axis| level[axis] / cell[axis] as isize);
        let reach = [0, 1].map(|axis| REACH.min(views[0].len_of(Axis(axis)) / 4) as isize);
        let matches = matching::search(views, level_cells, [if kind == Kind::Scans { 0 } else { reach[0] }, reach[1]]);

        let pixels = |found: &Match| (found.lag[2] * cell[2] as isize) as f64;
        let expected = first.filed_shift(second);
        let best_among = |is_allowed: &dyn Fn(&Match) -> bool| {
            let is_peak = |&index: &usize| {
                let beside = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|other| matches.get(other));
                beside.into_iter().all(|other| other.evidence <= matches[index].evidence)
            };
            let peaks = (0..matches.len()).filter(is_peak).map(|index| matches[index]);
            let mut peaks: Vec<Match> = peaks.filter(|it| it.lag[2].abs() > SAME_PLACE && is_allowed(it)).collect();
            peaks.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
            // A lone peak has to beat what lies around it.
            let usual = matches.iter().map(|it| it.evidence).sum::<f64>() / matches.len() as f64;
            let (best, rival) = (*peaks.first()?, peaks.get(1).map_or(usual, |it| it.evidence.max(usual)));
            Some((best, (1.0 - rival / best.evidence).max(0.0)))
        };
        // A sample that repeats itself matches in several places, and the positions tell which is meant.
        let is_near =
            |it: &Match| expected.is_some_and(|to| (pixels(it) - to).abs() <= NEAR_POSITION * shapes[0][2] as f64);
        let near = best_among(&is_near).filter(|(best, _)| best.correlation >= CLEAR_CORRELATION);
        let (best, confidence) = best_among(&|_| true).into_iter().chain(near).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let sideways = |axis: usize| (level[axis] + (best.lag[axis] - level_cells[axis]) * cell[axis] as isize) as f64;
        Some(Self {
            parts: pair,
            shift: swapped(kind, [sideways(0), sideways(1), pixels(&best)]),
            expected,
            confidence,
            levelling: [1.0, 0.0],
            curve: matches.iter().map(|found| [pixels(found), found.evidence]).collect(),
        })
    }

    /// Finds the shift to a fraction of a pixel, and the levelling.
    pub fn refine(&mut self, parts: &[Part], coarse_bin: [usize; 3]) -> Result<()> {
        let (pair, kind) = (self.parts.map(|index| &parts[index]), parts[0].kind);
        let (mut bin, mut focus, mut is_last) = (coarse_bin, None, false);
        loop {
            let whole = self.shift.map(|shift| shift.round() as isize);
            let Some(windows) = windows(pair, whole, bin, focus) else { break };
            let means = [pair[0].means(windows[0])?, pair[1].means(windows[1])?];
            if focus.is_none() || bin == coarse_bin {
                self.levelling = levelling(kind, &means);
            }
            let details = means.map(|means| detail(kind, means));
            let is_free = |axis: usize| windows[0].cells[axis] >= 2 * LEAST_OVERLAP && (kind, axis) != (Kind::Scans, 0);
            let (lag, correlation) =
                matching::refine(details.each_ref().map(|it| it.view()), swapped(kind, from_fn(is_free)));
            if correlation < LEAST_CORRELATION {
                break;
            }
            let lag = swapped(kind, lag);
            self.shift = from_fn(|axis| whole[axis] as f64 + lag[axis] * bin[axis] as f64);
            let richest = swapped(kind, richest(&details[0] * &details[1]));
            focus = Some(from_fn(|axis| windows[0].start[axis] + richest[axis] * bin[axis]));
            // The views of a scan stay spread over all angles. The finest window is matched twice, from a better start.
            let finer =
                from_fn(|axis| if (kind, axis) == (Kind::Scans, 0) { bin[0] } else { bin[axis].div_ceil(ZOOM) });
            if is_last {
                break;
            }
            (is_last, bin) = (finer == bin, finer);
        }
        self.shift = self
            .shift
            .map(|it| if (it - it.round()).abs() < WHOLE { it.round() + 0.0 } else { (it * 100.0).round() / 100.0 });
        Ok(())
    }
}

/// The same piece of the sample in both parts, as near to the place `focus` of the first as their overlap allows.
fn windows(pair: [&Part; 2], shift: [isize; 3], bin: [usize; 3], focus: Option<[usize; 3]>) -> Option<[Window; 2]> {
    let (mut start, mut cells) = ([0; 3], [0; 3]);
    for axis in 0..3 {
        let first = shift[axis].max(0).unsigned_abs();
        let end = pair[0].shape[axis].min(pair[1].shape[axis].checked_add_signed(shift[axis])?);
        cells[axis] = (end.checked_sub(first)? / bin[axis]).min(WINDOW_CELLS);
        let (len, middle) = (cells[axis] * bin[axis], focus.map_or(first.midpoint(end), |focus| focus[axis]));
        start[axis] = middle.saturating_sub(len / 2).clamp(first, end - len);
    }
    let other = from_fn(|axis| start[axis].saturating_add_signed(-shift[axis]));
    let is_large = !cells.contains(&0) && cells[pair[0].kind.along()] > 2 * MARGIN;
    is_large.then(|| [start, other].map(|start| Window { start, cells, bin }))
}

/// The cell of the windows around which their details agree most, from the `products` of those.
fn richest(products: Array3<f32>) -> [usize; 3] {
    let side = products.shape().iter().map(|len| len.div_ceil(ZOOM + 1)).collect::<Vec<_>>();
    let sums = ndarray::Zip::from(products.exact_chunks([side[0], side[1], side[2]])).map_collect(|box_| box_.sum());
    let best = sums.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).map_or([0; 3], |(index, _)| index.into());
    from_fn(|axis| best[axis] * side[axis] + side[axis] / 2 + if axis == 2 { MARGIN } else { 0 })
}

/// What gives the second of two windows the mean of the first, and in volumes its contrast. Masks are left out.
fn levelling(kind: Kind, [first, second]: &[Array3<f32>; 2]) -> [f64; 2] {
    let pairs =
        || first.iter().zip(second).filter(|&(&a, &b)| a != 0.0 && b != 0.0).map(|(&a, &b)| [a, b].map(f64::from));
    let mean = |of: &dyn Fn([f64; 2]) -> f64| crate::base::quantile::mean(pairs().map(of));
    let means = [0, 1].map(|side| mean(&|pair| pair[side]));
    let variances = [0, 1].map(|side| mean(&|pair| (pair[side] - means[side]).powi(2)));
    let gain = if kind == Kind::Volumes { (variances[0] / variances[1]).sqrt() } else { 1.0 };
    Some([gain, means[0] - gain * means[1]]).filter(|it| it[0] > 0.0 && it[1].is_finite()).unwrap_or([1.0, 0.0])
}
