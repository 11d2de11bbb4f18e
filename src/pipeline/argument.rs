//! What a parameter is set to, and references to side outputs.

use std::collections::BTreeMap;

use httomo_api::SideOutputs;
use serde_json::Value;

use super::conform::{Conformed, Mismatch, conform, missing};
use super::node::Node;
use super::text::Format;
use super::{schema, sweep};
use crate::base::error::suggest;

/// Side outputs, by the id of the step that measured them.
pub type Findings = BTreeMap<String, SideOutputs>;

#[derive(Debug, Clone, PartialEq)]
pub enum Argument {
    Value(Value),
    /// The side output that the step `id` calls `output`, and publishes as `published`.
    Reference {
        id: String,
        output: String,
        published: String,
    },
    Sweep(Vec<Value>),
}

impl Argument {
    /// As a pipeline has it. A sweep is the list of its values.
    pub fn written(&self) -> Value {
        match self {
            Self::Value(value) => value.clone(),
            Self::Reference { id, published, .. } => format!("${{{{{id}.side_outputs.{published}}}}}").into(),
            Self::Sweep(values) => values.clone().into(),
        }
    }
}

/// What an earlier entry offers to references.
#[derive(Debug, Clone)]
pub struct Publisher {
    pub id: String,
    /// The method's own name for each output, and the published one.
    pub outputs: Vec<(String, String)>,
}

/// What the arguments of one entry are read against.
pub struct Scope<'a> {
    pub earlier: &'a [Publisher],
    pub format: Format,
    /// Whether a default reference with nothing to refer to may be null, as in HTTomo's sweeps and JSON.
    pub lenient: bool,
}

impl Scope<'_> {
    /// The argument for parameter `name` of a method's `schema`, given as `node` or left out.
    pub fn argument(
        &self,
        name: &str,
        node: Option<&Node>,
        schema: &Value,
        warnings: &mut Vec<String>,
    ) -> Conformed<Argument> {
        let (path, property) = ([name.to_owned()], &schema["properties"][name]);
        let Some(node) = node else {
            return match property.get("default") {
                Some(Value::String(text)) if is_reference(text) => {
                    self.default_reference(text, property, &path, warnings)
                }
                Some(default) => Ok(Argument::Value(default.clone())),
                None if schema::is_required(schema, name) => Err(vec![missing(property, &path)]),
                None => Ok(Argument::Value(Value::Null)),
            };
        };
        if let Some(values) = sweep::values(node, property, &path, self.format) {
            return values.map(Argument::Sweep);
        }
        let wrong = |(message, help)| vec![Mismatch { path: path.to_vec(), message, help }];
        match (node.as_str(), node.find_tagged()) {
            (_, Some(_)) => {
                Err(wrong((format!("a tag stands inside `{name}`, but only a whole parameter can be swept"), None)))
            }
            (Some(text), None) if is_reference(text) => self.reference(text).map_err(wrong),
            _ => conform(&node.to_json(), property, &path).map(Argument::Value),
        }
    }

    fn reference(&self, text: &str) -> Result<Argument, (String, Option<String>)> {
        let inner = text.trim().strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
        let Some((id, published)) = inner.and_then(|inner| inner.trim().split_once(".side_outputs.")) else {
            return Err((
                format!("`{text}` is not a reference"),
                Some("Write ${{ID.side_outputs.NAME}} as the whole value.".to_owned()),
            ));
        };
        let Some(publisher) = self.earlier.iter().find(|publisher| publisher.id == id) else {
            let ids = self
                .earlier
                .iter()
                .filter(|publisher| !publisher.outputs.is_empty())
                .map(|publisher| publisher.id.as_str());
            return Err((format!("no earlier step has the id `{id}`"), suggest(id, ids)));
        };
        match publisher.outputs.iter().find(|(_, name)| name == published) {
            Some(output) => Ok(publisher.refer_to(output)),
            None => {
                let help = suggest(published, publisher.outputs.iter().map(|(_, name)| name.as_str()));
                Err((format!("`{id}` publishes no side output `{published}`"), help))
            }
        }
    }

    fn default_reference(
        &self,
        text: &str,
        property: &Value,
        path: &[String],
        warnings: &mut Vec<String>,
    ) -> Conformed<Argument> {
        let offer = |publisher: &Publisher| {
            Some(publisher.refer_to(publisher.outputs.iter().find(|(own, _)| property["x-output"] == *own)?))
        };
        if let Some(reference) = self.reference(text).ok().or_else(|| self.earlier.iter().rev().find_map(offer)) {
            return Ok(reference);
        }
        let name = path.join(".");
        let message = format!("`{name}` is not given, and no earlier step provides its default, {text}");
        if self.lenient && conform(&Value::Null, property, path).is_ok() {
            warnings.push(format!("{message}, so it is null"));
            return Ok(Argument::Value(Value::Null));
        }
        let help = format!("Add the step that measures it, or set `{name}` to {}.", schema::expectation(property));
        Err(vec![Mismatch { path: path.to_vec(), message, help: Some(help) }])
    }
}

impl Publisher {
    fn refer_to(&self, (output, published): &(String, String)) -> Argument {
        Argument::Reference { id: self.id.clone(), output: output.clone(), published: published.clone() }
    }
}

fn is_reference(text: &str) -> bool {
    text.contains("${") || text.contains(".side_outputs.")
}
