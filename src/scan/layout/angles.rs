//! Lists of angles, as datasets and text files hold them.

use std::fs;
use std::path::Path;

use httomo_api::{Error, Result};
use httomo_builtin::text;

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

    /// From a text file of numbers, in which `#` starts a comment.
    pub fn read_text(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = fs::read(path).map_err(|error| Error::new(format!("cannot read {name}: {error}")))?;
        Self::parse(name, &bytes)
    }

    /// From the bytes of such a file.
    pub fn parse(name: String, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes, text::follows_hash)
            .map_err(|problem| Error::new(format!("cannot read {name}: {problem}")))?;
        let mut values = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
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
