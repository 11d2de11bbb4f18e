//! Lists of angles, as datasets and text files hold them.

use std::fs;
use std::path::Path;

use httomo_api::{Error, Result};
use httomo_builtin::text;

use super::table;
use crate::scan::hdf::Node;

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

    /// From a list, a table or a log, in which `#` starts a comment.
    pub fn read_text(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = fs::read(path).map_err(|error| Error::new(format!("cannot read {name}: {error}")))?;
        Self::parse(name, &bytes)
    }

    /// From the bytes of such a file.
    pub fn parse(name: String, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes, text::follows_hash)
            .map_err(|problem| Error::new(format!("cannot read {name}: {problem}")))?;
        let (values, units) = table::angles(&text)
            .map_err(|problem| Error::new(format!("cannot read the angles in {name}: {problem}")))?;
        Ok(Self { name, values, units })
    }

    /// Even steps in degrees, with both ends.
    pub fn even(name: &str, first: f64, last: f64, count: usize) -> Self {
        let step = (last - first) / count.saturating_sub(1).max(1) as f64;
        let values = (0..count.min(1 << 24)).map(|index| first + index as f64 * step).collect();
        Self { name: name.to_owned(), values, units: Some("degrees".into()) }
    }
}
