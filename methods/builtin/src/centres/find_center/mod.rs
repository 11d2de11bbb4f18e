//! Finding the axis without being told anything.

mod evidence;
mod input;
mod opposites;

use httomo_api::*;
use httomo_kernels::centre::Mirror;
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

use self::evidence::{Axis, Evidence};
use self::input::Input;
pub use self::input::LEAST_COUNTS;
use self::opposites::Opposites;
use crate::centres::finder::announce;
use crate::convention::{self, STEEPEST_TILT, middle_row};
use crate::reconstruction::check_angles;
use crate::reconstruction::reconstruct::{is_half_acquisition, unfinished_half_acquisition};
use crate::turn::is_full_turn;

/// The most rows that are compared.
const ROWS: usize = 32;
/// Pure noise seldom comes above this confidence.
const SURE: f64 = 0.5;
/// A tilt is worth a warning if it moves the axis by this many columns in the outermost rows.
const HARMFUL_SHIFT: f64 = 1.0;

/// Finds the rotation axis anywhere on the detector, over a half turn, a full turn or a half acquisition.
///
/// It looks for the line about which opposite views mirror each other, in up to 32 rows from top to
/// bottom. It takes counts, transmission or attenuation. It publishes `cor`, the axis's column half
/// way down the preview; `tilt`, in degrees up to 5, which is 0 if too few rows show it; and
/// `confidence`, from 0 to 1, the share by which the best column beats the next. Below 0.5 it warns.
#[derive(Deserialize, JsonSchema)]
pub struct FindCenter {}

fn rows(scan: &Scan) -> Region {
    let count = ROWS.min(scan.shape[1]);
    Region::new(Pattern::Sinogram, (0..count).map(|index| (2 * index + 1) * scan.shape[1] / (2 * count)))
}

fn opposites(scan: &Scan) -> Result<Opposites> {
    check_angles(scan)?;
    Opposites::new(&scan.angles, rows(scan).slices.len(), scan.shape[2])
}

impl Method for FindCenter {
    fn info() -> Info {
        Info::new("find_center", convention::MODULES).finds_centre().side_outputs(&["cor", "tilt", "confidence"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (rows, opposites, columns) = (rows(input), opposites(input)?, input.shape[2]);
        let (count, line) = (rows.slices.len(), columns * size_of::<f32>());
        let gathered = opposites.views.slices.len() * count * line;
        let search =
            Evidence::bytes(count, opposites.scales.len(), columns) + Mirror::bytes(columns, 2 * opposites.pairs());
        let memory = Memory::fixed(gathered + gathered.max(search) + 3 * count * line)
            + Memory::per_thread(Input::bytes_per_thread(count, columns));
        // The dearest answers: a half acquisition about the very edge, and the steepest tilt.
        let centre = if is_full_turn(&input.angles) { 0.0 } else { (columns - 1) as f64 / 2.0 };
        let stand_ins = [("cor", centre), ("tilt", STEEPEST_TILT), ("confidence", 1.0)];
        let stand_ins = stand_ins.map(|(name, value)| (name.into(), value.into())).into();
        Ok(Description::measure(input, Some(rows), stand_ins).any_cut(|_| memory))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (scan, rows, opposites) = (context.scan.clone(), rows(context.scan), opposites(context.scan)?);
        let (input, columns) = (Input::new(&context, &rows), scan.shape[2]);
        Ok(Role::gather_lines(&context, rows.clone(), opposites.views.clone(), move |values, report| {
            let mirrors: Vec<Mirror> =
                opposites.scales.iter().map(|scale| Mirror { columns, sigma: scale.sigma }).collect();
            let (values, mut evidence) = (input.clean(values), Evidence::new(mirrors.clone(), opposites.pairs()));
            for (&row, views) in rows.slices.iter().zip(values.axis_iter(ndarray::Axis(1))) {
                let agreements = opposites.scales.iter().zip(&mirrors).map(|(scale, mirror)| {
                    let [one, other] = opposites.lines(scale, views);
                    mirror.agreement(Level::new(), one.view(), other.view())
                });
                evidence.add(row as f64 - middle_row(&scan), agreements.collect());
            }
            Ok(publish(&evidence.axis(), &scan, report))
        }))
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
    tilt.abs().to_radians().tan() * middle_row(scan)
}

fn publish(axis: &Axis, scan: &Scan, report: &dyn Report) -> SideOutputs {
    let rounded = |value: f64, parts: f64| (value * parts).round() / parts + 0.0;
    let (centre, confidence) = (rounded(axis.centre, 100.0), rounded(axis.confidence, 100.0));
    let (mut found, tilt) = (announce(centre, report), rounded(axis.tilt.unwrap_or(0.0), 1000.0));
    let tilted = axis.tilt.map_or("the rows do not show a tilt".into(), |_| format!("the axis is tilted by {tilt}°"));
    report.say(Importance::Info, &format!("The confidence in it is {confidence} of 1, and {tilted}"));
    if !is_sure(confidence) {
        let warning = format!(
            "the centre {centre} is unsure, with a confidence of {confidence}. Look at the slices, and sweep the \
             reconstruction's `center` if edges are doubled or drawn out into arcs"
        );
        report.say(Importance::Warning, &warning);
    } else if is_harmful_tilt(scan, tilt) {
        let shift = outermost_shift(scan, tilt);
        let warning = format!(
            "the tilt of {tilt}° puts the axis {shift:.1} columns off in the first and last rows, unless `correct_tilt` follows"
        );
        report.say(Importance::Warning, &warning);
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
