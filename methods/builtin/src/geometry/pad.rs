//! Lengthening an axis.

use std::f64::consts::SQRT_2;

use httomo_api::*;
use ndarray::{ArrayView3, ArrayViewMut3, Axis, Zip, s};
use schemars::JsonSchema;
use serde::Deserialize;

use super::resizing;

/// Adds samples at both ends of one axis.
///
/// Padding the columns moves the rotation axis to the right by as many. A centre that was measured before follows it.
#[derive(Deserialize, JsonSchema)]
pub struct Pad {
    /// The axis to lengthen.
    #[schemars(range(max = 2))]
    axis: usize,
    /// The samples to add at each end. Null makes the axis √2 times as long.
    #[schemars(range(max = 100_000))]
    npad: Option<usize>,
    /// Whether they hold a constant, or repeat the edge.
    #[schemars(extend("default" = "constant"))]
    mode: Mode,
    /// The constant.
    #[schemars(extend("default" = 0.0))]
    constant_values: f32,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Constant,
    Edge,
}

impl Method for Pad {
    fn info() -> Info {
        Info::new("pad", &["tomopy.misc.morph"]).examples(&[
            r#"{"axis": 2, "mode": "edge"}"#,
            r#"{"axis": 1, "npad": 3, "constant_values": 2}"#,
            r#"{"axis": 0, "npad": 2, "mode": "edge"}"#,
        ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let len = input.shape[self.axis];
        let added = self.npad.unwrap_or((len as f64 * (SQRT_2 - 1.0) / 2.0).ceil() as usize);
        let description =
            resizing(Description::map(input).same_units(input).keeping(input.dtype), self.axis, len + 2 * added)
                .sampled(input, self.axis, -(added as f64), 1.0);
        Ok(match self.mode == Mode::Edge && self.constant_values != 0.0 {
            true => description.notice("`constant_values` has no effect with `mode: edge`"),
            false => description,
        })
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        let (axis, constant) = (self.axis, (self.mode == Mode::Constant).then_some(self.constant_values));
        Ok(Role::map(move |input, output| {
            with_element!(input.place.dtype, T => pad(axis, constant.map(T::from_f32), input.view()?, output.view()?));
            Ok(())
        }))
    }
}

fn pad<T: Element>(axis: usize, constant: Option<T>, input: ArrayView3<'_, T>, mut output: ArrayViewMut3<'_, T>) {
    let len = input.len_of(Axis(axis));
    let added = (output.len_of(Axis(axis)) - len) / 2;
    Zip::indexed(output.rows_mut()).par_for_each(|(angle, row), mut output| {
        if axis == 2 {
            let line = input.slice(s![angle, row, ..]);
            output.slice_mut(s![..added]).fill(constant.unwrap_or(line[0]));
            output.slice_mut(s![added..added + len]).assign(&line);
            return output.slice_mut(s![added + len..]).fill(constant.unwrap_or(line[len - 1]));
        }
        let mut source = [angle, row];
        let inside = (added..added + len).contains(&source[axis]);
        source[axis] = source[axis].saturating_sub(added).min(len - 1);
        match constant {
            Some(constant) if !inside => output.fill(constant),
            _ => output.assign(&input.slice(s![source[0], source[1], ..])),
        }
    });
}
