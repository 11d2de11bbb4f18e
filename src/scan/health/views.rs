//! The level of each projection, and those that were taken without beam or behind a rig.

use std::collections::BTreeMap;

use httomo_api::Result;
use ndarray::{Array3, ArrayView1, ArrayView2, Axis};

use super::pixels::PixelMap;
use super::profiles::{Reader, Scale, spread};
use super::values::Appearance;
use crate::base::chunks::runs;
use crate::base::diagnosis::Values;
use crate::base::quantile::{mean, median, quantile};
use crate::scan::Opened;

/// What is held for each projection.
pub const BYTES_PER_VIEW: usize = 320;
/// One row is read of every projection for this many rows of the preview, up to the most.
const ROWS_FOR_EACH: usize = 128;
const MOST_ROWS: usize = 3;
/// The projections whose profiles are held at once.
const BATCH: usize = 32;
/// Every projection is decoded if that comes to at most this many bytes, or this part of the scan.
const CHEAP_BYTES: usize = 32 << 20;
const CHEAP_PART: usize = 16;
/// Otherwise one in this many is, and each whose size in the file differs from the usual one by this share.
const SPARSE_STEP: usize = 64;
const ODD_SIZE: f64 = 0.05;
/// A view is blocked below this share of the usual light. Without air in view, the sample alone may dim it that much.
const BLOCKED: f64 = 0.25;
const BLOCKED_WITHOUT_AIR: f64 = 0.06;
/// Below this share it is of no use, whatever the cause.
const BLACK: f64 = 0.015;
/// The beam is lost, and a rig enters, by this factor within two views. A sample that turns dims them more slowly.
const ABRUPT: f64 = 3.0;
/// A few views are overexposed if even their darkest part has this many times the usual light.
const OVEREXPOSED: f64 = 1.5;
const FEW: f64 = 0.05;

/// Of a few rows of one projection, for each unit of its exposure time.
#[derive(Clone, Copy)]
pub struct Level {
    /// What a tenth of the bins exceed.
    pub bright: f64,
    pub darkest: f64,
    pub mean: f64,
    /// The first and the last bin.
    pub edges: [f64; 2],
    /// NaN without air.
    pub air: f64,
    /// The column of the sample's centre of mass. NaN unless both edges are air.
    pub centroid: f64,
}

pub struct Levels {
    /// By their place among the projections. Of a large compressed scan, only some are read.
    pub views: BTreeMap<usize, Level>,
    /// Of one bin, as a share of the usual light.
    pub noise: f64,
    has_air: bool,
}

impl Levels {
    /// Those without beam, those that a rig hides any part of, and those that are overexposed.
    pub fn blocked(&self) -> Vec<usize> {
        let (places, levels): (Vec<usize>, Vec<Level>) = self.views.iter().map(|(&view, &level)| (view, level)).unzip();
        let usual = quantile(levels.iter().map(|level| level.bright), 0.9);
        if !(usual > 0.0 && self.noise < BLOCKED) {
            return Vec::new();
        }
        let is_dark = |level: &Level| level.bright < usual * if self.has_air { BLOCKED } else { BLOCKED_WITHOUT_AIR };
        let lit = || levels.iter().filter(|level| !is_dark(level));
        let (darkest, bright) = (median(lit().map(|level| level.darkest)), median(lit().map(|level| level.bright)));
        let edges = [0, 1].map(|side| median(lit().map(|level| level.edges[side])));
        let is_clear = |light: f64| light > 6.0 * self.noise * usual;
        let has_shadow = |level: &Level| is_clear(darkest) && level.darkest < BLOCKED * darkest.min(usual * BLOCKED);
        // A rig comes in from the side.
        let hides_edge = |level: &Level| {
            (0..2).any(|side| is_clear(edges[side]) && level.edges[side] < BLOCKED_WITHOUT_AIR * edges[side])
        };

        let is_suspect =
            |&index: &usize| is_dark(&levels[index]) || has_shadow(&levels[index]) || hides_edge(&levels[index]);
        let mut blocked = Vec::new();
        for run in runs((0..levels.len()).filter(is_suspect)) {
            let falls = |inside: usize, outside: Option<usize>| {
                let Some(outside) = outside.and_then(|outside| levels.get(outside)) else { return true };
                let inside = levels[inside];
                let pairs = [[inside.bright, outside.bright], [inside.darkest, outside.darkest]];
                let edges = [0, 1].map(|side| [inside.edges[side], outside.edges[side]]);
                pairs.into_iter().chain(edges).any(|[inside, outside]| is_clear(outside) && outside > ABRUPT * inside)
            };
            let is_abrupt = falls(run.start, run.start.checked_sub(2)) && falls(run.end - 1, Some(run.end + 1));
            let is_fault = is_abrupt && levels[run.clone()].iter().any(|level| is_dark(level) || hides_edge(level));
            blocked.extend(run.filter(|&index| is_fault || levels[index].bright < BLACK * usual));
        }
        let overexposed: Vec<usize> =
            (0..levels.len()).filter(|&index| levels[index].darkest > OVEREXPOSED * bright).collect();
        if overexposed.len() as f64 <= FEW * levels.len() as f64 {
            blocked.extend(overexposed);
        }
        blocked.sort_unstable();
        blocked.into_iter().map(|index| places[index]).collect()
    }
}

