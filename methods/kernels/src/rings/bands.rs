//! Stripes that are alike in many rows, so that only the columns beside them can show them.
//!
//! An upright wall is alike in all rows too. But it has a tail or a fringe on one side, and unless it is exactly centred
//! it moves into the columns beside it. So a band of columns counts as a stripe only if both of its ends are sharp, and
//! if the columns around them are smooth throughout the scan.

use std::ops::Range;

use ndarray::{Array1, ArrayView1, Axis, s};

use super::SECTORS;
use super::arrays::{
    Line, Sectors, agree, local_median, local_size, mean, median, median_of, scatter, shifted, sides, sorted,
};
use super::mirror::Mirror;
use super::profile::between;

/// The widest stripe, and the widest that is replaced by a line across it. A wider one is only raised or lowered.
const WIDEST: usize = 48;
const NARROW: usize = 7;
/// A stripe has to show in this many sectors. A wire lingers in fewer where it turns.
const LASTING: usize = 4;
/// Its ends have to be this many times the usual step from column to column, within this many columns.
const SHARP: f32 = 2.0;
const WINDOW: usize = 128;
/// Its height has to be this many times the roughness around it.
const CLEAR: f32 = 2.0;
/// The same if both its ends have a mirror image, as those of a centred wall or wire would.
const CLEAR_IF_MIRRORED: f32 = 6.0;
/// The share of the height of its ends that a band with mixed signs counts for.
const MIXED: f32 = 0.6;

/// How far `flank` columns on each side of a band miss the line across it.
pub fn misfit(line: ArrayView1<'_, f32>, band: &Range<usize>, flank: usize) -> f32 {
    if band.start <= flank || band.end + flank >= line.len() {
        return f32::INFINITY;
    }
    let slope = (line[band.end] - line[band.start - 1]) / (band.len() + 1) as f32;
    let miss = |end: usize, at: usize| (line[at] - line[end] - slope * (at as f32 - end as f32)).abs();
    let misses =
        (1..=flank).flat_map(|step| [miss(band.start - 1, band.start - 1 - step), miss(band.end, band.end + step)]);
    misses.fold(0.0, f32::max)
}

/// What the stripes of a row add to it.
pub fn stripes(row: &Sectors, mirror: Mirror) -> Sectors {
    let steps = row - shifted(row.view(), -1);
    let steps = &steps - median_of((-3..4).map(|by| shifted(steps.view(), by)));
    let sizes = sorted(steps.abs()).row(SECTORS - LASTING).to_owned();
    let usual = local_median(sizes.view(), WINDOW);
    // A step lies half a column before its index, and its mirror image has the other sign.
    let lacks_image = Mirror { axis: mirror.axis + 0.5 }.lacks_image(&mean(&steps).abs(), 0.0);
    let mut ends: Vec<usize> = (3..sizes.len().saturating_sub(2)).filter(|&at| sizes[at] > SHARP * usual[at]).collect();
    let mut bands = Vec::new();
    for (index, &start) in ends.iter().enumerate() {
        bands.extend(ends[index + 1..].iter().take_while(|&&end| end - start <= WIDEST).map(|&end| start..end));
    }
    // A stripe that has been taken out no longer disturbs the next, and its ends are used up.
    bands.sort_by_key(Range::len);
    let mut cleaned = row.clone();
    for band in bands {
        if [band.start, band.end].iter().any(|end| ends.binary_search(end).is_err()) {
            continue;
        }
        let found = if band.len() <= NARROW { narrow(&cleaned, &band) } else { broad(&steps, &band) };
        let clear = if lacks_image[band.start] || lacks_image[band.end] { CLEAR } else { CLEAR_IF_MIRRORED };
        if lasting(&found.heights) > clear * lasting(&found.roughness).max(usual[band.start]) {
            cleaned
                .slice_mut(s![.., band.clone()])
                .zip_mut_with(&found.errors(band.len()), |value, error| *value -= error);
            ends.retain(|&end| end != band.start && end != band.end);
        }
    }
    row - &cleaned + spikes(&cleaned, mirror)
}

