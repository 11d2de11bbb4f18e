//! Reading the JSON Schemas that methods declare, and joining them into one for editors.

use serde_json::{Map, Value, json};

use crate::plugin::{STEP_KEYS, step_keys_schema};
use crate::registry::Registry;

/// The parameters of a schema, in the order of their declaration.
pub fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, property)| (name.as_str(), property))
}

pub fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

/// The forms that a value may take, if there are several.
pub fn alternatives(schema: &Value) -> Option<&Vec<Value>> {
    ["anyOf", "oneOf", "allOf"].into_iter().find_map(|keyword| schema[keyword].as_array())
}

/// The only values allowed, if the schema lists them.
pub fn choices(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
}

pub fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => name.as_str().into_iter().collect(),
    }
}

/// Each keyword for a bound, how it reads, and whether a value keeps it.
pub const BOUNDS: [(&str, &str, Comparison); 4] = [
    ("minimum", "at least", f64::ge),
    ("exclusiveMinimum", "above", f64::gt),
    ("maximum", "at most", f64::le),
    ("exclusiveMaximum", "below", f64::lt),
];
type Comparison = fn(&f64, &f64) -> bool;

/// What a schema takes, in words: "a whole number (at least 1) or null".
pub fn expectation(schema: &Value) -> String {
    let mut forms = forms(schema);
    forms.dedup();
    match forms.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => "any value".to_owned(),
    }
}

fn forms(schema: &Value) -> Vec<String> {
    if let Some(choices) = choices(schema) {
        return choices
            .iter()
            .map(|choice| choice.as_str().map_or_else(|| choice.to_string(), str::to_owned))
            .collect();
    }
    if let Some(alternatives) = alternatives(schema) {
        return alternatives.iter().flat_map(forms).collect();
    }
    let bound =
        |&(keyword, words, _): &(&str, &str, Comparison)| Some(format!("{words} {}", schema[keyword].as_f64()?));
    let bounds: Vec<String> = BOUNDS.iter().filter_map(bound).collect();
    let range = if bounds.is_empty() { String::new() } else { format!(" ({})", bounds.join(", ")) };
    let form = |name| match name {
        "integer" => format!("a whole number{range}"),
        "number" => format!("a number{range}"),
        "boolean" => "true, false".to_owned(),
        "string" => "text".to_owned(),
        "array" => match (schema["minItems"].as_u64(), schema["maxItems"].as_u64()) {
            (Some(least), Some(most)) if least == most => format!("a list of {least} values"),
            (Some(least), Some(most)) => format!("a list of {least} to {most} values"),
            (Some(least), None) => format!("a list of {least} or more values"),
            (None, Some(most)) => format!("a list of up to {most} values"),
            (None, None) => "a list".to_owned(),
        },
        "object" => format!("{{{}}}", properties(schema).map(|(name, _)| name).collect::<Vec<_>>().join(", ")),
        other => other.to_owned(),
    };
    match types(schema)[..] {
        ["boolean"] => vec!["true".to_owned(), "false".to_owned()],
        ref names => names.iter().map(|&name| form(name)).collect(),
    }
}

/// The schema of a whole pipeline file.
pub fn pipeline_schema(registry: &Registry) -> Value {
    let loaders = registry.loaders.iter().map(|loader| (loader.info, (loader.schema)()));
    let declared: Vec<_> =
        loaders.chain(registry.methods.iter().map(|method| (method.info, method.schema()))).collect();
    let mut names: Vec<&str> = declared.iter().map(|(info, _)| info.name).collect();
    names.sort_unstable();
    names.dedup();
    let rule = |name: &&str| {
        let namesakes = declared.iter().filter(|(info, _)| info.name == *name);
        let forms: Vec<Value> = namesakes.map(|(info, schema)| entry_schema(info.modules, schema)).collect();
        json!({ "if": { "properties": { "method": { "const": name } } }, "then": { "anyOf": forms } })
    };
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "httomo-rs pipeline",
        "type": "array",
        "minItems": 1,
        "items": {
            "type": "object",
            "required": ["method"],
            "properties": {
                "method": { "enum": names },
                "id": { "type": "string", "description": "Names the step in references and result files." },
                "side_outputs": { "type": ["object", "null"], "additionalProperties": { "type": "string" } },
                "save_result": { "type": "boolean", "description": "Writes the step's result to an HDF5 file." },
            },
            "allOf": names.iter().map(rule).collect::<Vec<_>>(),
        },
    });
    STEP_KEYS.into_iter().for_each(|key| schema["items"]["properties"][key] = step_keys_schema()[key].take());
    schema
}

fn entry_schema(modules: &[&str], schema: &Value) -> Value {
    let reference = json!({ "type": "string", "pattern": r"^\$\{\{.*\}\}$" });
    let parameter = |(name, property): (&str, &Value)| {
        (
            name.to_owned(),
            json!({ "description": property["description"].as_str().unwrap_or_default(), "anyOf": [property, reference] }),
        )
    };
    let parameters = json!({
        "type": ["object", "null"],
        "properties": properties(schema).map(parameter).collect::<Map<_, _>>(),
        "required": schema.get("required").unwrap_or(&json!([])),
        "additionalProperties": schema["additionalProperties"] == true,
    });
    json!({
        "description": schema["description"].as_str().unwrap_or_default(),
        "properties": { "module_path": { "enum": modules }, "parameters": parameters },
    })
}
