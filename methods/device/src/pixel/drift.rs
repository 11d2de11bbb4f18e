//! Turning counts into transmission under a beam that changes from projection to projection.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, DeviceBlock, DeviceForm, DeviceMap, Program};
use httomo_kernels::pixel::{Blend, DriftingBeam};

use super::flat_field::{correction_launch, upload_frame};
use super::program;
use super::values::{Projections, type_code};

/// Applies a [`DriftingBeam`] to blocks of any type in either pattern.
pub struct DriftCorrection {
    program: Program,
    dark: Buffer,
    /// A buffer for each, since a long scan's flats may not fit in one.
    flats: Vec<Buffer>,
    /// The two flats of each projection.
    pairs: Vec<[usize; 2]>,
    weights: Buffer,
    floor: f32,
}

impl DriftCorrection {
    /// What it needs for a detector of this shape.
    pub fn form(shape: [usize; 2], blends: &[Blend]) -> DeviceForm {
        let frames = (1 + flats_used(blends)) * shape[0] * shape[1] * size_of::<f32>();
        let fixed = frames + blends.len() * size_of::<[f32; 2]>();
        DeviceForm { fixed, host: size_of_val(blends), ..DeviceForm::PLAIN }
    }

    /// Uploads a `beam` that has all rows and all projections.
    pub fn new(device: &Device, beam: DriftingBeam<'_>) -> Result<Self> {
        let DriftingBeam { dark, flats, blends, floor } = beam;
        let flats = flats.iter().take(flats_used(blends)).map(|&flat| upload_frame(device, flat));
        Ok(Self {
            program: program(device)?,
            dark: upload_frame(device, dark)?,
            flats: flats.collect::<Result<_>>()?,
            pairs: blends.iter().map(|blend| blend.flats).collect(),
            weights: device.table(&blends.iter().map(|blend| blend.weights).collect::<Vec<_>>())?,
            floor,
        })
    }
}

fn flats_used(blends: &[Blend]) -> usize {
    blends.iter().flat_map(|blend| blend.flats).max().map_or(0, |last| last + 1)
}

impl DeviceMap for DriftCorrection {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        let (block, mut first_view) = (Projections::of(&input.place), 0usize);
        for run in self.pairs[block.views.clone()].chunk_by(|a, b| a == b) {
            let [earlier, later] = run[0];
            self.program.run(
                correction_launch("correct_drifting_beam", &input, run.len(), if earlier == later { 2 } else { 3 }),
                &[
                    input.buffer,
                    output.buffer,
                    &type_code(input.place.dtype),
                    &block.pixels(),
                    &block.columns,
                    &block.view_stride,
                    &block.row_stride,
                    &(block.rows.start * block.columns),
                    &first_view,
                    &run.len(),
                    &self.dark,
                    &self.flats[earlier],
                    &self.flats[later],
                    &self.weights,
                    &block.views.start,
                    &self.floor,
                ],
            )?;
            first_view += run.len();
        }
        Ok(())
    }
}
