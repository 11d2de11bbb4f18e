//! Laminography by Fourier transforms, in three parts, each of which needs only its own slices.
//!
//! The first filters each projection and transforms its columns, the second grids each vertical frequency, and the third
//! sums those frequencies for each `y`.

use std::f64::consts::{PI, TAU};

use httomo_api::*;
use httomo_kernels::buffer::Buffer;
use httomo_kernels::gridding::{ColumnTransform, LineFilter, PlaneGridding};
use httomo_kernels::simd::Level;
use httomo_kernels::workspaces::Workspaces;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Reconstruct;
use super::beam::{early_part, intermediate, last_part, original, volume};
use super::coverage::{arcs, missing_wedge};
use crate::convention::middle_row;
use crate::reconstruction::Fbp;

/// The images that a part transforms together.
const BATCH: usize = 4;
/// The rows that keep the ringing of a projection's repeats away from the voxels.
const CLEARANCE: f64 = 4.0;
/// For each strip of columns that waits for a thread.
const JOB_BYTES: usize = 80;
/// For each view: its weight, and the making of it.
const VIEW_BYTES: usize = 48;

pub fn parts() -> Vec<Declaration> {
    vec![Declaration::of::<Spectra>(), Declaration::of::<Planes>(), Declaration::of::<Voxels>()]
}

/// What the parts agree on.
struct Design {
    fbp: Fbp,
    /// The laminography angle in radians.
    tilt: f64,
    slices: usize,
    /// The vertical frequencies from 0 on. The negative ones are their mirrors.
    bins: usize,
}

impl Design {
    fn new(step: &Reconstruct, scan: &Scan) -> Result<Self> {
        step.check_alone("laminography_angle", scan)?;
        let (frame, slices) = (step.frame(scan)?, step.setup.height(scan));
        if let Some(gap) = missing_wedge(&scan.angles, TAU).filter(|&gap| gap > 45.0) {
            let problem = format!("laminography needs a full turn, but no view covers {gap:.1}° of it");
            return Err(Error::parameter("laminography_angle", problem));
        }
        let (tilt, fbp) = (step.setup.laminography_angle.to_radians(), step.fbp(&frame));
        // The columns repeat, and no voxel may be seen on a repeat.
        let seen = fbp.geometry.reach() * tilt.sin().abs() + slices as f64 / 2.0 * tilt.cos();
        let held = middle_row(scan).max((scan.shape[1] - 1) as f64 - middle_row(scan));
        let bins = ((seen + held + CLEARANCE) / 2.0).ceil() as usize + 1;
        Ok(Self { fbp: fbp.scaled(f64::from(step.scale(scan)?) * tilt.cos()), tilt, slices, bins })
    }

    /// From one bin to the next, in cycles per row of the detector. The period is odd, so no bin is its own mirror but 0.
    fn step(&self) -> f64 {
        1.0 / (2 * self.bins - 1) as f64
    }

    fn kept(&self) -> usize {
        self.fbp.filtering.kept.len()
    }

    fn size(&self) -> usize {
        self.fbp.geometry.shape[0]
    }
}

fn transform_memory(rows: [usize; 2], width: usize) -> Memory {
    let [fixed, per_thread] = ColumnTransform::bytes(Level::new(), rows);
    Memory { fixed, per_thread, per_slice: width.div_ceil(4) * JOB_BYTES }
}

#[derive(Deserialize, JsonSchema)]
struct Spectra {
    #[serde(flatten)]
    step: Reconstruct,
}

