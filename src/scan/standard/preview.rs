//! The `preview` parameter.

use std::ops::Range;

use httomo_api::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scan::Notes;

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct Preview {
    /// Frames as stored, darks and flats included. The projections among them are loaded.
    pub angles: Option<Bounds>,
    /// Detector rows, or `mid` for the two or three in the middle.
    pub detector_y: Option<Extent>,
    /// Detector columns, or `mid` for the two or three in the middle.
    pub detector_x: Option<Extent>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Extent {
    Middle(Middle),
    Bounds(Bounds),
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub enum Middle {
    #[serde(rename = "mid")]
    Mid,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct Bounds {
    /// The first index.
    start: Option<Bound>,
    /// The index after the last.
    stop: Option<Bound>,
    /// Added to `start`.
    start_offset: Option<i64>,
    /// Added to `stop`.
    stop_offset: Option<i64>,
    /// Has no effect, as in HTTomo.
    step: Option<i64>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Bound {
    Index(usize),
    Word(Landmark),
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Landmark {
    Begin,
    Mid,
    End,
}

/// HTTomo's idea of the middle of an axis.
fn middle(len: usize) -> Range<usize> {
    if len <= 3 { 0..len } else { len / 2 + len % 2 - 2..len / 2 + 1 }
}

impl Extent {
    /// As [`Bounds::resolve`].
    pub fn resolve(
        extent: Option<Self>,
        parameter: &str,
        axis: (usize, &str),
        notes: &mut Notes,
    ) -> Result<Range<usize>> {
        match extent {
            None => Ok(0..axis.0),
            Some(Self::Middle(Middle::Mid)) => Ok(middle(axis.0)),
            Some(Self::Bounds(bounds)) => bounds.resolve(parameter, axis, notes),
        }
    }
}

impl Bounds {
    /// From `start` to just before `stop`.
    pub fn between(start: usize, stop: usize) -> Self {
        Self { start: Some(Bound::Index(start)), stop: Some(Bound::Index(stop)), ..Self::default() }
    }

    /// The indices that are meant on an axis of `len` `things`. There is at least one.
    pub fn resolve(self, parameter: &str, (len, things): (usize, &str), notes: &mut Notes) -> Result<Range<usize>> {
        if let Some(step) = self.step.filter(|&step| step != 1) {
            notes.warn(format!("{parameter}.step is {step} but has no effect; see `bin` and `skip_frames`"));
        }
        let mut edge = |key: &str, bound: Bound, offset: Option<i64>| {
            let index = match bound {
                Bound::Index(index) if index > len => {
                    let message = format!("{index} is past the end: the scan has {len} {things}");
                    return Err(Error::parameter(&format!("{parameter}.{key}"), message));
                }
                Bound::Index(index) => index,
                Bound::Word(Landmark::Begin) => 0,
                Bound::Word(Landmark::Mid) => middle(len).start.midpoint(middle(len).end),
                Bound::Word(Landmark::End) => len,
            };
            let moved = (index as i64).saturating_add(offset.unwrap_or(0));
            let kept = moved.clamp(0, len as i64);
            if kept != moved {
                notes.warn(format!(
                    "{parameter}.{key}_offset leads to {moved}, outside the {len} {things}; using {kept}"
                ));
            }
            Ok(kept as usize)
        };
        let start = edge("start", self.start.unwrap_or(Bound::Index(0)), self.start_offset)?;
        let stop = edge("stop", self.stop.unwrap_or(Bound::Index(len)), self.stop_offset)?;
        if stop <= start {
            let message = format!("start {start} and stop {stop} select no {things}; stop must be above start");
            return Err(Error::parameter(parameter, message));
        }
        Ok(start..stop)
    }
}
