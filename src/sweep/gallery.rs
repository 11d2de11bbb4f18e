//! The images of a sweep. They wait in scratch until every value has run, since all share one grey scale.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use httomo_api::{Context, Description, Element, Info, Memory, Method, Pattern, Region, Role, Scan, SideOutputs};
use ndarray::{Array2, ArrayView2, Axis};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::label;
use super::sheet::Sheet;
use crate::base::error::{Error, Result};
use crate::cluster::Cluster;
use crate::output::{ImageFormat, RunFolder, percentile_range, to_grey, write_image};
use crate::pipeline::Step;
use crate::report::Strip;
use crate::store::{Location, Medium};

/// The part of each image that integer grey scales may clip at each end.
const CLIPPED_PERCENT: f64 = 0.1;

pub struct Gallery {
    /// `sweep` or `quick`, for the names of its folders.
    kind: &'static str,
    /// For each series of images, the id of the step that it follows and the name in its folder.
    series: Vec<(String, String)>,
    labels: Vec<String>,
    bits: usize,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    spool: Option<Medium>,
    pictures: Vec<Picture>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Picture {
    series: usize,
    value: usize,
    shape: [usize; 2],
    extremes: [f32; 2],
    percentiles: [f32; 2],
    bytes: Range<usize>,
}

impl Gallery {
    /// With a series for the first of `steps`, the swept one, and for each later reconstruction.
    pub fn new(kind: &'static str, steps: &[Step], values: &[Value], bits: Option<usize>) -> Self {
        let mut series: Vec<(String, String)> = Vec::new();
        for (_, step) in steps.iter().enumerate().filter(|(index, step)| *index == 0 || step.info.reconstruction) {
            let is_taken = series.iter().any(|(_, name)| name == step.name.method);
            series.push((
                step.id.clone(),
                if is_taken { format!("{}_{}", step.name.method, step.id) } else { step.name.method.to_owned() },
            ));
        }
        Self {
            kind,
            series,
            labels: values.iter().map(label::text).collect(),
            bits: bits.unwrap_or(32),
            waiting: Mutex::default(),
        }
    }

    /// `steps` up to the last that has a series, with a step after each such that takes the picture of a value.
    pub fn with_pictures(self: &Arc<Self>, steps: Vec<Step>, value: usize) -> Vec<Step> {
        let (mut all, mut wanted) = (Vec::new(), 0);
        for step in steps {
            let series = self.series.iter().position(|(id, _)| *id == step.id);
            let picture = series.map(|series| self.camera(&step, series, value, 0.5));
            all.push(step);
            if let Some(picture) = picture {
                all.push(picture);
                wanted = all.len();
            }
        }
        all.truncate(wanted);
        all
    }

    /// The step that takes a value's picture after `step`, of the row at `depth` from 0 to 1.
    pub fn camera(self: &Arc<Self>, step: &Step, series: usize, value: usize, depth: f64) -> Step {
        let camera = Camera { gallery: self.clone(), series, value, depth };
        Step::inserted(format!("{}/picture at {depth}", step.id), camera, Some(step))
    }

    pub fn open(&self, scratch: &Path) -> Result<()> {
        self.waiting().spool = Some(Medium::new(Location::Disk, 0, scratch)?);
        Ok(())
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock()
    }

    fn add(&self, series: usize, value: usize, image: ArrayView2<'_, f32>) -> Result<()> {
        let mut waiting = self.waiting();
        let spool = waiting.spool.as_mut().ok_or_else(not_open)?;
        let bytes = spool.append(bytemuck::cast_slice(image.as_standard_layout().as_slice().unwrap_or_default()))?;
        let extremes = hull(image.iter().filter(|value| value.is_finite()).map(|&value| [value; 2]));
        waiting.pictures.push(Picture {
            series,
            value,
            shape: image.dim().into(),
            extremes,
            percentiles: percentile_range(image, CLIPPED_PERCENT),
            bytes,
        });
        Ok(())
    }

