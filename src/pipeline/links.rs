//! What steps take from each other, once all have been read.

use serde_json::Value;

use super::argument::Argument;
use super::step::Step;

/// Fills in the parameters that [follow](httomo_api::Info::follows) those of another step, so that they are written once.
pub fn follow_other_steps(steps: &mut [Step]) {
    for index in 0..steps.len() {
        let (earlier, [step, later @ ..]) = steps.split_at_mut(index) else { continue };
        if step.info.follows.is_empty() {
            continue;
        }
        let referred = earlier.iter().filter(|other| step.depends_on().any(|id| id == other.id));
        let others: Vec<&Step> = referred.chain(later.iter().find(|other| other.info.reconstruction)).collect();
        for (name, own) in &mut step.arguments {
            if !step.info.follows.contains(&name.as_str()) || !own.written().is_null() {
                continue;
            }
            let given = others.iter().flat_map(|other| &other.arguments).find(|(other, _)| other == name);
            *own = Argument::Value(match given {
                Some((_, Argument::Value(value))) => value.clone(),
                Some((_, Argument::Sweep(values))) => values.get(values.len() / 2).cloned().unwrap_or_default(),
                _ => Value::Null,
            });
        }
    }
}

pub fn note_used_outputs(steps: &mut [Step]) {
    let arguments = steps.iter().flat_map(|step| &step.arguments).map(|(_, argument)| argument);
    let references: Vec<Argument> = arguments.filter(|it| matches!(it, Argument::Reference { .. })).cloned().collect();
    for argument in references {
        if let Argument::Reference { id, output, .. } = argument
            && let Some(step) = steps.iter_mut().find(|step| step.id == id)
        {
            step.used_outputs.push(output);
        }
    }
}
