//! The back-projection of a cone beam.

use httomo_api::device::{Buffer, Device, DeviceAssemble, DeviceBlock, DeviceForm, Launch, MAX_BLOCK_VALUES, Program};
use httomo_api::{Reader, Result};
use httomo_kernels::cone::{Cone, SLAB, VIEWS};
use httomo_kernels::stop::unless_stopping;

/// The side of the square of voxels that a group makes, and the slices that a work-item makes.
const SIDE: usize = 16;
const RUN: usize = 8;

/// Uploads some rows of some filtered views at a time, and adds them to a slab of the volume.
pub struct BackProjector {
    program: Program,
    cone: Cone,
    count: usize,
    views: Buffer,
    /// The sine and the cosine of each view.
    turns: Buffer,
    /// For each row of a slice, the first column within the mask and the one after the last.
    inside: Buffer,
}

fn view_bytes(cone: &Cone, slices: usize) -> usize {
    VIEWS * cone.most_rows(slices) * cone.geometry.columns * size_of::<f32>()
}

impl BackProjector {
    /// For so many views, and a volume of so many slices. None if the kernel could not index the views.
    pub fn form(cone: &Cone, count: usize, slices: usize) -> Option<DeviceForm> {
        let bytes = view_bytes(cone, slices) + (count + cone.geometry.shape[0]) * size_of::<[f32; 2]>();
        let form = DeviceForm { fixed: bytes, host: bytes, batch: Some(SLAB), tolerance: 1e-4, ..DeviceForm::PLAIN };
        (bytes / size_of::<f32>() <= MAX_BLOCK_VALUES).then_some(form)
    }

    /// Compiles the kernel. The `angles` are in radians.
    pub fn new(device: &Device, cone: Cone, angles: &[f64], slices: usize) -> Result<Self> {
        let [height, width] = cone.geometry.shape;
        let inside = (0..height).map(|row| cone.geometry.mask.map_or(0..width, |mask| mask.inside(row, width)));
        let turns: Vec<_> = angles.iter().map(|angle| [angle.sin() as f32, angle.cos() as f32]).collect();
        let constants = [("SIDE", SIDE), ("THREADS", SIDE * SIDE), ("RUN", RUN)];
        Ok(Self {
            program: device.program(&[include_str!("cone.cl")], &constants)?,
            cone,
            count: angles.len(),
            views: device.buffer(view_bytes(&cone, slices))?,
            turns: device.table(&turns)?,
            inside: device.table(&Vec::from_iter(inside.map(|span| [span.start as u32, span.end as u32])))?,
        })
    }
}

impl DeviceAssemble for BackProjector {
    fn apply(&self, input: &dyn Reader, output: DeviceBlock<'_>) -> Result<()> {
        let (cone, block) = (&self.cone, output.place.slices.clone());
        let (columns, [height, width]) = (cone.geometry.columns, cone.geometry.shape);
        let mut read = vec![0.0_f32; self.views.bytes() / size_of::<f32>()];
        for first in block.clone().step_by(SLAB) {
            let depth = SLAB.min(block.end - first);
            let rows = cone.rows_for(first..first + depth);
            for view in unless_stopping((0..self.count).step_by(VIEWS)) {
                let count = VIEWS.min(self.count - view);
                let read = &mut read[..rows.len() * count * columns];
                input.read(rows.clone(), view..view + count, bytemuck::cast_slice_mut(read))?;
                self.views.write(0, read)?;
                let groups = [width.div_ceil(SIDE), height.div_ceil(SIDE), depth.div_ceil(RUN)];
                let bytes = size_of_val(read) + 2 * depth * output.place.slice_bytes();
                self.program.run(
                    Launch { kernel: "back_project_cone", groups, threads: SIDE * SIDE, bytes },
                    &[
                        &self.views,
                        output.buffer,
                        &self.turns,
                        &self.inside,
                        &view,
                        &count,
                        &rows.start,
                        &rows.len(),
                        &columns,
                        &first,
                        &(first - block.start),
                        &depth,
                        &height,
                        &width,
                        &(cone.geometry.axis[0] as f32),
                        &(cone.geometry.axis[1] as f32),
                        &(cone.geometry.centre as f32),
                        &(cone.distance as f32),
                        &(cone.source_row as f32),
                        &(cone.source_slice as f32),
                    ],
                )?;
            }
        }
        Ok(())
    }
}
