//! Where two parts overlap: first in coarse views of all of them, and then in ever finer windows of the overlap.

use std::array::from_fn;
use std::fmt::Display;

use httomo_api::Result;
use httomo_kernels::matching::{self, MARGIN, Match};
use ndarray::{Array3, ArrayView3, Axis};
use serde::{Deserialize, Serialize};

use super::Kind;
use super::part::{Part, Window};
use crate::base::quantile::mean;

/// The most cells of a coarse view, along the axis of the joining and along the others.
const COARSE_CELLS: [usize; 2] = [256, 28];
/// The most views of a scan's coarse view. Each has noise of its own, and shows the features in other places.
const COARSE_VIEWS: usize = 128;
/// The most cells of a window.
const WINDOW_CELLS: usize = 64;
/// Smoothing drops the first and the last cell, so it needs this many.
const SMOOTHED_CELLS: usize = 6;
/// The sideways lags that are tried, in coarse cells.
const REACH: usize = 3;
/// Each window's cells are this many times smaller than the last one's.
const ZOOM: usize = 3;
/// Rings lie in the same rows of both parts, so lags of up to this many cells are no sign of an overlap.
const SAME_PLACE: isize = 2;
/// The files' positions are trusted to this share of a part's length. A match near them needs this correlation.
const NEAR_POSITION: f64 = 0.08;
const CLEAR_CORRELATION: f64 = 0.7;
/// The other order fits the data as well if it has this share of the evidence, and better if it has more than its inverse.
const AS_GOOD: f64 = 0.9;
/// Parts that have nothing in common seldom come above this confidence.
pub const SURE: f64 = 0.45;
/// Below this one, they must also have this share of the detail in their overlap in common.
const CERTAIN: f64 = 0.75;
const LEAST_SHARED: f64 = 0.75;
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
    /// Whether only the files say which part comes first.
    pub is_order_assumed: bool,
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

/// `fewest` are the cells of the smallest array that it will be matched with.
fn detail(kind: Kind, mut means: Array3<f32>, fewest: [usize; 3]) -> Array3<f32> {
    if let (Kind::Scans, Some(still)) = (kind, means.mean_axis(Axis(0))) {
        // What does not turn belongs to the detector.
        means -= &still;
    }
    means.swap_axes(kind.along(), 2);
    let [first, second, _] = swapped(kind, fewest).map(|cells| cells >= SMOOTHED_CELLS);
    matching::detail(means.view(), [first && kind == Kind::Volumes, second])
}

/// The size of the coarse cells, which is the same for all parts.
pub fn coarse_bin(parts: &[Part]) -> [usize; 3] {
    from_fn(|axis| {
        let lens = || parts.iter().map(|part| part.shape[axis]);
        let (kind, [along, across]) = (parts[0].kind, COARSE_CELLS);
        let most = if axis == kind.along() {
            along
        } else if axis == 0 {
            COARSE_VIEWS
        } else {
            across
        };
        lens().max().unwrap_or(1).div_ceil(most).min(lens().min().unwrap_or(1))
    })
}

