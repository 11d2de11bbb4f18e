//! A step that needs several passes over the data is planned as several steps, its parts.

use serde_json::{Map, Value};

use super::argument::Argument;
use super::schema::properties;
use super::step::{Maker, Step};

/// The steps, with its parts in place of each one that has any.
pub fn expand(steps: &[Step]) -> Vec<Step> {
    steps.iter().flat_map(parts_of).collect()
}

/// The first part keeps the step's id, under which its side outputs are known. The last one gives the step's result.
fn parts_of(step: &Step) -> Vec<Step> {
    let given: Map<String, Value> =
        step.arguments.iter().map(|(name, argument)| (name.clone(), argument.written())).collect();
    let declarations = step.info.parts.map(|parts| parts(&given)).unwrap_or_default();
    let mut parts: Vec<Step> = Vec::new();
    for (index, declaration) in declarations.iter().enumerate() {
        let argument = |name: &str| {
            let measure = parts.iter().find(|part| part.info.side_outputs.contains(&name));
            let reference = measure.map(|part| Argument::Reference {
                id: part.id.clone(),
                output: name.to_owned(),
                published: name.to_owned(),
            });
            let own = || step.arguments.iter().find(|(own, _)| own == name).map(|(_, argument)| argument.clone());
            Some((name.to_owned(), reference.or_else(own)?))
        };
        let is_last = index + 1 == declarations.len();
        parts.push(Step {
            id: if index == 0 { step.id.clone() } else { format!("{}/{}", step.id, index + 1) },
            info: declaration.info,
            arguments: properties(&declaration.schema()).filter_map(|(name, _)| argument(name)).collect(),
            save_result: if is_last { step.save_result } else { Some(false) },
            maker: Maker::Declared(*declaration),
            ..step.clone()
        });
    }
    if parts.is_empty() { vec![step.clone()] } else { parts }
}
