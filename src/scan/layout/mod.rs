//! Where facilities put the parts of a scan.

mod candidates;
mod exchange;
mod folder;
mod names;
mod nexus;
mod others;
mod physics;
mod saved;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use httomo_api::{Error, Physics, Result};

use super::Notes;
use super::hdf::{self, Node};
use super::legend::Legend;
use super::stack::{Stack, Swapped};
use super::timeline::Readings;
pub use folder::{is_pattern, is_tiff, recognise_tiffs, tiff_series};
pub use saved::recognise_zarr;

/// The layout of an HDF5 file in which no scan is found.
pub const UNKNOWN: &str = "HDF5";

/// A scan as its layout has it. A part that is faulty is only an error if no parameter replaces it.
pub struct Parts {
    /// What kind of file it is.
    pub layout: String,
    /// The projections, and whatever else `keys` finds among them.
    pub frames: Result<Arc<dyn Stack>>,
    /// Without keys, every frame is a projection.
    pub keys: Result<Option<Keys>>,
    /// Their angles.
    pub angles: Result<AngleList>,
    /// The darks and the flats, if they are stacks of their own.
    pub fields: [Result<Option<Arc<dyn Stack>>>; 2],
    /// The dark and the flat, if the file gives constants to stand in for them.
    pub constants: [Option<f32>; 2],
    /// What is known of the experiment.
    pub physics: Physics,
    /// What was logged with each frame.
    pub readings: Readings,
    /// Whether it is the result of a pipeline, which needs no flats and may have no angles.
    pub processed: bool,
    /// What a saved array says of itself.
    pub legend: Option<Legend>,
    /// What was found and assumed.
    pub notes: Notes,
}

impl Parts {
    fn new(layout: impl Into<String>, frames: Result<Arc<dyn Stack>>, angles: Result<AngleList>) -> Self {
        Self {
            layout: layout.into(),
            frames,
            keys: Ok(None),
            angles,
            fields: [Ok(None), Ok(None)],
            constants: [None; 2],
            physics: Physics::default(),
            readings: Readings::default(),
            processed: false,
            legend: None,
            notes: Notes::default(),
        }
    }
}

/// The parts of the scan in an HDF5 file. Of several scans, the one with `data_path` is taken.
pub fn recognise(root: &Node, data_path: Option<&str>) -> Parts {
    let known = nexus::recognise(root, data_path).or_else(|| exchange::recognise(root, data_path));
    let known = known.or_else(|| others::recognise(root)).or_else(|| saved::rechunked(root));
    let mut parts = known.unwrap_or_else(|| candidates::unknown(root, data_path));
    match saved::legend(root) {
        Some(Ok(legend)) => (parts.processed, parts.legend) = (legend.is_processed, Some(legend)),
        Some(Err(error)) => parts.frames = Err(error),
        None => {}
    }
    parts
}

/// Room is set aside in a result before its values come, and reads as zeros.
pub fn check_finished(path: &Path) -> Result<()> {
    if path.extension().is_some_and(|extension| extension == "partial") {
        return Err(Error::new(format!("{} is the unfinished result of a run, with slices missing", path.display())));
    }
    Ok(())
}

/// The one of several groups that holds `data_path`, or else the first.
fn choose(mut groups: Vec<(String, Node)>, data_path: Option<&str>, data: &str, notes: &mut Notes) -> Option<Node> {
    let wanted = format!("/{}", data_path.unwrap_or_default().trim_start_matches('/'));
    let holder = groups.iter().rposition(|(path, _)| wanted.starts_with(&format!("{path}/")));
    if holder.is_none() && groups.len() > 1 {
        let others: Vec<String> = groups[1..].iter().map(|(path, _)| format!("{path}/{data}")).collect();
        let (count, first, others) = (groups.len(), &groups[0].0, others.join(" or "));
        notes
            .warn(format!("The file holds {count} scans, and {first} is used. For another, set data_path to {others}"));
    }
    (!groups.is_empty()).then(|| groups.swap_remove(holder.unwrap_or(0)).1)
}

