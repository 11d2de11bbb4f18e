//! Moving the pixels of each projection by a smooth map.

use std::ops::Range;

use httomo_api::device::{Buffer, DeviceBlock, DeviceContext, DeviceForm, DeviceMap, Launch, Program};
use httomo_api::{Pattern, Result};
use httomo_kernels::geometry::{Interpolation, Sources};

use super::source_map::SourceMap;
use crate::pixel::values::{Projections, THREADS, program, type_code};

/// The values that a work-item filters.
const VALUES: usize = 16;
const TILE: usize = VALUES * THREADS;
/// The width of a tile that is filtered downwards. Its height exceeds both margins of the highest order.
const STRIP: usize = 32;
/// The images whose pixel one work-item makes.
const SHARE: usize = 4;
/// The scratch holds about this many coefficients, which fill any card.
const BATCH_VALUES: usize = 1 << 24;
const LARGEST_BATCH: usize = 16;
/// The most groups along a launch's second axis.
const MOST_IMAGES: usize = 65_535;
/// A float holds every index of an axis up to this length, and the midpoints between them.
const LONGEST_AXIS: usize = 1 << 23;

/// Does what [`httomo_kernels::geometry::Warp`] does, for uint16 or float32 in either pattern.
pub struct SplineWarp {
    program: Program,
    map: SourceMap,
    order: usize,
    margin: usize,
    /// The length of a row of coefficients.
    width: usize,
    /// See [`Interpolation::extended_axis`].
    axes: [Buffer; 2],
    stages: Buffer,
    stage_count: usize,
    filtered_down: Buffer,
    /// Orders 0 and 1 have no filter, and need no second pass.
    filtered_across: Option<Buffer>,
}

/// The coefficients of some images.
struct Batch {
    /// Counted in the block.
    images: Range<usize>,
    /// Counted along the extended axis.
    rows: Range<usize>,
}

/// How many coefficients a whole image has, and how many images the scratch holds at most.
fn scratch_shape([rows, columns]: [usize; 2], interpolation: Interpolation) -> (usize, usize) {
    let values = (rows + interpolation.order) * (columns + interpolation.footprint() - 1);
    (values, (BATCH_VALUES / values).clamp(1, LARGEST_BATCH))
}

impl SplineWarp {
    /// Whether the kernels can index images of this shape.
    pub fn fits(shape: [usize; 2], interpolation: Interpolation) -> bool {
        shape.iter().all(|&len| len <= LONGEST_AXIS) && i32::try_from(scratch_shape(shape, interpolation).0).is_ok()
    }

    /// What it needs for images of this shape.
    pub fn form(shape: [usize; 2], interpolation: Interpolation, pattern: Pattern) -> DeviceForm {
        let ((values, batch), stages) = (scratch_shape(shape, interpolation), interpolation.stages().len());
        let per_image = if stages == 0 { 1 } else { 2 } * values * size_of::<f32>();
        let axes = (shape[0] + shape[1] + 2 * (interpolation.footprint() - 1)) * size_of::<i32>();
        let fixed = SourceMap::device_bytes(shape) + axes + stages * size_of::<[f32; 2]>();
        let form = DeviceForm { fixed, host: SourceMap::host_bytes(shape) + axes, ..DeviceForm::PLAIN };
        match pattern {
            Pattern::Projection => DeviceForm { per_slice: per_image, batch: Some(batch), ..form },
            // The same scratch holds a few rows of many images.
            Pattern::Sinogram => DeviceForm { fixed: fixed + batch * per_image, ..form },
        }
    }

