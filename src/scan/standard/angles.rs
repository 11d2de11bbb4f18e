//! Rotation angles: their units, and which frame each belongs to.

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::path::PathBuf;

use httomo_api::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scan::Notes;
use crate::scan::layout::AngleList;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum RotationAngles {
    Auto(Auto),
    Given(GivenAngles),
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub enum Auto {
    #[serde(rename = "auto")]
    Auto,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct GivenAngles {
    /// A dataset with an angle for each frame, or for each projection.
    pub data_path: Option<String>,
    /// A text file of such angles.
    pub file: Option<PathBuf>,
    /// Evenly spaced angles.
    pub user_defined: Option<EvenAngles>,
    /// The units of a dataset or a text file, in place of its own.
    #[schemars(extend("enum" = ["degrees", "radians", null]))]
    pub units: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct EvenAngles {
    /// The first, in degrees.
    start_angle: f64,
    /// The last, in degrees.
    stop_angle: f64,
    /// How many.
    #[schemars(range(min = 1, max = 16_777_216))]
    angles_total: usize,
}

impl EvenAngles {
    pub fn list(self) -> AngleList {
        AngleList::even("rotation_angles.user_defined", self.start_angle, self.stop_angle, self.angles_total)
    }
}

fn refusal(message: String) -> Error {
    Error::parameter("rotation_angles", message)
}

/// The angles of the `wanted` frames in radians. The list must match the length of one of `sets`,
/// which are ascending frames with what to call them.
pub fn radians(list: &AngleList, sets: &[(&[usize], &str)], wanted: &[usize], notes: &mut Notes) -> Result<Vec<f64>> {
    let AngleList { name, values, units } = list;
    let Some((set, _)) = sets.iter().find(|(set, _)| set.len() == values.len()) else {
        let is_new = |index: &usize| sets[..*index].iter().all(|(set, _)| set.len() != sets[*index].0.len());
        let count = |index: usize| format!("{} {}", sets[index].0.len(), sets[index].1);
        let counts: Vec<String> = (0..sets.len()).filter(is_new).map(count).collect();
        return Err(refusal(format!("{name} has {} angles, but there are {}", values.len(), counts.join(" and "))));
    };
    let angles: Vec<f64> = wanted.iter().map(|frame| values[set.partition_point(|other| other < frame)]).collect();
    if let Some((angle, frame)) = angles.iter().zip(wanted).find(|(angle, _)| !angle.is_finite()) {
        let doubt = if angle.is_nan() { ", or was never written" } else { "" };
        return Err(refusal(format!("the angle of frame {frame} in {name} is {angle}{doubt}")));
    }
    if angles.len() > 1 && span(&angles) == 0.0 {
        let angle = angles[0];
        return Err(refusal(format!("every projection has the angle {angle} in {name}. Give them as `user_defined`")));
    }
    if let Some(zeros) = unwritten_zeros(&angles) {
        let (extent, remedy) = match zeros.end == angles.len() {
            true => ("on".to_owned(), "preview.angles"),
            false => (format!("to {}", wanted[zeros.end - 1]), "skip_frames"),
        };
        return Err(refusal(format!(
            "the angles in {name} are all 0 from frame {} {extent}, as if they were never written. To leave those frames out, \
             set {remedy}",
            wanted[zeros.start]
        )));
    }
    let scale = match units.as_deref().map(str::to_lowercase).as_deref() {
        // A degree sign in Latin-1 is not UTF-8, and is read as U+FFFD.
        Some("deg" | "degs" | "degree" | "degrees" | "°" | "\u{fffd}") => PI / 180.0,
        Some("rad" | "rads" | "radian" | "radians") => 1.0,
        None | Some("") => {
            let span = span(values);
            if angles.len() > 1 && span < TAU + 0.1 {
                notes.warn(format!(
                    "The angles have no units and span only {span:.3}: taken as degrees. If not, set rotation_angles.units"
                ));
            } else {
                notes.tell("The angles have no units: taken as degrees");
            }
            PI / 180.0
        }
        Some(other) => return Err(refusal(format!("the angles in {name} are in '{other}', not degrees or radians"))),
    };
    let radians: Vec<f64> = angles.into_iter().map(|angle| angle * scale).collect();
    if let (Some(first), Some(last)) = (radians.first(), radians.last()) {
        notes.tell(format!("Angles from {:.3} to {:.3} degrees: {name}", first.to_degrees(), last.to_degrees()));
    }
    Ok(radians)
}

/// A run of zeros that a writer has left out. A scan may wait at 0 before it starts, return there for a few views, or
/// take several frames at each angle, so the run must outlast those.
fn unwritten_zeros(angles: &[f64]) -> Option<Range<usize>> {
    const MOST_RETURNS: usize = 3;
    let stops = || angles.chunk_by(|a, b| a == b);
    let waits = stops().enumerate().filter(|(index, stop)| *index == 0 || stop[0] != 0.0);
    let longest = waits.map(|(_, stop)| stop.len()).max()?;
    let mut places = stops().scan(0, |end, stop| Some(std::mem::replace(end, *end + stop.len())..*end));
    places.find(|place| place.len() > MOST_RETURNS * longest)
}

fn span(angles: &[f64]) -> f64 {
    angles.iter().copied().fold(f64::MIN, f64::max) - angles.iter().copied().fold(f64::MAX, f64::min)
}
