//! The axis of a laminography scan: the centre and the angle for which the views agree on the most detail.
//!
//! A point is seen on an ellipse about the axis. Summing fine detail along the right ellipses adds it up, and along wrong
//! ones averages it out. That needs no edge of the sample, so a plate may be wider than the field.

use std::f64::consts::PI;

use httomo_api::*;
use httomo_kernels::gaussian::blur;
use httomo_kernels::simd::Level;
use httomo_kernels::stop::unless_stopping;
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use super::is_sure;
use crate::centres::finder::announce;
use crate::reconstruction::check_angles;
use crate::turn::{Circle, is_full_turn};
use crate::views::{self, binned};

const MOST_VIEWS: usize = 100;
/// The longer side of the finest images, and the least of the coarsest.
const FINEST: usize = 640;
const COARSEST: usize = 40;
const LEAST_SIDE: usize = 8;
/// The ellipses that are summed along, for each column of the images, and the radius that they fill over the width.
const POINTS: usize = 16;
const RADIUS: f64 = 0.4;
/// Detail lies between these blurs along the rows, in pixels, and changes from row to row. Level and upright edges are left
/// out: those of an outline are not points of the sample, and would bias the angle.
const BLURS: [f64; 2] = [0.7, 1.6];
/// The first search covers these degrees of both signs, in steps of 4, and this share of the width beside the middle.
const ANGLES: std::ops::RangeInclusive<i32> = 2..=66;
const OFFSET: f64 = 0.25;
/// The rounds of each finer search.
const ROUNDS: usize = 3;
/// The rival centres lie this share of the width from the best.
const RIVAL: f64 = 0.1;

pub struct Focus {
    region: Region,
    angles: Vec<f64>,
    bin: usize,
    /// After binning.
    shape: [usize; 2],
    is_intensity: bool,
}

impl Focus {
    pub fn new(scan: &Scan) -> Result<Self> {
        check_angles(scan)?;
        let ([views, rows, columns], refusal) = (scan.shape, |problem| Err(Error::parameter("laminography", problem)));
        let bin = rows.max(columns).div_ceil(FINEST);
        if !is_full_turn(&scan.angles) {
            return refusal("it needs a full turn");
        } else if scan.quantity == Some(Quantity::Counts) {
            return refusal("it takes no raw counts, so put the step after `flat_field`");
        } else if rows.min(columns) / bin < LEAST_SIDE {
            return refusal("it needs whole projections, and these have too few rows or columns");
        }
        let (circle, count) = (Circle::new(&scan.angles, 2.0 * PI), views.min(MOST_VIEWS));
        let region = Region::new(Pattern::Projection, (0..count).map(|index| circle.points[index * views / count].0));
        let angles = region.slices.iter().map(|&view| scan.angles[view]).collect();
        Ok(Self { region, angles, bin, shape: [rows / bin, columns / bin], is_intensity: scan.is_intensity() })
    }

    pub fn describe(&self, input: &Scan) -> Description {
        let (views, pixels) = (self.angles.len(), self.shape[0] * self.shape[1]);
        // The detail takes the place of the partials, and each thread blurs one image.
        let [fixed, per_thread] =
            [3 * pixels + 2 * POINTS * self.shape[1] + (8 << 10), 5 * pixels].map(|values| values * size_of::<f32>());
        let memory = views::memory(input, views, pixels) + Memory { fixed, per_thread, per_slice: 0 };
        // The steepest angle is the dearest.
        let stand_ins = [
            ("cor", (input.shape[2] - 1) as f64 / 2.0),
            ("tilt", 0.0),
            ("confidence", 1.0),
            ("laminography_angle", 70.0),
        ];
        let stand_ins = stand_ins.map(|(name, value)| (name.into(), value.into())).into();
        Description::measure(input, Some(self.region.clone()), stand_ins).cut(Pattern::Projection, memory)
    }

