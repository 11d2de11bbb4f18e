//! Where facilities put the parts of a scan.

mod angles;
mod candidates;
mod counters;
mod exchange;
mod folder;
mod keys;
mod likeness;
mod log;
mod motion;
mod names;
mod nexus;
mod others;
mod physics;
mod saved;
mod table;
mod volume;

use std::path::Path;
use std::sync::Arc;

use httomo_api::{Error, Physics, Result};

use super::Notes;
use super::hdf::{self, Node};
use super::legend::Legend;
use super::stack::{Stack, Swapped};
use super::timeline::Readings;
pub use angles::AngleList;
pub use candidates::Candidates;
pub use folder::{image_series, is_images, is_pattern, may_be_scan, recognise_images};
pub use keys::{Keys, Kind};
pub use log::Log;
pub use names::matches as fits_pattern;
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
    pub fn new(layout: impl Into<String>, frames: Result<Arc<dyn Stack>>, angles: Result<AngleList>) -> Self {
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

/// Takes the exposure times of the projections and of the flats.
fn warn_of_exposures([view, flat]: [f64; 2], notes: &mut Notes) {
    if (view - flat).abs() > 0.01 * view.abs() {
        notes.warn(format!(
            "The flats were exposed for {flat} and the projections for {view}; only `flat_field` allows for that"
        ));
    }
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
