//! Measuring the rings that a reconstruction will have.

use std::f64::consts::PI;
use std::ops::Range;

use httomo_api::device::{DeviceBlock, DeviceContext, DeviceForm, DeviceMeasure};
use httomo_api::*;
use httomo_device::stripes::DefectKernels;
use httomo_kernels::rings::{Detector, SUMMARY_LINES, Strength};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::defects::{DEVICE_ROWS, RingGeometry, can_show_rings};
use crate::convention;

/// Rings are strong if they exceed this share of the sample's attenuation, and this share of the noise.
pub(super) const STRONG: [f64; 2] = [0.1, 0.7];

/// Measures the rings that the slices will have, and warns if they are strong.
///
/// `rings` estimates their root mean square over a slice, and `noise` that of the noise of plain
/// filtered back-projection. Both are shares of the attenuation per pixel that the sample would have if
/// it filled the field evenly. Sharp stripes count, and patterns in many columns. A few soft ones do not.
#[derive(Deserialize, JsonSchema)]
pub struct MeasureRings {
    #[serde(flatten)]
    geometry: RingGeometry,
}

/// The noise of filtered back-projection as a share of the sample's attenuation, from the same share along the rays.
pub fn slice_noise(scan: &Scan, ray_noise: f64) -> f64 {
    ray_noise * scan.shape[2] as f64 * PI / (12.0 * scan.shape[0] as f64).sqrt()
}

fn publish([rings, noise]: [f64; 2]) -> SideOutputs {
    [("rings".into(), json!(rings)), ("noise".into(), json!(noise))].into()
}

impl Method for MeasureRings {
    fn info() -> Info {
        let info = Info::new("measure_rings", convention::MODULES)
            .yields_name()
            .angles(Use::Required)
            .minds_quantity()
            .pattern(Pattern::Sinogram)
            .takes_true_axis();
        info.exports().unsaveable().side_outputs(&["rings", "noise"]).examples(&[r#"{"center": 77}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [views, _, columns] = input.shape;
        if !can_show_rings(input) {
            return Ok(Description::pass(input).notice("it has no effect with fewer than 32 projections or columns"));
        }
        let memory = Memory::per_thread(Strength::bytes(columns));
        let host_scratch = memory + Memory::per_slice(SUMMARY_LINES * columns * size_of::<f32>());
        let form = DefectKernels::bytes([DEVICE_ROWS, views, columns]).map(|fixed| DeviceForm {
            fixed,
            batch: Some(DEVICE_ROWS),
            host_scratch,
            ..DeviceForm::PLAIN
        });
        let mut description = Description::measure(input, None, publish([0.0; 2])).cut(Pattern::Sinogram, memory);
        description.takes = DataType::F32;
        Ok(description.dtype(DataType::F32).on_device(|_| form))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        if !can_show_rings(scan) {
            return Ok(Role::Pass);
        }
        Ok(Role::Measure(Box::new(Rings { detector: self.geometry.detector(scan), scan: scan.clone() })))
    }

    fn prepare_device(&self, Context { scan, .. }: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let rings = Rings { detector: self.geometry.detector(scan), scan: scan.clone() };
        let kernels = DefectKernels::new(target.device, DEVICE_ROWS, scan.shape[2], &rings.detector.order)?;
        Ok(Role::DeviceMeasure(Box::new(DeviceRings(rings, kernels))))
    }
}

struct Rings {
    detector: Detector,
    scan: Scan,
}

impl Rings {
    fn of_summary(&self, row: usize, summary: ArrayView2<'_, f32>) -> Vec<u8> {
        bytemuck::bytes_of(&self.detector.strength(row, summary)).to_vec()
    }
}

impl Measure for Rings {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        Ok(self.of_summary(
            slice.place.slices.start,
            self.detector.summarise(slice.stack()?.index_axis(Axis(0), 0)).view(),
        ))
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        let rows: Vec<Strength> = partials.iter().map(|bytes| bytemuck::pod_read_unaligned(bytes)).collect();
        let sorted = |part: fn(&Strength) -> f32| {
            let mut values: Vec<f64> = rows.iter().map(part).map(f64::from).collect();
            values.sort_by(f64::total_cmp);
            values
        };
        // Rows without beam, or behind the stage, are the noisiest and the thickest, so a tenth of the rows is left out.
        let kept = rows.len() - rows.len() / 10;
        let contrast = sorted(|row| row.contrast)[kept - 1];
        let stripes = (sorted(|row| row.stripe_power)[..kept].iter().sum::<f64>() / kept as f64).sqrt() / contrast;
        let noise = sorted(|row| row.noise_power)[rows.len() / 2].sqrt() / contrast;
        // Over a slice of N columns, the mean square of the rings is about that of the stripes over N.
        let found = [stripes * (self.scan.shape[2] as f64).sqrt(), slice_noise(&self.scan, noise)];
        let [rings, noise] =
            found.map(|share| if share.is_finite() { (share * 1e4).round().max(0.0) / 1e4 } else { 0.0 });
        let figures =
            format!("{:.1}% of the sample's attenuation, beside noise of {:.1}%", 100.0 * rings, 100.0 * noise);
        match rings > STRONG[0].max(STRONG[1] * noise) {
            true => report.say(
                Importance::Warning,
                &format!("strong rings remain: {figures}. Look at the slices; `remove_all_stripe` removes more, but may smear the sample"),
            ),
            false => report.say(Importance::Info, &format!("The rings that remain are {figures}")),
        }
        Ok(publish([rings, noise]))
    }
}

struct DeviceRings(Rings, DefectKernels);

impl DeviceMeasure for DeviceRings {
    fn partials(&self, block: DeviceBlock<'_>, slices: Range<usize>) -> Result<Vec<Vec<u8>>> {
        let mut partials = Vec::new();
        for first in slices.clone().step_by(DEVICE_ROWS) {
            let summaries = self.1.summarise(&block, first..slices.end.min(first + DEVICE_ROWS))?;
            let summaries = summaries.outer_iter().into_par_iter().enumerate();
            partials.par_extend(summaries.map(|(index, summary)| self.0.of_summary(first + index, summary)));
        }
        Ok(partials)
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        self.0.finish(partials, report)
    }
}
