//! The one health check: what a scan's values are, and what is wrong with its frames and pixels.
//!
//! It runs before planning, in full on every rank, so nothing about the split can change what it finds. It reads a few
//! rows of every frame, and all rows of a few.

mod beam;
mod filling;
mod findings;
mod motion;
mod noise;
mod pixels;
mod profiles;
mod references;
mod repair;
mod responses;
mod values;
mod views;

use httomo_api::{Error, Importance, Result};
use rayon::prelude::*;

use self::beam::Beam;
pub use self::filling::{FilledSource, Filling};
pub use self::findings::Treatment;
use self::pixels::PixelMap;
use self::profiles::{Reader, Scale, spread};
use self::references::References;
pub use self::repair::{Repair, RepairChoice};
use self::values::Appearance;
use super::Opened;
use crate::base::diagnosis::{Diagnosis, Values};

/// The projections that are looked at closely.
const SAMPLED_VIEWS: usize = 32;

/// What the check has found, before anything is done about it.
struct Health {
    references: References,
    has_flats: bool,
    /// Whether the darks are brighter than parts of the projections.
    is_overcorrected: bool,
    pixels: PixelMap,
    appearance: Appearance,
    /// Those without beam, by their place among the projections.
    blocked_views: Vec<usize>,
    beam: Beam,
    noise: Option<f64>,
    motion: motion::Motion,
}

/// Does `work` on each of `parts`, and keeps the order. No more are in hand at once than there are threads.
fn share<P: Sync, T: Send>(parts: &[P], work: impl Fn(&P) -> Result<T> + Sync) -> Result<Vec<T>> {
    let round = |parts: &[P]| parts.par_iter().map(&work).collect::<Vec<_>>();
    parts.chunks(rayon::current_num_threads()).flat_map(round).collect()
}

/// The most that the check allocates for each thread.
pub fn bytes(opened: &Opened) -> usize {
    let frames = opened.frames.len() + opened.fields.flat.frames.len() + opened.fields.dark.frames.len();
    pixels::bytes(opened) + profiles::bytes(opened) + frames * views::BYTES_PER_VIEW
}

impl Health {
    fn of(opened: &Opened) -> Result<Self> {
        let reader = Reader::new(opened);
        let sampled = spread(&opened.frames, SAMPLED_VIEWS);
        let mut references = References::by_level(opened, &reader, &sampled)?;
        let mut pixels = PixelMap::find(opened, &references)?;
        let reader = reader.skipping(&pixels);
        let mut scale = Scale::new(opened, &reader, &references)?;
        let mut views = reader.profiles(opened.stack.as_ref(), &sampled, &reader.rows)?;
        references.find_odd_flats(opened, &reader, &views, &mut scale)?;
        scale.apply(&mut views, &reader.rows);
        let appearance = Appearance::of(&mut views, opened, scale.has_flats(), &reader, &pixels);
        let is_dark_sample = matches!(appearance.values, Values::Counts | Values::Transmission);
        let levels = views::levels(opened, &reader, &scale, &appearance, &views, is_dark_sample.then_some(&pixels))?;
        let is_overcorrected = scale.has_flats() && !references.darks.is_empty() && appearance.has_negative_light();
        // With too much dark subtracted, sound views look dark too.
        let blocked_views = if is_overcorrected { Vec::new() } else { levels.blocked() };
        let beam = Beam::of(opened, &levels, &blocked_views, &appearance, &references);
        let motion = motion::find(opened, &levels, &blocked_views).unwrap_or_default();
        let noise =
            noise::relative(opened, &reader, &appearance, if scale.has_flats() { references.beam } else { 1.0 })?;
        if !is_dark_sample {
            // Where the sample is what is bright, darkness is air.
            pixels.forget_darkness();
        }
        Ok(Self {
            has_flats: scale.has_flats(),
            is_overcorrected,
            references,
            pixels,
            appearance,
            blocked_views,
            beam,
            noise,
            motion,
        })
    }

    /// Looks beyond a preview that starts or ends in a gap, if that can be read.
    fn with_surroundings(opened: &Opened) -> Result<Self> {
        let health = Self::of(opened)?;
        let is_cut = opened.fields.crop.rows.len() < opened.stack.form().shape[1];
        let wider = (health.pixels.ends_badly && is_cut).then(|| Self::of(&opened.widened(responses::WIDEST + 1)));
        Ok(wider.and_then(Result::ok).unwrap_or(health))
    }
}

impl Opened {
    /// Checks its health, and repairs what the loader and the pipeline ask for. None, and a note, if it cannot be read.
    pub fn diagnose(&mut self, treatment: &Treatment, threads: usize) -> Result<Option<Diagnosis>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))?;
        let health = match pool.install(|| Health::with_surroundings(self)) {
            Ok(health) => health,
            Err(error) => {
                self.notes.push((Importance::Warning, format!("The scan's health is not checked: {error}")));
                return Ok(None);
            }
        };
        let repairs = RepairChoice::resolve(self.repair.as_ref(), treatment.wants_repairs);
        let diagnosis = health.diagnosis(self, &repairs, treatment);
        health.repair(self, &repairs);
        Ok(Some(diagnosis))
    }
}
