//! The one step that takes pictures, for the report, for snapshots and for sweeps, and where it is inserted.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use httomo_api::device::{DeviceBlock, DeviceContext, DeviceForm, DeviceMeasure};
use httomo_api::{
    Block, Context, DataType, Description, Error, Info, Measure, Memory, Method, Pattern, Region, Report, Result, Role,
    Scan, SideOutputs,
};
use httomo_device::blocks::{CellMeans, SliceCells};
use ndarray::Axis;

use super::cells::{self, Grid};
use super::effect::{self, Slice};
use super::gallery::Gallery;
use super::preview::Preview;
use crate::output::{ImageFormat, percentile_range, to_grey, write_image};
use crate::pipeline::Step;
use crate::plan::Stage;

/// The ids of the report's steps. No pipeline can have them, since they hold a `/`.
pub const LOADED: &str = "report/loaded";
pub const CORRECTED: &str = "report/corrected";
pub const RESULT: &str = "report/result";

const SNAPSHOT_FOLDER: &str = "pipeline_stages_snapshots";
/// What a snapshot's grey scale leaves out at each end, as in HTTomo.
const SNAPSHOT_CLIPPED_PERCENT: f64 = 1.0;

const SINOGRAM: PictureStep = PictureStep::Preview { axes: &[1], is_result: false };
const SLICES: PictureStep = PictureStep::Preview { axes: &[1, 0, 2], is_result: true };

#[derive(Clone)]
pub enum PictureStep {
    /// For the report: the middle plane across each of `axes`, made smaller. A result also gets a histogram and a detail.
    Preview { axes: &'static [usize], is_result: bool },
    /// For the report: a small reconstruction.
    Slice(Slice),
    /// For `--save-snapshots`: the middle slice in HTTomo's pattern, as a JPEG file.
    Snapshot { file_name: String },
    /// For a sweep or a quick run: the row at `depth`, from 0 to 1, or else the middle one, as one value's image in a series.
    Row { gallery: Arc<Gallery>, series: usize, value: usize, depth: Option<f64> },
}

/// The steps of `stages`, with previews of the middle sinogram as it is loaded and as it is reconstructed.
pub fn with_sinograms(stages: &[Stage]) -> Vec<Step> {
    let mut steps: Vec<Step> = stages.iter().map(|stage| stage.step.clone()).collect();
    let end = stages.iter().position(|stage| stage.step.info.reconstruction).unwrap_or(stages.len());
    if let Some(last) = last_float_map(&stages[..end]) {
        steps.insert(last + 1, SINOGRAM.after(Some(&stages[last].step), CORRECTED.to_owned()));
    }
    effect::insert(&mut steps);
    steps.insert(0, SINOGRAM.after(None, LOADED.to_owned()));
    steps
}

/// The same, and with a preview of the last values before they become integers.
pub fn with_slices(stages: &[Stage]) -> Vec<Step> {
    let (mut steps, last) = (with_sinograms(stages), last_float_map(stages).map(|last| &stages[last].step));
    let after = steps.iter().position(|step| last.is_some_and(|last| last.id == step.id)).unwrap_or(0);
    steps.insert(after + 1, SLICES.after(last, RESULT.to_owned()));
    steps
}

/// A preview of the data as it is loaded, as the result of a plan that does not change it.
pub fn result_pictures() -> Step {
    SLICES.after(None, RESULT.to_owned())
}

/// The last map that gives floats, or else the last map of any type.
fn last_float_map(stages: &[Stage]) -> Option<usize> {
    let gives_floats = |stage: &Stage| stage.is_map() && stage.description.output.dtype == DataType::F32;
    stages.iter().rposition(gives_floats).or_else(|| stages.iter().rposition(Stage::is_map))
}

/// `steps` with a snapshot after the last step that changes the data in each of HTTomo's sections.
pub fn with_snapshots(steps: &[Step]) -> Vec<Step> {
    let with_snapshot = |section: &[Step]| {
        let mut section = section.to_vec();
        if let Some(last) = section.iter().rposition(|step| step.info.saveable && step.info.side_outputs.is_empty()) {
            let step = &section[last];
            let file_name = format!("0{}{}.jpeg", step.httomo_section, step.name.method);
            let snapshot = PictureStep::Snapshot { file_name }.after(Some(step), format!("{}/snapshot", step.id));
            section.insert(last + 1, snapshot);
        }
        section
    };
    steps.chunk_by(|a, b| a.httomo_section == b.httomo_section).flat_map(with_snapshot).collect()
}

impl PictureStep {
    /// The step that sees the data as it is after `before`, or as it is loaded.
    pub fn after(self, before: Option<&Step>, id: String) -> Step {
        // Users ask for the other pictures, so the log lists their steps, and data is read for their sake.
        let info = match self {
            Self::Preview { .. } | Self::Slice(_) => Self::info(),
            Self::Snapshot { .. } => Info::new("snapshot", Self::info().modules).unsaveable(),
            Self::Row { .. } => Info::new("sweep_image", Self::info().modules),
        };
        let mut step = Step::inserted(id, self, before);
        (step.name.method, step.info) = (info.name, info);
        step
    }

