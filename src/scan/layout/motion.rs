//! What an NXtomo file says of a turned detector and a moving sample. What no method follows gets a warning.

use super::{Kind, Notes, physics};
use crate::scan::hdf::Node;

/// A smaller turn, in degrees, moves the edge of the widest detector by less than half a pixel.
const LEAST_TURN: f64 = 0.005;
/// A smaller move, in pixels, is an encoder's noise.
const LEAST_MOVE: f64 = 0.5;
/// The same in metres, for a scan whose pixel size is not known.
const LEAST_DISTANCE: f64 = 1e-6;
/// The same for a list in unknown units, which are usually millimetres.
const LEAST_CHANGE: f64 = 1e-3;
/// Longer chains of `depends_on` go round in a circle.
const LONGEST_CHAIN: usize = 64;

/// Warns of a detector that is declared flipped or turned.
pub fn check_detector(entry: &Node, notes: &mut Notes) {
    let Some(detector) = entry.get("instrument/detector") else { return };
    let mut flags = ["x_flipped", "y_flipped"].into_iter().filter_map(|name| detector.get(name));
    let flag = flags.find(|flag| flag.number().is_some_and(|value| value != 0.0));
    let turns = transformations(&detector, "rotation").into_iter().filter_map(|step| Some((degrees(&step)?, step)));
    let (half_turns, turns): (Vec<_>, Vec<_>) =
        turns.filter(|(turn, _)| turn.abs() > LEAST_TURN).partition(|(turn, _)| turn.abs() > 180.0 - LEAST_TURN);
    if let Some(flip) = flag.as_ref().or(half_turns.first().map(|(_, step)| step)) {
        notes
            .warn(format!("{flip} declares the detector flipped. It is only mirrored if `flip_x` or `flip_y` says so"));
    }
    if let Some((turn, step)) = turns.first() {
        notes.warn(format!(
            "{step} declares the detector turned by {turn:.2}°. The frames are read as they are stored, \
             and the rotation axis is taken to run down their columns"
        ));
    }
}

fn views(kinds: &[Kind]) -> Vec<usize> {
    (0..kinds.len()).filter(|&frame| kinds[frame] == Kind::Projection).collect()
}

fn translation(entry: &Node, axis: &str) -> Option<Node> {
    ["sample", "data"].iter().find_map(|group| entry.get(&format!("{group}/{axis}_translation")))
}

/// The middles of the vertical and the horizontal translation during the projections, in metres.
pub fn stage(entry: &Node, kinds: &[Kind]) -> [Option<f64>; 2] {
    let ends = |axis: &str| {
        let list = translation(entry, axis)?;
        let (unit, mut places) = (physics::metres(&list.label("units")?.to_lowercase())?, list.readings().ok()?);
        if places.len() == kinds.len() {
            places = views(kinds).into_iter().map(|frame| places[frame]).collect();
        }
        let end = |pick| Some(places.iter().copied().filter(|place| place.is_finite()).reduce(pick)? * unit);
        Some([end(f64::min as fn(f64, f64) -> f64)?, end(f64::max)?])
    };
    let [x, y, z] = ["x", "y", "z"].map(ends);
    // The ESRF's older files have `z` upright, which only its moving can show.
    let height = z.filter(|[least, most]| y.is_none() || most - least > LEAST_DISTANCE).or(y);
    [height, x].map(|ends| ends.map(|[least, most]| least.midpoint(most)))
}

/// A list of the sample's places that changes among the projections.
struct Movement {
    list: Node,
    /// With its units.
    distance: String,
    /// One for each projection, if all are known.
    metres: Option<Vec<f64>>,
}

