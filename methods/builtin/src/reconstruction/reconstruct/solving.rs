//! How `reconstruct` sets up its iterative algorithms.

use std::f64::consts::PI;

use httomo_api::Scan;
use httomo_kernels::fft::best_length;
use httomo_kernels::gridding::{Disc, Window};
use httomo_kernels::iterative::{self, GROUP_HALO, Stage};

use super::coverage::{is_offset, weights};
use super::{Algorithm, Reconstruct, radius};
use crate::reconstruction::iterative::plan::Plan;
use crate::reconstruction::{Frame, windowed_ramp};

const SIRT_ITERATIONS: usize = 300;
const MOST_CGLS_ITERATIONS: usize = 30;
/// The most iterations of `tv` when the views are plenty, and when they are very few.
const TV_ITERATIONS: [f64; 2] = [8.0, 200.0];

impl Reconstruct {
    /// None for `fbp`. The result is multiplied by `scale`.
    pub(super) fn solver(&self, frame: &Frame, scan: &Scan, scale: f32) -> Option<Plan> {
        let (Frame { columns, centre, pad, size, .. }, views, stops) =
            (*frame, scan.shape[0], self.iterations.is_none());
        // Clipping at 0 would raise the grey level of noisy air.
        let (algorithm, usual) = match self.algorithm {
            Algorithm::Fbp => return None,
            Algorithm::Cgls => (iterative::Algorithm::RampCgls { stops }, MOST_CGLS_ITERATIONS),
            Algorithm::Sirt => (iterative::Algorithm::Sirt { nonnegative: false }, SIRT_ITERATIONS),
            Algorithm::Tv => {
                (iterative::Algorithm::RampTv { smoothing: self.smoothing, stops }, tv_iterations(scan, centre))
            }
        };
        let mut padding = [pad; 2];
        if is_offset(&scan.angles, columns, centre) {
            // What lies past the nearer edge is measured half a turn later.
            padding[usize::from(2.0 * centre > (columns - 1) as f64)] = 0;
        }
        let padded =
            Frame { columns: columns + padding[0] + padding[1], centre: centre + padding[0] as f64, pad: 0, ..*frame };
        let mut plan =
            Plan::tomobar(&padded, scan, 0.0, Stage { algorithm, iterations: self.iterations.unwrap_or(usual) });
        let (problem, reach) = (&mut plan.problem, radius(padded.columns, padded.centre));
        // The grid holds all that the rays cross, and has the same middle as the slice.
        problem.geometry.size += 2 * (reach - size as f64 / 2.0).ceil() as usize;
        (problem.padding, problem.crop.scale) = (padding, scale);
        if self.algorithm != Algorithm::Sirt {
            let mut fbp = self.fbp(&padded);
            fbp.filtering.period = best_length(2 * padded.columns);
            fbp.response = Box::new(|period| windowed_ramp(period, Window::SheppLogan, 1.0));
            let mut weights = weights(&scan.angles, columns, centre);
            weights.columns =
                (0..padded.columns).map(|at| weights.columns[at.saturating_sub(padding[0]).min(columns - 1)]).collect();
            problem.start = fbp.into_start(views, Some(weights));
            // Filtered back-projection is wrong where some views do not reach.
            problem.start_mask = Some(Disc { middle: [(problem.geometry.size - 1) as f64 / 2.0; 2], radius: reach });
        }
        if self.algorithm == Algorithm::Tv {
            plan.halo = GROUP_HALO;
        }
        Some(plan)
    }
}

/// The total variation has to fill the gaps between the views, which takes longer the wider they are.
/// A half acquisition starts further from its grey levels.
fn tv_iterations(scan: &Scan, centre: f64) -> usize {
    let sparseness = PI / 2.0 * scan.shape[2] as f64 / scan.shape[0] as f64;
    let fewest = TV_ITERATIONS[0] * if is_offset(&scan.angles, scan.shape[2], centre) { 2.0 } else { 1.0 };
    (2.0 * sparseness.powi(2)).clamp(fewest, TV_ITERATIONS[1]) as usize
}
