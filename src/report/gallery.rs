//! The images of a sweep or a quick run. They wait in scratch until every value has run, since all share one grey scale.

use std::path::Path;
use std::sync::Arc;

use httomo_api::Element;
use ndarray::{Array2, ArrayView2};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::label;
use super::picture_step::PictureStep;
use super::preview::{CLIPPED_PERCENT, Picture};
use super::sheet::Sheet;
use super::spool::{Spool, Spooled};
use crate::base::error::{Error, Result};
use crate::execute::Executor;
use crate::output::{ImageFormat, percentile_range, to_grey, write_image};
use crate::pipeline::{Step, entry_id};

/// For each image of each series: its label, its figures, and their copies from the other ranks.
const BYTES_PER_IMAGE: usize = 1024;

/// One step's image for each value of a sweep, or for each row of a quick run, as the report shows them.
pub struct Strip {
    pub method: String,
    /// Where the images are in full size.
    pub folder: String,
    /// The grey scale that holds all its images.
    pub greys: [f32; 2],
    /// Each image's [pictures](Sheet::pictures), as JSON.
    pictures: Vec<Spooled>,
}

impl Strip {
    /// There are none if its scratch file cannot be read.
    pub fn pictures(&self, index: usize) -> Vec<Picture> {
        let read = |pictures: &Spooled| serde_json::from_slice(&pictures.to_vec().ok()?).ok();
        self.pictures.get(index).and_then(read).unwrap_or_default()
    }
}

pub struct Gallery {
    /// `sweep` or `quick`, for the names of its folders.
    kind: &'static str,
    /// For each series of images, the id of the step that it follows and the name in its folder.
    series: Vec<(String, String)>,
    labels: Vec<String>,
    /// For a quick run, the row of each image, which names its file.
    rows: Option<Vec<usize>>,
    bits: usize,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    spool: Option<Spool>,
    images: Vec<(ImageFacts, Spooled)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ImageFacts {
    series: usize,
    value: usize,
    shape: [usize; 2],
    extremes: [f32; 2],
    percentiles: [f32; 2],
}

impl Gallery {
    /// With a series for the first of `steps`, the swept one, and for each later reconstruction.
    pub fn new(kind: &'static str, steps: &[Step], values: &[Value], bits: Option<usize>) -> Self {
        let mut series: Vec<(String, String)> = Vec::new();
        // Only a step's last part gives its result.
        let swept = steps.iter().rposition(|step| entry_id(&step.id) == entry_id(&steps[0].id));
        for (_, step) in
            steps.iter().enumerate().filter(|(index, step)| Some(*index) == swept || step.info.reconstruction)
        {
            let is_taken = series.iter().any(|(_, name)| name == step.name.method);
            series.push((
                step.id.clone(),
                if is_taken {
                    format!("{}_{}", step.name.method, entry_id(&step.id))
                } else {
                    step.name.method.to_owned()
                },
            ));
        }
        Self {
            kind,
            series,
            labels: values.iter().map(label::value_text).collect(),
            rows: None,
            bits: bits.unwrap_or(32),
            waiting: Mutex::default(),
        }
    }

    /// For some rows of what `step` gives.
    pub fn of_rows(step: &Step, rows: &[usize], bits: Option<usize>) -> Self {
        let labels: Vec<Value> = rows.iter().map(|row| format!("row {row}").into()).collect();
        Self { rows: Some(rows.to_vec()), ..Self::new("quick", std::slice::from_ref(step), &labels, bits) }
    }

    /// Inserts a step that takes a value's picture after each step that has a series, and drops the steps after the last.
    pub fn with_pictures(self: &Arc<Self>, steps: Vec<Step>, value: usize) -> Vec<Step> {
        let (mut all, mut wanted) = (Vec::new(), 0);
        for step in steps {
            let series = self.series.iter().position(|(id, _)| *id == step.id);
            let picture = series.map(|series| self.picture_step(&step, series, value, None));
            all.push(step);
            if let Some(picture) = picture {
                all.push(picture);
                wanted = all.len();
            }
        }
        all.truncate(wanted);
        all
    }

    /// The step that takes a value's picture after `step`, of the row at `depth` from 0 to 1, or else of the
    /// preview's middle row.
    pub fn picture_step(self: &Arc<Self>, step: &Step, series: usize, value: usize, depth: Option<f64>) -> Step {
        let picture = PictureStep::Row { gallery: self.clone(), series, value, depth };
        picture.after(Some(step), format!("{}/picture at {}", step.id, depth.unwrap_or(0.5)))
    }

    /// The memory that it takes beside one image in full size and that image's copies, which its steps count.
    pub fn bytes(&self) -> usize {
        Sheet::BYTES + self.series.len() * self.labels.len() * BYTES_PER_IMAGE
    }

    /// The names of all that it writes.
    pub fn outputs(&self) -> Vec<String> {
        self.series.iter().flat_map(|(_, name)| self.outputs_of(name)).collect()
    }

