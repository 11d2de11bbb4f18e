//! The transforms between images and the half grid, with the correction of the window's taper.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device};
use httomo_kernels::gridding::{Disc, Geometry, Spreader};

use super::{COMPLEX, LAYOUT};
use crate::fft::{Fft, FftKernels};

/// The sizes of a [`Plane`].
#[derive(Clone)]
pub(super) struct PlanePlan {
    fft: Fft,
    /// The columns of the half grid.
    half: usize,
    geometry: Geometry,
}

impl PlanePlan {
    pub fn new(geometry: &Geometry) -> Option<Self> {
        Some(Self { fft: Fft::new(geometry.grid())?, half: geometry.grid() / 2 + 1, geometry: *geometry })
    }

    /// The bytes of one slice between its two transforms.
    pub fn mixed_bytes(&self) -> usize {
        self.geometry.shape[0].next_multiple_of(4) * self.half * COMPLEX
    }

    /// The host needs no more than this to make them.
    pub fn table_bytes(&self) -> usize {
        let [height, width] = self.geometry.shape;
        self.fft.device_bytes() + (height + width) * size_of::<f32>() + height * size_of::<[u32; 2]>()
    }
}

/// Turns half grids into images, and back.
pub(super) struct Plane {
    plan: PlanePlan,
    kernels: FftKernels,
    row_gains: Buffer,
    column_gains: Buffer,
    /// The columns within the mask, for each row.
    inside: Buffer,
}

impl Plane {
    pub fn new(device: &Device, plan: &PlanePlan, spreader: &Spreader) -> Result<Self> {
        let Geometry { shape: [height, width], mask, .. } = plan.geometry;
        let [row_gains, column_gains] = spreader.gains(&plan.geometry);
        Ok(Self {
            plan: plan.clone(),
            kernels: plan.fft.compile(device, &[LAYOUT, include_str!("plane.cl")], &[])?,
            row_gains: device.table(&row_gains)?,
            column_gains: device.table(&column_gains)?,
            inside: mask_table(device, mask, [height, width])?,
        })
    }

    /// Fills these `slices` of `images` from as many at the start of `grid`. `mixed` is scratch.
    pub fn invert(&self, grid: &Buffer, mixed: &Buffer, images: &Buffer, slices: Range<usize>) -> Result<()> {
        let PlanePlan { half, geometry, .. } = self.plan;
        let ([height, width], count) = (geometry.shape, slices.len());
        self.kernels.run(
            "invert_grid_columns",
            count * half,
            count * half * (geometry.grid() + height) * COMPLEX,
            &[grid, mixed, &self.row_gains, &count, &height],
        )?;
        self.kernels.run(
            "invert_grid_rows",
            count * height.div_ceil(2),
            count * height * (half * COMPLEX + width * size_of::<f32>()),
            &[mixed, images, &self.column_gains, &self.inside, &slices.start, &height, &width],
        )
    }

    /// Fills the start of `grid` from these `slices` of `images`. `mixed` is scratch.
    pub fn transform(&self, images: &Buffer, slices: Range<usize>, mixed: &Buffer, grid: &Buffer) -> Result<()> {
        let PlanePlan { half, geometry, .. } = self.plan;
        let ([height, width], count) = (geometry.shape, slices.len());
        self.kernels.run(
            "transform_image_rows",
            count * height.div_ceil(2),
            count * height * (half * COMPLEX + width * size_of::<f32>()),
            &[images, mixed, &self.column_gains, &slices.start, &height, &width],
        )?;
        self.kernels.run(
            "transform_grid_columns",
            count * half,
            count * half * (geometry.grid() + height) * COMPLEX,
            &[mixed, grid, &self.row_gains, &count, &height],
        )
    }
}

/// For each row of an image, the first column within the mask and the end of those columns.
pub(crate) fn mask_table(device: &Device, mask: Option<Disc>, [height, width]: [usize; 2]) -> Result<Buffer> {
    let inside = |row: usize| {
        let columns = mask.map_or(0..width, |disc| disc.inside(row, width));
        [columns.start as u32, columns.end as u32]
    };
    device.table(&(0..height).map(inside).collect::<Vec<_>>())
}
