//! A whole dataset with its values as they are, for `rechunk`.

use std::path::Path;
use std::sync::Arc;

use httomo_api::{DataType, Error, Importance, Pattern, Result, Scan};

use super::hdf::{self, Files};
use super::layout::{self, Kind};
use super::legend::{Legend, Views};
use super::projections::Projections;
use super::stack::{Crop, Number, Stack};
use super::standard::{StandardTomo, Survey, blank_end, left_as_fill, unstored};
use super::zarr::{ZarrArray, is_zarr};
use super::{Notes, Request, Source};

pub struct Verbatim {
    /// What messages call it.
    pub name: String,
    /// In the order in which it is to be stored.
    pub shape: [usize; 3],
    pub number: Number,
    /// What carries its bytes. A value of eight takes two columns.
    pub scan: Scan,
    pub source: Box<dyn Source>,
    pub legend: Legend,
    pub views: Option<Views>,
    pub warnings: Vec<String>,
}

impl Verbatim {
    /// The `dataset` of a file, or else the frames that a pipeline would load, or else its only one of three axes.
    pub fn open(path: &Path, dataset: Option<&str>) -> Result<Self> {
        layout::check_finished(path)?;
        let _opening = hdf::OpeningScan::begin();
        let files = Files::default();
        let bare = |stack| {
            let legend = Legend { is_processed: true, ..Legend::default() };
            Self::of(stack, files.held_bytes(), legend, None, files.warnings())
        };
        match dataset {
            Some(name) if is_zarr(path) => bare(Arc::new(ZarrArray::open(&path.join(name.trim_start_matches('/')))?)),
            Some(name) => bare(hdf::stack(&files.root(path)?.require(name)?)?),
            None => {
                let request = Request::of_file(path);
                let mut notes = Notes::default();
                match StandardTomo::default().survey(&request, &mut notes) {
                    Ok(survey) => Self::of_survey(survey, notes),
                    Err(error) if layout::is_images(path) => Err(error),
                    Err(error) => bare(only_stack(&files, path, error)?),
                }
            }
        }
    }

    fn of_survey(survey: Survey, notes: Notes) -> Result<Self> {
        let Survey { stack, keys, angles, fields, physics, readings, processed, legend, held_bytes, .. } = survey;
        let warnings = notes.0.into_iter().filter(|(importance, _)| *importance == Importance::Warning);
        let mut warnings: Vec<String> = warnings.map(|(_, warning)| warning).collect();
        if fields.iter().any(|field| !field.frames.is_empty() && !Arc::ptr_eq(&field.stack, &stack)) {
            warnings.push("The darks and flats are stored apart from the projections, and are not copied".into());
        }
        if [readings.times, readings.durations, readings.monitor].iter().any(Option::is_some) {
            warnings.push("The times, exposures and monitor readings that `flat_field` uses are not copied".into());
        }
        let [frames, rows, columns] = stack.form().shape;
        // The copy has no fill value of its own, so a run could not tell such frames from data.
        for kind in [Kind::Projection, Kind::Flat, Kind::Dark].into_iter().filter(|_| !processed) {
            let (mut stored, crop) = (keys.frames(kind), Crop { rows: 0..rows, columns: 0..columns });
            stored.retain(|&frame| frame < frames);
            let mut shortfall = unstored(stack.as_ref(), &stored, &crop, kind.plural())?;
            for check in [left_as_fill, blank_end] {
                if shortfall.is_none() {
                    shortfall = check(stack.as_ref(), &stored, &crop, kind)?;
                }
            }
            shortfall.map_or(Ok(()), |(_, message)| Err(Error::new(message)))?;
        }
        let counts = [frames, keys.frames(Kind::Projection).len()];
        let angles = angles.ok().filter(|list| counts.contains(&list.values.len()) && keys.kinds.len() == frames);
        let views = angles.filter(|list| list.values.iter().all(|angle| angle.is_finite())).map(|list| Views {
            keys: keys.kinds.iter().map(|kind| kind.key()).collect(),
            angles: list.values,
            units: list.units,
        });
        if views.is_none() && !processed {
            warnings.push("The angles and keys are missing or do not fit the frames, and are not copied".into());
        }
        let legend = legend.unwrap_or_else(|| {
            let mut scan = Scan::new(stack.form().shape, DataType::F32, Arc::default());
            scan.physics = physics;
            Legend { is_processed: processed, ..Legend::of(&scan) }
        });
        Self::of(stack, held_bytes, legend, views, warnings)
    }

    /// Opening its files has taken `held_bytes`.
    fn of(
        stack: Arc<dyn Stack>,
        held_bytes: usize,
        legend: Legend,
        views: Option<Views>,
        warnings: Vec<String>,
    ) -> Result<Self> {
        let form = stack.form().clone();
        let ([count, rows, columns], number) = (form.shape, form.sample.number);
        let (frames, crop): (Vec<usize>, _) = ((0..count).collect(), Crop { rows: 0..rows, columns: 0..columns });
        if count == 0 {
            return Err(Error::new(format!("{} is empty", form.name)));
        }
        if let Some((_, message)) = unstored(stack.as_ref(), &frames, &crop, "frames")? {
            return Err(Error::new(message));
        }
        let carrier = number.data_type().unwrap_or(match number.size() {
            1 => DataType::U8,
            2 => DataType::U16,
            _ => DataType::U32,
        });
        let scan = Scan::new([count, rows, columns * number.size() / carrier.size()], carrier, Arc::default());
        let shape = if legend.is_volume { Pattern::Sinogram.arrange(form.shape) } else { form.shape };
        let source =
            Box::new(Projections::new(stack, frames, crop).verbatim().with_fixed_bytes(form.cost.fixed + held_bytes));
        Ok(Self { name: form.name, shape, number, scan, source, legend, views, warnings })
    }
}

/// For an HDF5 file in which `auto` has failed with `error`.
fn only_stack(files: &Files, path: &Path, error: Error) -> Result<Arc<dyn Stack>> {
    let root = files.root(path)?;
    if layout::recognise(&root, None).layout != layout::UNKNOWN {
        return Err(Error::new(error.message));
    }
    let mut found: Vec<(String, hdf::Node)> = Vec::new();
    hdf::walk(&root, |path, _, node| {
        let is_new = |node: &&hdf::Node| found.iter().all(|(_, other)| other.identity() != node.identity());
        let node = node.as_ref().ok().filter(|node| node.shape().is_some_and(|shape| shape.len() == 3)).filter(is_new);
        found.extend(node.cloned().map(|node| (path.to_owned(), node)));
    });
    match &found[..] {
        [(_, node)] => hdf::stack(node),
        [] => Err(Error::new(error.message)),
        _ => {
            let choices: Vec<String> = found.iter().take(20).map(|(path, _)| format!("\n  --dataset {path}")).collect();
            Err(Error::new(format!("{} has several datasets of three axes:{}", path.display(), choices.concat())))
        }
    }
}
