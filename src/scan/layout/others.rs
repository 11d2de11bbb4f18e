//! Results of pipelines, and the files of NSLS-II's FXI and of the ALS.

use std::sync::Arc;

use httomo_api::{Error, Result};

use super::names::{self, Roles};
use super::{AngleList, Parts, counters, frames, physics};
use crate::scan::hdf::Node;
use crate::scan::images::Format;
use crate::scan::stack::{Mosaic, Stack};

pub fn recognise(root: &Node) -> Option<Parts> {
    result(root)
        .or_else(|| fxi(root))
        .or_else(|| root.names().iter().find_map(|name| dataset_per_frame(&root.group(name)?)))
}

fn result(root: &Node) -> Option<Parts> {
    let (data, angles) = (root.get("data")?, root.get("angles")?);
    root.get("data_dims")?;
    Some(Parts { processed: true, ..Parts::new("pipeline result", frames(&data), AngleList::read(&angles)) })
}

fn fxi(root: &Node) -> Option<Parts> {
    let stack = frames(&root.get("img_tomo")?);
    let mut parts = Parts::new("NSLS-II FXI", stack, root.require("angle").and_then(|node| AngleList::read(&node)));
    parts.fields = ["img_dark", "img_bkg"].map(|name| root.find(name)?.map(|node| frames(&node)).transpose());
    parts.physics.energy = physics::usable(root.get("X_eng").and_then(|node| node.number()));
    Some(parts)
}

/// A group of datasets that are named like the TIFF files that they once were.
fn dataset_per_frame(group: &Node) -> Option<Parts> {
    let names: Vec<String> = group.names().into_iter().filter(|name| Format::of(name) == Some(Format::Tiff)).collect();
    if names.is_empty() {
        return None;
    }
    let Roles { projections, fields } = match names::sort(&names, None) {
        Ok(roles) => roles,
        Err(series) => {
            let error =
                Error::new(format!("{group} does not hold one series of projections, but [{}]", series.join(", ")));
            return Some(Parts::new("ALS", Err(error.clone()), Err(error)));
        }
    };
    let projections = counters::ordered(projections, &Default::default(), &mut Default::default());
    let fields = fields.map(|series| counters::in_order(series.into_iter().flat_map(|series| series.names).collect()));
    let one = |name: &str| group.require(name).and_then(|node| frames(&node)).map_err(|error| error.message);
    let series = |what: &str, names: &[String]| -> Result<Arc<dyn Stack>> {
        Ok(Arc::new(Mosaic::series(format!("the {what} of {group}"), names.iter().map(|name| one(name)).collect())?))
    };
    let readings: Option<Vec<f64>> = projections.iter().map(|name| group.get(name)?.figure("rot_angle")).collect();
    let angles = match (readings.filter(|angles| angles.first() != angles.last()), group.figure("arange")) {
        (Some(values), _) => {
            Ok(AngleList { name: "each frame's rot_angle".into(), values, units: Some("degrees".into()) })
        }
        (None, Some(range)) => {
            let count = group.figure("nangles").map_or(projections.len(), |count| count as usize);
            Ok(AngleList::even("even steps over the attribute arange", 0.0, range, count))
        }
        (None, None) => Err(Error::new(format!("{group} gives no angles. Set them as `user_defined`"))),
    };
    let mut parts = Parts::new("ALS", series("projections", &projections), angles);
    let field = |what, names: &[String]| (!names.is_empty()).then(|| series(what, names)).transpose();
    parts.fields = [field("darks", &fields[0]), field("flats", &fields[1])];
    parts.physics.pixel_size = physics::usable(group.figure("pxsize").map(|millimetres| millimetres * 1e-3));
    parts.physics.energy = physics::usable(group.figure("senergy").map(|electronvolts| electronvolts * 1e-3));
    Some(parts)
}
