//! The keys of one entry of the list, whatever its method.

use serde_json::{Map, Value, json};

use super::conform::conform;
use super::node::{Content, Node, Pair};
use super::text::Text;
use crate::base::error::{Problem, Span, near_miss, suggest};
use crate::plugin::{STEP_KEYS, step_keys_schema};

const KEYS: [&str; 6] = ["method", "module_path", "parameters", "id", "side_outputs", "save_result"];

/// What is amiss with a pipeline so far.
pub struct Remarks<'a> {
    pub text: &'a Text,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

impl Remarks<'_> {
    pub fn warn(&mut self, span: &Span, warning: impl std::fmt::Display) {
        self.warnings.push(format!("{}: {warning}", self.text.origin(span)));
    }
}

/// A value and where it stands.
pub type Placed<T> = (T, Span);

pub struct Entry<'a> {
    pub method: Option<Placed<&'a str>>,
    pub module: Option<Placed<&'a str>>,
    pub id: Option<Placed<&'a str>>,
    pub parameters: Option<&'a Node>,
    /// Each own name, with the name to publish it under.
    pub side_outputs: Vec<(&'a Pair, &'a str)>,
    pub save_result: Option<Placed<bool>>,
    /// The keys that are for a Python function.
    pub python_keys: Vec<&'a Pair>,
}

impl<'a> Entry<'a> {
    /// Reads what it can. A key that is wrong counts as absent.
    pub fn read(node: &'a Node, remarks: &mut Remarks<'_>) -> Self {
        let given = |key: &str| node.pair(key).filter(|pair| !pair.value.is_null());
        let mut misspelt_method = false;
        let keys = || KEYS.into_iter().chain(STEP_KEYS);
        for pair in node.pairs().iter().filter(|pair| keys().all(|key| key != pair.key)) {
            match near_miss(&pair.key, keys()).or(keys().find(|key| pair.key.len() > 3 && key.starts_with(&pair.key))) {
                Some(key) => {
                    misspelt_method |= key == "method";
                    remarks.problems.push(
                        Problem::at(&pair.key_span, format!("a step has no key `{}`", pair.key))
                            .help(Some(format!("Did you mean `{key}`?"))),
                    );
                }
                None => remarks.warn(&pair.key_span, format_args!("the key `{}` has no effect", pair.key)),
            }
        }
        if given("method").is_none() && !misspelt_method {
            remarks.problems.push(
                Problem::at(&node.span, "this step has no `method`")
                    .help("Each step starts with `- method: NAME`.".to_owned()),
            );
        }
        let problems = &mut remarks.problems;
        let [method, module, id] = ["method", "module_path", "id"]
            .map(|key| given(key).and_then(|pair| Some((word(pair, problems)?, pair.span()))));
        let [parameters, side_outputs] =
            ["parameters", "side_outputs"].map(|key| given(key).and_then(|pair| mapping(pair, problems)));
        let side_outputs = side_outputs
            .into_iter()
            .flat_map(Node::pairs)
            .filter_map(|pair| Some((pair, word(pair, problems)?)))
            .collect();
        let save_result = given("save_result").and_then(|pair| {
            let flag = conform(&pair.value.to_json(), &json!({ "type": "boolean" }), std::slice::from_ref(&pair.key));
            let flag = flag.map_err(|mismatches| {
                problems.extend(mismatches.into_iter().map(|mismatch| Problem::at(&pair.span(), mismatch.message)))
            });
            Some((flag.ok()? == true, pair.span()))
        });
        let python_keys = STEP_KEYS.into_iter().filter_map(given).collect();
        Self { method, module, id, parameters, side_outputs, save_result, python_keys }
    }

    /// The values of the keys for a Python function, if they are all sound.
    pub fn python_values(&self, problems: &mut Vec<Problem>) -> Option<Map<String, Value>> {
        let (schemas, known) = (step_keys_schema(), problems.len());
        let mut values = Map::new();
        for pair in &self.python_keys {
            match conform(&pair.value.to_json(), &schemas[&pair.key], std::slice::from_ref(&pair.key)) {
                Ok(value) => _ = values.insert(pair.key.clone(), value),
                Err(mismatches) => problems.extend(
                    mismatches
                        .into_iter()
                        .map(|mismatch| Problem::at(&pair.span(), mismatch.message).help(mismatch.help)),
                ),
            }
        }
        (problems.len() == known).then_some(values)
    }

    /// Each output with its published name. Those that the entry leaves out keep their own.
    pub fn published(&self, offered: Option<&[&str]>, problems: &mut Vec<Problem>) -> Vec<(String, String)> {
        let mut outputs: Vec<(String, String)> = Vec::new();
        for &(pair, name) in &self.side_outputs {
            if let Some(offered) = offered.filter(|offered| !offered.contains(&pair.key.as_str())) {
                let help = suggest(&pair.key, offered.iter().copied());
                problems.push(
                    Problem::at(&pair.key_span, format!("this method has no side output `{}`", pair.key)).help(help),
                );
            } else if outputs.iter().any(|(_, taken)| taken == name) {
                problems.push(Problem::at(&pair.span(), format!("two side outputs are published as `{name}`")));
            }
            outputs.push((pair.key.clone(), name.to_owned()));
        }
        for &own in offered.unwrap_or_default() {
            if !outputs.iter().any(|(output, published)| output == own || published == own) {
                outputs.push((own.to_owned(), own.to_owned()));
            }
        }
        outputs
    }
}

fn word<'a>(pair: &'a Pair, problems: &mut Vec<Problem>) -> Option<&'a str> {
    let word = pair.value.as_str().filter(|_| pair.value.tag.is_none());
    if word.is_none() {
        problems.push(Problem::at(&pair.span(), format!("`{}` must be a name", pair.key)));
    }
    word
}

fn mapping<'a>(pair: &'a Pair, problems: &mut Vec<Problem>) -> Option<&'a Node> {
    match &pair.value.content {
        Content::Map(_) if pair.value.tag.is_none() => return Some(&pair.value),
        Content::List(items) if items.is_empty() => {}
        _ => problems.push(Problem::at(&pair.span(), format!("`{}` must hold lines of `name: value`", pair.key))),
    }
    None
}
