//! NeXus: NXtomo scans as Diamond and the ESRF write them, and NXtomoproc volumes.

use httomo_api::Error;

use super::{AngleList, Keys, Kind, Notes, Parts, candidates, choose, motion, physics, volume};
use crate::scan::hdf::Node;
use crate::scan::timeline::Readings;

const FRAMES: [&str; 2] = ["data/data", "instrument/detector/data"];
const ANGLES: [&str; 2] = ["data/rotation_angle", "sample/rotation_angle"];
const KEYS: [&str; 2] = ["instrument/detector/image_key", "data/image_key"];
/// The ESRF's key, which alone tells alignment frames from projections.
const CONTROL_KEYS: [&str; 2] = ["instrument/detector/image_key_control", "data/image_key_control"];
/// Entries lie at the top, and subentries within them.
const DEEPEST_ENTRY: usize = 3;

pub fn recognise(root: &Node, data_path: Option<&str>) -> Option<Parts> {
    let mut notes = Notes::default();
    let mut entry = |definition| choose(entries(root, "", definition, DEEPEST_ENTRY), data_path, FRAMES[0], &mut notes);
    let mut parts = match entry("NXtomo") {
        Some(entry) => scan(root, &entry),
        None => volume::of_nxtomoproc(&entry("NXtomoproc")?),
    };
    parts.notes.0.extend(notes.0);
    Some(parts)
}

/// The groups of a definition, with the paths that lead to them.
fn entries(group: &Node, path: &str, definition: &str, depth: usize) -> Vec<(String, Node)> {
    let own = group.get("definition").and_then(|node| node.text()).or_else(|| group.label("definition"));
    if own.is_some_and(|own| own.eq_ignore_ascii_case(definition)) {
        return vec![(path.to_owned(), group.clone())];
    }
    let within = |name: String| Some(entries(&group.group(&name)?, &format!("{path}/{name}"), definition, depth - 1));
    let mut found: Vec<_> =
        if depth == 0 { Vec::new() } else { group.names() }.into_iter().filter_map(within).flatten().collect();
    found.dedup_by_key(|(_, entry)| entry.identity());
    found
}

fn scan(root: &Node, entry: &Node) -> Parts {
    let part = |paths: &[&str]| {
        let problem = format!("{entry} has neither {}", paths.join(" nor "));
        entry.first_of(paths)?.ok_or_else(|| Error::new(candidates::advice(root, &problem, None)))
    };
    let frames = part(&FRAMES).and_then(|node| super::frames(&node));
    let mut parts = Parts::new("NXtomo", frames, part(&ANGLES).and_then(|node| AngleList::read(&node)));
    let key = entry.first_of(&CONTROL_KEYS).transpose().unwrap_or_else(|| part(&KEYS));
    parts.keys = key.and_then(|node| Keys::read(&node)).map(Some);
    parts.physics = physics::of_nexus(entry, &mut parts.notes);
    motion::check_detector(entry, &mut parts.notes);
    if let Ok(Some(keys)) = &parts.keys {
        parts.readings = readings(entry, keys.kinds.len(), &mut parts.notes);
    }
    // A scan without keys can only be loaded with every frame as a projection.
    let count = parts.frames.as_ref().map_or(0, |frames| frames.form().shape[0]);
    let kinds = parts.keys.iter().flatten().next().map_or(vec![Kind::Projection; count], |keys| keys.kinds.clone());
    parts.physics.stage = motion::stage(entry, &kinds);
    parts.readings.translations = motion::check_sample(entry, &kinds, parts.physics.pixel_size, &mut parts.notes);
    if let Ok(Some(keys)) = &parts.keys
        && let Some(times) = &parts.readings.durations
        && let [Some(view), Some(flat)] =
            [Kind::Projection, Kind::Flat].map(|kind| times.get(*keys.frames(kind).first()?))
    {
        super::warn_of_exposures([*view, *flat], &mut parts.notes);
    }
    parts
}

/// The lists that have a value for each of `frames`.
fn readings(entry: &Node, frames: usize, notes: &mut Notes) -> Readings {
    let mut one = |path: &str| {
        let read = match entry.find(path).transpose()? {
            // Times may be dates, and a list of another length is not meant for the frames.
            Ok(node) if node.is_text() => Ok(node.measurements().ok()?),
            Ok(node) if !node.shape()?.contains(&frames) => return None,
            found => found.and_then(|node| node.measurements()),
        };
        let values =
            read.inspect_err(|error| notes.warn(format!("`flat_field` must do without {path}: {error}"))).ok()?;
        // A list with nothing in it is a placeholder.
        if values.len() != frames || values.iter().all(Option::is_none) {
            return None;
        }
        if let Some(frame) = values.iter().position(Option::is_none) {
            notes.warn(format!("{path} of {entry} was never written for some frames, the first of which is {frame}"));
        }
        Some(values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect())
    };
    let mut list = |paths: &[&str]| paths.iter().find_map(|path| one(path));
    Readings {
        translations: None,
        times: list(&["instrument/detector/start_time", "instrument/detector/time_stamp"]),
        durations: list(&["instrument/detector/count_time"]),
        monitor: list(&["control/data"]),
        exposures: None,
    }
}