/// The detail of all of one of the parts.
pub fn coarse_view(part: &Part, parts: &[Part], bin: [usize; 3]) -> Result<Array3<f32>> {
    let cells = from_fn(|axis| part.shape[axis] / bin[axis]);
    let fewest = from_fn(|axis| parts.iter().map(|part| part.shape[axis] / bin[axis]).min().unwrap_or(0));
    Ok(detail(part.kind, part.means(Window { start: [0; 3], cells, bin })?, fewest))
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
        // The rows of scans count from the top. The axes of volumes lie in their middles, unless they have been cropped.
        let mut guesses = vec![[0; 2]];
        if kind == Kind::Volumes {
            let by_middles = [2, 1].map(|axis| (first.shape[axis] as isize - second.shape[axis] as isize) / 2);
            guesses =
                vec![by_middles, [2, 1].map(|axis| (second.corner()[axis] - first.corner()[axis]).round() as isize)];
            guesses.dedup();
        }
        let seams = guesses.into_iter().filter_map(|guess| Self::near_guess(parts, pair, views, bin, guess));
        seams.max_by(|a, b| a.confidence.total_cmp(&b.confidence))
    }

    /// The best match near a sideways shift of `guess` pixels, whose axes are those of the kernels.
    fn near_guess(
        parts: &[Part],
        pair: [usize; 2],
        views: [ArrayView3<'_, f32>; 2],
        bin: [usize; 3],
        guess: [isize; 2],
    ) -> Option<Self> {
        let ([first, second], kind) = (pair.map(|index| &parts[index]), parts[0].kind);
        let cell = swapped(kind, bin).map(|side| side as isize);
        let guess_cells = [0, 1].map(|axis| guess[axis] / cell[axis]);
        let reach = [0, 1].map(|axis| REACH.min(views[0].len_of(Axis(axis)) / 2) as isize);
        let matches = matching::search(views, guess_cells, [if kind == Kind::Scans { 0 } else { reach[0] }, reach[1]]);

        let (pixels, expected) = (|found: &Match| (found.lag[2] * cell[2]) as f64, first.expected_shift(second));
        let near = |shift: f64| {
            let is_near = |it: &Match| (pixels(it) - shift).abs() <= NEAR_POSITION * first.shape[kind.along()] as f64;
            best_among(&matches, is_near).filter(|(best, _)| best.correlation >= CLEAR_CORRELATION)
        };
        let (overall, mut is_order_assumed) = (best_among(&matches, |_| true)?, false);
        // A sample that repeats itself matches in several places. The positions tell which is meant, but stages count
        // either way.
        let (best, confidence) = match expected.filter(|_| overall.1 < SURE).map(|shift| [near(shift), near(-shift)]) {
            Some([Some(as_given), Some(other)]) if AS_GOOD * other.0.evidence <= as_given.0.evidence => {
                is_order_assumed = other.0.evidence >= AS_GOOD * as_given.0.evidence;
                as_given
            }
            Some([_, Some(found)] | [Some(found), None]) => found,
            _ => overall,
        };
        let sideways = |axis: usize| (guess[axis] + (best.lag[axis] - guess_cells[axis]) * cell[axis]) as f64;
        Some(Self {
            parts: pair,
            shift: swapped(kind, [sideways(0), sideways(1), pixels(&best)]),
            expected,
            confidence,
            is_order_assumed,
            levelling: [1.0, 0.0],
            curve: matches.iter().map(|found| [pixels(found), found.evidence]).collect(),
        })
    }

    /// What the user has to check, given the names of its parts.
    pub fn doubt(&self, [first, second]: [impl Display; 2]) -> Option<String> {
        if self.is_order_assumed {
            return Some(format!(
                "{first} and {second} fit in either order, so their positions decide it. It is wrong if the stage counts \
                 the other way than NeXus does"
            ));
        }
        let confidence = self.confidence;
        (confidence < CERTAIN).then(|| {
            format!("the match of {first} and {second} is unsure, with a confidence of {confidence:.2}, so look at their seam")
        })
    }

    /// Finds the shift to a fraction of a pixel, and the levelling. Gives whether the match holds.
    pub fn refine(&mut self, parts: &[Part], coarse_bin: [usize; 3]) -> Result<bool> {
        let (pair, kind) = (self.parts.map(|index| &parts[index]), parts[0].kind);
        let (mut bin, mut focus, mut is_last) = (coarse_bin, None, false);
        loop {
            let whole = self.shift.map(|shift| shift.round() as isize);
            let Some(windows) = windows(pair, whole, bin, focus) else { break };
            let details = means(pair, windows)?.map(|means| detail(kind, means, windows[0].cells));
            let is_free = |axis: usize| {
                windows[0].cells[axis] >= 3 + if axis == kind.along() { 2 * MARGIN } else { 0 }
                    && (kind, axis) != (Kind::Scans, 0)
            };
            let (lag, correlation) =
                matching::refine(details.each_ref().map(|it| it.view()), swapped(kind, from_fn(is_free)));
            if correlation < LEAST_CORRELATION {
                break;
            }
            let lag = swapped(kind, lag);
            self.shift = from_fn(|axis| whole[axis] as f64 + lag[axis] * bin[axis] as f64);
            let best_matching = swapped(kind, best_matching(&details[0] * &details[1]));
            focus = Some(from_fn(|axis| windows[0].start[axis] + best_matching[axis] * bin[axis]));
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
        let Some(windows) = windows(pair, self.shift.map(|it| it.round() as isize), coarse_bin, None) else {
            return Ok(false);
        };
        let means = means(pair, windows)?;
        self.levelling = levelling(kind, &means);
        // If the sample has a few similar grains, one pair may match by chance while the rest do not.
        let [first, second] = means.map(|means| detail(kind, means, windows[0].cells));
        Ok(self.confidence >= CERTAIN || matching::shared([first.view(), second.view()]) >= LEAST_SHARED)
    }
}

/// The best of the allowed peaks among the matches, and the share by which it beats the next.
fn best_among(matches: &[Match], is_allowed: impl Fn(&Match) -> bool) -> Option<(Match, f64)> {
    let is_peak = |&index: &usize| {
        let mut beside = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|other| matches.get(other));
        beside.all(|other| other.evidence <= matches[index].evidence)
    };
    let peaks = (0..matches.len()).filter(is_peak).map(|index| matches[index]);
    let mut peaks: Vec<Match> = peaks.filter(|it| it.lag[2].abs() > SAME_PLACE && is_allowed(it)).collect();
    peaks.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    // A lone peak has to beat the usual match.
    let usual = mean(matches.iter().map(|it| it.evidence));
    let (best, rival) = (*peaks.first()?, peaks.get(1).map_or(usual, |it| it.evidence.max(usual)));
    Some((best, (1.0 - rival / best.evidence).max(0.0)))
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

fn means(pair: [&Part; 2], windows: [Window; 2]) -> Result<[Array3<f32>; 2]> {
    Ok([pair[0].means(windows[0])?, pair[1].means(windows[1])?])
}

/// The cell of the windows around which their details agree most, from the `products` of those.
fn best_matching(products: Array3<f32>) -> [usize; 3] {
    let side = products.shape().iter().map(|len| len.div_ceil(ZOOM + 1)).collect::<Vec<_>>();
    let sums = ndarray::Zip::from(products.exact_chunks([side[0], side[1], side[2]])).map_collect(|box_| box_.sum());
    let best = sums.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).map_or([0; 3], |(index, _)| index.into());
    from_fn(|axis| best[axis] * side[axis] + side[axis] / 2 + if axis == 2 { MARGIN } else { 0 })
}

