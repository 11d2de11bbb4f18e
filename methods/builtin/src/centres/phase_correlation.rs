//! The axis from two opposite projections.

use std::f64::consts::PI;

use httomo_api::*;
use httomo_kernels::centre::{Registration, shift_lines};
use httomo_kernels::simd::Level;
use ndarray::s;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{cross_check, finder};
use crate::geometry::expect_turn;

const FINEST_TOLERANCE: f64 = 0.01;
/// The most rows on which the answer is checked.
const CHECKED_ROWS: usize = 16;

/// Finds the rotation axis of a half turn from its first and last projections, and publishes it as `cor`.
///
/// The last projection is mirrored and aligned with the first by phase correlation. That reaches a
/// quarter of the detector's width to each side of the guess, and warns at the edge of this range. It also
/// warns if the two projections mirror each other about another column.
#[derive(Deserialize, JsonSchema)]
pub struct FindCenterPc {
    /// Always the first projection.
    #[serde(rename = "proj1")]
    #[schemars(extend("default" = "auto"))]
    _first: Auto,
    /// Always the last projection.
    #[serde(rename = "proj2")]
    #[schemars(extend("default" = "auto"))]
    _last: Auto,
    /// The precision of the alignment, kept between 0.01 and 1. That of the centre is half of it.
    #[schemars(extend("default" = 0.5, "exclusiveMinimum" = 0, "x-unit" = "columns"))]
    tol: f64,
    /// A guess at the centre. Null is the middle of the detector.
    #[schemars(extend("x-unit" = "columns"))]
    rotc_guess: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Auto {
    Auto,
}

impl FindCenterPc {
    fn registration(&self) -> Registration {
        Registration { spacing: self.tol.clamp(FINEST_TOLERANCE, 1.0) }
    }
}

fn ends(scan: &Scan) -> Region {
    Region::new(Pattern::Projection, [0, scan.shape[0] - 1])
}

impl Method for FindCenterPc {
    fn info() -> Info {
        Info::new("find_center_pc", &["httomolibgpu.recon.rotation", "tomopy.recon.rotation"])
            .angles(Use::Optional)
            .finds_centre()
            .needs_correction()
            .pattern(Pattern::Projection)
            .side_outputs(&["cor"])
            .cites("Guizar-Sicairos, Thurman and Fienup, Optics Letters 33, 156 (2008)")
            .examples(&["{}", r#"{"tol": 0.05, "rotc_guess": 75.2}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [angles, rows, columns] = input.shape;
        if angles < 2 {
            return Err(Error::new("it needs two opposite projections, but the data has one"));
        }
        finder::check_on_detector("rotc_guess", self.rotc_guess, input)?;
        let (shared, per_thread) = self.registration().bytes([rows, columns]);
        let checked = rows.min(CHECKED_ROWS);
        let shared =
            shared.max(cross_check::bytes(&[0.0, PI], checked, columns)) + 2 * checked * columns * size_of::<f32>();
        let memory = Memory { fixed: shared + ends(input).gathered_bytes(input), per_thread, per_slice: 0 };
        let description =
            expect_turn(finder::describe(input, ends(input), finder::stand_in(input), memory), input, 180.0);
        Ok(match self.registration().spacing {
            spacing if spacing == self.tol => description,
            spacing => description.notice(format!("`tol` is out of the search's range, so {spacing} is used")),
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (registration, columns) = (self.registration(), context.scan.shape[2]);
        let middle = (columns - 1) as f64 / 2.0;
        let guess = self.rotc_guess.unwrap_or(middle);
        Ok(Role::gather(&context, ends(context.scan), move |mut pair, report| {
            finder::zero_non_finite(&mut pair);
            let checked = pair.slice(s![.., ..;pair.dim().1.div_ceil(CHECKED_ROWS), ..]).to_owned();
            for image in pair.outer_iter_mut() {
                if image.iter().all(|&value| value == image[[0, 0]]) {
                    return Err(Error::new("the first or the last projection is blank; use `find_center_vo`"));
                }
                if guess != middle {
                    shift_lines(Level::new(), image, guess - middle);
                }
            }
            let [_, shift] = registration.shift(pair.slice(s![0, .., ..]), pair.slice(s![1, .., ..;-1]));
            let (centre, advice) = (finder::tidy(guess + shift / 2.0), "give a nearer `rotc_guess`");
            let found = finder::announce(centre, report);
            if shift.abs() >= middle - 1.0 {
                finder::warn_of_edge(advice, report);
            } else {
                cross_check::warn_if_poor(checked.view(), &[0.0, PI], centre, advice, report);
            }
            Ok(found)
        }))
    }
}
