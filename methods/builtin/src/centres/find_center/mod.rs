//! Finding the axis without being told anything.

mod asymmetry;
mod evidence;
mod focus;
mod images;
mod input;
mod opposites;
mod picks;
mod rebinned;
mod reflection;
mod search;

use httomo_api::*;
use ndarray::{ArrayView2, Axis};
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use self::evidence::compare_rows;
use self::focus::Focus;
use self::input::Input;
pub use self::input::LEAST_COUNTS;
pub(super) use self::opposites::Opposites;
use self::picks::Gather;
use self::rebinned::{Fan, Turn};
use self::search::{Found, Search};
use crate::centres::finder::announce;
use crate::convention::{self, STEEPEST_TILT, middle_row};
use crate::reconstruction::reconstruct::{Beam, Reconstruct, Setup, is_half_acquisition, unfinished_half_acquisition};
use crate::reconstruction::sketch::one_row;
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
///
/// It follows the cone beam or the helix of the `reconstruct` after it, in five rows, and then finds no tilt.
#[derive(Deserialize, JsonSchema)]
pub struct FindCenter {
    /// For a full turn of laminography, after `flat_field`. It then looks for the centre and the signed
    /// `laminography_angle`, from 2° to 66°, that bring the most detail into focus. Otherwise that angle is published as 0.
    #[schemars(extend("default" = false))]
    laminography: bool,
    /// As in `reconstruct`. Null takes the value of the `reconstruct` after it, as do the parameters below. Of a sweep,
    /// that is the middle value.
    beam: Option<Beam>,
    /// For a cone beam: from the source to the axis.
    #[schemars(extend("exclusiveMinimum" = 0, "x-unit" = "m"))]
    source_distance: Option<f64>,
    /// For a cone beam: from the axis to the detector.
    #[schemars(range(min = 0), extend("x-unit" = "m"))]
    distance: Option<f64>,
    /// For a cone beam: the row that is level with the source.
    #[schemars(range(min = -1e6, max = 1e6), extend("x-unit" = "pixels"))]
    center_row: Option<f64>,
    /// Whether to follow the scan's vertical translation. The step must then come after `flat_field`.
    helical: Option<bool>,
    /// For a cone beam and a helix: the width of a pixel at the sample.
    #[schemars(extend("exclusiveMinimum" = 0, "x-unit" = "µm"))]
    pixel_size: Option<f64>,
}

/// How the axis is looked for.
enum Way {
    Parallel(Search),
    Laminography(Focus),
    Cone(Fan),
    Helix(Turn),
}

impl FindCenter {
    fn way(&self, scan: &Scan) -> Result<Way> {
        let Self { source_distance, distance, center_row, .. } = *self;
        let (beam, helical) = (self.beam.unwrap_or_default(), self.helical.unwrap_or_default());
        let setup = Setup { beam, source_distance, distance, center_row, helical, ..Setup::default() };
        let geometry = Reconstruct::of_setup(setup, self.pixel_size);
        match (self.laminography, beam, helical) {
            (false, Beam::Parallel, false) => Search::new(scan).map(Way::Parallel),
            (true, Beam::Parallel, false) => Focus::new(scan).map(Way::Laminography),
            (false, Beam::Cone, false) => Fan::new(scan, geometry.source(scan)?).map(Way::Cone),
            (false, Beam::Parallel, true) => Turn::new(scan, &geometry.lifts(scan)?).map(Way::Helix),
            _ => Err(Error::new("`laminography`, `helical` and a cone `beam` cannot be combined")),
        }
    }
}

/// The dearest answers: the steepest tilt, and in a full turn a half acquisition about the `lowest` centre.
fn stand_ins(scan: &Scan, is_full_turn: bool, lowest: f64) -> SideOutputs {
    let middle = (scan.shape[2] - 1) as f64 / 2.0;
    let centre = if is_full_turn { lowest.clamp(0.0, middle) } else { middle };
    let stand_ins = [("cor", centre), ("tilt", STEEPEST_TILT), ("confidence", 1.0), ("laminography_angle", 0.0)];
    stand_ins.map(|(name, value)| (name.into(), value.into())).into()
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
            .follows(&["beam", "source_distance", "distance", "center_row", "helical", "pixel_size"])
            .turning_examples(&[
                r#"{"laminography": true}"#,
                r#"{"beam": "cone", "source_distance": 3e-4}"#,
                r#"{"helical": true}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let description = match self.way(input)? {
            Way::Parallel(search) => {
                let (memory, stand_ins) = (search.memory(), stand_ins(input, is_full_turn(&input.angles), 0.0));
                Description::measure(input, Some(search.region), stand_ins).any_cut(|_| memory)
            }
            Way::Laminography(focus) => focus.describe(input),
            Way::Cone(fan) => fan.describe(input),
            Way::Helix(turn) => turn.describe(input),
        };
        let of_cone =
            [("source_distance", self.source_distance), ("distance", self.distance), ("center_row", self.center_row)];
        let idle = of_cone.into_iter().filter(|(_, value)| value.is_some() && self.beam != Some(Beam::Cone));
        Ok(idle
            .map(|(name, _)| format!("`{name}` has no effect with this `beam`"))
            .fold(description, Description::notice))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let scan = context.scan.clone();
        let search = match self.way(&scan)? {
            Way::Parallel(search) => search,
            Way::Laminography(focus) => return Ok(focus.role()),
            Way::Cone(fan) => return Ok(fan.role(&context)),
            Way::Helix(turn) => return Ok(turn.role(&scan)),
        };
        let (picks, region) = (search.picks.clone(), search.region.clone());
        let inputs = picks.each_ref().map(|picks| Input::new(&context, picks));
        let solve = move |[rows, images]: [_; 2], report: &dyn Report| {
            let found = search.run(inputs[0].attenuation(rows), inputs[1].attenuation(images), &scan);
            Ok(publish(&found, &scan, report))
        };
        Ok(Role::Measure(Box::new(Gather { picks, region, pattern: context.pattern, solve })))
    }
}

/// The column of the axis in one sinogram of attenuation, if that shows it surely.
pub fn sketch_centre(sinogram: ArrayView2<'_, f32>, angles: &[f64]) -> Option<f64> {
    let scan = one_row(angles, sinogram.ncols());
    let found = Search::new(&scan).ok()?.run_on(|view| sinogram.select(Axis(0), &[view]), &scan);
    is_sure(found.confidence).then_some(found.centre)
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
