//! A helix in a parallel beam, in two parts: gathering a sinogram of one turn for each slice, and reconstructing that.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::gridding::RayWeights;
use httomo_kernels::workspaces::Workspaces;
use ndarray::{ArrayViewMut2, Axis, aview1};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::beam::{early_part, last_part, volume};
use super::coverage::weights;
use super::{Reconstruct, is_far_from_middle, is_half_acquisition};
use crate::convention::middle_row;
use crate::reconstruction::Fbp;
use crate::turn::signed;

/// The share of the rows over which a view fades in and out, so that no turn ends in a streak.
const FADE: f64 = 0.125;
/// A view that is nearer than this share of a step to an angle of the sinograms stands for it alone.
const SAME_ANGLE: f64 = 0.01;
/// The views that are read together, and the slices that they are read for.
const VIEWS: usize = 16;
const SLAB: usize = 32;
/// For each view: its lift and its shares, and the making of them.
const VIEW_BYTES: usize = 192;

pub fn parts() -> Vec<Declaration> {
    vec![Declaration::of::<Gather>(), Declaration::of::<Slices>()]
}

/// How the views of a helix make up the sinograms of its slices.
struct Helix {
    rows: usize,
    slices: usize,
    /// For each view, the row on which it sees the first slice.
    first_rows: Vec<f64>,
    /// Those of a sinogram: an even number of even steps through a full turn.
    angles: Vec<f64>,
    /// For each view, its share in the angles that lie between it and its neighbours.
    shares: Vec<Vec<(usize, f64)>>,
    /// Whether opposite views see the same lines, which they do not in a half acquisition.
    has_twins: bool,
}

impl Helix {
    fn new(step: &Reconstruct, scan: &Scan) -> Result<Self> {
        step.check_alone("helical", scan)?;
        let (frame, [views, rows, _]) = (step.frame(scan)?, scan.shape);
        let lifts = step.lifts(scan)?;
        let travel = 2.0 * lifts.iter().copied().fold(0.0, f64::max);
        // A travel of whole rows must not lose one to rounding.
        let slices = step.setup.slices.unwrap_or(scan.previewed_rows().len() + (travel + 1e-6) as usize);
        let first_row = |lift: &f64| middle_row(scan) - (slices - 1) as f64 / 2.0 - lift;

        let mut steps: Vec<f64> = scan.angles.windows(2).map(|pair| signed(pair[1] - pair[0], TAU)).collect();
        let way = steps.iter().sum::<f64>().signum();
        let mut turned = vec![0.0];
        steps.iter().for_each(|step| turned.push(turned[turned.len() - 1] + step * way));
        steps.sort_by(|a, b| (a * way).total_cmp(&(b * way)));
        let usual = steps[steps.len() / 2] * way;
        if steps[0] * way < -usual
            || turned[views - 1] < PI - 2.0 * usual
            || usual * (4 * views) as f64 <= turned[views - 1]
        {
            return Err(Error::parameter(
                "helical",
                "the angles must go one way, in the order of the projections, through at least a half turn",
            ));
        }
        let count = 2 * ((PI / usual).round() as usize).max(1);
        let mut shares = vec![Vec::new(); views];
        let (spacing, mut view) = (TAU / count as f64, 0);
        for index in 0..=(turned[views - 1] / spacing + SAME_ANGLE) as usize {
            let angle = index as f64 * spacing;
            while view + 2 < views && turned[view + 1] <= angle {
                view += 1;
            }
            let later = ((angle - turned[view]) / (turned[view + 1] - turned[view]).max(f64::EPSILON)).clamp(0.0, 1.0);
            let later = if (later - later.round()).abs() < SAME_ANGLE { later.round() } else { later };
            for (view, share) in [(view, 1.0 - later), (view + 1, later)].into_iter().filter(|(_, share)| *share > 0.0)
            {
                shares[view].push((index % count, share));
            }
        }
        Ok(Self {
            rows,
            slices,
            first_rows: lifts.iter().map(first_row).collect(),
            angles: (0..count).map(|index| scan.angles[0] + way * index as f64 * spacing).collect(),
            shares,
            has_twins: !is_far_from_middle(scan, frame.centre),
        })
    }