impl Method for Spectra {
    fn info() -> Info {
        early_part()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (design, [views, rows, columns]) = (Design::new(&self.step, input)?, input.shape);
        let [fixed, per_thread] = LineFilter::bytes(Level::new(), [rows, columns], &design.fbp.filtering);
        let filter = Memory { fixed, per_thread, per_slice: rows * design.kept() * size_of::<f32>() };
        let memory = filter + transform_memory([rows, design.bins], design.kept());
        let description = intermediate(input, [views, design.bins, 2 * design.kept()]);
        let notice = missing_wedge(&input.angles, TAU)
            .map(|gap| format!("no view covers {gap:.1}° of the full turn, so expect streaks and untrue grey levels"));
        Ok(notice.into_iter().fold(description.cut(Pattern::Projection, memory).batch(BATCH), Description::notice))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let (design, [views, rows, columns]) = (Design::new(&self.step, scan)?, scan.shape);
        let (level, kept, bins, scratch) = (Level::new(), design.kept(), design.bins, Workspaces::default());
        let filter = LineFilter::new(level, [rows, columns], &design.fbp.filtering, &design.fbp.gains(views), None);
        let transform =
            ColumnTransform::new(level, [rows, bins], [middle_row(scan), 0.0], -design.step(), design.step());
        Ok(Role::map(move |input, output| {
            let batches = input
                .values()?
                .chunks(BATCH * rows * columns)
                .zip(output.values()?.chunks_mut(BATCH * bins * 2 * kept));
            scratch.with(Buffer::default, |scratch| {
                for (frames, spectra) in batches {
                    let filtered = scratch.at_least(frames.len() / columns * kept);
                    filter.apply(frames, filtered);
                    transform.apply(kept, filtered, spectra, [false, true]);
                }
            });
            Ok(())
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Planes {
    #[serde(flatten)]
    step: Reconstruct,
}

impl Method for Planes {
    fn info() -> Info {
        early_part()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (design, views) = (Design::new(&self.step, original(input))?, input.shape[0]);
        let [tables, per_thread] = PlaneGridding::bytes(&design.fbp.geometry, &design.fbp.filtering, views);
        let memory = Memory { fixed: tables + views * VIEW_BYTES, per_thread, per_slice: JOB_BYTES };
        Ok(intermediate(input, [design.size(), design.bins, 2 * design.size()]).cut(Pattern::Sinogram, memory))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let (design, angles) = (Design::new(&self.step, original(scan))?, &original(scan).angles);
        // Twice each view's share, since a bin also stands for its mirror.
        let weights: Vec<f64> = arcs(angles, TAU).iter().map(|arc| arc * angles.len() as f64 / PI).collect();
        let kernel = PlaneGridding::new(Level::new(), &design.fbp.geometry, &design.fbp.filtering, angles, &weights);
        let (along_rays, area) = (-design.step() * design.tilt.sin(), 2 * design.size().pow(2));
        Ok(Role::map(move |input, output| {
            let (bins, planes) = (input.place.slices.clone(), output.values::<f32>()?);
            kernel.apply(input.values()?, bins.clone().map(|bin| bin as f64 * along_rays), planes);
            if bins.contains(&0) {
                planes[..area].iter_mut().for_each(|value| *value /= 2.0);
            }
            Ok(())
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Voxels {
    #[serde(flatten)]
    step: Reconstruct,
}

impl Method for Voxels {
    fn info() -> Info {
        last_part()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (scan, design) = (original(input), Design::new(&self.step, original(input))?);
        let memory = transform_memory([design.bins, design.slices], design.size());
        Ok(self.step.finished(volume(scan, design.size(), design.slices).cut(Pattern::Projection, memory), scan))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let design = Design::new(&self.step, original(scan))?;
        let (size, slices, mask) = (design.size(), design.slices, design.fbp.geometry.mask);
        let (origins, step) = ([0.0, (slices - 1) as f64 / 2.0], design.step() * design.tilt.cos());
        let transform = ColumnTransform::new(Level::new(), [design.bins, slices], origins, step, 1.0);
        Ok(Role::map(move |input, output| {
            let voxels = output.values()?;
            transform.apply(size, input.values()?, voxels, [true, false]);
            if let Some(mask) = mask {
                for (y, image) in input.place.slices.clone().zip(voxels.chunks_mut(slices * size)) {
                    image.chunks_mut(size).for_each(|line| mask.clear_outside(y, line));
                }
            }
            Ok(())
        }))
    }
}
