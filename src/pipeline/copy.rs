//! The copy of the pipeline that goes into the run folder.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::{Argument, Format, Pipeline, Step, Text};
use crate::base::error::{Error, Result};

impl Pipeline {
    /// YAML with every default filled in, and with the `input` that was read. JSON and sweeps are kept
    /// as they were given.
    pub fn filled_in(&self, text: &Text, input: Option<&Path>) -> Result<String> {
        let header = format!("# Created with httomo-rs version {}", env!("CARGO_PKG_VERSION"));
        if text.format == Format::Json {
            return Ok(text.content.clone());
        }
        if self.steps.iter().any(|step| step.sweeps().next().is_some()) {
            return Ok(format!("{header}\n{}", text.content));
        }
        let mut entries = self.entries();
        if let Some(path) = input.and_then(|path| std::path::absolute(path).ok()) {
            entries[0]["parameters"]["input"] = path.to_str().into();
        }
        let yaml = serde_saphyr::to_string(&entries)
            .map_err(|error| Error::new(format!("cannot copy the pipeline: {error}")))?;
        Ok(format!("{header}\n{yaml}"))
    }

    /// The loader and the steps, with every parameter.
    pub fn entries(&self) -> Vec<Value> {
        let name = self.loader.name;
        let loader = json!({ "method": name.method, "module_path": name.module, "parameters": self.loader.parameters });
        std::iter::once(loader).chain(self.steps.iter().zip(1..).map(|(step, number)| entry(step, number))).collect()
    }
}

fn entry(step: &Step, number: usize) -> Value {
    let written = |argument: &Argument| match argument {
        Argument::Value(value) => value.clone(),
        Argument::Reference { id, published, .. } => format!("${{{{{id}.side_outputs.{published}}}}}").into(),
        Argument::Sweep(values) => values.clone().into(),
    };
    let parameters: Map<_, _> =
        step.arguments.iter().map(|(name, argument)| (name.clone(), written(argument))).collect();
    let mut entry = json!({ "method": step.name.method, "module_path": step.name.module, "parameters": parameters });
    step.python_keys.iter().for_each(|(key, value)| entry[key] = value.clone());
    if step.id != format!("task_{number}") {
        entry["id"] = step.id.clone().into();
    }
    if !step.published.is_empty() {
        entry["side_outputs"] = step.published.iter().cloned().collect();
    }
    if let Some(flag) = step.save_result {
        entry["save_result"] = flag.into();
    }
    entry
}
