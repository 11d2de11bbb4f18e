//! Averaging neighbours along one axis.

use httomo_api::*;
use httomo_kernels::geometry::average_groups;
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{counts_or_floats, resizing, transfer};

/// Averages each few consecutive projections into one, and their angles likewise.
///
/// A short last group is kept. The means of uint16 data are rounded down.
#[derive(Deserialize, JsonSchema)]
pub struct AverageProjectionFrames {
    /// How many projections become one.
    #[schemars(range(min = 1), extend("default" = 2))]
    projection_averaging_factor: usize,
}

impl Method for AverageProjectionFrames {
    fn info() -> Info {
        Info::new("average_projection_frames", &["httomolibgpu.misc.morph"])
            .pattern(Pattern::Sinogram)
            .examples(&[r#"{"projection_averaging_factor": 7}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (size, angles) = (self.projection_averaging_factor, input.shape[0]);
        if size > angles {
            let problem = format!("must not exceed the number of projections, which is {angles}");
            return Err(Error::parameter("projection_averaging_factor", problem));
        }
        Ok(resizing(counts_or_floats(input), 0, angles.div_ceil(size)).angles(means(input.angles.chunks(size))))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(averaging(0, self.projection_averaging_factor))
    }
}

/// Averages each `2^level` neighbours along one axis into one, as float32.
///
/// What is left over at the end is dropped; in TomoPy it slips into the next line. Along axis 0 the
/// angles are averaged too.
#[derive(Deserialize, JsonSchema)]
pub struct Downsample {
    /// How often the length is halved.
    #[schemars(range(max = 30), extend("default" = 1))]
    level: u32,
    /// The axis to shorten.
    axis: AxisChoice,
}

impl Method for Downsample {
    fn info() -> Info {
        Info::new("downsample", &["tomopy.misc.morph"]).examples(&["{}", r#"{"level": 2, "axis": 2}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (axis, size) = (self.axis.resolve(input), 1 << self.level);
        let len = input.shape[axis];
        if size > len {
            return Err(Error::parameter(
                "level",
                format!("it averages {size} values, but axis {axis} has only {len}"),
            ));
        }
        let description = resizing(Description::map(input).same_units(input), axis, len / size).sampled(
            input,
            axis,
            (size - 1) as f64 / 2.0,
            size as f64,
        );
        Ok(if axis == 0 { description.angles(means(input.angles.chunks_exact(size))) } else { description })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(averaging(self.axis.resolve(context.scan), 1 << self.level))
    }
}

fn means<'a>(groups: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
    groups.map(|group| group.iter().sum::<f64>() / group.len() as f64).collect()
}

fn averaging(axis: usize, size: usize) -> Role {
    let level = Level::new();
    Role::map(move |input, output| {
        average_groups(level, axis, size, transfer(input, output)?);
        Ok(())
    })
}