    /// The row on which a view sees a slice, and how much it counts there.
    fn seen(&self, view: usize, slice: usize) -> Option<(f64, f64)> {
        let (row, rows) = (self.first_rows[view] + slice as f64, self.rows as f64);
        let trust = ((row + 0.5).min(rows - 0.5 - row) / (FADE * rows)).min(1.0);
        (trust > 0.0).then(|| (row.clamp(0.0, rows - 1.0), trust))
    }

    /// The most rows on which [`VIEWS`] see a [`SLAB`].
    fn most_rows(&self) -> usize {
        let drift = |views: &[f64]| views.iter().map(|row| (row - views[0]).abs()).fold(0.0, f64::max);
        self.rows.min(SLAB + 3 + 2 * self.first_rows.chunks(VIEWS).map(drift).fold(0.0, f64::max).ceil() as usize)
    }

    /// From the first view that sees a slice to the last.
    fn views_for(&self, slice: usize) -> Range<usize> {
        let mut views = (0..self.shares.len()).filter(|&view| self.seen(view, slice).is_some());
        views.next().map_or(0..0, |first| first..views.next_back().unwrap_or(first) + 1)
    }

    /// What makes each line of a slice's sinogram count once. It is 0 for lines that no view sees.
    fn gains(&self, slice: usize) -> Vec<f32> {
        let (count, mut totals) = (self.angles.len(), vec![0.0; self.angles.len()]);
        for (view, shares) in self.shares.iter().enumerate() {
            if let Some((_, trust)) = self.seen(view, slice) {
                shares.iter().for_each(|&(angle, share)| totals[angle] += share * trust);
            }
        }
        let total = |angle: usize| match self.has_twins {
            true => (totals[angle] + totals[(angle + count / 2) % count]) / 2.0,
            false => totals[angle],
        };
        (0..count).map(total).map(|total| if total > 0.0 { total.recip() as f32 } else { 0.0 }).collect()
    }

    /// What there is to say of slices that are not seen from all directions.
    fn notice(&self) -> Option<String> {
        let whole: Vec<usize> = (0..self.slices).filter(|&slice| !self.gains(slice).contains(&0.0)).collect();
        let advice = format!(
            "so expect streaks and untrue grey levels there. Each has to stay in view for {}",
            if self.has_twins { "a half turn" } else { "a full turn, since the axis is far from the middle" }
        );
        let Some((first, last)) = whole.first().zip(whole.last()) else {
            return Some(format!("no slice is seen from all directions, {advice}"));
        };
        let lacking = last - first + 1 - whole.len();
        (lacking > 0)
            .then(|| format!("{lacking} slices between {first} and {last} are not seen from all directions, {advice}"))
    }

