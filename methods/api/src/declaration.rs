use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, Info, Method, Result};

/// A method as a registry holds it, before it has parameters.
#[derive(Clone, Copy)]
pub struct Declaration {
    /// Its name and standing.
    pub info: Info,
    schema: fn() -> Value,
    parse: fn(Value) -> serde_json::Result<Box<dyn Method>>,
}

impl Declaration {
    /// Declares `M`.
    pub fn of<M: Method + DeserializeOwned + JsonSchema>() -> Self {
        Self {
            info: M::info(),
            schema: Self::schema_of::<M>,
            parse: |value| Ok(Box::new(serde_json::from_value::<M>(value)?)),
        }
    }

    /// The JSON Schema of a parameter struct, with no references, and requiring only the
    /// parameters that have no default.
    pub fn schema_of<P: JsonSchema>() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<P>().to_value();
        let defaults = defaults(&schema);
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| name.as_str().is_some_and(|name| !defaults.contains_key(name)));
        }
        schema
    }

    /// The JSON Schema of its parameters.
    pub fn schema(&self) -> Value {
        (self.schema)()
    }

    /// The method with these parameters, and defaults for those left out.
    pub fn configure(&self, parameters: Map<String, Value>) -> Result<Box<dyn Method>> {
        let mut filled = defaults(&self.schema());
        filled.extend(parameters);
        (self.parse)(Value::Object(filled)).map_err(|error| Error::new(error.to_string()))
    }
}

fn defaults(schema: &Value) -> Map<String, Value> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.filter_map(|(name, property)| Some((name.clone(), property.get("default")?.clone()))).collect()
}
