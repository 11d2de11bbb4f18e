//! The side outputs of one step, with no more work than they need, and one value for several of them.

use httomo_api::{Kind, Pattern};
use serde_json::Value;

use super::ahead::Ahead;
use crate::base::error::{Error, Result};
use crate::base::quantile::median;
use crate::execute::Executor;
use crate::pipeline::{Findings, Pipeline, Step};
use crate::plan::{self, Plan, Stage};
use crate::run::job::{JobSpec, initial_state};
use crate::scan::Opened;

/// The rows that stand for a volume's percentiles.
const ROWS: usize = 9;
/// The side output for which those are enough.
const RANGE: &str = "range";
/// Side outputs whose first two numbers are the least and the greatest of some values.
const LIMITS: [&str; 2] = [RANGE, "glob_stats"];

pub struct Estimate {
    id: String,
    /// The measures that see the whole preview.
    ahead: Ahead,
    /// If a few rows will do: the rows that each depends on, and the plan for them.
    bands: Vec<(Opened, Plan)>,
}

impl Estimate {
    /// For the step with this `id`. Nothing is written.
    pub fn plan(pipeline: &Pipeline, id: &str, whole: &Opened, spec: &JobSpec<'_>) -> Result<Self> {
        let end = pipeline.steps.iter().position(|step| step.id == id);
        let end = end.ok_or_else(|| Error::new("the pipeline has changed since the batch started"))?;
        let mut stages = plan::describe(&pipeline.steps[..=end], &whole.scan, &Findings::new())?;
        stages.retain(|stage| stage.description.kind != Kind::Sink);
        let steps = |stages: &[Stage]| Vec::from_iter(stages.iter().map(|stage| stage.step.clone()));
        let (id, before) = (id.to_owned(), &stages[..stages.len() - 1]);
        let measured = before.iter().rposition(|stage| !stage.step.info.side_outputs.is_empty());
        Ok(match bands(&stages, whole, spec) {
            Some(bands) => {
                Self { id, ahead: Ahead::plan(&steps(&before[..measured.map_or(0, |it| it + 1)]), whole, spec)?, bands }
            }
            None => Self { id, ahead: Ahead::plan(&steps(&stages), whole, spec)?, bands: Vec::new() },
        })
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.ahead.plan.iter().chain(self.bands.iter().map(|(_, plan)| plan))
    }

    pub fn run(&self, whole: &Opened, executor: &Executor<'_>) -> Result<Findings> {
        let ahead = self.ahead.run_before([], whole, executor)?;
        let (mut findings, mut ranges) = (ahead.map(|(state, _)| state.findings).unwrap_or_default(), Vec::new());
        for (band, plan) in &self.bands {
            let mut state = initial_state(band, plan, findings.clone(), executor)?;
            executor.run(plan, &*band.source, &mut state)?;
            ranges.extend(state.findings.get(&self.id).and_then(|found| found.get(RANGE)).cloned());
        }
        if let Some(range) = common_value(RANGE, &ranges) {
            findings.insert(self.id.clone(), [(RANGE.to_owned(), range)].into());
        }
        Ok(findings)
    }
}

/// None unless a few rows are enough for the last stage, and cheaper than all.
fn bands(stages: &[Stage], whole: &Opened, spec: &JobSpec<'_>) -> Option<Vec<(Opened, Plan)>> {
    let (last, previewed) = (stages.last()?, whole.scan.previewed_rows());
    let maps = || stages.iter().filter(|stage| stage.is_map());
    let around = |band: usize| {
        let row = previewed.start + (2 * band + 1) * previewed.len() / (2 * ROWS);
        plan::needed(maps(), Pattern::Sinogram, row..row + 1).slices
    };
    let is_cheaper = 2 * ROWS * around(ROWS / 2).len() < previewed.len();
    if last.step.info.side_outputs != [RANGE] || !is_cheaper || !whole.source.access(Pattern::Sinogram).efficient {
        return None;
    }
    // The whole scan and every band stay open, each with its own lists of frames.
    let mut spec = spec.clone();
    spec.resources.held += ROWS * plan::opened_bytes(&whole.scan);
    let (steps, findings) = (maps().chain([last]).map(|stage| stage.step.clone()), plan::stand_ins(stages));
    let steps: Vec<Step> = steps.collect();
    let band = |band: usize| {
        let opened = whole.narrowed(around(band));
        spec.plan(steps.clone(), &opened, None, &findings).ok().map(|plan| (opened, plan))
    };
    (0..ROWS).map(band).collect()
}

/// One value of the side output `name` for all of these: limits that cover them, a median, or else the most frequent.
pub fn common_value(name: &str, values: &[Value]) -> Option<Value> {
    let first = values.first()?;
    let numbers = || values.iter().filter_map(Value::as_f64);
    match first {
        Value::Array(items) => {
            let item = |index: usize| {
                let column: Vec<Value> = values.iter().filter_map(|value| value.get(index).cloned()).collect();
                match [f64::min, f64::max].get(index).filter(|_| LIMITS.contains(&name)) {
                    Some(pick) => column.iter().filter_map(Value::as_f64).reduce(pick).map(Value::from),
                    None => common_value("", &column),
                }
            };
            (0..items.len()).map(item).collect()
        }
        _ if values.iter().all(Value::is_i64) => Some((median(numbers()) as i64).into()),
        Value::Number(_) => Some(median(numbers()).into()),
        _ => values.iter().max_by_key(|&value| values.iter().filter(|&other| other == value).count()).cloned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn limits_cover_all_and_other_values_ignore_an_outlier() {
        let common = |name: &str, values: Value| common_value(name, values.as_array().unwrap());
        assert_eq!(common("range", json!([[0.0, 1.0], [-1.0, 0.5], [0.5, 3.0]])), Some(json!([-1.0, 3.0])));
        assert_eq!(common("cor", json!([80.5, 3.0, 80.25])), Some(json!(80.25)));
        assert_eq!(common("box", json!([[1, 9], [2, 7], [3, 8]])), Some(json!([2, 8])));
        assert_eq!(common("side", json!(["left", "right", "left"])), Some(json!("left")));
        assert_eq!(common("cor", json!([])), None);
    }
}