    /// Adds `frames`, which are some rows of some views, to the `[angle, column]` sinogram of a slice.
    fn add(
        &self,
        frames: &[f32],
        [views, rows]: [&Range<usize>; 2],
        (slice, gains): (usize, &[f32]),
        mut sinogram: ArrayViewMut2<'_, f32>,
    ) {
        let columns = sinogram.ncols();
        for (view, frame) in views.clone().zip(frames.chunks_exact(rows.len() * columns)) {
            let Some((row, trust)) = self.seen(view, slice) else { continue };
            let [upper, lower] =
                [row.floor(), row.ceil()].map(|row| aview1(&frame[(row as usize - rows.start) * columns..][..columns]));
            for &(angle, share) in &self.shares[view] {
                let (gain, down) = ((share * trust) as f32 * gains[angle], row.fract() as f32);
                ndarray::Zip::from(sinogram.row_mut(angle)).and(upper).and(lower).for_each(|sum, upper, lower| {
                    *sum += gain * (upper + down * (lower - upper));
                });
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Gather {
    #[serde(flatten)]
    step: Reconstruct,
}

impl Method for Gather {
    fn info() -> Info {
        early_part()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (helix, [views, _, columns]) = (Helix::new(&self.step, input)?, input.shape);
        let (count, slices) = (helix.angles.len(), helix.slices);
        let read = VIEWS * helix.most_rows() * columns;
        let fixed = (read + SLAB * count) * size_of::<f32>() + (views + count) * VIEW_BYTES;
        let memory = Memory { fixed, per_thread: count * size_of::<f64>(), per_slice: 0 };
        let needs = Needs::new(Pattern::Projection, (0..slices).map(|slice| helix.views_for(slice)));
        let mut description = volume(input, 1, slices).angles(helix.angles.clone()).needs(needs, memory);
        let output = &mut description.output;
        // The columns are those of the input.
        (output.shape, output.grid, output.translations) = ([count, slices, columns], input.grid, None);
        output.physics.pixel_size = self.step.loaded_pixel(input)?;
        output.calibration.spacing[2] = input.calibration.spacing[2];
        Ok(helix.notice().into_iter().fold(description, Description::notice))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let (helix, [views, _, columns], scratch) = (Helix::new(&self.step, scan)?, scan.shape, Workspaces::default());
        Ok(Role::assemble(move |input, output| {
            let (start, mut sinograms) = (output.place.slices.start, output.stack::<f32>()?);
            for (first, mut slab) in (start..).step_by(SLAB).zip(sinograms.axis_chunks_iter_mut(Axis(0), SLAB)) {
                let slices = first..first + slab.len_of(Axis(0));
                let gains: Vec<_> = slices.clone().into_par_iter().map(|slice| helix.gains(slice)).collect();
                let mut lines: Vec<_> = slab.outer_iter_mut().collect();
                lines.par_iter_mut().for_each(|sinogram| sinogram.fill(0.0));
                for chunk in (0..views).step_by(VIEWS).map(|view| view..views.min(view + VIEWS)) {
                    let pairs = chunk.flat_map(|view| slices.clone().map(move |slice| (view, slice)));
                    let seen = pairs.filter_map(|(view, slice)| Some((view, helix.seen(view, slice)?.0)));
                    let spans = seen.map(|(view, row)| [view..view + 1, row as usize..row.ceil() as usize + 1]);
                    let both = |a: [Range<usize>; 2], b: [Range<usize>; 2]| {
                        [0, 1].map(|at| a[at].start.min(b[at].start)..a[at].end.max(b[at].end))
                    };
                    let Some([views, rows]) = spans.reduce(both) else { continue };
                    scratch.with(
                        || vec![0.0f32; VIEWS * helix.most_rows() * columns],
                        |scratch| {
                            let frames = &mut scratch[..views.len() * rows.len() * columns];
                            input.read(views.clone(), rows.clone(), bytemuck::cast_slice_mut(frames))?;
                            lines.par_iter_mut().zip(&gains).enumerate().for_each(|(index, (sinogram, gains))| {
                                helix.add(frames, [&views, &rows], (first + index, gains), sinogram.view_mut());
                            });
                            Ok::<_, Error>(())
                        },
                    )?;
                }
            }
            Ok(())
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Slices {
    #[serde(flatten)]
    step: Reconstruct,
}

impl Slices {
    /// The sinograms come with their weights, except for those of the two sides of a half acquisition.
    fn design(&self, scan: &Scan) -> Result<(Fbp, Option<RayWeights>)> {
        let frame = self.step.frame(scan)?;
        let weights =
            is_half_acquisition(scan, frame.centre).then(|| weights(&scan.angles, frame.columns, frame.centre));
        Ok((self.step.fbp(&frame).scaled(self.step.scale(scan)?.into()), weights))
    }
}

impl Method for Slices {
    fn info() -> Info {
        last_part()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(self.step.finished(self.design(input)?.0.describe_weighted(input)?, input))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let (fbp, weights) = self.design(scan)?;
        Ok(fbp.weighted_role(scan, weights))
    }

    fn prepare_device(&self, Context { scan, .. }: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let (fbp, weights) = self.design(scan)?;
        fbp.weighted_device_role(scan, target, weights.as_ref())
    }
}
