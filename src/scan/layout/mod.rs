//! Where facilities put the parts of a scan.

use std::sync::Arc;

use httomo_api::{Error, Result};

use super::hdf::{Frames, Node};
use super::stack::Stack;

/// What a frame shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Projection,
    Flat,
    Dark,
    Invalid,
    Alignment,
}

/// The kind of each frame of `stack`, from an image key.
pub fn kinds(key: &Node, stack: &dyn Stack) -> Result<Vec<Kind>> {
    let (keys, form) = (key.numbers()?, stack.form());
    if keys.len() != form.shape[0] {
        return Err(Error::new(format!(
            "{key} has {} keys, but {} has {} frames",
            keys.len(),
            form.name,
            form.shape[0]
        )));
    }
    let kind = |(frame, value)| match value {
        0.0 => Ok(Kind::Projection),
        1.0 => Ok(Kind::Flat),
        2.0 => Ok(Kind::Dark),
        3.0 => Ok(Kind::Invalid),
        -1.0 => Ok(Kind::Alignment),
        _ => Err(Error::new(format!(
            "{key} gives frame {frame} the key {value}, not 0 (projection), 1 (flat), 2 (dark) or 3 (invalid)"
        ))),
    };
    keys.into_iter().enumerate().map(kind).collect()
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
        Ok(Self { name: node.to_string(), values: node.numbers()?, units: node.label("units") })
    }

    /// Even steps in degrees, with both ends.
    pub fn even(name: &str, first: f64, last: f64, count: usize) -> Self {
        let step = (last - first) / count.saturating_sub(1).max(1) as f64;
        let values = (0..count).map(|index| first + index as f64 * step).collect();
        Self { name: name.to_owned(), values, units: Some("degrees".into()) }
    }
}

/// The frames in a dataset.
pub fn frames(node: &Node) -> Result<Arc<dyn Stack>> {
    Ok(Arc::new(Frames::new(node)?))
}

/// The first NXtomo entry.
pub fn entry(group: &Node, depth: usize) -> Option<Node> {
    let member = |name: &str| group.find(name).ok().flatten();
    if member("definition").and_then(|node| node.text()).is_some_and(|text| text == "NXtomo") {
        return Some(group.clone());
    }
    group.names().iter().filter(|_| depth > 0).find_map(|name| entry(&member(name)?, depth - 1))
}