/// The projections that have to be decoded to see `row` of all that may be odd.
fn worth_reading(opened: &Opened, row: usize) -> Vec<usize> {
    let (form, count, crop) = (opened.stack.form(), opened.frames.len(), &opened.fields.crop);
    if opened.is_simulated {
        return spread(&Vec::from_iter(0..count), BATCH);
    }
    let decoded = count * form.unit[1].min(form.shape[1]) * form.shape[2] * form.sample.size();
    let is_cheap = decoded <= CHEAP_BYTES || form.unit[1] * CHEAP_PART <= crop.rows.len();
    let size = |&frame: &usize| opened.stack.stored_bytes([frame, row, crop.columns.start.midpoint(crop.columns.end)]);
    let sizes: Option<Vec<u64>> = if is_cheap { None } else { opened.frames.iter().map(size).collect() };
    let Some(sizes) = sizes else { return (0..count).collect() };
    // A frame with less light has less noise, and so is smaller when compressed.
    let usual = median(sizes.iter().map(|&size| size as f64));
    (0..count).filter(|&view| view % SPARSE_STEP == 0 || (sizes[view] as f64 / usual - 1.0).abs() > ODD_SIZE).collect()
}

/// `sampled` shows which rows have beam. `borders` are given if they are unlit, and not air.
pub fn levels(
    opened: &Opened,
    reader: &Reader<'_>,
    scale: &Scale,
    appearance: &Appearance,
    sampled: &Array3<f64>,
    borders: Option<&PixelMap>,
) -> Result<Levels> {
    let mut levels = Levels { views: BTreeMap::new(), noise: f64::NAN, has_air: appearance.has_air() };
    let is_usable = |&index: &usize| sampled.index_axis(Axis(1), index).iter().any(|value| value.is_finite());
    let usable: Vec<usize> = (0..reader.rows.len()).filter(is_usable).map(|index| reader.rows[index]).collect();
    let count =
        if opened.stack.form().unit[1] > 1 { 1 } else { (opened.scan.shape[1] / ROWS_FOR_EACH).clamp(1, MOST_ROWS) };
    let rows = spread(&usable, count);
    if rows.is_empty() || matches!(appearance.values, Values::BrightSample | Values::Negative) {
        return Ok(levels);
    }
    let exposures = &opened.fields.series.projections;
    let usual_duration = median(exposures.iter().filter_map(|view| view.duration));
    let measure = |views: &&[usize]| {
        let frames: Vec<usize> = views.iter().map(|&view| opened.frames[view]).collect();
        let mut profiles = reader.profiles(opened.stack.as_ref(), &frames, &rows)?;
        scale.apply(&mut profiles, &rows);
        match borders {
            Some(pixels) => reader.hide_borders(&mut profiles, &rows, pixels),
            None => profiles.mapv_inplace(|attenuation| (-attenuation).exp()),
        }
        let of_view = |(&view, profile): (&usize, _)| {
            let dose = exposures[view].duration.map(|duration| duration / usual_duration).filter(|&dose| dose > 0.0);
            (view, level(profile, reader, appearance, dose.unwrap_or(1.0)))
        };
        Ok(views.iter().zip(profiles.outer_iter()).map(of_view).collect::<Vec<_>>())
    };
    let views = worth_reading(opened, rows[0]);
    let batches: Vec<_> = views.chunks(BATCH.max(opened.stack.form().unit[0])).collect();
    levels.views.extend(super::share(&batches, measure)?.into_iter().flatten());
    let usual = quantile(levels.views.values().map(|level| level.bright), 0.9);
    levels.noise = if borders.is_some() { appearance.noise / usual } else { appearance.noise };
    Ok(levels)
}

fn level(profile: ArrayView2<'_, f64>, reader: &Reader<'_>, appearance: &Appearance, dose: f64) -> Level {
    let profile = &profile / dose;
    let bins = || profile.iter().copied();
    let air = median(appearance.air_bins.iter().flatten().flat_map(|&bin| profile.column(bin).to_vec()));
    let ends = |row: ArrayView1<'_, f64>| {
        let finite = || row.into_iter().copied().filter(|value| value.is_finite());
        [finite().next(), finite().next_back()].map(|end| end.unwrap_or(f64::NAN))
    };
    let (mut mass, mut moment) = (0.0, 0.0);
    for ((_, bin), light) in profile.indexed_iter().filter(|(_, light)| light.is_finite()) {
        let columns = reader.bin(bin);
        let share = -(light / air).max(BLACK).ln() * columns.len() as f64;
        (mass, moment) = (mass + share, moment + share * (columns.start + columns.end - 1) as f64 / 2.0);
    }
    Level {
        // A view with no finite value has no light either.
        bright: Some(quantile(bins(), 0.9)).filter(|bright| bright.is_finite()).unwrap_or(0.0),
        darkest: quantile(bins(), 0.0),
        mean: mean(bins()),
        edges: [0, 1].map(|side| mean(profile.outer_iter().map(|row| ends(row)[side]))),
        air,
        centroid: if appearance.air_columns.contains(&0) { f64::NAN } else { moment / mass },
    }
}
