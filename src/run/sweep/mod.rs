//! A sweep is a loop over the executor. All ranks together run the steps before the swept one and
//! keep the result; then each takes a share of the values, and runs the rest alone.
//!
//! A quick run, and the estimate of a side output for a series, use its way of running a few rows.

mod ahead;
mod crop;
mod estimate;
mod quick;
mod variants;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use self::ahead::Ahead;
pub use self::estimate::{Estimate, common_value};
pub use self::quick::Quick;
use self::variants::Variants;
use super::job::{JobSpec, Margin};
use crate::base::chunks::chunk;
use crate::base::error::{Error, Result};
use crate::base::events::Event;
use crate::cluster::Alone;
use crate::execute::Executor;
use crate::pipeline::{Findings, Pipeline, Step};
use crate::plan::{self, Plan};
use crate::report::{self, Gallery, Series, value_text};
use crate::scan::Opened;

pub struct Sweep {
    /// `method.parameter`, and its values.
    pub subject: String,
    pub values: Vec<Value>,
    /// Centre finders that look outside the rows of the sweep, run on the whole preview.
    pub ahead: Ahead,
    /// The rows around the middle that the steps reach, unless that is all of them.
    cropped: Option<Opened>,
    pub shared: Plan,
    /// The plan for the first value, and for those that need the most.
    pub variants: Vec<Plan>,
    pub gallery: Arc<Gallery>,
    each_value: Variants,
    /// The least budget that the whole sweep could run in.
    least_bytes: usize,
}

impl Sweep {
    /// None if no parameter is swept.
    pub fn plan(
        pipeline: &Pipeline,
        whole: &Opened,
        margin: Option<&Margin>,
        spec: &JobSpec<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let mut unsaved = Vec::new();
        let mut steps = without_outputs(pipeline, spec, "a sweep", &mut unsaved);
        if let Some(margin) = margin {
            margin.drop_after_use(&mut steps);
        }
        let Some((at, (parameter, values))) =
            steps.iter().enumerate().find_map(|(at, step)| Some((at, step.sweeps().next()?)))
        else {
            return Ok(None);
        };
        warnings.extend(unsaved);
        warnings.extend(spec.saving.quick.then(|| "--quick has no effect in a sweep, which makes one row".to_owned()));
        let subject = format!("{}.{parameter}", steps[at].name.method);
        let plan = |spec: &JobSpec<'_>| Self::plan_values(subject.clone(), values, steps.split_at(at), whole, spec);
        let (sweep, notices) = plan_or_name_budget(spec, plan, |(sweep, _)| sweep.least_bytes)?;
        warnings.extend(notices);
        Ok(Some(sweep))
    }

    /// `rest` starts with the swept step. Also gives the notices of those steps, for all values.
    fn plan_values(
        subject: String,
        values: &[Value],
        (before, rest): (&[Step], &[Step]),
        whole: &Opened,
        spec: &JobSpec<'_>,
    ) -> Result<(Self, BTreeSet<String>)> {
        let gallery = Arc::new(Gallery::new("sweep", rest, values, spec.saving.sweep_bits));
        let each_value = Variants { steps: rest.to_vec(), gallery: gallery.clone() };
        let rests = values.iter().enumerate().map(|(index, value)| each_value.steps(index, value));
        let crop = crop::choose(before, rests, &whole.scan)?;
        let ahead = Ahead::plan(&before[..crop.ahead], whole, spec)?;
        let cropped = crop.rows.map(|rows| whole.narrowed(rows));
        let opened = cropped.as_ref().unwrap_or(whole);
        let mut findings = ahead.plan.as_ref().map(|plan| plan::stand_ins(&plan.stages)).unwrap_or_default();
        let before: Vec<Step> = before.iter().filter(|step| !findings.contains_key(&step.id)).cloned().collect();
        let before = report::with_sinograms(&plan::describe(&before, &opened.scan, &findings)?);
        let mut spec = spec.clone();
        spec.resources.held += cropped.as_ref().map_or(0, |_| plan::opened_bytes(&whole.scan));
        let mut shared = spec.plan(before, opened, Some(crop.pattern), &findings)?;
        findings.extend(plan::stand_ins(&shared.stages));
        let survey = each_value.survey(values, &mut shared, &findings)?;
        let least_bytes =
            ahead.plan.iter().chain([&shared]).map(Plan::least_bytes).fold(survey.least_bytes, usize::max);
        let (values, variants) = (values.to_vec(), survey.examples);
        Ok((
            Self { subject, values, ahead, cropped, shared, variants, gallery, each_value, least_bytes },
            survey.notices,
        ))
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.ahead.plan.iter().chain([&self.shared]).chain(&self.variants)
    }

