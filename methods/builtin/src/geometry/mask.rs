//! Masking all but a cylinder.

use httomo_api::*;
use ndarray::{Zip, s};
use schemars::JsonSchema;
use serde::Deserialize;

/// Sets all that lies outside a centred circle, in each slice, to a constant.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct CircMask {
    /// The axis that counts the slices. That of a reconstruction is 1.
    #[schemars(range(max = 2))]
    axis: usize,
    /// The circle's diameter over the slice's shorter side.
    #[schemars(extend("default" = 1.0, "exclusiveMinimum" = 0))]
    ratio: f64,
    /// The constant.
    #[schemars(extend("default" = 0.0))]
    val: f32,
}

impl Method for CircMask {
    fn info() -> Info {
        Info::new("circ_mask", &["tomopy.misc.corr"]).examples(&[
            r#"{"axis": 0, "ratio": 0.8, "val": 0.25}"#,
            r#"{"axis": 1}"#,
            r#"{"axis": 2}"#,
        ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        // A circle across the rows has the size of all of them.
        Ok(Description::map(input).same_units(input).any_cut(|_| Cut::default()).row_reach(if self.axis == 1 {
            0
        } else {
            input.shape[1]
        }))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (Self { axis, ratio, val }, shape) = (self.clone(), context.scan.shape);
        let side = shape[(axis + 1) % 3].min(shape[(axis + 2) % 3]);
        let limit = (ratio * side as f64 / 2.0).powi(2);
        let squared = move |along: usize, index: usize| match along == axis {
            true => 0.0,
            false => (index as f64 - (shape[along] - 1) as f64 / 2.0).powi(2),
        };
        let to_middle: Vec<f64> = (0..shape[2].div_ceil(2)).map(|column| squared(2, column)).collect();
        Ok(Role::map(move |input, output| {
            let first = input.place.pattern.arrange([input.place.slices.start, 0, 0]);
            let (input, mut output) = (input.view::<f32>()?, output.view::<f32>()?);
            Zip::indexed(output.rows_mut()).and(input.rows()).par_for_each(|(angle, row), mut output, line| {
                let off_line = squared(0, first[0] + angle) + squared(1, first[1] + row);
                let outside = to_middle.partition_point(|along_line| off_line + along_line >= limit);
                output.assign(&line);
                output.slice_mut(s![..outside]).fill(val);
                output.slice_mut(s![shape[2] - outside..]).fill(val);
            });
            Ok(())
        }))
    }
}
