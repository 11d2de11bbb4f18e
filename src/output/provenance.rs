//! How a result was made, as result files and volumes record it.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::h5::{set_number, set_text};
use crate::scan::{FORMAT_VERSION, Legend};

#[derive(Debug, Clone, Default)]
pub struct Provenance {
    /// None for a scan that is simulated.
    pub input: Option<String>,
    /// The loader and the steps, with every parameter.
    pub pipeline: Vec<Value>,
    /// The `center` of the reconstruction.
    pub centre: Option<f64>,
    /// The path, version and hash of each plugin.
    pub plugins: Vec<Value>,
}

impl Provenance {
    pub const PROGRAM: &str = env!("CARGO_PKG_NAME");
    pub const VERSION: &str = env!("CARGO_PKG_VERSION");

    pub fn of_input(input: Option<&Path>) -> Self {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.to_owned()).display().to_string();
        Self { input: input.map(absolute), ..Self::default() }
    }

    /// All the attributes of a file.
    pub fn document(&self, legend: &Legend) -> Value {
        json!({
            "format_version": FORMAT_VERSION,
            "program": Self::PROGRAM,
            "version": Self::VERSION,
            "input": self.input,
            "pipeline": self.pipeline,
            "centre": self.centre,
            "plugins": self.plugins,
            "legend": legend,
        })
    }

    /// The same in HDF5, where lists and objects are JSON text and null is left out.
    pub fn write_attributes(&self, legend: &Legend, file: &hdf5::File) -> hdf5::Result<()> {
        let document = self.document(legend);
        document.as_object().into_iter().flatten().try_for_each(|(name, value)| match value {
            Value::Null => Ok(()),
            Value::String(text) => set_text(file, name, text),
            Value::Number(number) => match number.as_i64() {
                Some(whole) => set_number(file, name, whole),
                None => set_number(file, name, number.as_f64().unwrap_or(f64::NAN)),
            },
            _ => set_text(file, name, &value.to_string()),
        })
    }
}
