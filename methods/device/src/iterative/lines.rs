//! The device form of projection along lines.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Launch, Program};
use httomo_kernels::iterative::{Geometry, LEAST_SLANT, Weights};

const THREADS: usize = 256;

/// Projects along any of several ranges of views, and back.
pub(super) struct LineProjector {
    program: Program,
    geometry: Geometry,
    sets: Vec<Range<usize>>,
    directions: Buffer,
}

impl LineProjector {
    pub fn table_bytes(views: usize) -> usize {
        views * size_of::<[f32; 2]>()
    }

    pub fn new(device: &Device, geometry: &Geometry, sets: Vec<Range<usize>>) -> Result<Self> {
        let directions: Vec<_> = geometry.angles.iter().map(|angle| [angle.sin() as f32, angle.cos() as f32]).collect();
        Ok(Self {
            program: device.program(&[include_str!("lines.cl")], &[("THREADS", THREADS)])?,
            geometry: Geometry { angles: Vec::new(), ..*geometry },
            sets,
            directions: device.table(&directions)?,
        })
    }

    pub fn forward(&self, set: usize, images: &Buffer, sinograms: &Buffer, slices: usize) -> Result<()> {
        self.run("project_lines", set, [slices, self.sets[set].len() * self.geometry.columns], [images, sinograms])
    }

    pub fn back(&self, set: usize, sinograms: &Buffer, images: &Buffer, slices: usize) -> Result<()> {
        self.run("back_project_lines", set, [slices, self.geometry.size.pow(2)], [images, sinograms])
    }

    /// `len` is the number of values in a slice of the output.
    fn run(
        &self,
        kernel: &'static str,
        set: usize,
        [slices, len]: [usize; 2],
        [images, sinograms]: [&Buffer; 2],
    ) -> Result<()> {
        let (Geometry { columns, centre, size, weights, .. }, views) = (&self.geometry, &self.sets[set]);
        let bytes = slices * (size * size + views.len() * columns) * size_of::<f32>();
        let (centre, ray_lengths, slant) = (*centre as f32, *weights == Weights::RayLengths, LEAST_SLANT as f32);
        self.program.run(
            Launch { kernel, groups: [slices * len.div_ceil(THREADS), 1, 1], threads: THREADS, bytes },
            &[
                images,
                sinograms,
                &self.directions,
                &views.start,
                &views.len(),
                columns,
                size,
                &centre,
                &ray_lengths,
                &slant,
            ],
        )
    }
}
