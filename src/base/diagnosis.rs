//! What the health check has found in a scan, and what was done about it. docs/run-folder.md has the format.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use httomo_api::Importance;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Diagnosis {
    pub values: Values,
    pub has_flats: bool,
    /// How many columns at the left and at the right are air in all views, up to about a twentieth of the width.
    pub air_columns: [usize; 2],
    /// The projections' exposure time over the flats', if the file gives both.
    pub exposure_ratio: Option<f64>,
    /// The standard deviation of a pixel's attenuation, as a share of the sample's, if the views show one.
    pub noise: Option<f64>,
    pub findings: Vec<Finding>,
    /// It only serves `init`, since noise can look the same.
    #[serde(skip)]
    pub shaking: Option<Shaking>,
}

/// How the sample's centre of mass departs from the path of a steady turn.
#[derive(Debug, Clone, Copy)]
pub struct Shaking {
    /// From one view to the next, as a standard deviation.
    pub pixels: f64,
    /// The correlation of its column with the scan's horizontal translation. It is 0 or NaN if that does not change.
    pub with_motor: f64,
}

/// What the values of the projections are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Values {
    Counts,
    Transmission,
    Attenuation,
    /// Higher where the sample is, but too large for attenuation.
    BrightSample,
    /// Lower where the sample is, and below zero.
    Negative,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    LitDarks,
    BlankDarks,
    /// Far darker or brighter than the rest.
    OddFlats,
    SampleInFlats,
    BlockedViews,
    BadPixels,
    DeadColumns,
    DeadRows,
    UnlitBorders,
    UnlitArea,
    DarksTooBright,
    /// The file gives the flats another exposure time.
    ExposureTimes,
    /// The air does not read as the flats do.
    AirLevel,
    UnsteadyBeam,
    /// The beam is unsteady or unlike the flats', and the monitor accounts for that.
    MonitoredBeam,
    SampleJumped,
    NoAir,
    KindOfValues,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Fault,
    /// A sentence without its full stop.
    pub description: String,
    /// What was done, or what the user can do.
    pub action: String,
    pub is_remedied: bool,
    pub is_warning: bool,
    /// As stored, like the loader's `skip_frames`.
    pub frames: Vec<Span>,
    /// On the detector, like the loader's `preview`. Of single pixels, only the first are listed.
    pub areas: Vec<Area>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub stop: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Area {
    pub rows: Span,
    pub columns: Span,
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, stop: range.end }
    }
}

impl Diagnosis {
    pub fn has(&self, kind: Fault) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    /// A sentence on the values and the edges, without its full stop.
    pub fn summary(&self) -> String {
        let values = match self.values {
            Values::Counts if self.has_flats => "counts",
            Values::Counts => "counts without flats",
            Values::Transmission => "transmission",
            Values::Attenuation => "attenuation",
            Values::BrightSample => "bright where the sample is",
            Values::Negative => "negative where the sample is",
        };
        let air = match self.air_columns.map(|columns| columns > 0) {
            [true, true] => "both edges are",
            [true, false] => "only the left edge is",
            [false, true] => "only the right edge is",
            [false, false] => "neither edge is",
        };
        format!("The values are {values}, and {air} air")
    }

    /// The lines to log.
    pub fn notes(&self) -> impl Iterator<Item = (Importance, String)> {
        let note = |finding: &Finding| {
            (if finding.is_warning { Importance::Warning } else { Importance::Info }, finding.to_string())
        };
        [(Importance::Info, self.summary())].into_iter().chain(self.findings.iter().map(note))
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.description, self.action)
    }
}