    /// The folder and the contact sheet of a series.
    fn outputs_of(&self, name: &str) -> [String; 2] {
        [format!("images_{}_{name}{}bit_tif", self.kind, self.bits), format!("contact_sheet_{name}.png")]
    }

    pub fn open(&self, scratch: &Path) -> Result<()> {
        self.waiting.lock().spool = Some(Spool::new(scratch)?);
        Ok(())
    }

    pub(super) fn add(&self, series: usize, value: usize, image: ArrayView2<'_, f32>) -> Result<()> {
        let mut waiting = self.waiting.lock();
        let spool = waiting.spool.as_ref().ok_or_else(not_open)?;
        let bytes = spool.append(bytemuck::cast_slice(image.as_standard_layout().as_slice().unwrap_or_default()))?;
        let extremes = enclosing_range(image.iter().filter(|value| value.is_finite()).map(|&value| [value; 2]));
        let percentiles = percentile_range(image, CLIPPED_PERCENT);
        waiting.images.push((ImageFacts { series, value, shape: image.dim().into(), extremes, percentiles }, bytes));
        Ok(())
    }

    /// Writes each series' folder and contact sheet. Rank 0 also gets the pictures for the report. All ranks call this.
    pub fn publish(&self, executor: &Executor<'_>) -> Result<Vec<Strip>> {
        let &Executor { folder, cluster, events, scratch, .. } = executor;
        let Waiting { spool, images: own } = std::mem::take(&mut *self.waiting.lock());
        let spool = spool.ok_or_else(not_open)?;
        let by_rank = cluster.share(&own.iter().map(|(facts, _)| facts.clone()).collect::<Vec<_>>())?;
        let mut strips = Vec::new();
        for (series, (_, name)) in self.series.iter().enumerate() {
            let all = || by_rank.iter().flatten().filter(|facts| facts.series == series);
            let range = enclosing_range(all().map(|facts| facts.percentiles));
            let sheet = Sheet::new(
                self.labels.len(),
                [0, 1].map(|axis| all().map(|facts| facts.shape[axis]).max().unwrap_or(1)),
            );
            let [images, file] = self.outputs_of(name);
            let (partial, mut cells, mut pictures) = (folder.partial_folder(&images, cluster)?, Vec::new(), Vec::new());
            let for_report = Spool::new(scratch)?;
            for (facts, bytes) in own.iter().filter(|(facts, _)| facts.series == series) {
                let values = bytemuck::pod_collect_to_vec(&bytes.to_vec()?);
                let image =
                    Array2::from_shape_vec(facts.shape, values).map_err(|error| Error::new(error.to_string()))?;
                let number = self.rows.as_ref().map_or(facts.value, |rows| rows[facts.value]);
                let (path, text) = (partial.join(format!("{number:05}.tif")), &self.labels[facts.value]);
                cells.push(spool.append(&sheet.cell(image.view(), range, text))?);
                let json = serde_json::to_vec(&sheet.pictures(image.view(), facts.percentiles)?);
                pictures.push(for_report.append(&json.map_err(|error| Error::new(error.to_string()))?)?);
                // Floats keep their values, and a label does not widen their range.
                match self.bits {
                    8 => write_labelled(&path, to_grey(image.view(), range), text, [0, u8::MAX]),
                    16 => write_labelled(&path, to_grey(image.view(), range), text, [0, u16::MAX]),
                    _ if self.rows.is_some() => write_image(&path, image.view(), ImageFormat::Tif),
                    _ => write_labelled(&path, image, text, facts.extremes),
                }?;
            }
            executor.complete_output(&images)?;
            let cells = spool.gather(cells, cluster)?;
            cluster.on_root(|| sheet.write(&folder.start(&file)?, &cells))?;
            executor.complete_output(&file)?;
            let naming = if self.rows.is_some() { ", each named by its row" } else { "" };
            events.info(format!("The images are in {images}{naming}, and side by side in {file}"));
            let pictures = for_report.gather(pictures, cluster)?;
            strips.push(Strip { method: name.clone(), folder: images, greys: range, pictures });
        }
        Ok(strips)
    }
}

fn write_labelled<T: Element>(
    path: &Path,
    mut image: Array2<T>,
    text: &str,
    [background, foreground]: [T; 2],
) -> httomo_api::Result<()> {
    label::draw(image.view_mut(), text, background, foreground);
    write_image(path, image.view(), ImageFormat::Tif)
}

/// The shortest range that holds the given ones.
fn enclosing_range(ranges: impl Iterator<Item = [f32; 2]>) -> [f32; 2] {
    ranges.reduce(|[low, high], [other_low, other_high]| [low.min(other_low), high.max(other_high)]).unwrap_or_default()
}

fn not_open() -> Error {
    Error::new("the sweep has no scratch file for its images")
}
