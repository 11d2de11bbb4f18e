//! Volumes as any program describes them: the order of their axes, their coordinates and their scale.

use std::array::from_fn;
use std::sync::Arc;

use httomo_api::{Error, Result};
use serde_json::Value;

use super::{Notes, Parts, physics, saved};
use crate::scan::hdf::{self, Node};
use crate::scan::legend::{Legend, MICROMETRES_PER_METRE, Placing};
use crate::scan::stack::{Stack, Swapped, Transposed};

const AXES: [&str; 3] = ["z", "y", "x"];
/// Coordinates are even if none is further from its place than this share of a step.
const UNEVENNESS: f64 = 0.05;

/// Where z, y and x are among the stored axes.
type Order = [usize; 3];
const AS_OURS: Order = [0, 1, 2];
/// The order in NXtomoproc's definition.
const REVERSED: Order = [2, 1, 0];
const ORDERS: [Order; 6] = [AS_OURS, REVERSED, [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1]];

/// Evenly spaced coordinates of the voxels' middles along one axis.
#[derive(Clone, Copy)]
struct Axis {
    first: f64,
    /// None if there is only one voxel.
    step: Option<f64>,
    /// Their unit in metres, if it is a length.
    unit: Option<f64>,
}

/// The volume of an NXtomoproc entry.
pub fn of_nxtomoproc(entry: &Node) -> Parts {
    let (mut legend, mut notes) = (Legend::of_other_volume(), Notes::default());
    let stack = read_nxdata(entry, &mut legend, &mut notes);
    Parts { notes, ..saved::array("NXtomoproc", stack, legend) }
}

/// The first level of an OME-Zarr image of another program's.
pub fn of_ome(stack: Arc<dyn Stack>, image: &Value) -> Parts {
    let last_three = |list: &Value| list.as_array()?.last_chunk::<3>().cloned();
    let axes = last_three(&image["axes"]).unwrap_or_default();
    let position = |name| axes.iter().position(|axis| axis["name"].as_str().or(axis.as_str()) == Some(name));
    let order = complete(AXES.map(position)).unwrap_or(AS_OURS);
    // The image's own transformations follow those of the level.
    let moves = [&image["datasets"][0], image].map(|holder| holder["coordinateTransformations"].as_array());
    let axis = |stored: usize| {
        let (mut first, mut step) = (0.0, 1.0);
        for change in moves.into_iter().flatten().flatten() {
            let kind = change["type"].as_str()?;
            let amount = || last_three(&change[kind])?[stored].as_f64();
            match kind {
                "scale" => (first, step) = (first * amount()?, step * amount()?),
                "translation" => first += amount()?,
                "identity" => {}
                _ => return None,
            }
        }
        let unit = axes[stored]["unit"].as_str().and_then(physics::metres);
        Some(Axis { first, step: Some(physics::usable(Some(step))?), unit })
    };
    let mut legend = Legend::of_other_volume();
    if let Some(placing) = placing(order.map(axis)) {
        legend.place(placing);
    }
    saved::array("OME-Zarr", Ok(reordered(stack, order)), legend)
}

fn read_nxdata(entry: &Node, legend: &mut Legend, notes: &mut Notes) -> Result<Arc<dyn Stack>> {
    let group = entry.require("data")?;
    let values = group.require(&group.label("signal").unwrap_or("data".into()))?;
    let stack = hdf::stack(&values)?;
    let shape = stack.form().shape;
    let fields = AXES.map(|name| group.get(name).or_else(|| group.get(&name.to_uppercase())));
    let (declared, candidates) = declared_order(&group, &values, &fields);
    if declared.iter().flatten().count() > 1 && complete(declared).is_none() {
        return Err(Error::new(format!("the `axes` of {group} do not give x, y and z an axis each")));
    }
    let order = order_by_lengths(&candidates, shape, &fields).unwrap_or_else(|| {
        let order = candidates.first().copied().unwrap_or(AS_OURS);
        let names = [0, 1, 2].map(|stored| AXES[order.iter().position(|&place| place == stored).unwrap_or(stored)]);
        notes.warn(format!(
            "{values} does not say which of its axes are x, y and z: taking them as ({})",
            names.join(", ")
        ));
        order
    });
    let axes = from_fn(|axis| coordinates(fields[axis].as_ref()?, shape[order[axis]]));
    match placing(axes) {
        Some(placing) => legend.place(placing),
        None if fields.iter().any(Option::is_some) => notes.warn(format!(
            "x, y and z of {group} do not all have an even, rising coordinate in a known unit for each voxel, \
             so the size and the place of the voxels are not used"
        )),
        None => {}
    }
    legend.scale = scale(&values, notes)?;
    legend.value_units = values.label("units").filter(|units| !units.is_empty());
    Ok(reordered(stack, order))
}

