//! Stitching a full turn with an offset axis into a wide half turn.

use httomo_api::device::{DeviceContext, DeviceForm};
use httomo_api::*;
use httomo_device::geometry::Stitcher;
use httomo_kernels::geometry::{Join, Side};
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{counts_or_floats, expect_turn, transfer};

pub const HALF_ACQUISITION_PAPER: &str = "Vo, Atwood, Drakopoulos and Connolley, Optics Express 29, 17849 (2021)";

/// The edge of the detector that the axis is near.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AxisSide {
    Left,
    Right,
}

impl From<AxisSide> for Side {
    fn from(side: AxisSide) -> Self {
        match side {
            AxisSide::Left => Self::Left,
            AxisSide::Right => Self::Right,
        }
    }
}

/// Joins the two half turns of a 360° scan with an offset axis into one half turn of twice the width.
///
/// The shared columns are cross-faded, and the edges are repeated to make up the width, so for `N`
/// columns the axis ends up at `N - 0.5`. The first half of the angles is kept.
#[derive(Deserialize, JsonSchema)]
pub struct Sino360To180 {
    /// The columns that both half turns see. It is rounded, then raised to an even number. A negative
    /// overlap is a gap, which is filled from its left and adds to the width.
    #[schemars(extend("default" = "${{centering.side_outputs.overlap}}", "x-output" = "overlap", "x-unit" = "columns"))]
    overlap: f64,
    /// The edge of the detector that the axis is near.
    #[schemars(extend("default" = "${{centering.side_outputs.side}}", "x-output" = "side"))]
    side: AxisSide,
}

impl Sino360To180 {
    fn join(&self, scan: &Scan) -> Result<Join> {
        let overlap = 2.0 * (self.overlap.round_ties_even() / 2.0).ceil();
        let columns = scan.shape[2];
        if overlap != 0.0 && overlap.abs() >= (columns - 1) as f64 {
            return Err(too_wide(overlap, columns));
        }
        Ok(Join { side: self.side.into(), overlap: overlap as isize, padding: overlap.max(0.0) as usize / 2 })
    }
}

impl Method for Sino360To180 {
    fn info() -> Info {
        Info::new("sino_360_to_180", &["httomolibgpu.misc.morph"])
            .angles(Use::Optional)
            .pattern(Pattern::Sinogram)
            .cites(HALF_ACQUISITION_PAPER)
            .examples(&[r#"{"overlap": 24.6, "side": "right"}"#, r#"{"overlap": -5, "side": "left"}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        describe(self.join(input)?, input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(stitch(self.join(context.scan)?))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        Ok(Role::DeviceMap(Box::new(Stitcher::new(target.device, self.join(context.scan)?)?)))
    }
}

/// Joins the two half turns of a 360° scan with an offset axis into one wider half turn.
///
/// The shared columns are cross-faded. `N` columns become `2N - overlap`, with the axis in their
/// middle. The first half of the angles is kept.
#[derive(Deserialize, JsonSchema)]
pub struct TomopySino360To180 {
    /// The columns that both half turns see. It is rounded.
    #[schemars(range(min = 0))]
    #[schemars(extend("default" = "${{centering.side_outputs.overlap}}", "x-output" = "overlap", "x-unit" = "columns"))]
    overlap: f64,
    /// The edge of the detector that the axis is near.
    #[schemars(extend("default" = "left"))]
    rotation: AxisSide,
}

impl TomopySino360To180 {
    fn join(&self, scan: &Scan) -> Result<Join> {
        let (overlap, columns) = (self.overlap.round_ties_even(), scan.shape[2]);
        if overlap >= columns as f64 {
            return Err(too_wide(overlap, columns));
        }
        Ok(Join { side: self.rotation.into(), overlap: overlap as isize, padding: 0 })
    }
}

impl Method for TomopySino360To180 {
    fn info() -> Info {
        Info::new("sino_360_to_180", &["tomopy.misc.morph"])
            .angles(Use::Optional)
            .pattern(Pattern::Sinogram)
            .examples(&[r#"{"overlap": 17}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        describe(self.join(input)?, input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(stitch(self.join(context.scan)?))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        Ok(Role::DeviceMap(Box::new(Stitcher::new(target.device, self.join(context.scan)?)?)))
    }
}

fn too_wide(overlap: f64, columns: usize) -> Error {
    let problem = format!("{overlap} is too much for {columns} columns; check that the scan is a half acquisition");
    Error::parameter("overlap", problem)
}

fn describe(join: Join, input: &Scan) -> Result<Description> {
    let [angles, rows, columns] = input.shape;
    if angles < 2 {
        return Err(Error::new("it needs at least two opposite projections, but the data has one"));
    }
    let before_first_half = match join.side {
        Side::Left => join.width(columns) - join.padding - columns,
        Side::Right => join.padding,
    };
    let description = counts_or_floats(input)
        .shape([angles / 2, rows, join.width(columns)])
        .sampled(input, 2, -(before_first_half as f64), 1.0)
        .stitched()
        .angles(input.angles[..input.angles.len() / 2].to_vec())
        .cut(Pattern::Sinogram, Cut::default())
        .on_device(|_| DeviceForm::PLAIN);
    Ok(expect_turn(description, input, 360.0))
}

fn stitch(join: Join) -> Role {
    let level = Level::new();
    Role::map(move |input, output| {
        join.apply(level, transfer(input, output)?);
        Ok(())
    })
}