/// The frames in a dataset, in the order that its `axes` attribute gives.
pub fn frames(node: &Node) -> Result<Arc<dyn Stack>> {
    let stack = hdf::stack(node)?;
    let axes = node.labels("axes").join(":").to_lowercase();
    let position = |axis: &str| axes.split([':', ',']).position(|name| name.trim() == axis);
    match (position("y"), position("x")) {
        (Some(0), Some(2)) => Ok(Arc::new(Swapped::new(stack))),
        (Some(y), Some(x)) if x != y + 1 || (x == 1 && node.shape().is_some_and(|shape| shape.len() > 2)) => {
            Err(Error::new(format!("{node} has the axes {axes}, but only theta:y:x and y:theta:x can be read")))
        }
        _ => Ok(stack),
    }
}

/// What a frame shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Projection,
    Flat,
    Dark,
    Invalid,
    Alignment,
}

/// What each frame shows.
#[derive(Debug, Clone)]
pub struct Keys {
    /// What messages call them.
    pub name: String,
    /// In the order of the frames.
    pub kinds: Vec<Kind>,
}

impl Keys {
    /// From an image key.
    pub fn read(node: &Node) -> Result<Self> {
        // Keys that were never written would read as projections. An aborted scan may lack the last ones.
        let mut keys = node.readings()?;
        keys.truncate(keys.iter().rposition(|key| !key.is_nan()).map_or(0, |last| last + 1));
        match keys.iter().position(|key| key.is_nan()).or(keys.is_empty().then_some(0)) {
            Some(frame) => Err(Error::new(format!("the key of frame {frame} was never written to {node}"))),
            None => Self::of(node.to_string(), keys.into_iter()),
        }
    }

    fn of(name: String, values: impl Iterator<Item = f64>) -> Result<Self> {
        let kind = |(frame, value)| match value {
            0.0 => Ok(Kind::Projection),
            1.0 => Ok(Kind::Flat),
            2.0 => Ok(Kind::Dark),
            3.0 => Ok(Kind::Invalid),
            -1.0 => Ok(Kind::Alignment),
            _ => Err(Error::new(format!(
                "{name} gives frame {frame} the key {value}, not 0 (projection), 1 (flat), 2 (dark) or 3 (invalid)"
            ))),
        };
        let kinds = values.enumerate().map(kind).collect::<Result<_>>()?;
        Ok(Self { name, kinds })
    }

    /// The frames of one kind.
    pub fn frames(&self, kind: Kind) -> Vec<usize> {
        (0..self.kinds.len()).filter(|&frame| self.kinds[frame] == kind).collect()
    }
}

/// Angles as a file gives them.
#[derive(Debug, Clone)]
pub struct AngleList {
    /// What messages call them.
    pub name: String,
    /// In the order of their frames.
    pub values: Vec<f64>,
    /// As the file spells them.
    pub units: Option<String>,
}

impl AngleList {
    /// From a dataset.
    pub fn read(node: &Node) -> Result<Self> {
        let units = node.label("units").or_else(|| node.label("unit"));
        // HTTomo's results are in radians, and do not say so.
        let of_result = || node.path == "/angles" && node.get("/data_dims").is_some();
        let units = units.or_else(|| of_result().then(|| "radians".into()));
        Ok(Self { name: node.to_string(), values: node.readings()?, units })
    }

    /// From a text file of numbers, in which `#` starts a comment.
    pub fn read_text(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = fs::read(path).map_err(|error| Error::new(format!("cannot read {name}: {error}")))?;
        let (text, mut values) = (String::from_utf8_lossy(&bytes).replace("\r\n", "\n"), Vec::new());
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').split(['\n', '\r'])) {
            let words = line.split('#').next().unwrap_or_default().split([' ', '\t', ',', ';']);
            for word in words.filter(|word| !word.is_empty()) {
                let odd = |_| Error::new(format!("'{word:.40}' in line {number} of {name} is not an angle"));
                values.push(word.parse().map_err(odd)?);
            }
        }
        Ok(Self { name, values, units: None })
    }

    /// Even steps in degrees, with both ends.
    pub fn even(name: &str, first: f64, last: f64, count: usize) -> Self {
        let step = (last - first) / count.saturating_sub(1).max(1) as f64;
        let values = (0..count.min(1 << 24)).map(|index| first + index as f64 * step).collect();
        Self { name: name.to_owned(), values, units: Some("degrees".into()) }
    }
}
