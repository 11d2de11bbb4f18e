//! The plans from the swept step on, one for each value. Each is made when it is needed, so that a long sweep takes no
//! more memory than a short one.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::pipeline::{Findings, Step};
use crate::plan::{Plan, Resources, Space, Work};
use crate::report::Gallery;
use crate::store::{Location, StorePlan};

/// The measures by which one value's plan can be the most demanding.
const DEMANDS: [fn(&Plan) -> usize; 3] = [Plan::peak_bytes, Plan::device_peak_bytes, steps_on_device];

pub struct Variants {
    /// From the swept one on.
    pub steps: Vec<Step>,
    pub gallery: Arc<Gallery>,
}

/// What the plans of all values come to.
#[derive(Default)]
pub struct Survey {
    /// The first value's plan, and then the most demanding by each measure. Their notices are taken out.
    pub examples: Vec<Plan>,
    pub notices: BTreeSet<String>,
    /// The least budget that all could run in, with the shared result on disk.
    pub least_bytes: usize,
}

impl Variants {
    pub fn steps(&self, index: usize, value: &Value) -> Vec<Step> {
        self.gallery.with_pictures(self.steps.iter().map(|step| step.swept_to(value)).collect(), index)
    }

    /// Plans one value, for one rank that holds the `shared` result.
    pub fn plan(&self, index: usize, value: &Value, shared: &Plan, findings: &Findings) -> Result<Plan> {
        let kept = shared.stores.last().ok_or_else(|| Error::new("the sweep has no data to start from"))?;
        let held = shared.resources.held + shared.held_after_bytes() + self.gallery.bytes() + bytes_in_ram(kept);
        let resources = Resources { ranks: 1, held, ..shared.resources.clone() };
        let (steps, scan) = (self.steps(index, value), shared.output().clone());
        let work =
            Work { steps, scan, access: [kept.access(); 2], averaging: Default::default(), keep: None, returns: false };
        let plan = Plan::new(work, findings, resources)?;
        match plan.stages.iter().find(|stage| stage.description.folder.is_some()) {
            Some(stage) => Err(stage
                .step
                .locate_error(&httomo_api::Error::new("after the swept step, each value would overwrite its files"))
                .into()),
            None => Ok(plan),
        }
    }

    /// Plans every value. The shared result moves to disk if one of them does not fit beside it.
    pub fn survey(&self, values: &[Value], shared: &mut Plan, findings: &Findings) -> Result<Survey> {
        self.plan_all(values, shared, findings).or_else(|error| match shared.stores.last_mut() {
            Some(kept) if kept.location == Location::Ram => {
                kept.location = Location::Disk;
                self.plan_all(values, shared, findings)
            }
            _ => Err(error),
        })
    }

    fn plan_all(&self, values: &[Value], shared: &Plan, findings: &Findings) -> Result<Survey> {
        let (mut survey, in_ram) = (Survey::default(), shared.stores.last().map_or(0, bytes_in_ram));
        for (index, value) in values.iter().enumerate() {
            let mut plan = self.plan(index, value, shared, findings)?;
            survey.least_bytes = survey.least_bytes.max(plan.least_bytes() - in_ram);
            for stage in &mut plan.stages {
                let (method, notices) = (stage.step.name.method, stage.description.notices.drain(..));
                survey.notices.extend(notices.map(|notice| format!("{method}: {notice}")));
            }
            survey.examples.resize_with(1 + DEMANDS.len(), || plan.clone());
            for (example, demand) in survey.examples[1..].iter_mut().zip(DEMANDS) {
                if demand(&plan) > demand(example) {
                    *example = plan.clone();
                }
            }
        }
        Ok(survey)
    }
}

fn bytes_in_ram(kept: &StorePlan) -> usize {
    if kept.location == Location::Ram { kept.bytes(1) } else { 0 }
}

fn steps_on_device(plan: &Plan) -> usize {
    let workers = plan.sections.iter().flat_map(|section| section.layout.workers());
    workers.filter(|(_, input)| input.space == Space::Device).count()
}
