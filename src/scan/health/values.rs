//! What the values of the projections are, and which of their edges is air.

use httomo_builtin::LEAST_COUNTS;
use ndarray::{Array2, Array3, Axis};

use super::pixels::PixelMap;
use super::profiles::Reader;
use crate::base::diagnosis::Values;
use crate::base::quantile::{mean, median, quantile};
use crate::scan::Opened;
use crate::scan::stack::Number;

/// Air changes, from view to view and from bin to bin, by less than this share of the sample's contrast.
const STILL: f64 = 0.05;
/// Without flats, the beam's own profile may put the air this share of the contrast below the brightest bin.
const PROFILE: f64 = 0.4;
/// The most bins at each edge that are offered as air.
const AIR_BINS: usize = 3;
/// Dim air differs by at most this share between the first and the third bin.
const FLAT: f64 = 0.02;
/// How far from 1 the air of transmission may be.
const NEAR_ONE: f64 = 0.1;
/// Transmission below this, beyond the noise, means that too much dark is subtracted.
const LEAST_TRANSMISSION: f64 = -0.02;

pub struct Appearance {
    pub values: Values,
    /// At the left and at the right: the bins that are air, from the edge inwards.
    pub air_bins: [Vec<usize>; 2],
    /// The columns from each edge to the end of those bins.
    pub air_columns: [usize; 2],
    /// Of one bin of one row.
    pub noise: f64,
    /// What the air of attenuation reads, if that is not 0.
    pub offset: Option<f64>,
    /// The darkest and the brightest bin of a usual view.
    pub range: [f64; 2],
}

/// The sampled views with their rows averaged, `[view, bin]`, each scaled to run from 0 to 1.
struct Sinogram {
    shares: Array2<f64>,
    /// The bins that all views have, in order.
    bins: Vec<usize>,
    /// The lowest and the highest bin of a usual view.
    range: [f64; 2],
    /// Of a share.
    noise: f64,
}

impl Sinogram {
    fn of(profiles: &Array3<f64>) -> Self {
        let mut shares = profiles.map_axis(Axis(1), |rows| mean(rows.iter().copied()));
        let bins =
            (0..shares.ncols()).filter(|&bin| shares.column(bin).iter().any(|value| value.is_finite())).collect();
        let ranges: Vec<_> =
            shares.outer_iter().map(|view| [0.0, 1.0].map(|share| quantile(view.iter().copied(), share))).collect();
        for (mut view, [low, high]) in shares.outer_iter_mut().zip(&ranges) {
            view.mapv_inplace(|value| (value - low) / (high - low));
        }
        let range = [0, 1].map(|end| median(ranges.iter().map(|range| range[end])));
        Self { noise: noise(&shares), shares, bins, range }
    }

    fn level(&self, bin: usize) -> f64 {
        median(self.shares.column(bin).iter().copied())
    }

    fn value(&self, bin: usize) -> f64 {
        self.range[0] + self.level(bin) * (self.range[1] - self.range[0])
    }

    /// How much a bin changes from view to view, beyond the noise.
    fn change(&self, bin: usize) -> f64 {
        let [low, high] = [0.03, 0.97].map(|share| quantile(self.shares.column(bin).iter().copied(), share));
        high - low - 6.0 * self.noise
    }

    /// The bins from one edge inwards.
    fn inwards(&self, side: usize) -> Vec<usize> {
        if side == 0 { self.bins.clone() } else { self.bins.iter().rev().copied().collect() }
    }

    /// How steeply the views rise or fall at one edge, beyond the noise.
    fn slope(&self, side: usize) -> f64 {
        let bins = self.inwards(side);
        (self.level(bins[0]) - self.level(bins[1])).abs() - self.noise
    }

    fn shows_sample(&self) -> bool {
        self.bins.len() >= 8 && self.noise < 0.1
    }

