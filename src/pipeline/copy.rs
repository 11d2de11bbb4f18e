//! The copy of the pipeline that goes into the run folder.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::sweep::LIST_TAG;
use super::{Format, Pipeline, Step, Text};
use crate::base::error::{Error, Result};

/// The loader's parameters that may name a `file`.
const WITH_FILES: [&str; 3] = ["darks", "flats", "rotation_angles"];

impl Pipeline {
    /// The pipeline in the format of its `text`, with every value that the run uses. Files have their whole paths, so
    /// that it repeats the run from any folder.
    pub fn filled_in(&self, text: &Text, input: Option<&Path>) -> Result<String> {
        let mut entries = self.entries();
        if let Some(path) = input.and_then(|path| std::path::absolute(path).ok()) {
            entries[0]["parameters"]["input"] = path.to_str().into();
        }
        for name in WITH_FILES {
            if let Some(file) = entries[0].pointer_mut(&format!("/parameters/{name}/file")) {
                make_absolute(file, &[Path::new(""), text.folder()]);
            }
        }
        let parameters = entries[1..].iter_mut().filter_map(|entry| entry["parameters"].as_object_mut()).flatten();
        parameters
            .filter(|(name, _)| name.ends_with("_path"))
            .for_each(|(_, file)| make_absolute(file, &[Path::new("")]));
        if text.format == Format::Json {
            return Ok(format!("{:#}\n", Value::from(entries)));
        }
        let mut yaml = format!("# Created with httomo-rs version {}\n", env!("CARGO_PKG_VERSION"));
        for (entry, step) in entries.into_iter().zip([None].into_iter().chain(self.written.iter().map(Some))) {
            yaml += &to_yaml(entry, step.and_then(|step| step.sweeps().next()))?;
        }
        Ok(yaml)
    }

    /// The loader and the steps, with every parameter.
    pub fn entries(&self) -> Vec<Value> {
        let name = self.loader.name;
        let loader = json!({ "method": name.method, "module_path": name.module, "parameters": self.loader.parameters });
        std::iter::once(loader).chain(self.written.iter().zip(1..).map(|(step, number)| entry(step, number))).collect()
    }
}

/// Replaces the name of a file by its path in the first of the `folders` that has it.
fn make_absolute(name: &mut Value, folders: &[&Path]) {
    let paths = folders.iter().filter_map(|folder| std::path::absolute(folder.join(name.as_str()?)).ok());
    if let Some(path) = paths.filter(|path| path.exists()).find_map(|path| path.to_str().map(str::to_owned)) {
        *name = path.into();
    }
}

/// One entry of the list. JSON values have no tags, so a sweep is put in afterwards.
fn to_yaml(mut entry: Value, sweep: Option<(&str, &[Value])>) -> Result<String> {
    const MARK: &str = "the_values_of_the_sweep";
    if let Some((parameter, _)) = sweep {
        entry["parameters"][parameter] = MARK.into();
    }
    let yaml =
        serde_saphyr::to_string(&[entry]).map_err(|error| Error::new(format!("cannot copy the pipeline: {error}")))?;
    Ok(sweep.map_or(yaml.clone(), |(_, values)| yaml.replacen(MARK, &format!("{LIST_TAG} {}", json!(values)), 1)))
}

fn entry(step: &Step, number: usize) -> Value {
    let parameters: Map<_, _> =
        step.arguments.iter().map(|(name, argument)| (name.clone(), argument.written())).collect();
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
