//! Filtered back-projection by Fourier gridding, with the mathematics and the tables of the CPU form.
//!
//! A batch of slices takes six launches, which pass it back and forth between two scratch buffers:
//!
//! | Stage | Kernels | Result |
//! |---|---|---|
//! | `filter` | `filter_views` | the filtered lines |
//! | `rays` | `sample_rays` | their spectra |
//! | `spread` | `spread_rays`, `join_tiles` | half of the oversampled frequency grid |
//! | `plane` | `invert_grid_columns`, `invert_grid_rows` | the images |
//!
//! The last three stages are a plain back-projection of any lines. `radon` pairs them with their transposes.

mod filter;
mod plane;
mod radon;
mod rays;
mod spread;
mod tiles;

use httomo_api::Result;
use httomo_api::device::{Buffer, DeviceBlock, DeviceContext, DeviceForm, DeviceMap};
use httomo_kernels::gridding::{Filtering, Geometry, Ray, RayWeights, Spreader};

pub(crate) use self::filter::{Filter, FilterPlan};
pub(crate) use self::plane::mask_table;
use self::plane::{Plane, PlanePlan};
pub(crate) use self::radon::{Radon, RadonPlan};
use self::rays::{Rays, RaysPlan};
use self::spread::Spread;
use self::tiles::Tiling;

const LAYOUT: &str = include_str!("layout.cl");
const COMPLEX: usize = size_of::<[f32; 2]>();
/// Neighbouring work-items spread this many slices with the same indices and weights. More would save little.
const LARGEST_BATCH: usize = 16;
/// What a scratch buffer may take for a batch of more than one slice.
const BATCH_BYTES: usize = 1 << 30;
/// What it may take for one slice, so that 32 bits can index it.
const SLICE_BYTES: usize = 4 << 30;
/// The forms differ only in rounding, which the ramp and the window's gains magnify to 1e-5 at full size.
const TOLERANCE: f64 = 1e-4;

/// The sizes of a [`Gridding`]. It holds no tables, so it is cheap to make.
pub struct GriddingPlan {
    geometry: Geometry,
    filtering: Filtering,
    filter: FilterPlan,
    rays: RaysPlan,
    tiling: Tiling,
    plane: PlanePlan,
}

impl GriddingPlan {
    /// None if a transform would be too long, or a slice too large to be indexed.
    pub fn new(geometry: &Geometry, filtering: &Filtering, views: usize) -> Option<Self> {
        let plan = Self {
            geometry: *geometry,
            filtering: filtering.clone(),
            filter: FilterPlan::new(filtering, views, geometry.columns)?,
            rays: RaysPlan::new(geometry, filtering, views)?,
            tiling: Tiling { side: geometry.grid(), views },
            plane: PlanePlan::new(geometry)?,
        };
        plan.scratch_bytes().iter().all(|&bytes| bytes <= SLICE_BYTES).then_some(plan)
    }

    /// Its memory and its batch.
    pub fn form(&self) -> DeviceForm {
        let Self { filter, rays, tiling, plane, .. } = self;
        // The stages make their tables one after another.
        let stage =
            filter.host_bytes().max(rays.host_bytes()).max(Spread::host_bytes(*tiling)).max(plane.table_bytes());
        let response = (self.filtering.period / 2 + 1) * size_of::<f64>();
        DeviceForm {
            fixed: filter.table_bytes() + rays.table_bytes() + Spread::table_bytes(*tiling) + plane.table_bytes(),
            per_slice: self.scratch_bytes().iter().sum(),
            batch: Some(self.batch()),
            // Sorting the rays takes room for a copy of them.
            host: stage + response + Spreader::BYTES + 2 * tiling.views * size_of::<Ray>(),
            tolerance: TOLERANCE,
            ..DeviceForm::PLAIN
        }
    }

    /// The bytes for one slice in each scratch buffer.
    fn scratch_bytes(&self) -> [usize; 2] {
        [
            self.filter.output_bytes().max(Spread::grid_bytes(self.tiling)),
            self.rays.sample_bytes().max(self.plane.mixed_bytes()),
        ]
    }

    fn batch(&self) -> usize {
        batch(self.scratch_bytes())
    }
}

/// The slices to take at once, for these bytes of one slice in each scratch buffer.
fn batch([first, second]: [usize; 2]) -> usize {
    1 << (BATCH_BYTES / first.max(second)).clamp(1, LARGEST_BATCH).ilog2()
}

/// Turns sinograms, `[slice, view, column]`, into images, `[slice, row, column]`.
pub struct Gridding {
    filter: Filter,
    rays: Rays,
    spread: Spread,
    plane: Plane,
    batch: usize,
    scratch: [Buffer; 2],
}

impl Gridding {
    /// `angles` and `response` are as for [the CPU form](httomo_kernels::gridding::Gridding::new).
    pub fn new(
        target: DeviceContext<'_>,
        plan: &GriddingPlan,
        angles: &[f64],
        response: &[f64],
        weights: Option<&RayWeights>,
    ) -> Result<Self> {
        let (device, batch) = (target.device, plan.batch().min(target.slices.max(1)));
        let (rays, spreader) = (Ray::sorted(angles), Spreader::new(&plan.geometry));
        let [first, second] = plan.scratch_bytes().map(|bytes| device.buffer(batch * bytes));
        Ok(Self {
            scratch: [first?, second?],
            filter: Filter::new(device, &plan.filter, response, weights)?,
            rays: Rays::new(device, &plan.rays, &plan.geometry, &plan.filtering, &rays)?,
            spread: Spread::new(device, plan.tiling, &spreader, &rays)?,
            plane: Plane::new(device, &plan.plane, &spreader)?,
            batch,
        })
    }
}

impl DeviceMap for Gridding {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        let ([first, second], count) = (&self.scratch, output.place.slices.len());
        for start in (0..count).step_by(self.batch) {
            let slices = start..count.min(start + self.batch);
            self.filter.apply(input.buffer, slices.clone(), first)?;
            self.rays.sample(first, 0..slices.len(), second)?;
            self.spread.apply(&self.rays, second, slices.len(), first)?;
            self.plane.invert(first, second, output.buffer, slices)?;
        }
        Ok(())
    }
}
