//! Fits values as people type them to a schema, or says why they do not fit.

use serde_json::{Map, Value};

use super::schema::{BOUNDS, alternatives, choices, expectation, is_required, properties, types};
use crate::base::error::{did_you_mean, suggest};

#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    /// Keys and indices, from the parameter's name down to the value at fault.
    pub path: Vec<String>,
    pub message: String,
    pub help: Option<String>,
}

pub type Conformed<T = Value> = Result<T, Vec<Mismatch>>;

/// The value in the form that the schema names, with the defaults of its parts filled in.
pub fn conform(value: &Value, schema: &Value, path: &[String]) -> Conformed {
    if value == "REQUIRED" {
        let message = format!("`{}` is still REQUIRED", path.join("."));
        return Err(vec![Mismatch {
            path: path.to_vec(),
            message,
            help: Some(format!("Fill in {}.", expectation(schema))),
        }]);
    }
    let mut deeper = None;
    for reading in readings(value) {
        match fit(&reading, schema, path) {
            Some(Ok(fitted)) => return Ok(fitted),
            Some(Err(mismatches)) => deeper = Some(mismatches),
            None => {}
        }
    }
    Err(deeper.unwrap_or_else(|| {
        let guess = value.as_str().and_then(|word| did_you_mean(word, words(schema)));
        let shown: String = value.as_str().map_or_else(|| value.to_string(), str::to_owned).chars().take(60).collect();
        let message = format!("`{}` must be {}, not `{shown}`", path.join("."), expectation(schema));
        vec![Mismatch { path: path.to_vec(), message, help: guess }]
    }))
}

/// What a value may stand for, likeliest first.
fn readings(value: &Value) -> Vec<Value> {
    let other: Vec<Value> = match value {
        Value::String(word) if word == "None" => return vec![Value::Null, value.clone()],
        Value::String(word) => match word.to_lowercase().as_str() {
            "yes" | "on" | "true" => vec![true.into()],
            "no" | "off" | "false" => vec![false.into()],
            // A YAML 1.1 writer quotes nothing of `1e-3`, and a JSON one then keeps it as text.
            number => number
                .parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
                .map_or(vec![], |number| readings(&number.into())),
        },
        Value::Number(number) => match number.as_f64() {
            Some(real) if number.is_f64() && real.fract() == 0.0 && real.abs() < 9e15 => vec![(real as i64).into()],
            Some(bit @ (0.0 | 1.0)) => vec![(bit == 1.0).into()],
            _ => vec![],
        },
        _ => vec![],
    };
    [vec![value.clone()], other].concat()
}

/// None if the value as a whole is not what the schema takes; an error if a part of it is not.
fn fit(value: &Value, schema: &Value, path: &[String]) -> Option<Conformed> {
    let types = types(schema);
    let has_type = |&name: &&str| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    if !(types.is_empty() || types.iter().any(has_type))
        || !in_range(value, schema)
        || choices(schema).is_some_and(|all| !all.contains(value))
    {
        return None;
    }
    if let Some(alternatives) = alternatives(schema) {
        let fits = alternatives.iter().filter_map(|alternative| fit(value, alternative, path));
        return fits.min_by_key(|fit| fit.as_ref().err().map_or(0, Vec::len));
    }
    Some(match value {
        Value::Array(items) => fit_items(items, schema, path),
        Value::Object(pairs) if schema.get("properties").is_some() => fit_pairs(pairs, schema, path).map(Value::Object),
        _ => Ok(value.clone()),
    })
}

fn in_range(value: &Value, schema: &Value) -> bool {
    if let Some(items) = value.as_array() {
        let count = items.len() as u64;
        return schema["minItems"].as_u64().is_none_or(|least| count >= least)
            && schema["maxItems"].as_u64().is_none_or(|most| count <= most);
    }
    value.as_f64().is_none_or(|number| {
        let overflows = schema["format"] == "float" && !(number as f32).is_finite();
        !overflows
            && BOUNDS
                .iter()
                .all(|&(keyword, _, keeps)| schema[keyword].as_f64().is_none_or(|bound| keeps(&number, &bound)))
    })
}

fn fit_items(items: &[Value], schema: &Value, path: &[String]) -> Conformed {
    let item_schema =
        |index: usize| if schema["items"].is_array() { &schema["items"][index] } else { &schema["items"] };
    let fitted = items
        .iter()
        .enumerate()
        .map(|(index, item)| conform(item, item_schema(index), &below(path, &index.to_string())));
    all(fitted).map(Value::Array)
}

fn fit_pairs(pairs: &Map<String, Value>, schema: &Value, path: &[String]) -> Conformed<Map<String, Value>> {
    let unknown =
        unknown_keys(pairs.keys().map(String::as_str), schema, path).into_iter().map(|mismatch| Err(vec![mismatch]));
    let known = properties(schema).filter_map(|(name, property)| {
        let fitted = match pairs.get(name).or(property.get("default")) {
            Some(value) => conform(value, property, &below(path, name)),
            None if is_required(schema, name) => Err(vec![missing(property, &below(path, name))]),
            None => return None,
        };
        Some(fitted.map(|value| (name.to_owned(), value)))
    });
    all(unknown.chain(known)).map(Map::from_iter)
}

pub fn unknown_keys<'a>(keys: impl Iterator<Item = &'a str>, schema: &Value, path: &[String]) -> Vec<Mismatch> {
    let mismatch = |key: &str| {
        let path = below(path, key);
        let help = suggest(key, properties(schema).map(|(name, _)| name)).or(Some("It takes none.".to_owned()));
        Mismatch { message: format!("there is no parameter `{}`", path.join(".")), path, help }
    };
    keys.filter(|&key| schema["properties"].get(key).is_none()).map(mismatch).collect()
}

pub fn missing(schema: &Value, path: &[String]) -> Mismatch {
    Mismatch {
        path: path.to_vec(),
        message: format!("`{}` has to be given", path.join(".")),
        help: Some(format!("It takes {}.", expectation(schema))),
    }
}

/// Every value, or every mismatch.
pub fn all<T>(results: impl Iterator<Item = Conformed<T>>) -> Conformed<Vec<T>> {
    let (mut values, mut mismatches) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(more) => mismatches.extend(more),
        }
    }
    if mismatches.is_empty() { Ok(values) } else { Err(mismatches) }
}

fn below(path: &[String], key: &str) -> Vec<String> {
    [path, &[key.to_owned()]].concat()
}

fn words(schema: &Value) -> Vec<&str> {
    let own = choices(schema).into_iter().flatten().filter_map(Value::as_str);
    own.chain(alternatives(schema).into_iter().flatten().flat_map(words)).collect()
}
