//! What a step, or else the decorator, says about how to run a Python function.

use httomo_api::{DataType, Pattern};
use serde::Deserialize;
use serde_json::{Value, json};

pub const STEP_KEYS: [&str; 5] = ["pattern", "halo", "memory_factor", "slicewise", "dtype"];

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Keys {
    pub pattern: Option<PatternChoice>,
    pub halo: Option<usize>,
    pub memory_factor: Option<f64>,
    pub slicewise: Option<bool>,
    pub dtype: Option<DataType>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PatternChoice {
    Projection,
    Sinogram,
    All,
}

impl PatternChoice {
    pub fn only(self) -> Option<Pattern> {
        match self {
            Self::Projection => Some(Pattern::Projection),
            Self::Sinogram => Some(Pattern::Sinogram),
            Self::All => None,
        }
    }
}

impl Keys {
    pub fn or(self, other: Self) -> Self {
        Self {
            pattern: self.pattern.or(other.pattern),
            halo: self.halo.or(other.halo),
            memory_factor: self.memory_factor.or(other.memory_factor),
            slicewise: self.slicewise.or(other.slicewise),
            dtype: self.dtype.or(other.dtype),
        }
    }
}

/// A JSON Schema for each of the [`STEP_KEYS`].
pub fn step_keys_schema() -> Value {
    json!({
        "pattern": {
            "enum": ["projection", "sinogram", "all"],
            "description": "Whether a Python function needs whole projections, whole sinograms, or either.",
        },
        "halo": {
            "type": "integer",
            "minimum": 0,
            "description": "The neighbouring slices that a Python function reads on each side.",
        },
        "memory_factor": {
            "type": "number",
            "minimum": 0,
            "description": "The most that a Python function allocates, in multiples of its block.",
        },
        "slicewise": { "type": "boolean", "description": "Gives a Python function one 2D slice at a time." },
        "dtype": {
            "enum": ["uint8", "uint16", "uint32", "float32"],
            "description": "The type of a Python function's result. With float32 its input is float32 too.",
        },
    })
}
