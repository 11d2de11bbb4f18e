//! Ring removal with nothing to tune.

use std::ops::Range;

use httomo_api::device::{DeviceContext, DeviceForm};
use httomo_api::*;
use httomo_device::stripes::DefectKernels;
use httomo_kernels::rings::{
    BLEMISH_REACH, CORRECTION_LINES, Detector, Profile, REACH, SECTORS, blemishes, view_order,
};
use ndarray::{Array2, Axis};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::convention::{self, STEEPEST_TILT, middle_row};
use crate::correction::flat_field::has_flats;

/// The rows that a device summarises or corrects at once. The host has a thread for each.
pub(super) const DEVICE_ROWS: usize = 8;

/// Removes rings, whether narrow, broad or partial, and leaves a sound scan as it is.
///
/// It finds what stands out sharply from the rows and columns around it, stays in place through the
/// scan, and has no mirror image across the axis, as a round sample would. The flats show it where
/// blemishes are. Each such pixel gets an offset and a gain, and one that is stuck or flickers is
/// filled from its neighbours. It belongs after `flat_field`, and before any step that blurs or
/// moves the pixels. A soft stripe through all rows looks like a wall of the sample, and stays.
#[derive(Deserialize, JsonSchema)]
pub struct CorrectRings {
    #[serde(flatten)]
    geometry: RingGeometry,
}

// What telling rings from the sample needs, for `#[serde(flatten)]`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RingGeometry {
    /// The column of the rotation axis half way down the preview. Null means the middle.
    #[schemars(extend("default" = "${{centering.side_outputs.centre_of_rotation}}", "x-output" = "cor", "x-unit" = "pixels"))]
    center: Option<f64>,
    /// The tilt of the axis, as `correct_tilt` takes it.
    #[schemars(range(min = -STEEPEST_TILT, max = STEEPEST_TILT), extend("default" = 0.0, "x-unit" = "degrees"))]
    tilt: f64,
}

impl RingGeometry {
    /// Values of an unknown kind are taken as attenuation, which needs no logarithm.
    pub fn detector(&self, scan: &Scan) -> Detector {
        let (centre, slope) = (self.center.unwrap_or((scan.shape[2] - 1) as f64 / 2.0), self.tilt.to_radians().tan());
        Detector {
            rows: scan.shape[1],
            order: view_order(&scan.angles),
            axis: [centre - slope * middle_row(scan), slope],
            is_transmission: scan.is_intensity(),
            blemishes: None,
        }
    }
}

/// Whether a scan has enough views and columns to tell a ring from the sample.
pub fn can_show_rings(scan: &Scan) -> bool {
    scan.angles.len() == scan.shape[0] && scan.shape[0] >= 2 * SECTORS && scan.shape[2] >= 4 * REACH
}

/// Whether the flats still have the pixels of the projections.
fn matches_flats(scan: &Scan) -> bool {
    scan.shape[1..] == scan.field_shape
}

impl CorrectRings {
    fn detector(&self, Context { scan, fields, .. }: &Context<'_>) -> Detector {
        let beam = (matches_flats(scan) && has_flats(fields)).then(|| &fields.flat - &fields.dark);
        Detector { blemishes: beam.map(|beam| blemishes(beam.view())), ..self.geometry.detector(scan) }
    }
}

fn corrections(detector: &Detector, rows: Range<usize>, first: usize, profiles: &[Profile]) -> Vec<Array2<f32>> {
    rows.into_par_iter().map(|row| detector.correction(row, first, profiles)).collect()
}

impl Method for CorrectRings {
    fn info() -> Info {
        let info = Info::new("correct_rings", convention::MODULES)
            .yields_name()
            .angles(Use::Required)
            .fields(Use::Optional)
            .minds_quantity()
            .pattern(Pattern::Sinogram)
            .takes_true_axis();
        info.shows_effect().examples(&[r#"{"center": 77, "tilt": 0.2}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if !can_show_rings(input) {
            return Ok(Description::pass(input).notice("it has no effect with fewer than 32 projections or columns"));
        }
        let ([views, rows, columns], line) = (input.shape, input.shape[2] * size_of::<f32>());
        // The blemishes, and two more images while they are found.
        let fixed = if matches_flats(input) { 3 * rows * line } else { 0 };
        let per_slice = Profile::bytes(columns) + CORRECTION_LINES * line;
        let memory = Memory { fixed, per_thread: Detector::correction_bytes(columns), per_slice };
        let form = DefectKernels::bytes([DEVICE_ROWS, views, columns]).map(|tables| {
            let host_scratch = Memory { per_slice: Profile::bytes(columns), ..memory };
            DeviceForm { fixed: tables, host: tables, host_scratch, ..DeviceForm::PLAIN }
        });
        let description = Description::map(input).cut(Pattern::Sinogram, Cut { halo: REACH, memory });
        Ok(description.row_reach(REACH + BLEMISH_REACH).on_device(|_| form))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        if !can_show_rings(context.scan) {
            return Ok(Role::Pass);
        }
        let detector = self.detector(&context);
        Ok(Role::map(move |input, output| {
            let (given, wanted) = (input.place.slices.clone(), output.place.slices.clone());
            let (sinograms, mut output) = (input.stack::<f32>()?, output.stack::<f32>()?);
            let sinogram = |row: usize| sinograms.index_axis(Axis(0), row - given.start);
            let profile = |row: usize| detector.profile(row, detector.summarise(sinogram(row)).view());
            let profiles: Vec<_> = given.clone().into_par_iter().map(profile).collect();
            let corrections = corrections(&detector, wanted.clone(), given.start, &profiles);
            let rows = output.outer_iter_mut().into_par_iter().zip(wanted).zip(corrections);
            rows.for_each(|((output, row), correction)| detector.apply(correction.view(), sinogram(row), output));
            Ok(())
        }))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let detector = self.detector(&context);
        let kernels = DefectKernels::new(target.device, DEVICE_ROWS, context.scan.shape[2], &detector.order)?;
        Ok(Role::device_map(move |input, output| {
            // The profiles are those of the rows from `first` on. They move down the block with the corrections.
            let (mut first, mut profiles) = (input.place.slices.start, Vec::new());
            for start in output.place.slices.clone().step_by(DEVICE_ROWS) {
                let rows = start..output.place.slices.end.min(start + DEVICE_ROWS);
                first += profiles.drain(..start.saturating_sub(REACH + first)).count();
                let end = input.place.slices.end.min(rows.end + REACH);
                for next in (first + profiles.len()..end).step_by(DEVICE_ROWS) {
                    let summaries = kernels.summarise(&input, next..end.min(next + DEVICE_ROWS))?;
                    let summaries = summaries.outer_iter().into_par_iter().enumerate();
                    profiles.par_extend(summaries.map(|(index, summary)| detector.profile(next + index, summary)));
                }
                let corrections = corrections(&detector, rows, first, &profiles);
                kernels.apply([&input, &output], start, &corrections, detector.is_transmission)?;
            }
            Ok(())
        }))
    }
}
