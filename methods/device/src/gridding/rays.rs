//! The spectrum of each line, as a ray of samples in the image's spectrum.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use httomo_api::Result;
use httomo_api::device::{Buffer, Device};
use httomo_kernels::gridding::{FRACTION_BITS, Filtering, Geometry, Ray, bin_factors};

use super::{COMPLEX, LAYOUT};
use crate::fft::{Fft, FftKernels};

/// A [`Ray`] as the kernels read it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeviceRay {
    /// See [`Ray::steps`].
    steps: [i64; 2],
    /// Their inverses: how many bins it takes to move by one cell.
    bins_per_cell: [f32; 2],
    /// See [`Ray::turns`].
    turns: f32,
    /// Twice its view, plus 1 if it is reversed.
    source: u32,
}

/// The sizes of the [`Rays`].
#[derive(Clone)]
pub(super) struct RaysPlan {
    fft: Fft,
    pub views: usize,
    /// The length of a line.
    kept: usize,
    /// The length of its transform.
    period: usize,
}

impl RaysPlan {
    pub fn new(geometry: &Geometry, filtering: &Filtering, views: usize) -> Option<Self> {
        let period = filtering.projected_period(geometry);
        Some(Self { fft: Fft::new(period)?, views, kept: filtering.kept.len(), period })
    }

    pub fn last_bin(&self) -> usize {
        self.period / 2
    }

    /// The places for samples that a ray has.
    pub fn bins(&self) -> usize {
        (self.last_bin() + 1).next_multiple_of(4)
    }

    /// The bytes of the samples of one slice.
    pub fn sample_bytes(&self) -> usize {
        self.views * self.bins() * COMPLEX
    }

    pub fn table_bytes(&self) -> usize {
        self.fft.device_bytes() + self.views * size_of::<DeviceRay>() + self.bins() * COMPLEX
    }

    pub fn host_bytes(&self) -> usize {
        self.fft.host_bytes() + self.views * size_of::<DeviceRay>() + self.bins() * COMPLEX
    }
}

/// Transforms lines, and shifts them so that the axis lies at the grid's origin.
pub(super) struct Rays {
    pub plan: RaysPlan,
    /// A `Ray` of layout.cl for each view, in the order of their directions.
    pub table: Buffer,
    kernels: FftKernels,
    factors: Buffer,
}

impl Rays {
    pub fn new(
        device: &Device,
        plan: &RaysPlan,
        geometry: &Geometry,
        filtering: &Filtering,
        rays: &[Ray],
    ) -> Result<Self> {
        let (period, grid, origin) = (plan.period, geometry.grid(), geometry.origin());
        let on_device = |ray: &Ray| {
            let steps = ray.steps(period, grid);
            // A ray along one axis takes the least step along the other, which keeps the inverse finite.
            let inverse = |step: i64| (1u64 << FRACTION_BITS) as f32 / if step == 0 { 1.0 } else { step as f32 };
            let source = 2 * ray.view as u32 + u32::from(ray.reversed);
            DeviceRay { steps, bins_per_cell: steps.map(inverse), turns: ray.turns(origin, period) as f32, source }
        };
        // The factors are for twice the spectrum, and `separate` gives it once.
        let mut factors = bin_factors(geometry, filtering, 2.0 / period as f64);
        // Spreading walks along a ray and its mirror as one line, and so meets bin 0 only once.
        factors[0] = factors[0].map(|part| 2.0 * part);
        Ok(Self {
            plan: plan.clone(),
            table: device.table(&rays.iter().map(on_device).collect::<Vec<_>>())?,
            kernels: plan.fft.compile(device, &[LAYOUT, include_str!("rays.cl")], &[])?,
            factors: device.table(&factors)?,
        })
    }

    /// Fills `samples` from these `slices` of `lines`, which are `[slice, view, kept column]`.
    pub fn sample(&self, lines: &Buffer, slices: Range<usize>, samples: &Buffer) -> Result<()> {
        self.run("sample_rays", lines, slices, samples)
    }

    /// The transpose of [`Self::sample`].
    pub fn invert(&self, samples: &Buffer, lines: &Buffer, slices: Range<usize>) -> Result<()> {
        self.run("invert_rays", lines, slices, samples)
    }

    fn run(&self, kernel: &'static str, lines: &Buffer, slices: Range<usize>, samples: &Buffer) -> Result<()> {
        let (RaysPlan { views, kept, .. }, count) = (&self.plan, slices.len());
        self.kernels.run(
            kernel,
            count * views.div_ceil(2),
            count * (views * kept * size_of::<f32>() + self.plan.sample_bytes()),
            &[lines, samples, &self.table, &self.factors, &slices.start, &count, views, kept, &self.plan.bins()],
        )
    }
}