    /// Makes the tables of the `sources`.
    pub fn new(
        target: DeviceContext<'_>,
        sources: &Sources<impl Fn([f64; 2]) -> [f64; 2] + Sync>,
        pattern: Pattern,
    ) -> Result<Self> {
        let (device, Sources { shape, interpolation, .. }) = (target.device, sources);
        let (values, batch) = scratch_shape(*shape, *interpolation);
        let images = if pattern == Pattern::Projection { batch.min(target.slices.max(1)) } else { batch };
        let scratch = || device.buffer(images * values * size_of::<f32>());
        let axis = |len| {
            let pixels = interpolation.extended_axis(len).map(|pixel| pixel.map_or(-1, |pixel| pixel as i32));
            device.table(&pixels.collect::<Vec<_>>())
        };
        let stages: Vec<_> =
            interpolation.stages().iter().map(|&(distance, weight)| [distance as f32, weight]).collect();
        Ok(Self {
            program: program(device, &[include_str!("warp.cl")], VALUES)?,
            map: SourceMap::new(device, sources)?,
            order: interpolation.order,
            margin: interpolation.margin(),
            width: shape[1] + interpolation.footprint() - 1,
            axes: [axis(shape[0])?, axis(shape[1])?],
            stages: device.table(&stages)?,
            stage_count: stages.len(),
            filtered_down: scratch()?,
            filtered_across: if stages.is_empty() { None } else { Some(scratch()?) },
        })
    }

    /// Returns the buffer that holds the coefficients.
    fn find_coefficients(&self, input: &DeviceBlock<'_>, Batch { images, rows }: &Batch) -> Result<&Buffer> {
        let (block, count) = (Projections::of(&input.place), images.len() * rows.len() * self.width);
        let tiles = self.width.div_ceil(STRIP) * rows.len().div_ceil(TILE / STRIP - 2 * self.margin);
        let read = images.len() * block.rows.len().min(rows.len() + 2 * self.margin) * block.columns;
        let bytes = read * input.place.dtype.size() + count * size_of::<f32>();
        self.program.run(
            Launch { kernel: "spline_filter_down", groups: [tiles, images.len(), 1], threads: THREADS, bytes },
            &[
                input.buffer,
                &self.filtered_down,
                &type_code(input.place.dtype),
                &(images.start * block.view_stride),
                &block.view_stride,
                &block.row_stride,
                &block.rows.start,
                &block.rows.len(),
                &self.axes[0],
                &self.axes[1],
                &rows.start,
                &rows.len(),
                &self.width,
                &STRIP,
                &self.stages,
                &self.stage_count,
                &self.margin,
            ],
        )?;
        let Some(filtered_across) = &self.filtered_across else { return Ok(&self.filtered_down) };
        let (groups, bytes) = ([count.div_ceil(TILE - 2 * self.margin), 1, 1], 2 * count * size_of::<f32>());
        self.program.run(
            Launch { kernel: "spline_filter_across", groups, threads: THREADS, bytes },
            &[&self.filtered_down, filtered_across, &count, &self.stages, &self.stage_count, &self.margin],
        )?;
        Ok(filtered_across)
    }

    fn interpolate(
        &self,
        coefficients: &Buffer,
        output: &DeviceBlock<'_>,
        Batch { images, rows }: &Batch,
    ) -> Result<()> {
        let block = Projections::of(&output.place);
        let groups = [block.pixels().div_ceil(THREADS), images.len().div_ceil(SHARE), 1];
        let per_image = rows.len() * block.columns * size_of::<f32>() + block.pixels() * output.place.dtype.size();
        let bytes = images.len() * per_image + SourceMap::device_bytes([block.rows.len(), block.columns]);
        self.program.run(
            Launch { kernel: "spline_interpolate", groups, threads: THREADS, bytes },
            &[
                coefficients,
                output.buffer,
                &type_code(output.place.dtype),
                &(images.start * block.view_stride),
                &block.view_stride,
                &block.row_stride,
                &block.columns,
                &self.map.table,
                &(block.rows.start * block.columns),
                &block.pixels(),
                &rows.start,
                &rows.len(),
                &self.width,
                &images.len(),
                &SHARE,
                &self.order,
            ],
        )
    }
}

impl DeviceMap for SplineWarp {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        let Projections { views, rows, .. } = Projections::of(&output.place);
        if rows.is_empty() {
            return Ok(());
        }
        let sources = self.map.source_rows(rows);
        let rows = sources.start..sources.end + self.order;
        let at_once = (self.filtered_down.bytes() / (rows.len() * self.width * size_of::<f32>())).min(MOST_IMAGES);
        for first in (0..views.len()).step_by(at_once) {
            let batch = Batch { images: first..views.len().min(first + at_once), rows: rows.clone() };
            self.interpolate(self.find_coefficients(&input, &batch)?, &output, &batch)?;
        }
        Ok(())
    }
}
