//! What a measure says, draws and plots while it finishes.

use std::path::Path;
use std::sync::OnceLock;

use httomo_api::{Error, Importance, Report, Result, Role, SideOutputs};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::base::events::Events;
use crate::base::paths::is_plain_name;
use crate::output::{ImageFormat, write_image};

/// Where a curve stands among side outputs. No method's own has such a name.
const CURVE: &str = "/curve";

/// See [`Report::curve`].
#[derive(Serialize, Deserialize)]
pub struct Curve {
    pub axes: [String; 2],
    pub points: Vec<[f64; 2]>,
    pub chosen: f64,
}

impl Curve {
    pub fn among(found: &SideOutputs) -> Option<Self> {
        Self::deserialize(found.get(CURVE)?).ok()
    }
}

pub struct MethodReport<'a> {
    events: &'a dyn Events,
    method: &'a str,
    folder: Option<&'a Path>,
    curve: OnceLock<Curve>,
}

impl<'a> MethodReport<'a> {
    pub fn new(method: &'a str, folder: Option<&'a Path>, events: &'a dyn Events) -> Self {
        Self { events, method, folder, curve: OnceLock::new() }
    }

    /// The measure's side outputs. Its curve is added to them, so that a resumed run still has it.
    pub fn finish(&self, measure: &Role, partials: Vec<Vec<u8>>) -> Result<SideOutputs> {
        let mut found = match measure {
            Role::Measure(measure) => measure.finish(partials, self)?,
            Role::DeviceMeasure(measure) => measure.finish(partials, self)?,
            _ => SideOutputs::new(),
        };
        found.extend(self.curve.get().and_then(|curve| Some((CURVE.to_owned(), serde_json::to_value(curve).ok()?))));
        Ok(found)
    }
}

impl Report for MethodReport<'_> {
    fn say(&self, importance: Importance, line: &str) {
        match importance {
            Importance::Warning => self.events.say(importance, format!("{}: {line}", self.method)),
            _ => self.events.say(importance, line),
        }
    }

    fn curve(&self, axes: [&str; 2], points: &[[f64; 2]], chosen: f64) {
        self.curve.get_or_init(|| Curve { axes: axes.map(str::to_owned), points: points.to_vec(), chosen });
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
