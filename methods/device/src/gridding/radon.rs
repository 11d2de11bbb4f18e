//! The device form of [the Radon transform and its transpose](httomo_kernels::gridding::Radon).

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Launch, Program};
use httomo_kernels::gridding::{self, FRACTION_BITS, Geometry, Ray, STEP_BITS, Spreader, WIDTH};

use super::plane::{Plane, PlanePlan};
use super::rays::{Rays, RaysPlan};
use super::spread::Spread;
use super::tiles::Tiling;
use super::{LAYOUT, SLICE_BYTES};

const THREADS: usize = 128;
const WINDOW_BYTES: usize = (WIDTH << STEP_BITS) * size_of::<f32>();

/// The sizes of a [`Radon`].
pub(crate) struct RadonPlan {
    geometry: Geometry,
    sets: Vec<(RaysPlan, Tiling)>,
    plane: PlanePlan,
}

impl RadonPlan {
    /// For sets of these many views. None if a transform would be too long, or a slice too large to be indexed.
    pub fn new(geometry: &Geometry, sets: impl Iterator<Item = usize>) -> Option<Self> {
        let lines = gridding::Radon::lines(geometry.columns);
        let set = |views| Some((RaysPlan::new(geometry, &lines, views)?, Tiling { side: geometry.grid(), views }));
        let plan =
            Self { geometry: *geometry, sets: sets.map(set).collect::<Option<_>>()?, plane: PlanePlan::new(geometry)? };
        plan.scratch_bytes().iter().all(|&bytes| bytes <= SLICE_BYTES).then_some(plan)
    }

    /// The bytes for one slice in each scratch buffer.
    pub fn scratch_bytes(&self) -> [usize; 2] {
        self.sets.iter().fold([0, self.plane.mixed_bytes()], |[grid, samples], (rays, tiling)| {
            [grid.max(Spread::grid_bytes(*tiling)), samples.max(rays.sample_bytes())]
        })
    }

    /// The most slices that it should take at once.
    pub fn batch(&self) -> usize {
        super::batch(self.scratch_bytes())
    }

    pub fn table_bytes(&self) -> usize {
        let sets = self.sets.iter().map(|(rays, tiling)| rays.table_bytes() + Spread::table_bytes(*tiling));
        sets.sum::<usize>() + self.plane.table_bytes() + WINDOW_BYTES
    }

    /// The most that the host holds while it makes the tables, one after another.
    pub fn host_bytes(&self) -> usize {
        let set = |(rays, tiling): &(RaysPlan, Tiling)| {
            rays.host_bytes().max(Spread::host_bytes(*tiling)) + 2 * tiling.views * size_of::<Ray>()
        };
        self.sets.iter().map(set).fold(self.plane.table_bytes(), usize::max) + Spreader::BYTES
    }
}

/// Projects along any of several sets of views, and back.
pub(crate) struct Radon {
    sets: Vec<(Rays, Spread)>,
    plane: Plane,
    side: usize,
    program: Program,
    /// The weights of a sample's cells, for each step.
    window: Buffer,
    batch: usize,
    /// The grids, and the samples or the values between the two axes.
    scratch: [Buffer; 2],
}

impl Radon {
    /// Each set lists angles in radians. It takes `batch` slices at once, which is at most that of the plan.
    pub fn new<'a>(
        device: &Device,
        plan: &RadonPlan,
        sets: impl Iterator<Item = &'a [f64]>,
        batch: usize,
    ) -> Result<Self> {
        let (geometry, spreader) = (&plan.geometry, Spreader::new(&plan.geometry));
        let lines = gridding::Radon::lines(geometry.columns);
        let set = |((rays, tiling), angles): (&(RaysPlan, Tiling), &[f64])| {
            let sorted = Ray::sorted(angles);
            Ok((Rays::new(device, rays, geometry, &lines, &sorted)?, Spread::new(device, *tiling, &spreader, &sorted)?))
        };
        let constants = [
            ("THREADS", THREADS),
            ("FRACTION_BITS", FRACTION_BITS as usize),
            ("STEP_BITS", STEP_BITS as usize),
            ("WIDTH", WIDTH),
            ("BEFORE_CORNER", Spreader::corner().unsigned_abs() as usize),
        ];
        let weights = (0..WIDTH << STEP_BITS).map(|index| spreader.weight(index / WIDTH, index % WIDTH));
        let window = device.table(&weights.collect::<Vec<_>>())?;
        let [first, second] = plan.scratch_bytes().map(|bytes| device.buffer(batch * bytes));
        Ok(Self {
            sets: plan.sets.iter().zip(sets).map(set).collect::<Result<_>>()?,
            plane: Plane::new(device, &plan.plane, &spreader)?,
            side: geometry.grid(),
            program: device.program(&[LAYOUT, include_str!("interpolate.cl")], &constants)?,
            window,
            batch,
            scratch: [first?, second?],
        })
    }

    fn batches(&self, slices: usize) -> impl Iterator<Item = Range<usize>> {
        (0..slices).step_by(self.batch).map(move |start| start..slices.min(start + self.batch))
    }

    /// Fills the first `slices` of `sinograms`, for the views of one set.
    pub fn forward(&self, set: usize, images: &Buffer, sinograms: &Buffer, slices: usize) -> Result<()> {
        let ([grid, samples], rays) = (&self.scratch, &self.sets[set].0);
        let (views, bins) = (rays.plan.views, rays.plan.bins());
        for batch in self.batches(slices) {
            self.plane.transform(images, batch.clone(), samples, grid)?;
            let count = batch.len();
            let (groups, bytes) =
                ([(count * views * bins).div_ceil(THREADS), 1, 1], 2 * count * rays.plan.sample_bytes());
            self.program.run(
                Launch { kernel: "interpolate_rays", groups, threads: THREADS, bytes },
                &[grid, samples, &rays.table, &self.window, &count, &views, &bins, &rays.plan.last_bin(), &self.side],
            )?;
            rays.invert(samples, sinograms, batch)?;
        }
        Ok(())
    }

    /// The transpose of [`Self::forward`].
    pub fn back(&self, set: usize, sinograms: &Buffer, images: &Buffer, slices: usize) -> Result<()> {
        let ([grid, samples], (rays, spread)) = (&self.scratch, &self.sets[set]);
        for batch in self.batches(slices) {
            rays.sample(sinograms, batch.clone(), samples)?;
            spread.apply(rays, samples, batch.len(), grid)?;
            self.plane.invert(grid, samples, images, batch)?;
        }
        Ok(())
    }
}
