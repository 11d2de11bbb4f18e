//! Ring removal that leaves a good scan as it is.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::stripes::{RingFilter, RingRules};
use httomo_kernels::rank::{Ends, MedianFilter, Replace, Slab};
use httomo_kernels::simd::Level;
use ndarray::{Array2, Array3, ArrayView3, Axis, Zip, s};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::convention;

/// The parts of the scan that vote on each stripe. An edge of the sample lingers in few of them.
const SECTORS: usize = 9;
/// The arrays of a profile for each sector that are held at once.
const COPIES: usize = 3;

/// Removes narrow rings by subtracting one number from each detector pixel: how far it stands out
/// from its neighbours through most of the scan.
///
/// It takes attenuation, so it follows `minus_log`. Since every view gets the same correction, it
/// makes no streaks, and leaves rings that come and go. Like any ring filter, it takes a thin wire on
/// the axis, or a thin wall centred on it, for a ring.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveRings {
    /// The widest ring to remove.
    #[schemars(range(min = 1, max = 30), extend("default" = 3, "x-unit" = "pixels"))]
    width: usize,
}

/// Medians across the columns: of a profile's slopes, and of the profile.
fn windows(width: usize) -> [[usize; 3]; 2] {
    [[1, 1, 4 * width + 3], [1, 1, 2 * width + 1]]
}

impl RemoveRings {
    fn rules(&self) -> RingRules {
        RingRules { sectors: SECTORS, windows: windows(self.width) }
    }
}

impl Method for RemoveRings {
    fn info() -> Info {
        Info::new("remove_rings", convention::MODULES).pattern(Pattern::Sinogram)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [views, _, columns] = input.shape;
        if views < SECTORS || columns < 2 {
            return Ok(Description::pass(input).notice("it has no effect on so few projections or columns"));
        }
        let per_thread = windows(self.width).map(|window| MedianFilter::bytes_per_thread(window, [SECTORS, columns]));
        let memory = Memory::per_thread(per_thread.iter().sum())
            + Memory::per_slice(COPIES * SECTORS * columns * size_of::<f32>());
        let form = RingFilter::form(self.rules(), [views, columns]);
        Ok(Description::map(input).cut(Pattern::Sinogram, memory).on_device(|_| form))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        if self.describe(context.scan)?.kind == Kind::Pass {
            return Ok(Role::Pass);
        }
        let medians = windows(self.width)
            .map(|window| MedianFilter::new(Level::new(), window, [Ends::Symmetric; 3], Replace::All));
        Ok(Role::map(move |input, output| {
            let (sinograms, mut output) = (input.stack::<f32>()?, output.stack::<f32>()?);
            let stripes = stripes(profiles(sinograms), &medians);
            Zip::indexed(output.rows_mut()).and(sinograms.rows()).par_for_each(|(slice, _), output, line| {
                Zip::from(output).and(line).and(stripes.row(slice)).for_each(|to, from, stripe| *to = from - stripe);
            });
            Ok(())
        }))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let filter = RingFilter::new(target, self.rules(), context.scan.place(Pattern::Sinogram).slice_shape())?;
        Ok(Role::DeviceMap(Box::new(filter)))
    }
}

/// The mean of each sector: `[slice, sector, column]`.
fn profiles(sinograms: ArrayView3<'_, f32>) -> Array3<f32> {
    let (slices, views, columns) = sinograms.dim();
    let mut profiles = Array3::zeros([slices, SECTORS, columns]);
    Zip::indexed(profiles.rows_mut()).par_for_each(|(slice, sector), mut profile| {
        let lines = sinograms.slice(s![slice, sector * views / SECTORS..(sector + 1) * views / SECTORS, ..]);
        lines.outer_iter().for_each(|line| profile += &line);
        profile /= lines.nrows() as f32;
    });
    profiles
}

/// What stands out of most sectors' profiles: `[slice, column]`.
fn stripes(mut profiles: Array3<f32>, [of_slopes, of_values]: &[MedianFilter; 2]) -> Array2<f32> {
    let (mut slopes, mut smooth) = (Array3::zeros(profiles.dim()), Array3::zeros(profiles.dim()));
    Zip::from(slopes.slice_mut(s![.., .., 1..]))
        .and(profiles.windows([1, 1, 2]))
        .for_each(|slope, pair| *slope = pair[[0, 0, 1]] - pair[[0, 0, 0]]);
    // A median does not see a stripe that is smaller than the slope beneath it, so that goes first.
    of_slopes.apply_f32(Slab { values: slopes.view(), first: 0 }, smooth.view_mut());
    smooth.accumulate_axis_inplace(Axis(2), |before, sum| *sum += before);
    profiles -= &smooth;
    of_values.apply_f32(Slab { values: profiles.view(), first: 0 }, smooth.view_mut());
    profiles -= &smooth;
    drop(slopes);
    profiles.map_axis(Axis(1), |votes| {
        let mut votes: [f32; SECTORS] = std::array::from_fn(|sector| votes[sector]);
        *votes.select_nth_unstable_by(SECTORS / 2, f32::total_cmp).1
    })
}