/// Where the file puts z, y and x, and the orders that it may mean by that, the likeliest first. NeXus has had three ways
/// to say it.
fn declared_order(group: &Node, values: &Node, fields: &[Option<Node>; 3]) -> ([Option<usize>; 3], Vec<Order>) {
    let listed = [group, values].map(|node| node.labels("axes")).into_iter().find(|list| !list.is_empty());
    let listed = listed.unwrap_or_default().join(":").to_lowercase();
    // The stack has three axes, whether the dataset has more or fewer.
    let in_stack = |position: usize| position.checked_add(3)?.checked_sub(values.shape()?.len());
    let named: [Option<usize>; 3] = from_fn(|axis| {
        let is_named = |name: &str| name.trim_matches(|letter: char| !letter.is_alphanumeric()) == AXES[axis];
        let index = || Some(group.figure(&format!("{}_indices", AXES[axis]))? as usize);
        in_stack(listed.split([':', ',']).position(is_named).or_else(index)?)
    });
    let numbers: [Option<usize>; 3] = from_fn(|axis| (fields[axis].as_ref()?.figure("axis")? as usize).checked_sub(1));
    // NeXus counts `axis` from the last one, and many programs from the first.
    let [from_last, from_first] =
        [numbers.map(|number| 2usize.checked_sub(number?)), numbers.map(|number| in_stack(number?))];
    let readings = if named == [None; 3] { vec![from_last, from_first] } else { vec![named] };
    let agrees = |order: &Order, reading: &[Option<usize>; 3]| {
        (0..3).all(|axis| reading[axis].is_none_or(|at| at == order[axis]))
    };
    let orders = readings.iter().flat_map(|reading| match reading {
        [None, None, None] => vec![AS_OURS, REVERSED],
        _ => ORDERS.into_iter().filter(|order| agrees(order, reading)).collect(),
    });
    let mut candidates = Vec::new();
    for order in orders {
        if !candidates.contains(&order) {
            candidates.push(order);
        }
    }
    (readings[0], candidates)
}

/// None unless two or three axes are given, each a place of its own.
fn complete(positions: [Option<usize>; 3]) -> Option<Order> {
    let free = (0..3).find(|&place| !positions.contains(&Some(place)));
    let order = [positions[0].or(free)?, positions[1].or(free)?, positions[2].or(free)?];
    (0..3).all(|place| order.contains(&place)).then_some(order)
}

/// The only one of the `candidates`, or the only one that the lengths of the coordinates fit.
fn order_by_lengths(candidates: &[Order], shape: [usize; 3], fields: &[Option<Node>; 3]) -> Option<Order> {
    let fits = |order: &&Order| {
        let fits = |(field, stored): (&Option<Node>, usize)| {
            field.as_ref().is_none_or(|field| field.shape() == Some(vec![shape[stored]]))
        };
        fields.iter().zip(**order).all(fits)
    };
    match (candidates, &candidates.iter().filter(fits).collect::<Vec<_>>()[..]) {
        ([only], _) | (_, &[only]) => Some(*only),
        _ => None,
    }
}

/// From the middles of `len` voxels, or from their edges.
fn coordinates(field: &Node, len: usize) -> Option<Axis> {
    let values = field.numbers().ok().filter(|values| (len..=len + 1).contains(&values.len()))?;
    let unit = field.label("units").and_then(|unit| physics::metres(&unit.to_lowercase()));
    let [first, .., last] = values[..] else { return Some(Axis { first: *values.first()?, step: None, unit }) };
    let step = physics::usable(Some((last - first) / (values.len() - 1) as f64))?;
    let is_in_place = |(index, value): (usize, &f64)| (value - first - index as f64 * step).abs() <= UNEVENNESS * step;
    let first = if values.len() > len { first + step / 2.0 } else { first };
    values.iter().enumerate().all(is_in_place).then_some(Axis { first, step: Some(step), unit })
}

/// None unless all three axes are lengths, or none is.
fn placing(axes: [Option<Axis>; 3]) -> Option<Placing> {
    let axes = [axes[0]?, axes[1]?, axes[2]?];
    let is_physical = axes[0].unit.is_some();
    if axes.iter().any(|axis| axis.unit.is_some() != is_physical) {
        return None;
    }
    let factor = |axis: Axis| axis.unit.map_or(1.0, |unit| unit * MICROMETRES_PER_METRE);
    let steps = axes.map(|axis| physics::usable(Some(axis.step? * factor(axis))));
    // A single slice is taken to be as thick as its voxels are wide.
    let usual = steps.into_iter().flatten().next()?;
    let origin = axes.map(|axis| axis.first * factor(axis));
    let step = steps.map(|step| step.unwrap_or(usual));
    origin.iter().all(|first| first.is_finite()).then_some(Placing { is_physical, origin, step })
}

/// The slope and the offset. NXtomoproc leaves the formula to free text.
fn scale(values: &Node, notes: &mut Notes) -> Result<Option<[f64; 2]>> {
    let [slope, offset] = match ["scaling", "offset"].map(|name| values.figure(name)) {
        [None, None] => return Ok(None),
        [slope, offset] => [slope.unwrap_or(1.0), offset.unwrap_or(0.0)],
    };
    if !slope.is_finite() || slope == 0.0 || !offset.is_finite() {
        return Err(Error::new(format!("{values} has a `scaling` of {slope} and an `offset` of {offset}")));
    }
    let transform = values.label("transform").unwrap_or_default();
    let offset = match transform.to_lowercase().replace(' ', "").as_str() {
        "" | "linear" | "data*scaling+offset" | "scaling*data+offset" | "offset+scaling*data" => offset,
        "(data+offset)*scaling" | "scaling*(data+offset)" => offset * slope,
        _ => {
            notes.warn(format!("The `transform` of {values} is '{transform}': taking it as data * scaling + offset"));
            offset
        }
    };
    Ok(Some([slope, offset]).filter(|scale| *scale != [1.0, 0.0]))
}

/// The stack as `[z, y, x]`.
fn reordered(mut stack: Arc<dyn Stack>, order: Order) -> Arc<dyn Stack> {
    let mut held: [usize; 3] = from_fn(|place| order.iter().position(|&stored| stored == place).unwrap_or(place));
    // Exchanging neighbours in this sequence sorts any three.
    for first in [0, 1, 0] {
        if held[first] > held[first + 1] {
            held.swap(first, first + 1);
            stack = if first == 0 { Arc::new(Swapped::new(stack)) } else { Arc::new(Transposed::new(stack)) };
        }
    }
    stack
}
