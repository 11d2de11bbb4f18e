//! Finding the axis without being told anything.

mod asymmetry;
mod evidence;
mod focus;
mod images;
mod input;
mod opposites;
mod picks;
mod reflection;
mod search;

use httomo_api::*;
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use self::evidence::compare_rows;
use self::focus::Focus;
use self::input::Input;
pub use self::input::LEAST_COUNTS;
pub(super) use self::opposites::Opposites;
use self::picks::Gather;
use self::search::{Found, Search};
use crate::centres::finder::announce;
use crate::convention::{self, STEEPEST_TILT, middle_row};
use crate::reconstruction::reconstruct::{is_half_acquisition, unfinished_half_acquisition};
use crate::turn::is_full_turn;

/// Pure noise seldom comes above this confidence.
const SURE: f64 = 0.5;
/// A tilt is worth a warning if it moves the axis by this many columns in the outermost rows.
const HARMFUL_SHIFT: f64 = 1.0;

/// Finds the rotation axis anywhere on the detector, over a half turn, a full turn or a half acquisition.
///
/// It looks for the line about which opposite views mirror each other, first in up to 32 rows from top to
/// bottom and then in whole images. It takes counts, transmission or attenuation. It publishes `cor`, the axis's column
/// half way down the preview; `tilt`, in degrees up to 10, which is 0 if the views do not show it; and
/// `confidence`, from 0 to 1, the share by which the best column beats the next. Below 0.5 it warns. If the views are
/// not mirror images even about the best line, the confidence is below that, and the warning names the likely cause.
#[derive(Deserialize, JsonSchema)]
pub struct FindCenter {
    /// For a full turn of laminography, after `flat_field`. It then looks for the centre and the signed
    /// `laminography_angle`, from 2° to 66°, that bring the most detail into focus. Otherwise that angle is published as 0.
    #[schemars(extend("default" = false))]
    laminography: bool,
}

impl Method for FindCenter {
    fn info() -> Info {
        Info::new("find_center", convention::MODULES)
            .angles(Use::Required)
            .fields(Use::Optional)
            .minds_quantity()
            .finds_centre()
            .side_outputs(&["cor", "tilt", "confidence", "laminography_angle"])
            .positions(&[("cor", Position::Axis), ("tilt", Position::Tilt)])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if self.laminography {
            return Ok(Focus::new(input)?.describe(input));
        }
        let search = Search::new(input)?;
        // The dearest answers: a half acquisition about the very edge, and the steepest tilt.
        let centre = if is_full_turn(&input.angles) { 0.0 } else { (input.shape[2] - 1) as f64 / 2.0 };
        let stand_ins = [("cor", centre), ("tilt", STEEPEST_TILT), ("confidence", 1.0), ("laminography_angle", 0.0)];
        let stand_ins = stand_ins.map(|(name, value)| (name.into(), value.into())).into();
        let memory = search.memory();
        Ok(Description::measure(input, Some(search.region), stand_ins).any_cut(|_| memory))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        if self.laminography {
            return Ok(Focus::new(context.scan)?.role());
        }
        let (scan, search) = (context.scan.clone(), Search::new(context.scan)?);
        let (picks, region) = (search.picks.clone(), search.region.clone());
        let inputs = picks.each_ref().map(|picks| Input::new(&context, picks));
        let solve = move |[rows, images]: [_; 2], report: &dyn Report| {
            let found = search.run(inputs[0].attenuation(rows), inputs[1].attenuation(images), &scan);
            Ok(publish(&found, &scan, report))
        };
        Ok(Role::Measure(Box::new(Gather { picks, region, pattern: context.pattern, solve })))
    }
}

/// Whether a confidence is enough to go without a warning.
pub fn is_sure(confidence: f64) -> bool {
    confidence >= SURE
}

/// Whether a tilt in degrees would blur the first and last slices.
pub fn is_harmful_tilt(scan: &Scan, tilt: f64) -> bool {
    outermost_shift(scan, tilt) > HARMFUL_SHIFT
}

fn outermost_shift(scan: &Scan, tilt: f64) -> f64 {
    tilt.abs().to_radians().tan() * middle_row(scan).max((scan.shape[1] - 1) as f64 - middle_row(scan))
}

fn publish(axis: &Found, scan: &Scan, report: &dyn Report) -> SideOutputs {
    let rounded = |value: f64, parts: f64| (value * parts).round() / parts + 0.0;
    let (centre, confidence) = (rounded(axis.centre, 100.0), rounded(axis.confidence, 100.0));
    let is_too_steep = axis.tilt.is_some_and(|tilt| tilt.abs() > STEEPEST_TILT);
    let tilt = rounded(axis.tilt.filter(|_| !is_too_steep).unwrap_or(0.0), 1000.0);
    let tilted = match axis.tilt {
        None => "the views do not show a tilt".into(),
        Some(_) if is_too_steep => "the tilt is out of range".into(),
        Some(_) => format!("the axis is tilted by {tilt}°"),
    };
    let mut found = announce(centre, report);
    found.insert("laminography_angle".into(), 0.0.into());
    report.say(Importance::Info, &format!("The confidence in it is {confidence} of 1, and {tilted}"));
    if let Some(excess) = axis.excess {
        report.say(
            Importance::Debug,
            &format!("Beyond the noise, {:.1}% of opposite views does not match", 100.0 * excess),
        );
    }
    if let Some(asymmetry) = &axis.asymmetry {
        let warning = format!(
            "opposite views do not mirror each other about any upright or tilted axis: {:.0}% of their detail differs, \
             beyond the noise. {}. The centre {centre} and the volume are probably wrong",
            100.0 * asymmetry.excess.min(1.0),
            asymmetry.cause.advice()
        );
        report.say(Importance::Warning, &warning);
    } else if is_too_steep {
        let warning = format!(
            "the axis is tilted beyond the {STEEPEST_TILT}° that `correct_tilt` can straighten, so the published `tilt` is \
             0, and slices away from the middle will be wrong. Turn the projections beforehand"
        );
        report.say(Importance::Warning, &warning);
    } else if !is_sure(confidence) {
        let warning = format!(
            "the centre {centre} is unsure, with a confidence of {confidence}. Look at the slices, and sweep the \
             reconstruction's `center` if edges are doubled or drawn out into arcs"
        );
        report.say(Importance::Warning, &warning);
    } else if is_harmful_tilt(scan, tilt) {
        let shift = outermost_shift(scan, tilt);
        let warning = format!(
            "the tilt of {tilt}° puts the axis {shift:.1} columns off in the first and last rows; add `correct_tilt`"
        );
        report.warn_unless_used("tilt", &warning);
    }
    if is_half_acquisition(scan, centre) {
        report.say(Importance::Info, "The scan is a half acquisition");
    }
    if let Some(gap) = unfinished_half_acquisition(scan, centre) {
        let warning = format!(
            "the axis is far from the middle, but the angles fall {gap:.0}° short of a full turn. What lies further \
             from the axis than the nearer edge of the detector will have streaks and untrue grey levels"
        );
        report.say(Importance::Warning, &warning);
    }
    let points: Vec<[f64; 2]> =
        axis.curve.iter().enumerate().map(|(place, &score)| [place as f64 / 2.0, score]).collect();
    report.curve(["column of the axis", "agreement of opposite views"], &points, centre);
    found.extend([("tilt".into(), tilt.into()), ("confidence".into(), confidence.into())]);
    found
}
