//! A position that a step has measured carries its pixel grid, and is converted for each step that uses it.

use httomo_api::{Grid, Position, Scan, SideOutputs, Stitch};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pipeline::{Argument, Findings, Step};

/// Where the grid stands among a measure's side outputs. No method's own has such a name.
const KEY: &str = "/grid";
/// Stitching may put the axis this many columns from where it was measured, by rounding the overlap.
const ROUNDING: f64 = 1.5;

/// What the positions among some side outputs refer to.
#[derive(Serialize, Deserialize)]
struct Measured {
    grid: Grid,
    columns: usize,
    positions: Vec<(String, Position)>,
    /// A stand-in's tilt is the steepest that a step accepts, on any grid.
    is_stand_in: bool,
}

/// Adds the grid to the side outputs of a step that has measured `input`.
pub fn add_grid(found: &mut SideOutputs, step: &Step, input: &Scan, is_stand_in: bool) {
    if let (Some(grid), false) = (input.grid, step.info.positions.is_empty()) {
        let positions = step.info.positions.iter().map(|&(name, position)| (name.to_owned(), position)).collect();
        let measured = Measured { grid, columns: input.shape[2], positions, is_stand_in };
        found.extend(serde_json::to_value(measured).ok().map(|measured| (KEY.to_owned(), measured)));
    }
}

/// The side outputs that a step refers to, as they are to be read on its input.
#[derive(Clone, Default)]
pub struct Referred {
    pub findings: Findings,
    /// For the user: each position that has changed, and each that may be wrong.
    pub changes: Vec<String>,
    pub doubts: Vec<String>,
    /// The doubts that only the measured values raise, and no stand-in.
    pub late_doubts: Vec<String>,
}

impl Referred {
    pub fn by(step: &Step, input: &Scan, findings: &Findings) -> Self {
        let mut referred = Self::default();
        for (parameter, argument) in &step.arguments {
            let Argument::Reference { id, output, .. } = argument else { continue };
            let Some((found, value)) = findings.get(id).and_then(|found| Some((found, found.get(output)?))) else {
                continue;
            };
            let moved =
                referred.convert(step, parameter, input, found, output).filter(|&moved| Some(moved) != value.as_f64());
            if let Some(moved) = moved {
                referred
                    .changes
                    .push(format!("{}: the measured {output} of {value} is {moved} here", step.name.method));
            }
            let value = moved.map_or_else(|| value.clone(), Value::from);
            referred.findings.entry(id.clone()).or_default().insert(output.clone(), value);
        }
        referred
    }

    /// The value of `output` on a step's input, if it is a position that has to be converted.
    fn convert(
        &mut self,
        step: &Step,
        parameter: &str,
        input: &Scan,
        found: &SideOutputs,
        output: &str,
    ) -> Option<f64> {
        let (measured, grid) = (Measured::deserialize(found.get(KEY)?).ok()?, input.grid?);
        let &(_, position) = measured.positions.iter().find(|(name, _)| name == output)?;
        if grid.id != measured.grid.id {
            self.doubts.push(format!(
                "`{parameter}` was measured before a step that moves the columns in a way that it cannot follow, so the \
                 centre may be wrong; put the centre finder after that step"
            ));
            return None;
        }
        let is_left = found.get("side").is_some_and(|side| side == "left");
        let (value, change) = (found[output].as_f64()?, Change { measured, grid, columns: input.shape[2], is_left });
        let by_overlap = found.get("overlap").and_then(Value::as_f64).map(|overlap| change.axis_of_overlap(overlap));
        let axis = if position == Position::Axis { Some(value) } else { by_overlap };
        if axis.is_some_and(|axis| change.is_stitched_elsewhere(axis)) {
            let doubt =
                "the halves were stitched about another axis than the measured centre; check the overlap and the side";
            self.late_doubts.push(doubt.to_owned());
        }
        let converted = match position {
            Position::StitchedAxis if !step.info.takes_true_axis => self.as_in_httomo(&change, value, axis?)?,
            Position::StitchedAxis => change.axis(axis?),
            _ if change.is_none() => return None,
            Position::Axis => change.axis(value),
            Position::Overlap => change.overlap_of_axis(change.axis(axis?)),
            Position::Tilt => change.tilt(value),
        };
        // Rounding drops what the arithmetic has added.
        Some((converted * 1e6).round() / 1e6).filter(|converted| converted.is_finite())
    }

    /// What HTTomo's own reconstructions get for the `value` of a [`Position::StitchedAxis`], unless it is that value.
    fn as_in_httomo(&mut self, change: &Change, value: f64, axis: f64) -> Option<f64> {
        let Some(stitch) = change.stitch() else {
            self.doubts.push("the centre is that of stitched data, but no `sino_360_to_180` comes before it".into());
            return None;
        };
        let is_httomos_chain = stitch.is_last_change
            && change.grid.steps == change.measured.grid.steps
            && change.columns <= 2 * change.measured.columns;
        let stitched = change.axis(axis);
        if is_httomos_chain && !change.measured.is_stand_in && (stitched - value).abs() > ROUNDING {
            self.late_doubts.push(format!(
                "as in HTTomo the centre is {value}, but this stitching has put the axis on column {stitched}"
            ));
        }
        (!is_httomos_chain).then_some(stitched)
    }
}

/// From the grid of a measure to that of a later step.
struct Change {
    measured: Measured,
    grid: Grid,
    columns: usize,
    /// Whether the axis of a half acquisition is near the left edge.
    is_left: bool,
}

impl Change {
    fn is_none(&self) -> bool {
        self.grid == self.measured.grid && self.columns == self.measured.columns
    }

    /// The stitching that has come between them, which puts the axis in a place of its own.
    fn stitch(&self) -> Option<Stitch> {
        self.grid.stitch.filter(|stitch| self.measured.grid.stitch.is_none_or(|earlier| earlier.axis != stitch.axis))
    }

    fn axis(&self, axis: f64) -> f64 {
        self.grid.column(self.stitch().map_or(self.measured.grid.place(axis), |stitch| stitch.axis))
    }

    fn is_stitched_elsewhere(&self, axis: f64) -> bool {
        let distance = |stitch: Stitch| (stitch.axis - self.measured.grid.place(axis)).abs() / self.grid.steps[1];
        !self.measured.is_stand_in && self.stitch().is_some_and(|stitch| distance(stitch) > ROUNDING)
    }

    fn tilt(&self, tilt: f64) -> f64 {
        let [down, across] = [0, 1].map(|axis| self.grid.steps[axis] / self.measured.grid.steps[axis]);
        if self.measured.is_stand_in { tilt } else { (tilt.to_radians().tan() * down / across).atan().to_degrees() }
    }

    /// On the grid of the measure.
    fn axis_of_overlap(&self, overlap: f64) -> f64 {
        if self.is_left { (overlap - 1.0) / 2.0 } else { self.measured.columns as f64 - (overlap + 1.0) / 2.0 }
    }

    /// On the later grid.
    fn overlap_of_axis(&self, axis: f64) -> f64 {
        if self.is_left { 2.0 * axis + 1.0 } else { 2.0 * (self.columns as f64 - axis) - 1.0 }
    }
}