    /// Writes each series' folder and contact sheet, whose cells rank 0 also gets. All ranks call this.
    pub fn publish(&self, folder: &RunFolder, cluster: &dyn Cluster) -> Result<Vec<Strip>> {
        let Waiting { spool, pictures } = std::mem::take(&mut *self.waiting());
        let (spool, everyones) = (spool.ok_or_else(not_open)?, cluster.share(&pictures)?.concat());
        let mut strips = Vec::new();
        for (series, (_, name)) in self.series.iter().enumerate() {
            let all = || everyones.iter().filter(|picture| picture.series == series);
            let (extremes, range) =
                (hull(all().map(|picture| picture.extremes)), hull(all().map(|picture| picture.percentiles)));
            let sheet = Sheet::new(
                self.labels.len(),
                [0, 1].map(|axis| all().map(|picture| picture.shape[axis]).max().unwrap_or(1)),
            );
            let images = format!("images_{}_{name}{}bit_tif", self.kind, self.bits);
            let (partial, mut cells) = (folder.partial_folder(&images, cluster)?, Vec::new());
            for picture in pictures.iter().filter(|picture| picture.series == series) {
                let values = bytemuck::pod_collect_to_vec(spool.read(picture.bytes.clone(), &mut Vec::new())?);
                let image =
                    Array2::from_shape_vec(picture.shape, values).map_err(|error| Error::new(error.to_string()))?;
                let (path, text) = (partial.join(format!("{:05}.tif", picture.value)), &self.labels[picture.value]);
                cells.push(sheet.cell(image.view(), range, text));
                // Floats keep their values. Their label spans the sweep's range, so viewers scale all alike.
                match self.bits {
                    8 => write_labelled(&path, to_grey(image.view(), range), text, [0, u8::MAX]),
                    16 => write_labelled(&path, to_grey(image.view(), range), text, [0, u16::MAX]),
                    _ => write_labelled(&path, image, text, extremes),
                }?;
            }
            folder.complete(&images, cluster)?;
            let (cells, file) = (cluster.gather(cells)?, format!("contact_sheet_{name}.png"));
            cluster.on_root(|| {
                Ok(write_image(&folder.partial(&file), sheet.assemble(&cells).view(), ImageFormat::Png)?)
            })?;
            folder.complete(&file, cluster)?;
            tracing::info!("The images are in {images}, and side by side in {file}");
            let pictures = cells.iter().map(|cell| sheet.picture(cell)).collect::<httomo_api::Result<_>>()?;
            strips.push(Strip { method: name.clone(), folder: images, pictures });
        }
        Ok(strips)
    }
}

fn write_labelled<T: Element>(
    path: &Path,
    mut image: Array2<T>,
    text: &str,
    [paper, ink]: [T; 2],
) -> httomo_api::Result<()> {
    label::draw(image.view_mut(), text, paper, ink);
    write_image(path, image.view(), ImageFormat::Tif)
}

/// The shortest range that holds the given ones.
fn hull(ranges: impl Iterator<Item = [f32; 2]>) -> [f32; 2] {
    ranges.reduce(|[low, high], [other_low, other_high]| [low.min(other_low), high.max(other_high)]).unwrap_or_default()
}

fn not_open() -> Error {
    Error::new("the sweep has no scratch file for its images")
}

/// The step that hands a row to the gallery.
struct Camera {
    gallery: Arc<Gallery>,
    series: usize,
    value: usize,
    depth: f64,
}

impl Camera {
    fn row(&self, scan: &Scan) -> Region {
        Region::new(Pattern::Sinogram, [(self.depth * scan.shape[1] as f64) as usize])
    }
}

impl Method for Camera {
    fn info() -> Info {
        Info::new("sweep_image", &["httomo_rs"])
    }

    fn describe(&self, input: &Scan) -> httomo_api::Result<Description> {
        let region = self.row(input);
        let memory = Memory::fixed(2 * region.gathered_bytes(input));
        Ok(Description::measure(input, Some(region), SideOutputs::new()).any_cut(|_| memory))
    }

    fn prepare(&self, context: Context<'_>) -> httomo_api::Result<Role> {
        let (gallery, series, value) = (self.gallery.clone(), self.series, self.value);
        Ok(Role::gather(&context, self.row(context.scan), move |values, _| {
            let added = gallery.add(series, value, values.index_axis(Axis(1), 0));
            added.map(|()| SideOutputs::new()).map_err(|error| httomo_api::Error::new(error.to_string()))
        }))
    }
}
