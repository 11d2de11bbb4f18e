//! Turning counts into transmission.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, DeviceBlock, DeviceForm, DeviceMap, Launch, Program};
use httomo_kernels::pixel::FlatField;
use ndarray::ArrayView2;

use super::values::{Projections, THREADS, type_code};
use super::{VALUES, program};

/// Applies a [`FlatField`] to blocks of any type, in either pattern.
pub struct FieldCorrection {
    program: Program,
    limits: FlatField,
    dark: Buffer,
    flat: Buffer,
}

impl FieldCorrection {
    /// What it needs for a detector of this shape.
    pub fn form([rows, columns]: [usize; 2]) -> DeviceForm {
        DeviceForm { fixed: 2 * rows * columns * size_of::<f32>(), ..DeviceForm::PLAIN }
    }

    /// Uploads the whole dark and flat.
    pub fn new(
        device: &Device,
        limits: FlatField,
        dark: ArrayView2<'_, f32>,
        flat: ArrayView2<'_, f32>,
    ) -> Result<Self> {
        Ok(Self {
            program: program(device)?,
            limits,
            dark: upload_frame(device, dark)?,
            flat: upload_frame(device, flat)?,
        })
    }
}

impl DeviceMap for FieldCorrection {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        let block = Projections::of(&input.place);
        let FlatField { dark_scale, flat_scale, least_beam, upper, lower } = self.limits;
        self.program.run(
            correction_launch("correct_dark_and_flat", &input, block.views.len(), 2),
            &[
                input.buffer,
                output.buffer,
                &type_code(input.place.dtype),
                &block.pixels(),
                &block.columns,
                &block.view_stride,
                &block.row_stride,
                &(block.rows.start * block.columns),
                &block.views.len(),
                &self.dark,
                &self.flat,
                &dark_scale,
                &flat_scale,
                &least_beam,
                &upper,
                &lower,
            ],
        )
    }
}

/// A dark or a flat on the device.
pub(super) fn upload_frame(device: &Device, frame: ArrayView2<'_, f32>) -> Result<Buffer> {
    match frame.as_slice() {
        Some(values) => device.table(values),
        None => device.table(&frame.iter().copied().collect::<Vec<_>>()),
    }
}

/// Covers `views` of a block's projections with a kernel that uses `LOAD_COUNTS`, and reads `frames` darks and flats.
pub(super) fn correction_launch(kernel: &'static str, input: &DeviceBlock<'_>, views: usize, frames: usize) -> Launch {
    let pixels = Projections::of(&input.place).pixels();
    let bytes = pixels * (views * input.place.dtype.size() + (views + frames) * size_of::<f32>());
    Launch { kernel, groups: [pixels.div_ceil(THREADS) * views.div_ceil(VALUES), 1, 1], threads: THREADS, bytes }
}
