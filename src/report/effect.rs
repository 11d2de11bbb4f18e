//! A small slice with and without a step, such as the ring filter.

use std::ops::Range;

use httomo_api::device::DeviceContext;
use httomo_api::{Context, Declaration, Description, Info, Memory, Method, Result, Role, Scan};
use httomo_builtin::{sketch, sketch_memory};
use ndarray::{Array2, ArrayView2};
use schemars::JsonSchema;
use serde::Deserialize;

use super::cells::Grid;
use super::picture_step::PictureStep;
use super::preview::LONGEST_SIDE;
use crate::pipeline::Step;

/// The ids of the two steps. No pipeline can have them, since they hold a `/`.
pub const WITHOUT: &str = "report/without";
pub const WITH: &str = "report/with";
const CLOSE_DEGREES: f64 = 1.0;
/// Less transmission than this counts as this.
const LEAST_TRANSMISSION: f32 = 1e-4;

/// Puts the steps that take the pictures around the first step that asks for them.
pub fn insert(steps: &mut Vec<Step>) {
    if let Some(at) = steps.iter().position(|step| step.info.shows_effect) {
        let [without, with] =
            [WITHOUT, WITH].map(|id| Step::beside(id.to_owned(), Declaration::of::<Slice>(), &steps[at]));
        steps.insert(at + 1, with);
        steps.insert(at, without);
    }
}

/// The middle row, binned and reconstructed.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Slice {
    center: Option<f64>,
}

impl Slice {
    /// Views are binned only if each is close to the last, and else some are left out.
    pub fn grid(scan: &Scan) -> Grid {
        let grid = Grid::plane(scan.shape, 1, scan.shape[1] / 2, LONGEST_SIDE);
        if scan.angles.windows(2).all(|pair| (pair[1] - pair[0]).abs() < CLOSE_DEGREES.to_radians()) {
            grid
        } else {
            grid.with_single_views()
        }
    }

    /// The angles, the columns and the axis of that grid.
    fn geometry(self, scan: &Scan) -> (Vec<f64>, usize, f64) {
        let grid = Self::grid(scan);
        let angle = |views: &Range<usize>| scan.angles[views.clone()].iter().sum::<f64>() / views.len() as f64;
        let (columns, centre) = (grid.cells(2), self.center.unwrap_or((scan.shape[2] - 1) as f64 / 2.0));
        let centre = ((centre + 0.5) / columns[0].len() as f64 - 0.5).clamp(0.0, (columns.len() - 1) as f64);
        (grid.cells(0).iter().map(angle).collect(), columns.len(), centre)
    }

    /// None if the scan cannot be reconstructed.
    fn memory(self, scan: &Scan) -> Option<Memory> {
        let (angles, columns, centre) = (scan.angles.len() == scan.shape[0]).then(|| self.geometry(scan))?;
        Some(sketch_memory(&angles, columns, centre).ok()? + Memory::fixed(2 * columns * columns * size_of::<f32>()))
    }

    /// From the means of its grid, in attenuation per pixel of the scan.
    pub fn reconstruct(self, scan: &Scan, means: ArrayView2<'_, f32>) -> Result<Array2<f32>> {
        let ((angles, _, centre), binned) = (self.geometry(scan), Self::grid(scan).cells(2)[0].len() as f32);
        let attenuation =
            means.mapv(|mean| if scan.is_intensity() { -mean.max(LEAST_TRANSMISSION).ln() } else { mean });
        Ok(sketch(attenuation.view(), &angles, centre)? / binned)
    }
}

impl Method for Slice {
    fn info() -> Info {
        PictureStep::info().takes_true_axis()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let Some(memory) = self.memory(input) else { return Ok(Description::pass(input)) };
        let mut description = PictureStep::Slice(*self).describe(input)?;
        description.cuts = [None, description.cuts[1].map(|cut| (cut.memory + memory).into())];
        description.device.iter_mut().flatten().for_each(|form| form.host_scratch = memory);
        Ok(description)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        self.memory(context.scan).map_or(Ok(Role::Pass), |_| PictureStep::Slice(*self).prepare(context))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        PictureStep::Slice(*self).prepare_device(context, target)
    }
}
