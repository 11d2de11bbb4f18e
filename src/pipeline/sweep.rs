//! The values of a swept parameter.

use serde_json::{Value, json};

use super::conform::{Conformed, Mismatch, all, conform};
use super::node::{Content, Node};
use super::text::Format;
use crate::base::error::suggest;

const MAX_VALUES: usize = 1000;
pub const LIST_TAG: &str = "!Sweep";
const RANGE_TAG: &str = "!SweepRange";

/// The values, each fitted to `schema`, if the node is a sweep.
pub fn values(node: &Node, schema: &Value, path: &[String], format: Format) -> Option<Conformed<Vec<Value>>> {
    let given = node.to_json();
    let tag = match (&node.tag, &node.content) {
        (Some(tag), _) => tag.as_str(),
        // JSON has no tags, so there a sweep is what the parameter could not otherwise be.
        _ if format == Format::Yaml || conform(&given, schema, path).is_ok() => return None,
        (None, Content::List(_)) => LIST_TAG,
        (None, Content::Map(_)) if node.pair("step").is_some() => RANGE_TAG,
        _ => return None,
    };
    let wrong = |message: String, help| vec![Mismatch { path: path.to_vec(), message, help }];
    let values = match (tag, given) {
        (LIST_TAG, Value::Array(values)) => Ok(values),
        (LIST_TAG, _) => Err(wrong(format!("{LIST_TAG} takes a list of values"), None)),
        (RANGE_TAG, given) => range(&given, path),
        (other, _) => Err(wrong(format!("there is no tag `{other}`"), suggest(other, [LIST_TAG, RANGE_TAG]))),
    };
    Some(values.and_then(|values| match values.len() {
        0 => Err(wrong(
            "the sweep has no values".to_owned(),
            Some("A range runs from `start` by `step`, and stops before `stop`.".to_owned()),
        )),
        1..=MAX_VALUES => all(values.iter().map(|value| conform(value, schema, path))),
        _ => Err(wrong(format!("the sweep is over the limit of {MAX_VALUES} values"), None)),
    }))
}

fn range(given: &Value, path: &[String]) -> Conformed<Vec<Value>> {
    let number = json!({ "type": "number" });
    let keys = ["start", "stop", "step"];
    let schema = json!({ "type": "object", "properties": { "start": number, "stop": number, "step": number }, "required": keys });
    let fitted = conform(given, &schema, path)?;
    let [start, stop, step] = keys.map(|key| fitted[key].as_f64().unwrap_or_default());
    if step == 0.0 {
        return Err(vec![Mismatch {
            path: [path, &["step".to_owned()]].concat(),
            message: "a sweep's `step` cannot be 0".to_owned(),
            help: None,
        }]);
    }
    // The allowance keeps `stop` out when rounding puts it a hair beyond the last step.
    let count = (((stop - start) / step - 1e-9).ceil() as usize).min(MAX_VALUES + 1);
    let whole = fitted["start"].is_i64() && fitted["step"].is_i64();
    let value = |index: usize| {
        let exact = start + index as f64 * step;
        let tidy = if exact.abs() < 1e-9 * step.abs() { 0.0 } else { format!("{exact:.12e}").parse().unwrap_or(exact) };
        if whole { json!(exact as i64) } else { json!(tidy) }
    };
    Ok((0..count).map(value).collect())
}
