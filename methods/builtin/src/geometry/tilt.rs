//! Straightening a tilted axis.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::geometry::SplineWarp;
use httomo_kernels::boundary::Boundary;
use httomo_kernels::geometry::{Interpolation, Sources, Transfer, Warp};
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

use super::with_device_warp;
use crate::convention::{self, STEEPEST_TILT, middle_row, pixel_aspect};
use crate::reconstruction::checked_centre;

const CUBIC: Interpolation = Interpolation { order: 3, boundary: Some(Boundary::Edge) };

/// Turns each projection in its plane, so that the axis is on column `center` in every row.
///
/// Corners that come from outside the detector repeat its edge. The cubic spline can overshoot
/// beside an opaque edge, so the step belongs after `minus_log`.
#[derive(Deserialize, JsonSchema)]
pub struct CorrectTilt {
    /// The tilt of the axis: positive if it lies at higher columns in later rows. Its tangent is in
    /// columns per row, whatever the shape of a pixel.
    #[schemars(range(min = -STEEPEST_TILT, max = STEEPEST_TILT))]
    #[schemars(extend("default" = "${{centering.side_outputs.tilt}}", "x-output" = "tilt", "x-unit" = "degrees"))]
    tilt: f64,
    /// The column of the axis half way down the preview.
    #[schemars(extend("default" = "${{centering.side_outputs.centre_of_rotation}}", "x-output" = "cor", "x-unit" = "pixels"))]
    center: f64,
}

impl CorrectTilt {
    /// The cosine of the turn, the rows that it moves by for each column, and the columns for each row.
    fn turn(&self, scan: &Scan) -> [f64; 3] {
        let (tilt, aspect) = (self.tilt.to_radians(), pixel_aspect(scan));
        let (sin, cos) = if aspect == 1.0 { tilt } else { (tilt.tan() / aspect).atan() }.sin_cos();
        [cos, sin / aspect, sin * aspect]
    }

    fn sources(&self, scan: &Scan) -> Sources<impl Fn([f64; 2]) -> [f64; 2] + Sync> {
        let [cos, rise, lean] = self.turn(scan);
        Sources {
            shape: [scan.shape[1], scan.shape[2]],
            interpolation: CUBIC,
            centre: [middle_row(scan), self.center],
            seen_at: move |[down, across]: [f64; 2]| [down * cos - across * rise, across * cos + down * lean],
        }
    }
}

impl Method for CorrectTilt {
    fn info() -> Info {
        Info::new("correct_tilt", convention::MODULES)
            .pattern(Pattern::Projection)
            .takes_true_axis()
            .reads_beyond_preview()
            .examples(&[r#"{"tilt": -1.5, "center": 77}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [_, rows, columns] = input.shape;
        checked_centre(self.center, columns)?;
        let (fixed, per_thread) = Warp::bytes([rows, columns], CUBIC);
        let [cos, rise, _] = self.turn(input);
        let reach = CUBIC.reach(rise.abs() * columns as f64 + (1.0 - cos) * rows as f64);
        let description = Description::map(input).cut(Pattern::Projection, Memory { fixed, per_thread, per_slice: 0 });
        Ok(with_device_warp(description.row_reach(reach), CUBIC))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let warp = Warp::new(Level::new(), &self.sources(context.scan));
        Ok(Role::map(move |input, output| {
            warp.apply([0; 2], Transfer::F32(input.view()?, output.view()?));
            Ok(())
        }))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        Ok(Role::DeviceMap(Box::new(SplineWarp::new(target, &self.sources(context.scan), context.pattern)?)))
    }
}
