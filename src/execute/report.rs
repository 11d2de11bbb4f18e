//! What a measure says, draws and plots while it finishes.

use std::path::Path;
use std::sync::OnceLock;

use httomo_api::{Error, Importance, Position, Report, Result, Role, SideOutputs};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::events::Events;
use crate::base::paths::is_plain_name;
use crate::output::{ImageFormat, write_image};
use crate::pipeline::Step;

/// Where a curve stands among side outputs. No method's own has such a name.
const CURVE: &str = "/curve";
/// Two for each pixel of the report's chart.
const MOST_POINTS: usize = 1024;
const LONGEST_LIST: usize = 16;
/// An axis that is this many columns off spoils a slice.
const HARMFUL_COLUMNS: f64 = 1.0;

/// See [`Report::curve`].
#[derive(Serialize, Deserialize)]
pub struct Curve {
    pub axes: [String; 2],
    pub points: Vec<[f64; 2]>,
    pub chosen: f64,
}

impl Curve {
    /// The points of a side output that is too long a list of numbers to be read.
    pub fn of_list(value: &Value) -> Option<Vec<[f64; 2]>> {
        let list = value.as_array().filter(|list| list.len() > LONGEST_LIST)?;
        let points = list.iter().zip(0..).map(|(value, index)| Some([f64::from(index), value.as_f64()?]));
        Some(thinned(&points.collect::<Option<Vec<_>>>()?))
    }

    pub fn among(found: &SideOutputs) -> Option<Self> {
        match found.get(CURVE)? {
            Value::String(text) => serde_json::from_str(text).ok(),
            // Earlier records hold it as an object.
            object => Self::deserialize(object).ok(),
        }
    }
}

/// At most [`MOST_POINTS`]: the lowest and the highest of each stretch, so that no peak is lost.
fn thinned(points: &[[f64; 2]]) -> Vec<[f64; 2]> {
    if points.len() <= MOST_POINTS {
        return points.to_vec();
    }
    let extremes = |stretch: &[[f64; 2]]| {
        let by_height = |&a: &usize, &b: &usize| stretch[a][1].total_cmp(&stretch[b][1]);
        let mut indices = [(0..stretch.len()).min_by(by_height), (0..stretch.len()).max_by(by_height)];
        indices.sort();
        indices.map(|index| stretch[index.unwrap_or(0)])
    };
    points.chunks(points.len().div_ceil(MOST_POINTS / 2)).flat_map(extremes).collect()
}

pub struct MethodReport<'a> {
    events: &'a dyn Events,
    step: &'a Step,
    folder: Option<&'a Path>,
    curve: OnceLock<Curve>,
}

impl<'a> MethodReport<'a> {
    pub fn new(step: &'a Step, folder: Option<&'a Path>, events: &'a dyn Events) -> Self {
        Self { events, step, folder, curve: OnceLock::new() }
    }

    /// The measure's side outputs. Its curve is added to them, so that a resumed run still has it.
    pub fn finish(&self, measure: &Role, partials: Vec<Vec<u8>>) -> Result<SideOutputs> {
        let mut found = match measure {
            Role::Measure(measure) => measure.finish(partials, self)?,
            Role::DeviceMeasure(measure) => measure.finish(partials, self)?,
            _ => SideOutputs::new(),
        };
        for (name, shared) in &self.step.shared_outputs {
            self.tell_of_replacing(name, &found.insert(name.clone(), shared.clone()).unwrap_or_default(), shared);
        }
        // As text it takes a tenth of the memory, in every copy of the side outputs.
        let text = self.curve.get().and_then(|curve| serde_json::to_string(curve).ok());
        found.extend(text.map(|text| (CURVE.to_owned(), text.into())));
        Ok(found)
    }

    fn tell_of_replacing(&self, name: &str, own: &Value, shared: &Value) {
        let is_axis = self.step.info.positions.iter().any(|&(output, place)| output == name && place != Position::Tilt);
        match own.as_f64().zip(shared.as_f64()) {
            Some((own, shared)) if is_axis && (own - shared).abs() > HARMFUL_COLUMNS => self.say(
                Importance::Warning,
                &format!("this scan's own {name} is {own}, but the series uses {shared}, so look for doubled edges"),
            ),
            _ if own == shared => {}
            _ => self.say(Importance::Info, &format!("The series uses {shared} for {name}, in place of {own}")),
        }
    }
}

impl Report for MethodReport<'_> {
    fn say(&self, importance: Importance, line: &str) {
        match importance {
            Importance::Warning => self.events.say(importance, format!("{}: {line}", self.step.name.method)),
            _ => self.events.say(importance, line),
        }
    }

    fn warn_unless_used(&self, name: &str, line: &str) {
        if !self.step.used_outputs.iter().any(|used| used == name) {
            self.say(Importance::Warning, line);
        }
    }

    fn curve(&self, axes: [&str; 2], points: &[[f64; 2]], chosen: f64) {
        self.curve.get_or_init(|| Curve { axes: axes.map(str::to_owned), points: thinned(points), chosen });
    }

    fn picture(&self, name: &str, image: ArrayView2<'_, f32>) -> Result<()> {
        match self.folder {
            Some(folder) if is_plain_name(name) => {
                write_image(&folder.join(format!("{name}.tif")), image, ImageFormat::Tif)
            }
            _ => Err(Error::new(format!("there is no place for a picture called `{name}`"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_curve_keeps_its_order_and_its_peaks() {
        let mut points: Vec<[f64; 2]> = (0..50_001).map(|x| [x.into(), 0.0]).collect();
        (points[777][1], points[778][1]) = (9.0, -9.0);
        let kept = thinned(&points);
        assert!(kept.len() <= MOST_POINTS && kept.is_sorted_by_key(|point| point[0]));
        assert!(kept.contains(&[777.0, 9.0]) && kept.contains(&[778.0, -9.0]));
        assert_eq!(thinned(&points[..MOST_POINTS]), points[..MOST_POINTS]);
    }
}