/// Gives each frame's vertical and horizontal translation in metres, if either changes between projections, and warns of
/// any other movement. The sample may be moved for the flats.
pub fn check_sample(entry: &Node, kinds: &[Kind], pixel_size: Option<f64>, notes: &mut Notes) -> Option<Vec<[f64; 2]>> {
    let views = views(kinds);
    let named = ["x", "y", "z"].into_iter().filter_map(|axis| translation(entry, axis));
    let chained = entry.get("sample").map(|sample| transformations(&sample, "translation")).unwrap_or_default();
    let movement = |list: Node| {
        list.shape()?;
        let unknown = |error: &_| notes.warn(format!("It is not known whether the sample moves: {error}"));
        let mut places = if list.is_text() { list.readings() } else { list.readings().inspect_err(unknown) }.ok()?;
        if places.len() == kinds.len() {
            places = views.iter().map(|&frame| places[frame]).collect();
        } else if places.len() != views.len() {
            return None;
        }
        places.retain(|place| place.is_finite());
        let span = places.iter().copied().reduce(f64::max)? - places.iter().copied().reduce(f64::min)?;
        let units = list.label("units").unwrap_or_default();
        let unit = physics::metres(&units.to_lowercase());
        let least =
            unit.map_or(LEAST_CHANGE, |unit| pixel_size.map_or(LEAST_DISTANCE, |size| LEAST_MOVE * size) / unit);
        let metres =
            unit.filter(|_| places.len() == views.len()).map(|unit| places.iter().map(|place| place * unit).collect());
        (span > least).then(|| Movement {
            list,
            distance: format!("{} {units}", span as f32).trim_end().into(),
            metres,
        })
    };
    let movements: Vec<Movement> = named.chain(chained).filter_map(movement).collect();
    let said = |Movement { list, distance, .. }: &Movement| {
        format!("{list} says that the sample moves by {distance} during the projections")
    };
    let followed = [&["/y_translation", "/z_translation"][..], &["/x_translation"]].map(|names| {
        movements.iter().find(|it| it.metres.is_some() && names.iter().any(|name| it.list.path.ends_with(name)))
    });
    // A chain of transformations may name the same list again.
    if let Some(other) = movements.iter().find(|it| followed.iter().flatten().all(|own| own.metres != it.metres)) {
        notes.warn(format!(
            "{}. Only `x_translation` and one vertical translation can be followed, in known units, so a reconstruction \
             will be blurred",
            said(other)
        ));
        return None;
    }
    movements.first()?;
    let mut translations = vec![[0.0; 2]; kinds.len()];
    for (axis, movement) in followed.into_iter().enumerate().filter_map(|(axis, it)| Some((axis, it?))) {
        notes.tell(said(movement));
        let places = movement.metres.iter().flatten();
        views.iter().zip(places).for_each(|(&frame, &place)| translations[frame][axis] = place);
    }
    Some(translations)
}

/// A component's steps of one `transformation_type`, in its own group and along its chain of `depends_on`.
fn transformations(component: &Node, kind: &str) -> Vec<Node> {
    let group = component.get("transformations");
    let mut steps: Vec<Node> =
        group.iter().flat_map(|group| group.names().into_iter().filter_map(|name| group.get(&name))).collect();
    let first = component.get("depends_on").and_then(|field| component.get(&field.text()?));
    let next = |step: &Node| {
        let path = step.label("depends_on").filter(|path| path != ".")?;
        step.get(&if path.starts_with('/') { path } else { format!("{}/{path}", step.path.rsplit_once('/')?.0) })
    };
    steps.extend(std::iter::successors(first, next).take(LONGEST_CHAIN));
    steps.retain(|step| step.label("transformation_type").is_some_and(|own| own == kind));
    steps
}

/// The angle of a rotation, from -180 to 180.
fn degrees(step: &Node) -> Option<f64> {
    let angle = step.number().filter(|angle| angle.is_finite())?;
    let is_radians = match step.label("units") {
        Some(units) => units.to_lowercase().starts_with("rad"),
        None => (angle.abs() - std::f64::consts::PI).abs() < 1e-3,
    };
    let angle = if is_radians { angle.to_degrees() } else { angle };
    Some(angle - 360.0 * (angle / 360.0).round())
}
