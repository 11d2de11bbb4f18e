//! A sweep is a loop over the executor. All ranks together run the steps before the swept one and
//! keep the result; then each takes a share of the values, and runs the rest alone.

mod ahead;
mod crop;
mod quick;

use std::sync::Arc;

use serde_json::Value;

use self::ahead::Ahead;
pub use self::quick::Quick;
use super::job::JobSpec;
use crate::base::chunks::chunk;
use crate::base::error::{Error, Result};
use crate::base::events::Event;
use crate::cluster::Alone;
use crate::execute::Executor;
use crate::pipeline::{Findings, Pipeline, Step};
use crate::plan::{self, Plan, Resources, Work};
use crate::report::{self, Gallery, Series, value_text};
use crate::scan::Opened;
use crate::store::Location;

pub struct Sweep {
    /// `method.parameter`, and its values.
    pub subject: String,
    pub values: Vec<Value>,
    /// Centre finders that look outside the rows of the sweep, run on the whole preview.
    pub ahead: Ahead,
    /// The rows around the middle that the steps reach, unless that is all of them.
    cropped: Option<Opened>,
    pub shared: Plan,
    /// One for each value.
    pub variants: Vec<Plan>,
    gallery: Arc<Gallery>,
}

impl Sweep {
    /// None if no parameter is swept.
    pub fn plan(
        pipeline: &Pipeline,
        whole: &Opened,
        spec: &JobSpec<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let mut unsaved = Vec::new();
        let steps = without_outputs(pipeline, spec, "a sweep", &mut unsaved);
        let Some((at, (parameter, values))) =
            steps.iter().enumerate().find_map(|(at, step)| Some((at, step.sweeps().next()?)))
        else {
            return Ok(None);
        };
        warnings.extend(unsaved);
        warnings.extend(spec.saving.quick.then(|| "--quick has no effect in a sweep, which makes one row".to_owned()));
        let gallery = Arc::new(Gallery::new("sweep", &steps[at..], values, spec.saving.sweep_bits));
        let rest_for =
            |(index, value)| gallery.with_pictures([&[steps[at].swept_to(value)], &steps[at + 1..]].concat(), index);
        let rests: Vec<Vec<Step>> = values.iter().enumerate().map(rest_for).collect();

        let crop = crop::choose(&steps[..at], &rests, &whole.scan)?;
        let ahead = Ahead::plan(&steps[..crop.ahead], whole, spec)?;
        let cropped = crop.rows.map(|rows| spec.open(&pipeline.loader, Some(rows))).transpose()?;
        let opened = cropped.as_ref().unwrap_or(whole);
        let mut findings = ahead.plan.as_ref().map(|plan| plan::stand_ins(&plan.stages)).unwrap_or_default();
        let before: Vec<Step> = steps[..at].iter().filter(|step| !findings.contains_key(&step.id)).cloned().collect();
        let before = report::with_sinograms(&plan::describe(&before, &opened.scan, &findings)?);
        let shared = spec.plan(before, opened, Some(crop.pattern), &findings)?;
        findings.extend(plan::stand_ins(&shared.stages));
        let variants = rests.into_iter().map(|rest| variant(rest, &shared, &findings)).collect::<Result<_>>()?;
        let subject = format!("{}.{parameter}", steps[at].name.method);
        Ok(Some(Self { subject, values: values.to_vec(), ahead, cropped, shared, variants, gallery }))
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
            alone.run(&self.variants[index], &store, &mut state.clone()).map_err(|error| error.during(&value))?;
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
    let steps: Vec<Step> = pipeline.steps.iter().filter(|step| !step.info.exports).cloned().collect();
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

/// Plans the steps from the swept one on, for one rank that holds the shared result.
fn variant(steps: Vec<Step>, shared: &Plan, findings: &Findings) -> Result<Plan> {
    let kept = shared.stores.last().ok_or_else(|| Error::new("the sweep has no data to start from"))?;
    let in_ram = if kept.location == Location::Ram { kept.bytes(1) } else { 0 };
    let resources = Resources { ranks: 1, held: shared.resources.held + in_ram, ..shared.resources.clone() };
    let plan = Plan::new(
        Work { steps, scan: shared.output().clone(), access: [kept.access(); 2], keep: None },
        findings,
        resources,
    )?;
    match plan.stages.iter().find(|stage| stage.description.folder.is_some()) {
        Some(stage) => Err(stage
            .step
            .locate_error(&httomo_api::Error::new("after the swept step, each value would overwrite its files"))
            .into()),
        None => Ok(plan),
    }
}
