//! Data Exchange, as the APS writes it.

use httomo_api::{Error, Result};

use super::{AngleList, Notes, Parts, choose, frames, physics, warn_of_exposures};
use crate::scan::hdf::Node;
use crate::scan::timeline::Readings;

pub fn recognise(root: &Node, data_path: Option<&str>) -> Option<Parts> {
    let names = root.names().into_iter().filter(|name| name.starts_with("exchange"));
    let groups = names.filter_map(|name| Some((format!("/{name}"), root.get(&name)?)));
    let groups = groups.filter(|(_, group)| group.names().iter().any(|name| name == "data")).collect();
    let mut notes = Notes::default();
    let group = choose(groups, data_path, "data", &mut notes)?;
    let stack = group.require("data").and_then(|node| frames(&node));
    let count = stack.as_ref().map_or(0, |stack| stack.form().shape[0]);
    let field = |name| group.find(name)?.map(|node| frames(&node)).transpose();
    let constant =
        |kind| Some(root.get(&format!("/process/acquisition/{kind}_fields/{kind}_field_value"))?.number()? as f32);
    let exposures = exposures(root).inspect(|&exposures| warn_of_exposures(exposures, &mut notes));
    Some(Parts {
        readings: Readings { exposures, ..Readings::default() },
        fields: ["data_dark", "data_white"].map(field),
        constants: ["dark", "flat"].map(constant),
        physics: physics::of_exchange(root, &mut notes),
        notes,
        ..Parts::new("Data Exchange", stack, angles(&group, count))
    })
}

/// The exposure times of the projections and of the flats. A file may keep a time for the flats that was switched off.
fn exposures(root: &Node) -> Option<[f64; 2]> {
    let detector = root.get("/measurement/instrument/detector")?;
    let switches = ["different_flat_exposure", "/process/acquisition/flat_fields/different_flat_exposure"];
    let is_off =
        |path: &str| detector.get(path).and_then(|node| node.text()).is_some_and(|it| it.eq_ignore_ascii_case("same"));
    let time = |name: &str| physics::usable(detector.get(name)?.number());
    if switches.into_iter().any(is_off) { None } else { Some([time("exposure_time")?, time("exposure_time_flat")?]) }
}

fn angles(group: &Node, count: usize) -> Result<AngleList> {
    let stored = group.find("theta")?.map(|node| AngleList::read(&node)).transpose()?;
    if stored.as_ref().is_none_or(|list| list.values.len() != count)
        && let Some(frame) = first_dropped_frame(group)
    {
        let message =
            format!("the detector dropped frames after projection {frame} of {group}, so their angles are unknown");
        return Err(Error::new(message));
    }
    if let Some(list) = stored {
        return Ok(list);
    }
    // A setting that is there and cannot be read must not give way to assumed angles.
    let setting = |names: &[&str]| -> Result<Option<f64>> {
        let Some(settings) = group.find("/process/acquisition/rotation")? else { return Ok(None) };
        let Some(node) = settings.first_of(names)? else { return Ok(None) };
        Ok(if node.is_text() { node.number() } else { node.numbers()?.first().copied() })
    };
    Ok(match (setting(&["rotation_start", "start"])?, setting(&["rotation_step", "step"])?) {
        (Some(start), Some(step)) => {
            let count = setting(&["num_angles"])?.map_or(count, |count| count as usize);
            let last = start + step * count.saturating_sub(1) as f64;
            AngleList::even("the start and step in /process/acquisition/rotation", start, last, count)
        }
        _ => AngleList::even("even steps, assumed because the file has no theta", 0.0, 180.0, count),
    })
}

/// The projection after which the detector's frame counter jumps.
fn first_dropped_frame(group: &Node) -> Option<usize> {
    let counter = group.get("/defaults/NDArrayUniqueId")?.readings().ok()?;
    let places = group.get("/defaults/HDF5FrameLocation")?.texts();
    let numbers: Vec<f64> = counter
        .into_iter()
        .zip(places)
        .filter(|(_, place)| place.ends_with("/data"))
        .map(|(number, _)| number)
        .collect();
    numbers.windows(2).position(|pair| pair[1] > pair[0] + 1.0)
}