    /// Whether the bright part begins abruptly and at full height on both sides, as a beam does behind slits.
    fn has_slits(&self) -> bool {
        let top = quantile(self.bins.iter().map(|&bin| self.level(bin)), 1.0);
        let is_slit = |side: usize| {
            let mut lit = self.inwards(side).into_iter().skip_while(|&bin| self.level(bin) < 0.2 * top);
            lit.nth(1).is_some_and(|bin| self.level(bin) > 0.8 * top && self.change(bin) < 2.0 * STILL)
        };
        is_slit(0) || is_slit(1)
    }

    /// Whether the sample is brighter than the air, by what it does to the outermost bin that it enters in some views.
    fn brightens_on_entering(&self, side: usize) -> Option<bool> {
        let bin = self.inwards(side).into_iter().take(self.bins.len() / 2).find(|&bin| self.change(bin) > STILL)?;
        let [low, high] = [0.03, 0.97].map(|share| quantile(self.shares.column(bin).iter().copied(), share));
        Some(high - self.level(bin) > self.level(bin) - low)
    }

    /// The side that is likelier to be air, and whether it is still and level as air is.
    fn quieter_side(&self, is_small: bool) -> (usize, bool) {
        let edges = [0, 1].map(|side| self.inwards(side)[0]);
        let unrest = [0, 1].map(|side| self.change(edges[side]).max(0.0) + self.slope(side).max(0.0));
        if unrest.iter().any(|&unrest| unrest >= STILL) {
            let side = usize::from(unrest[1] < unrest[0]);
            return (side, unrest[side] < STILL);
        }
        // One of two still edges may lie behind something opaque, or near the axis of a round sample.
        let brighter = usize::from(self.level(edges[1]) > self.level(edges[0]));
        let is_logged = is_small
            && (self.value(edges[brighter]) - 1.0).abs() > NEAR_ONE / 2.0
            && self.value(edges[1 - brighter]).abs() < STILL * self.range[1];
        (if is_logged { 1 - brighter } else { brighter }, true)
    }

    /// For a scan without flats. The quieter edge is taken for air, and compared with the rest.
    fn values(&self, is_float: bool) -> Values {
        let [low, high] = self.range;
        let is_small = is_float && high < LEAST_COUNTS.into();
        let is_near = |value: f64, level: f64| is_small && (value - level).abs() <= NEAR_ONE;
        if !self.shows_sample() {
            return match low.midpoint(high) {
                level if is_near(level, 1.0) => Values::Transmission,
                level if is_near(level, 0.0) => Values::Attenuation,
                _ => Values::Counts,
            };
        }
        let (side, is_still) = self.quieter_side(is_small);
        let edge = self.inwards(side)[0];
        let is_edge_darker = self.level(edge) < mean(self.shares.iter().copied());
        let is_behind_slits = is_edge_darker && is_still && self.has_slits() && (!is_small || is_near(high, 1.0));
        if is_edge_darker && !is_behind_slits {
            // The edges of raw counts may be dark just because the beam is.
            let is_bright = || self.brightens_on_entering(side).unwrap_or(self.value(edge) < high / 2.0);
            return match is_small {
                true => Values::Attenuation,
                false if is_still && is_bright() => Values::BrightSample,
                false => Values::Counts,
            };
        }
        let has_other_air = is_still && !is_behind_slits && !is_near(self.value(edge), 1.0);
        match high {
            _ if high < -low => Values::Negative,
            _ if is_small && high <= 1.0 + 2.0 * NEAR_ONE && !has_other_air => Values::Transmission,
            _ => Values::Counts,
        }
    }

    /// Whether an edge that passes less than the whole beam can be air under another beam, and not a smooth part of a
    /// wide sample or its container.
    fn may_be_dim_air(&self, side: usize) -> bool {
        let (bins, [low, high]) = (self.inwards(side), self.range);
        let [edge, inner] = [bins[0], bins[2]].map(|bin| self.value(bin));
        let is_flat = (edge - inner).abs() < FLAT * edge + self.noise * (high - low);
        edge > 1.0 - NEAR_ONE || (is_flat && (edge / low.max(0.0)).ln() > -edge.ln() / 2.0)
    }

