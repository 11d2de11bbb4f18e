//! A sweep is a loop over the executor. All ranks together run the steps before the swept one and
//! keep the result; then each takes a share of the values, and runs the rest alone.

mod crop;
mod gallery;
mod label;
mod quick;
mod sheet;

use std::sync::Arc;

use httomo_api::Importance;
use serde_json::Value;

use self::gallery::Gallery;
pub use self::quick::Quick;
use crate::base::chunks::chunk;
use crate::base::error::{Error, Result};
use crate::cluster::Alone;
use crate::execute::{Executor, Observer, Timing, log};
use crate::job::{self, Order};
use crate::pipeline::{Findings, Pipeline, Step};
use crate::plan::{self, Plan, Resources, Work};
use crate::report::{self, Outcome};
use crate::scan::Opened;
use crate::store::Location;

pub struct Sweep {
    /// `method.parameter`, and its values.
    pub subject: String,
    pub values: Vec<Value>,
    /// Centre finders that look outside the rows of the sweep, run on the whole preview.
    pub ahead: Option<Plan>,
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
        order: &Order<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let mut unsaved = Vec::new();
        let steps = without_outputs(pipeline, order, "a sweep", &mut unsaved);
        let Some((at, (parameter, values))) =
            steps.iter().enumerate().find_map(|(at, step)| Some((at, step.sweeps().next()?)))
        else {
            return Ok(None);
        };
        warnings.extend(unsaved);
        warnings.extend(order.saving.quick.then(|| "--quick has no effect in a sweep, which makes one row".to_owned()));
        let gallery = Arc::new(Gallery::new("sweep", &steps[at..], values, order.saving.sweep_bits));
        let rest_for =
            |(index, value)| gallery.with_pictures([&[steps[at].swept_to(value)], &steps[at + 1..]].concat(), index);
        let rests: Vec<Vec<Step>> = values.iter().enumerate().map(rest_for).collect();

        let crop = crop::choose(&steps[..at], &rests, &whole.scan)?;
        let ahead = (crop.ahead > 0)
            .then(|| order.plan(steps[..crop.ahead].to_vec(), whole, None, &Findings::new()))
            .transpose()?;
        let cropped = crop.rows.map(|rows| order.open(&pipeline.loader, Some(rows))).transpose()?;
        let opened = cropped.as_ref().unwrap_or(whole);
        let mut findings = ahead.as_ref().map(|plan| plan::stand_ins(&plan.stages)).unwrap_or_default();
        let before: Vec<Step> = steps[..at].iter().filter(|step| !findings.contains_key(&step.id)).cloned().collect();
        let before = report::with_sinograms(&plan::describe(&before, &opened.scan, &findings)?);
        let shared = order.plan(before, opened, Some(crop.pattern), &findings)?;
        findings.extend(plan::stand_ins(&shared.stages));
        let variants = rests.into_iter().map(|rest| variant(rest, &shared, &findings)).collect::<Result<_>>()?;
        let subject = format!("{}.{parameter}", steps[at].name.method);
        Ok(Some(Self { subject, values: values.to_vec(), ahead, cropped, shared, variants, gallery }))
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.ahead.iter().chain([&self.shared]).chain(&self.variants)
    }

    pub fn run(&self, whole: &Opened, executor: &Executor<'_>) -> Result<Outcome> {
        // It is made of several plans and takes seconds, so it keeps no record and is never resumed midway.
        let executor = &Executor { record: None, ..*executor };
        let mut findings = Findings::new();
        if let Some(plan) = &self.ahead {
            let mut legacy = job::start(&*whole.fields, plan, executor)?;
            executor.run(plan, &*whole.source, &mut legacy)?;
            findings = legacy.findings;
        }
        let opened = self.cropped.as_ref().unwrap_or(whole);
        let mut legacy = job::start(&*opened.fields, &self.shared, executor)?;
        legacy.findings = findings;
        let store = executor
            .run(&self.shared, &*opened.source, &mut legacy)?
            .ok_or_else(|| Error::new("the sweep has no data to start from"))?;

        let own = chunk(self.values.len(), executor.cluster.rank(), executor.cluster.size());
        log(Importance::Info, &format!("Sweeping {} over {} values", self.subject, self.values.len()));
        executor.observer.began("Sweep", own.len(), "values");
        self.gallery.open(executor.scratch)?;
        let alone = Executor { cluster: &Alone, observer: &Unwatched(executor.observer), ..*executor };
        for index in own {
            let value = format!("with {} = {}", self.subject, label::text(&self.values[index]));
            alone.run(&self.variants[index], &store, &mut legacy.clone()).map_err(|error| error.during(value))?;
            executor.observer.advanced(1);
        }
        drop(store);
        Ok(Outcome { findings: legacy.findings, strips: self.gallery.publish(executor.folder, executor.cluster)? })
    }
}

/// The steps that lead to the images of `run`, which is a sweep or a quick one.
fn without_outputs(pipeline: &Pipeline, order: &Order<'_>, run: &str, warnings: &mut Vec<String>) -> Vec<Step> {
    let steps: Vec<Step> = pipeline.steps.iter().filter(|step| !step.info.exports).cloned().collect();
    let changes_data = |step: &&Step| step.info.saveable && step.info.side_outputs.is_empty();
    let mut from_rescaling = pipeline.steps.iter().filter(changes_data).skip_while(|step| !step.info.exports);
    if let (Some(dropped), Some(later)) = (from_rescaling.next(), from_rescaling.find(|step| !step.info.exports)) {
        let (dropped, later) = (dropped.name.method, later.name.method);
        warnings.push(format!("{run} leaves out {dropped}, so {later} sees other values than in the full run"));
    }
    let saving = &order.saving;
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
            .blame(&httomo_api::Error::new("after the swept step, each value would overwrite its files"))
            .into()),
        None => Ok(plan),
    }
}

/// Passes on only costs and failures, since a sweep's progress is counted in values.
struct Unwatched<'a>(&'a dyn Observer);

impl Observer for Unwatched<'_> {
    fn section_started(&self, plan: &Plan, section: usize) {
        self.0.section_repeated(plan, section);
    }

    fn timed(&self, timing: Timing) {
        self.0.timed(timing);
    }

    fn fail(&self, error: Error) -> ! {
        self.0.fail(error)
    }
}