    pub fn role(self) -> Role {
        let (bin, is_intensity) = (self.bin, self.is_intensity);
        let reduce = move |_, frame: ArrayView2<'_, f32>| {
            binned(frame, [bin; 2])
                .into_iter()
                .map(|value| if is_intensity { -value.max(1e-3).ln() } else { value })
                .collect()
        };
        views::measure(reduce, move |mut frames, report| {
            // What stands still, such as a faulty pixel, would agree best with no angle at all.
            frames -= &(frames.sum_axis(Axis(0)) / frames.nrows() as f32);
            let ([centre, angle], confidence) = self.search(&frames);
            let rounded = |value: f64| (value * 100.0).round() / 100.0 + 0.0;
            let [centre, angle, confidence] = [(centre + 0.5) * bin as f64 - 0.5, angle, confidence].map(rounded);
            let mut found = announce(centre, report);
            report.say(Importance::Info, &format!("The laminography angle is {angle:.2}"));
            report.say(Importance::Info, &format!("The confidence in both is {confidence} of 1"));
            if !is_sure(confidence) {
                let warning = format!(
                    "the centre {centre} and the angle {angle}° are unsure, with a confidence of {confidence}. Look at the \
                     slices, and sweep the reconstruction's `center` and `laminography_angle`"
                );
                report.say(Importance::Warning, &warning);
            }
            let others = [("tilt", 0.0), ("confidence", confidence), ("laminography_angle", angle)];
            found.extend(others.map(|(name, value)| (name.into(), value.into())));
            Ok(found)
        })
    }

    /// The best centre and angle in degrees, and the share by which they beat their rivals.
    fn search(&self, frames: &Array2<f32>) -> ([f64; 2], f64) {
        let coarsest = (self.shape[1] / COARSEST).min(self.shape[0] / LEAST_SIDE).max(1).ilog2();
        let (mut best, mut confidence) = ([0.0; 2], 0.0);
        for level in unless_stopping((0..=coarsest).rev()) {
            let detail = Detail::new(self, frames, 1 << level);
            let width = detail.width() as f64;
            best = if level == coarsest { detail.best_of_all() } else { [2.0 * best[0] + 0.5, best[1]] };
            // Each step moves the outermost points by about a pixel.
            let steps = [0.7, (1.0 / (RADIUS * width)).to_degrees()];
            for (axis, step) in (0..ROUNDS).flat_map(|_| steps.into_iter().enumerate()) {
                let [before, at, after] = [-step, 0.0, step].map(|offset| {
                    let mut trial = best;
                    trial[axis] += offset;
                    detail.agreement(trial)
                });
                let bend = (2.0 * at - before - after).max(f64::MIN_POSITIVE);
                best[axis] += step
                    * Some((after - before) / (2.0 * bend))
                        .filter(|step| !step.is_nan())
                        .unwrap_or(0.0)
                        .clamp(-1.0, 1.0);
            }
            best[1] = best[1].clamp(-70.0, 70.0);
            let rivals = [[best[0], -best[1]], [best[0] - RIVAL * width, best[1]], [best[0] + RIVAL * width, best[1]]];
            let rival = rivals.map(|rival| detail.agreement(rival)).into_iter().fold(0.0, f64::max);
            confidence = (1.0 - rival / detail.agreement(best)).max(0.0);
        }
        (best, confidence)
    }
}

/// The fine detail of the views at one scale, each as `[column, row]`.
struct Detail<'a> {
    images: Vec<Array2<f32>>,
    angles: &'a [f64],
}

impl<'a> Detail<'a> {
    fn new(focus: &'a Focus, frames: &Array2<f32>, bin: usize) -> Self {
        let of_view = |view: usize| {
            let frame = frames.row(view).into_shape_with_order(focus.shape).expect("each view has this shape");
            let image = binned(frame, [bin; 2]);
            let [fine, broad] = BLURS.map(|sigma| blur(Level::new(), image.t(), [sigma, 1.0]));
            (fine - broad).diff(1, Axis(1)).as_standard_layout().into_owned()
        };
        Self { images: (0..frames.nrows()).into_par_iter().map(of_view).collect(), angles: &focus.angles }
    }

    fn width(&self) -> usize {
        self.images[0].nrows()
    }

    fn best_of_all(&self) -> [f64; 2] {
        let (middle, reach) = ((self.width() - 1) as f64 / 2.0, (OFFSET * self.width() as f64 / 1.5) as i32);
        let angles = ANGLES.step_by(4).flat_map(|angle| [angle, -angle]);
        let trials = angles
            .flat_map(|angle| (-reach..=reach).map(move |offset| [middle + 1.5 * f64::from(offset), angle.into()]));
        let scores = unless_stopping(trials).map(|trial| (trial, self.agreement(trial)));
        scores.max_by(|a, b| a.1.total_cmp(&b.1)).map_or([middle, 0.0], |(trial, _)| trial)
    }

    /// Adds up the sums along ellipses at every height, through points that fill a disc evenly. Their fourth powers favour
    /// sharp points over outlines.
    fn agreement(&self, [centre, degrees]: [f64; 2]) -> f64 {
        let ((width, height), lean) = (self.images[0].dim(), degrees.to_radians().sin());
        let turns: Vec<_> = self.angles.iter().map(|angle| angle.sin_cos()).collect();
        let energy = |point: usize| {
            let radius = RADIUS * width as f64 * ((point as f64 + 0.5) / (POINTS * width) as f64).sqrt();
            let (y, x) = (point as f64 * PI * (3.0 - 5f64.sqrt())).sin_cos();
            let mut sums = vec![0.0f32; height];
            for (image, (sin, cos)) in self.images.iter().zip(&turns) {
                let (column, drop) = (centre + radius * (x * cos - y * sin), -lean * radius * (x * sin + y * cos));
                let (left, whole) = (column as usize, drop.floor() as isize);
                let (from, to) = (whole.max(0) as usize, (-whole).max(0) as usize);
                if column < 0.0 || left + 1 >= width || from.max(to) + 1 >= height {
                    continue;
                }
                let (right, down) = (column.fract() as f32, (drop - drop.floor()) as f32);
                for (column, share) in [(left, 1.0 - right), (left + 1, right)] {
                    let line = &image.as_slice().unwrap_or_default()[column * height..][from..height];
                    let pairs = sums[to..].iter_mut().zip(line.iter().zip(&line[1..]));
                    pairs.for_each(|(sum, (upper, lower))| *sum += share * (upper + down * (lower - upper)));
                }
            }
            sums.iter().map(|&sum| f64::from(sum).powi(4)).sum::<f64>()
        };
        let energies: Vec<f64> = (0..POINTS * width).into_par_iter().map(energy).collect();
        energies.into_iter().sum()
    }
}