/// What gives the second of two windows the mean of the first, and in volumes its contrast. Masks are left out.
fn levelling(kind: Kind, windows: &[Array3<f32>; 2]) -> [f64; 2] {
    let cells = || {
        windows[0]
            .iter()
            .zip(&windows[1])
            .map(|(&a, &b)| [a, b].map(|it| if a * b == 0.0 { f64::NAN } else { it.into() }))
    };
    let means = [0, 1].map(|side| mean(cells().map(|cell| cell[side])));
    // Each slice has noise of its own, so what a cell shares with the one below it is the sample's contrast.
    let pairs = || cells().zip(cells().skip(windows[0].len() / windows[0].len_of(Axis(0))));
    let shared = [0, 1]
        .map(|side| mean(pairs().map(|(upper, lower)| (upper[side] - means[side]) * (lower[side] - means[side]))));
    let gain =
        Some((shared[0] / shared[1]).sqrt()).filter(|gain| kind == Kind::Volumes && gain.is_normal()).unwrap_or(1.0);
    [gain, Some(means[0] - gain * means[1]).filter(|offset| offset.is_finite()).unwrap_or(0.0)]
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn noise_is_not_taken_for_contrast() {
        let mut random = SmallRng::seed_from_u64(0);
        let sample = Array3::from_shape_fn([30; 3], |(z, y, x)| 3.0 + (0.2 * (z + 2 * y + 3 * x) as f32).sin());
        let noisy = sample.mapv(|value| 2.0 * value + 1.0 + random.random_range(-2.0..2.0));
        let [gain, offset] = levelling(Kind::Volumes, &[sample, noisy]);
        assert!((gain - 0.5).abs() < 0.01 && (offset + 0.5).abs() < 0.07, "{gain} and {offset}");
    }
}
