//! Darks that saw the beam, and flats that lack it or show the sample.

use httomo_api::{Exposure, Result};
use ndarray::{Array2, Array3, ArrayView2, Axis};

use super::profiles::{Reader, Scale, spread};
use super::responses::is_marker;
use crate::base::quantile::{mean, median, quantile};
use crate::scan::Opened;
use crate::scan::stack::Stack;

/// A dark is lit if it exceeds the darkest by this share of the beam.
const LIT: f64 = 0.02;
/// A flat is dark below this share of the bright ones. It is odd if it differs by the second from the rest of its series.
const DARK: f64 = 0.25;
const DIM: f64 = 0.8;
/// Nothing is judged unless the beam is this many times the differences between the darkest frame's pixels.
const CLEAR_BEAM: f64 = 5.0;
/// A flat shows the sample if it has this share of the projections' shadow, which it resembles this well, and if that
/// changes its logarithm by this much.
const LEAST_SHARE: f64 = 0.3;
const LEAST_LIKENESS: f64 = 0.6;
const LEAST_SHADOW: f64 = 0.04;
/// It also does if two neighbouring bins lack this share of what the rest of its series has there, beyond the noise.
const LOCAL_SHADOW: f64 = 0.05;

/// The darks and flats by their place in their stacks.
#[derive(Default)]
pub struct References {
    /// The good ones.
    pub darks: Vec<usize>,
    pub flats: Vec<usize>,
    pub lit_darks: Vec<usize>,
    pub blank_darks: Vec<usize>,
    pub odd_flats: Vec<usize>,
    pub flats_with_sample: Vec<usize>,
    /// The brightest row of the flats, or else of the projections, less the dark.
    pub beam: f64,
    /// How much neighbouring pixels differ in a flat.
    pub roughness: f64,
}

/// Of the sampled rows of a frame, without the pixels that are masked or saturated.
#[derive(Clone, Copy, Default)]
struct Level {
    mean: f64,
    brightest_row: f64,
    roughness: f64,
}

fn levels(reader: &Reader<'_>, stack: &dyn Stack, frames: &[usize]) -> Result<Vec<Level>> {
    let (mut rows, number) = (vec![Vec::new(); frames.len()], stack.form().sample.number);
    reader.lines(stack, frames, &reader.rows, |[frame, _], line| {
        let usable = |&value: &f32| if is_marker(value, number) { f64::NAN } else { f64::from(value) };
        let steps = line.windows(2).map(|pair| (usable(&pair[0]) - usable(&pair[1])).abs());
        rows[frame].push([mean(line.iter().map(usable)), mean(steps)]);
    })?;
    let level = |rows: Vec<[f64; 2]>| Level {
        mean: mean(rows.iter().map(|row| row[0])),
        brightest_row: quantile(rows.iter().map(|row| row[0]), 1.0),
        roughness: median(rows.iter().map(|row| row[1])),
    };
    Ok(rows.into_iter().map(level).collect())
}

fn duration(exposure: &Exposure) -> f64 {
    exposure.duration.filter(|&duration| duration > 0.0).unwrap_or(1.0)
}

impl References {
    /// Sorts the frames by their brightness alone. `views` stand in for flats that the scan lacks.
    pub fn by_level(opened: &Opened, reader: &Reader<'_>, views: &[usize]) -> Result<Self> {
        let (dark, flat) = (&opened.fields.dark, &opened.fields.flat);
        let darks = levels(reader, dark.stack.as_ref(), &dark.frames)?;
        let mut flats = levels(reader, flat.stack.as_ref(), &flat.frames)?;
        // The loader takes flats that are all zero for a placeholder, and some converters write ones.
        if [0.0, 1.0].iter().any(|&level| flats.iter().all(|flat| flat.mean == level && flat.roughness == 0.0)) {
            flats.clear();
        }
        let lit =
            if flats.is_empty() { levels(reader, opened.stack.as_ref(), &spread(views, 4))? } else { flats.clone() };
        // Zeros among darks that have an offset were dropped frames. Beside darks as bright as the beam, they are the true ones.
        let usual = median(darks.iter().map(|dark| dark.mean));
        let has_offset = usual > 0.0 && usual < median(lit.iter().map(|level| level.mean)) / 2.0;
        let is_blank = |dark: &Level| has_offset && dark.mean == 0.0 && usual > 1.0;
        let darkest = darks.iter().copied().filter(|dark| dark.mean.is_finite() && !is_blank(dark));
        let darkest = darkest.min_by(|a, b| a.mean.total_cmp(&b.mean));
        let darkest = darkest.unwrap_or(Level { mean: dark.otherwise.into(), ..Level::default() });
        let beam = quantile(lit.iter().map(|level| level.mean), 0.8) - darkest.mean;
        let is_clear = beam > CLEAR_BEAM * darkest.roughness;

        let mut found = Self::default();
        for (&frame, level) in dark.frames.iter().zip(&darks) {
            match is_clear && level.mean - darkest.mean > (LIT * beam).max(darkest.roughness) {
                _ if is_blank(level) => found.blank_darks.push(frame),
                true => found.lit_darks.push(frame),
                false => found.darks.push(frame),
            }
        }
        let exposures = opened.fields.series.flats.iter().flatten();
        let fluxes: Vec<f64> =
            flats.iter().zip(exposures).map(|(flat, (_, it))| (flat.mean - darkest.mean) / duration(it)).collect();
        let brightest = quantile(fluxes.iter().copied(), 0.8);
        for (&frame, &flux) in flat.frames.iter().zip(&fluxes) {
            if is_clear && flux < DARK * brightest { &mut found.odd_flats } else { &mut found.flats }.push(frame);
        }
        let good = || lit.iter().filter(|level| level.mean - darkest.mean >= DARK * beam);
        found.beam = median(good().map(|level| level.brightest_row)) - darkest.mean;
        found.roughness = median(good().map(|level| level.roughness));
        Ok(found)
    }