/// Single columns that other stripes nearby have hidden. The detector blurs the sample over more than one column, so
/// a feature of it would raise a neighbour too, or lower both sides.
fn spikes(row: &Sectors, mirror: Mirror) -> Sectors {
    /// The share of its height that the columns beside it may have.
    const BESIDE: f32 = 0.2;
    let residuals = row - median_of((1..6).map(|distance| sides(row, distance)));
    let heights = median(residuals.clone());
    let (scatter, usual) = (scatter(&residuals, &heights), local_size(heights.view(), WINDOW));
    let (lacks_image, [left, right, far_left, far_right]) =
        (mirror.lacks_image(&heights, 0.0), [-1, 1, -2, 2].map(|by| shifted(heights.view(), by) / &heights));
    let is_spike = |at: usize| {
        let is_alone = left[at].abs().max(right[at].abs()) < BESIDE && far_left[at].max(far_right[at]) > -BESIDE / 2.0;
        is_alone && lacks_image[at] && heights[at].abs() > 3.0 * usual[at].max(scatter[at] / 2.0)
    };
    Sectors::from_shape_fn(row.dim(), |(_, at)| if is_spike(at) { heights[at] } else { 0.0 })
}

/// A band that may be a stripe. All parts have a value for each sector.
struct Band {
    /// What its columns add. A broad band has one column for all.
    added: Sectors,
    /// What all of them add at least.
    heights: Line,
    roughness: Line,
}

impl Band {
    /// Where an edge of the sample passes, the nearest sector without one stands in.
    fn errors(&self, width: usize) -> Sectors {
        let limit = lasting(&self.heights) / CLEAR;
        let is_smooth = |sector: &usize| self.roughness[*sector] <= limit;
        let nearest =
            |sector: usize| (0..SECTORS).filter(is_smooth).min_by_key(|other| other.abs_diff(sector)).unwrap_or(sector);
        let sources: Vec<usize> = (0..SECTORS).map(nearest).collect();
        Sectors::from_shape_fn([SECTORS, width], |(sector, at)| self.added[[sources[sector], at % self.added.ncols()]])
    }
}

fn narrow(row: &Sectors, band: &Range<usize>) -> Band {
    let added = Sectors::from_shape_fn([SECTORS, band.len()], |(sector, at)| {
        row[[sector, band.start + at]] - between(row.row(sector), band.start + at, [band.start - 1, band.end])
    });
    // Stripes that lie close together make one band with mixed signs. Its ends have to be clearer, since a fringe has them too.
    let height = |line: ArrayView1<'_, f32>| {
        let of_ends = line[0].abs().min(line[line.len() - 1].abs()) * MIXED;
        line.fold(line[0], |a, &b| agree(a, b)).abs().max(of_ends)
    };
    let heights = added.map_axis(Axis(1), height);
    Band { added, heights, roughness: row.map_axis(Axis(1), |line| misfit(line, band, 2)) }
}

/// Each end has to be one step, and both of one size.
fn broad(steps: &Sectors, band: &Range<usize>) -> Band {
    let (up, down) = (steps.column(band.start), -&steps.column(band.end));
    let roughness = Array1::from_shape_fn(SECTORS, |sector| {
        let beside = [band.start, band.end].into_iter().flat_map(|end| [end - 2, end - 1, end + 1, end + 2]);
        beside.map(|at| 2.0 * steps[[sector, at]].abs()).fold((up[sector] - down[sector]).abs(), f32::max)
    });
    let heights = (&up + &down) * 0.5;
    Band { added: heights.clone().insert_axis(Axis(1)), heights, roughness }
}

/// The size that [`LASTING`] sectors reach.
fn lasting(values: &Line) -> f32 {
    *values.abs().to_vec().select_nth_unstable_by(SECTORS - LASTING, f32::total_cmp).1
}
