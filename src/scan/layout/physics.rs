//! Pixel size, energy and distance, where a file gives them with units.

use httomo_api::Physics;

use super::Notes;
use crate::scan::hdf::Node;

/// Equal sizes differ by less than this share, even if one was stored as float32 or in other units.
const ROUNDING: f64 = 1e-6;

/// A value that can be a length or an energy.
pub fn usable(value: Option<f64>) -> Option<f64> {
    value.filter(|value| value.is_finite() && *value > 0.0)
}

pub fn metres(unit: &str) -> Option<f64> {
    Some(match unit.trim_end_matches('s').replace("meter", "metre").as_str() {
        "m" | "metre" => 1.0,
        "cm" | "centimetre" => 1e-2,
        "mm" | "millimetre" => 1e-3,
        // A micro sign in Latin-1 is not UTF-8, and is read as U+FFFD.
        "um" | "\u{b5}m" | "\u{3bc}m" | "\u{fffd}m" | "micron" | "micrometre" => 1e-6,
        "nm" | "nanometre" => 1e-9,
        _ => return None,
    })
}

fn kiloelectronvolts(unit: &str) -> Option<f64> {
    Some(match unit {
        "ev" | "electron_volt" => 1e-3,
        "kev" | "kiloelectron_volt" => 1.0,
        "j" | "joule" => 6.241_509_074e15,
        _ => return None,
    })
}

fn units(node: &Node) -> String {
    node.label("units").or_else(|| node.label("unit")).unwrap_or_default()
}

/// The first of `paths` with a usable value in a known unit.
fn quantity(group: &Node, paths: &[&str], scale: fn(&str) -> Option<f64>, notes: &mut Notes) -> Option<f64> {
    paths.iter().filter_map(|path| group.get(path)).find_map(|node| {
        let value = usable(node.number())?;
        let unit = units(&node);
        let scale = scale(&unit.to_lowercase());
        if scale.is_none() {
            notes.tell(format!("{} is {value} with the unknown units '{unit}', and is not used", node.path));
        }
        Some(value * scale?)
    })
}

/// The height of a pixel over its width, from the first pair of a width and a height that are both given.
fn aspect(group: &Node, pairs: &[[&str; 2]], notes: &mut Notes) -> Option<f64> {
    let ratio = |pair: &[&str; 2]| {
        let nodes = [group.get(pair[0])?, group.get(pair[1])?];
        let ratio = usable(nodes[1].number())? / usable(nodes[0].number())?;
        let [of_width, of_height] = nodes.each_ref().map(|node| units(node).to_lowercase());
        if of_width == of_height || of_width.is_empty() || of_height.is_empty() {
            return usable(Some(ratio));
        }
        let Some((width_unit, height_unit)) = metres(&of_width).zip(metres(&of_height)) else {
            notes.warn(format!(
                "{} is in '{of_height}' and the width in '{of_width}', so pixels are taken as square",
                nodes[1].path
            ));
            return None;
        };
        usable(Some(ratio * height_unit / width_unit))
    };
    let ratio = pairs.iter().find_map(ratio).filter(|ratio| (ratio - 1.0).abs() > ROUNDING)?;
    notes.tell(format!("The height of a pixel is {} times its width", ratio as f32));
    Some(ratio)
}

/// The source's energy is that of the storage ring, so it is never looked at.
pub fn of_nexus(entry: &Node, notes: &mut Notes) -> Physics {
    let energies = [
        "instrument/beam/incident_energy",
        "beam/incident_energy",
        "sample/beam/incident_energy",
        "instrument/monochromator/energy",
    ];
    let mut physics = Physics::default();
    let sides = [
        ["sample/x_pixel_size", "sample/y_pixel_size"],
        ["instrument/detector/x_pixel_size", "instrument/detector/y_pixel_size"],
    ];
    physics.pixel_aspect = aspect(entry, &sides, notes);
    physics.pixel_size = sides.iter().find_map(|&[width, height]| {
        quantity(entry, &[width], metres, notes)
            .or_else(|| Some(quantity(entry, &[height], metres, notes)? / physics.pixel_aspect.unwrap_or(1.0)))
    });
    physics.is_detector_pixel = quantity(entry, &sides[0], metres, &mut Notes::default()).is_none();
    // The source is upstream, so its distance is usually negative.
    physics.source_distance = entry
        .get("instrument/source/distance")
        .and_then(|node| usable(Some(node.number()?.abs() * metres(&units(&node).to_lowercase())?)));
    physics.energy = quantity(entry, &energies, kiloelectronvolts, notes);
    physics.distance = quantity(entry, &["sample/propagation_distance", "instrument/detector/distance"], metres, notes);
    physics
}

pub fn of_exchange(root: &Node, notes: &mut Notes) -> Physics {
    let mut physics = Physics::default();
    let Some(instrument) = root.get("/measurement/instrument") else { return physics };
    let at_sample = ["detection_system/objective/resolution", "objective/resolution", "detector/actual_pixel_size_x"];
    physics.pixel_size = quantity(&instrument, &at_sample, metres, notes).or_else(|| {
        let lenses = ["detection_system/objective/magnification", "objective/magnification"];
        let magnification = lenses.iter().find_map(|path| usable(instrument.get(path)?.number()))?;
        Some(quantity(&instrument, &["detector/pixel_size", "detector/pixel_size_x"], metres, notes)? / magnification)
    });
    let sides = [
        ["detector/actual_pixel_size_x", "detector/actual_pixel_size_y"],
        ["detector/pixel_size_x", "detector/pixel_size_y"],
    ];
    physics.pixel_aspect = aspect(&instrument, &sides, notes);
    physics.energy = quantity(&instrument, &["monochromator/energy"], kiloelectronvolts, notes);
    physics.distance = quantity(&instrument, &["detector/distance", "sample/detector_distance"], metres, notes);
    physics
}