    /// The slice that it takes in full size, unless it makes a preview.
    fn whole_slice(&self, scan: &Scan) -> Option<(Pattern, usize)> {
        match self {
            Self::Preview { .. } | Self::Slice(_) => None,
            Self::Snapshot { .. } => Some((scan.auto_axis, scan.shape[scan.auto_axis.axis()] / 2)),
            Self::Row { depth, .. } => {
                let height = scan.shape[1];
                let middle = || scan.middle_row.map_or(height as f64 / 2.0, |row| row + 0.5);
                Some((
                    Pattern::Sinogram,
                    (depth.map_or_else(middle, |depth| depth * height as f64) as usize).min(height - 1),
                ))
            }
        }
    }

    /// All that it reads of the data.
    fn grids(&self, scan: &Scan) -> Vec<Grid> {
        let plane = |(pattern, index): (Pattern, usize)| Grid::plane(scan.shape, pattern.axis(), index, usize::MAX);
        match self {
            Self::Preview { axes, is_result } => Preview::grids(scan.shape, axes, *is_result),
            Self::Slice(_) => vec![Slice::grid(scan)],
            _ => self.whole_slice(scan).map(plane).into_iter().collect(),
        }
    }
}

impl Method for PictureStep {
    fn info() -> Info {
        Info::new("report_pictures", &["httomo_rs"]).passive()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let grids = self.grids(input);
        let cells: usize = grids.iter().map(|grid| grid.shape().iter().product::<usize>()).sum();
        // The partials, and one copy of them while they are gathered or put together.
        let memory = Memory::fixed(2 * cells * size_of::<f32>());
        let region = self.whole_slice(input).map(|(pattern, index)| Region::new(pattern, [index]));
        let description =
            Description::measure(input, region, SideOutputs::new()).any_cut(|_| memory).on_device(|pattern| {
                DeviceForm {
                    fixed: CellMeans::bytes(&slice_cells(&grids, pattern)),
                    host: memory.fixed,
                    ..DeviceForm::PLAIN
                }
            });
        Ok(match self {
            Self::Snapshot { .. } => description.folder(SNAPSHOT_FOLDER.to_owned()),
            _ => description,
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(Role::Measure(Box::new(PictureMeasure::new(self, &context))))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let measure = PictureMeasure::new(self, &context);
        let means = CellMeans::new(target.device, &slice_cells(&measure.grids, context.pattern))?;
        Ok(Role::DeviceMeasure(Box::new(DevicePictureMeasure { measure, means })))
    }
}

fn slice_cells(grids: &[Grid], pattern: Pattern) -> Vec<SliceCells<'_>> {
    grids.iter().map(|grid| grid.slice_cells(pattern)).collect()
}

struct PictureMeasure {
    step: PictureStep,
    grids: Vec<Grid>,
    scan: Scan,
    pattern: Pattern,
    folder: Option<PathBuf>,
}

impl PictureMeasure {
    fn new(step: &PictureStep, context: &Context<'_>) -> Self {
        let (scan, folder) = (context.scan.clone(), context.folder.map(PathBuf::from));
        Self { step: step.clone(), grids: step.grids(&scan), scan, pattern: context.pattern, folder }
    }
}

impl Measure for PictureMeasure {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        cells::means(&self.grids, &slice)
    }

    fn finish(&self, partials: Vec<Vec<u8>>, _: &dyn Report) -> Result<SideOutputs> {
        let means = cells::assemble(&self.grids, self.pattern, partials);
        match &self.step {
            PictureStep::Preview { axes, .. } => Preview::new(self.scan.shape, axes, &means)?.into_side_outputs(),
            PictureStep::Slice(slice) => {
                let image = slice.reconstruct(&self.scan, means[0].index_axis(Axis(1), 0))?.insert_axis(Axis(1));
                let [_, rows, columns] = self.scan.shape;
                Preview::new([columns, rows, columns], &[1], &[image])?.into_side_outputs()
            }
            PictureStep::Snapshot { file_name } => {
                let folder = self.folder.as_ref().ok_or_else(|| Error::new("there is no folder to write to"))?;
                let image = means[0].index_axis(Axis(self.scan.auto_axis.axis()), 0);
                let grey = to_grey::<u8>(image, percentile_range(image, SNAPSHOT_CLIPPED_PERCENT));
                write_image(&folder.join(file_name), grey.view(), ImageFormat::Jpeg)?;
                Ok(SideOutputs::new())
            }
            PictureStep::Row { gallery, series, value, .. } => {
                let added = gallery.add(*series, *value, means[0].index_axis(Axis(1), 0));
                added.map_err(|error| Error::new(error.to_string()))?;
                Ok(SideOutputs::new())
            }
        }
    }
}

/// Takes the means on the device, so that only they come down and not the block.
struct DevicePictureMeasure {
    measure: PictureMeasure,
    means: CellMeans,
}

impl DeviceMeasure for DevicePictureMeasure {
    fn partials(&self, block: DeviceBlock<'_>, slices: Range<usize>) -> Result<Vec<Vec<u8>>> {
        let PictureMeasure { grids, pattern, .. } = &self.measure;
        let with_cells = |slice| (0..grids.len()).filter(move |&grid| grids[grid].in_slice(*pattern, slice).is_some());
        slices.map(|slice| self.means.of_slice(&block, slice, with_cells(slice))).collect()
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        self.measure.finish(partials, report)
    }
}