    pub fn run(&self, whole: &Opened, executor: &Executor<'_>) -> Result<(Findings, Series<'_>)> {
        let executor = &without_record(executor);
        let shared = (self.cropped.as_ref().unwrap_or(whole), &self.shared);
        let Some((state, Some(store))) = self.ahead.run_before([shared], whole, executor)? else {
            return Err(Error::new("the sweep has no data to start from"));
        };

        let (Executor { cluster, events, .. }, subject) = (executor, &self.subject);
        let own = chunk(self.values.len(), cluster.rank(), cluster.size());
        events.info(format!("Sweeping {subject} over {} values", self.values.len()));
        events.send(&Event::TaskStarted { name: "Sweep".to_owned(), total: own.len(), unit: "values".to_owned() });
        self.gallery.open(executor.scratch)?;
        for index in own {
            let value = format!("with {subject} = {}", value_text(&self.values[index]));
            let alone = Executor { cluster: &Alone, swept_value: Some(&value), ..*executor };
            let plan = self.each_value.plan(index, &self.values[index], &self.shared, &state.findings);
            plan.and_then(|plan| alone.run(&plan, &store, &mut state.clone())).map_err(|error| error.during(&value))?;
            events.send(&Event::TaskAdvanced(1));
        }
        drop(store);
        let strips = self.gallery.publish(executor)?;
        Ok((state.findings, Series::Sweep { subject, values: &self.values, strips }))
    }
}

/// A sweep or a quick run has several plans and takes seconds, so it keeps no record and is never resumed midway.
fn without_record<'a>(executor: &Executor<'a>) -> Executor<'a> {
    Executor { record: None, ..*executor }
}

/// The steps that lead to the images of `run`, which is a sweep or a quick one.
fn without_outputs(pipeline: &Pipeline, spec: &JobSpec<'_>, run: &str, warnings: &mut Vec<String>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for step in pipeline.steps.iter().rev() {
        if !step.info.exports || steps.iter().flat_map(Step::depends_on).any(|id| id == step.id) {
            steps.insert(0, step.clone());
        }
    }
    let changes_data = |step: &&Step| step.info.saveable && step.info.side_outputs.is_empty();
    let mut from_rescaling = pipeline.steps.iter().filter(changes_data).skip_while(|step| !step.info.exports);
    if let (Some(dropped), Some(later)) = (from_rescaling.next(), from_rescaling.find(|step| !step.info.exports)) {
        let (dropped, later) = (dropped.name.method, later.name.method);
        warnings.push(format!("{run} leaves out {dropped}, so {later} sees other values than in the full run"));
    }
    let saving = &spec.saving;
    if saving.all
        || saving.snapshots
        || saving.reconstruction_stem.is_some()
        || steps.iter().any(|step| step.save_result == Some(true))
        || pipeline.steps.iter().any(|step| step.info.saves_volume)
    {
        warnings.push(format!("{run} writes only its images: no HDF5 results and no snapshots"));
    }
    steps
}

/// For work of several plans. If the budget is too small, the error names one that is enough for all of them, and
/// not only for the first that failed.
fn plan_or_name_budget<T>(
    spec: &JobSpec<'_>,
    plan: impl Fn(&JobSpec<'_>) -> Result<T>,
    least_bytes: impl Fn(&T) -> usize,
) -> Result<T> {
    plan(spec).map_err(|error| {
        let mut unlimited = spec.clone();
        unlimited.resources.budget = usize::MAX;
        match plan(&unlimited).map(|planned| least_bytes(&planned)) {
            Ok(least) if least > spec.resources.budget => spec.resources.too_small_for_a_slice(least).into(),
            _ => error,
        }
    })
}