    /// Sorts out the flats that show the sample or are dim, by comparing them with each other and with `views`. Gives
    /// `scale` the beam of the others.
    pub fn find_odd_flats(
        &mut self,
        opened: &Opened,
        reader: &Reader<'_>,
        views: &Array3<f64>,
        scale: &mut Scale,
    ) -> Result<()> {
        let frames = self.flats.clone();
        let beams = reader.profiles(opened.fields.flat.stack.as_ref(), &frames, &reader.rows)? - &scale.dark;
        let (Some(all), Some(view)) = (beams.mean_axis(Axis(0)), views.mean_axis(Axis(0))) else { return Ok(()) };
        scale.set_beam(all);
        // Against the mean flat, so that only the bins with beam are left.
        let [mut ratios, mut shadow] = [&beams + &scale.dark, view.insert_axis(Axis(0))];
        [&mut ratios, &mut shadow].into_iter().for_each(|profiles| scale.apply(profiles, &reader.rows));
        let of = |frame: usize| ratios.index_axis(Axis(0), frames.partition_point(|&other| other < frame));

        let shadow = pattern(shadow.index_axis(Axis(0), 0));
        let share = |frame: usize| mean(pattern(of(frame)) * &shadow) / mean(shadow.pow2());
        let clearest =
            frames.iter().copied().min_by(|&a, &b| share(a).total_cmp(&share(b))).map(|frame| pattern(of(frame)));
        let has_shadow = |frame: usize| {
            let Some(clearest) = &clearest else { return false };
            let own = pattern(of(frame)) - clearest;
            let [own_size, size] = [&own, &shadow].map(|pattern| mean(pattern.pow2()).sqrt());
            let common = mean(&own * &shadow) / size;
            common > (LEAST_SHARE * size).max(LEAST_LIKENESS * own_size).max(LEAST_SHADOW)
        };
        (self.flats_with_sample, self.flats) = frames.iter().partition(|&&frame| has_shadow(frame));

        for series in &opened.fields.series.flats {
            let series: Vec<_> = series.iter().filter(|(frame, _)| self.flats.contains(frame)).collect();
            let flux = |&&(frame, exposure): &&(usize, Exposure)| mean(of(frame).iter().copied()) / duration(&exposure);
            let usual = Array2::from_shape_fn(shadow.dim(), |bin| median(series.iter().map(|flat| of(flat.0)[bin])));
            let usual_flux = median(series.iter().map(flux));
            for flat in &series {
                if usual_flux.is_nan() {
                    break;
                } else if flux(flat) <= usual_flux && has_local_shadow(&(&of(flat.0) / &usual)) {
                    self.flats_with_sample.push(flat.0);
                } else if !(DIM..=1.0 / DIM).contains(&(flux(flat) / usual_flux))
                    && series.len() > 2
                    && flat.1.monitor.is_none()
                {
                    self.odd_flats.push(flat.0);
                }
            }
        }
        [&mut self.odd_flats, &mut self.flats_with_sample].into_iter().for_each(|frames| frames.sort_unstable());
        let is_good = |frame: &usize| !self.odd_flats.contains(frame) && !self.flats_with_sample.contains(frame);
        let good: Vec<usize> = (0..frames.len()).filter(|&index| is_good(&frames[index])).collect();
        match beams.select(Axis(0), &good).mean_axis(Axis(0)) {
            Some(beam) => scale.set_beam(beam),
            None => {
                // If each is odd beside the others, none can be preferred.
                self.odd_flats.retain(|frame| !frames.contains(frame));
                self.flats_with_sample.clear();
                self.flats = frames;
                return Ok(());
            }
        }
        self.flats = good.into_iter().map(|index| frames[index]).collect();
        Ok(())
    }
}

/// The logarithm of `[row, bin]`, less the mean of each row, since a beam that moves up or down changes whole rows.
fn pattern(ratios: ArrayView2<'_, f64>) -> Array2<f64> {
    let mut pattern = ratios.mapv(|ratio| if ratio.is_nan() { ratio } else { ratio.max(LIT).ln() });
    for mut row in pattern.outer_iter_mut() {
        row -= mean(row.iter().copied());
    }
    pattern
}

/// Whether a flat's ratio to the usual one dips anywhere along a row.
fn has_local_shadow(ratios: &Array2<f64>) -> bool {
    ratios.outer_iter().any(|row| {
        let pairs = || row.windows(2).into_iter().map(|pair| [pair[0], pair[1]]);
        let (level, noise) = (median(row.iter().copied()), quantile(pairs().map(|[a, b]| (a - b).abs()), 0.75));
        pairs().any(|pair| pair.iter().all(|&ratio| ratio < level * (1.0 - LOCAL_SHADOW) - 8.0 * noise))
    })
}
