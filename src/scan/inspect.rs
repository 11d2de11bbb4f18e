//! What a run would see in a file.

use std::path::Path;

use httomo_api::{Importance, Levelling, Result};
use serde::Serialize;

use super::hdf::OpeningScan;
use super::layout::Kind;
use super::stack::Storage;
use super::standard::StandardTomo;
use super::{Notes, Request, Treatment};
use crate::base::diagnosis::Diagnosis;

/// A scan as `standard_tomo` finds it with its defaults.
#[derive(Debug, Serialize)]
pub struct Inspection {
    /// Such as `NXtomo`.
    pub layout: String,
    /// Where the frames are.
    pub data: String,
    /// `[frames, rows, columns]` as stored, with any darks and flats among them.
    pub shape: [usize; 3],
    /// Whether it has been reconstructed. Its shape is then `[y, z, x]`, and it has no frames and no angles.
    pub is_volume: bool,
    /// The stored type.
    pub r#type: String,
    /// How the frames are stored.
    pub storage: Storage,
    /// How many frames there are of each kind.
    pub frames: Counts,
    /// The projections' angles, if the scan can be loaded and has any.
    pub angles: Option<Angles>,
    /// In metres.
    pub pixel_size: Option<f64>,
    /// In keV.
    pub energy: Option<f64>,
    /// In metres.
    pub distance: Option<f64>,
    /// What the health check finds, and what a pipeline with `flat_field` would do about it.
    pub health: Option<Diagnosis>,
    /// What was found and assumed.
    pub notes: Vec<String>,
    /// What a run would warn of.
    pub warnings: Vec<String>,
    /// What would stop a run.
    pub error: Option<String>,
}

/// Frames by kind.
#[derive(Debug, Serialize)]
pub struct Counts {
    pub projections: usize,
    pub flats: usize,
    pub darks: usize,
    pub invalid: usize,
    pub alignment: usize,
}

/// Angles in degrees.
#[derive(Debug, Serialize)]
pub struct Angles {
    pub least: f64,
    pub most: f64,
    /// The median difference between neighbours, once sorted.
    pub step: f64,
    /// `ascending`, `descending` or `unordered`.
    pub order: &'static str,
}

impl Angles {
    fn of(radians: &[f64]) -> Option<Self> {
        let mut degrees: Vec<f64> = radians.iter().map(|angle| angle.to_degrees()).collect();
        let descending = if degrees.iter().rev().is_sorted() { "descending" } else { "unordered" };
        let order = if degrees.is_sorted() { "ascending" } else { descending };
        degrees.sort_by(f64::total_cmp);
        let mut steps: Vec<f64> = degrees.windows(2).map(|pair| pair[1] - pair[0]).collect();
        steps.sort_by(f64::total_cmp);
        let step = steps.get(steps.len() / 2).copied().unwrap_or(0.0);
        Some(Self { least: *degrees.first()?, most: *degrees.last()?, step, order })
    }
}

/// Looks at a scan, and reads only its darks, its flats and what the health check needs. It is an error if no frames can be found.
pub fn inspect(path: &Path) -> Result<Inspection> {
    let _opening = OpeningScan::begin();
    let (loader, mut notes) = (StandardTomo::default(), Notes::default());
    let survey = loader.survey(&Request::of_file(path), &mut notes)?;
    let (mut angles, mut health) = (None, None);
    let loaded = loader.load(&survey, [0; 2], &mut notes).and_then(|mut opened| {
        angles = Angles::of(&opened.scan.angles).filter(|_| !survey.is_volume());
        notes.0 = std::mem::take(&mut opened.notes);
        let levelling = Levelling { exposure: true, ..Levelling::default() };
        if !opened.is_processed {
            health = opened.diagnose(&Treatment { wants_repairs: true, levelling, takes_logarithm: false }, 1)?;
        }
        notes.0.extend(health.iter().flat_map(Diagnosis::notes));
        opened.fields.read().map(|(_, more)| notes.0.extend(more))
    });
    let lines = |wanted: Importance| {
        notes.0.iter().filter(|(importance, _)| *importance == wanted).map(|(_, line)| line.clone()).collect()
    };
    let [projections, invalid, alignment] = [Kind::Projection, Kind::Invalid, Kind::Alignment]
        .map(|kind| if survey.is_volume() { 0 } else { survey.keys.frames(kind).len() });
    let [darks, flats] = survey.fields.each_ref().map(|field| field.frames.len());
    let form = survey.stack.form();
    Ok(Inspection {
        layout: survey.layout.clone(),
        data: form.name.clone(),
        shape: form.shape,
        is_volume: survey.is_volume(),
        r#type: form.sample.to_string(),
        storage: form.storage.clone(),
        frames: Counts { projections, flats, darks, invalid, alignment },
        angles,
        pixel_size: survey.physics.pixel_size,
        energy: survey.physics.energy,
        distance: survey.physics.distance,
        health,
        notes: lines(Importance::Info),
        warnings: lines(Importance::Warning),
        error: loaded.err().map(|error| error.message),
    })
}