    /// The bins at one edge that are air.
    fn air(&self, side: usize, values: Values, has_flats: bool) -> Vec<usize> {
        let bins = self.inwards(side).into_iter().take(AIR_BINS.min(self.bins.len() / 16).max(1));
        let is_transmission = has_flats || values == Values::Transmission;
        if !self.shows_sample() {
            return bins.filter(|_| !is_transmission || self.range[1] > 1.0 - NEAR_ONE).collect();
        }
        let is_bright_sample = matches!(values, Values::Attenuation | Values::BrightSample);
        let has_profile = values == Values::Counts && !has_flats;
        let depth = |bin: usize| if is_bright_sample { self.level(bin) } else { 1.0 - self.level(bin) };
        let deepest = if has_profile { PROFILE } else { 2.0 * STILL } + 3.0 * self.noise;
        let is_level = has_profile || (self.slope(side) < STILL && (!is_transmission || self.may_be_dim_air(side)));
        bins.take_while(|&bin| is_level && self.change(bin) < STILL && depth(bin) < deepest).collect()
    }
}

/// The noise of `[view, bin]`, from the curvature of what changes between the views. The lower quartile keeps most of
/// the sample out of it.
fn noise(sinogram: &Array2<f64>) -> f64 {
    const QUARTILE_PER_SIGMA: f64 = 0.78;
    let still = sinogram.map_axis(Axis(0), |views| mean(views.iter().copied()));
    let moving = sinogram - &still;
    let curvatures =
        moving.windows([1, 3]).into_iter().map(|bins| (bins[[0, 0]] - 2.0 * bins[[0, 1]] + bins[[0, 2]]).abs());
    quantile(curvatures, 0.25) / QUARTILE_PER_SIGMA
}

impl Appearance {
    /// `views` holds the sampled `[view, row, bin]`, as transmission if there are flats. Views without beam and unlit
    /// bins are taken out of it.
    pub fn of(
        views: &mut Array3<f64>,
        opened: &Opened,
        has_flats: bool,
        reader: &Reader<'_>,
        pixels: &PixelMap,
    ) -> Self {
        let means: Vec<f64> = views.outer_iter().map(|view| mean(view.iter().copied()).abs()).collect();
        let usual = quantile(means.iter().copied(), 0.9);
        let lit: Vec<usize> = (0..means.len()).filter(|&view| usual.is_nan() || means[view] >= usual / 4.0).collect();
        *views = views.select(Axis(0), &lit);
        // An unlit row says nothing of the values, and neither does one that holds only air.
        for (mut profiles, row) in views.axis_iter_mut(Axis(1)).zip(&reader.rows) {
            if !pixels.lit_rows.contains(row) {
                profiles.fill(f64::NAN);
            }
        }
        let is_float = [Number::F16, Number::F32, Number::F64].contains(&opened.stack.form().sample.number);
        let values = if has_flats { Values::Counts } else { Sinogram::of(views).values(is_float) };
        if matches!(values, Values::Counts | Values::Transmission) {
            reader.hide_borders(views, &reader.rows, pixels);
        }
        let sinogram = Sinogram::of(views);
        let air_bins = [0, 1].map(|side| sinogram.air(side, values, has_flats));
        let air = mean(air_bins.iter().flatten().map(|&bin| sinogram.value(bin)));
        let is_offset =
            values == Values::Attenuation && sinogram.shows_sample() && air.abs() > STILL * (sinogram.range[1] - air);
        let columns = opened.scan.shape[2];
        let air_columns = [
            air_bins[0].last().map_or(0, |&bin| reader.bin(bin).end),
            air_bins[1].last().map_or(0, |&bin| columns - reader.bin(bin).start),
        ];
        let noise = median(views.axis_iter(Axis(1)).map(|row| noise(&row.to_owned())));
        Self { values, air_bins, air_columns, noise, range: sinogram.range, offset: is_offset.then_some(air) }
    }

    pub fn has_negative_light(&self) -> bool {
        self.range[0] < LEAST_TRANSMISSION - 4.0 * self.noise
    }

    pub fn has_air(&self) -> bool {
        self.air_columns != [0; 2]
    }
}
