//! A pipeline, its scan and its plan: everything up to the first frame. `check`, `plan` and
//! `memory-check` stop here, so they accept what `run` accepts, apart from checks of its folders and their space.

mod call;
mod identity;
mod input;
mod margin;
mod prepare;
mod provenance;
mod saving;
mod space;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use httomo_api::{Importance, Pattern};
use serde_json::{Map, Value};

pub use self::margin::Margin;
use self::prepare::Prepared;
pub use self::saving::Saving;
pub use self::space::Destination;
use super::sweep::{Estimate, Quick, Sweep};
use crate::base::diagnosis::Diagnosis;
use crate::base::error::{Error, Problem, Result};
use crate::execute::{CarriedState, Executor, thread_pool};
use crate::pipeline::{Findings, LoaderStep, Parsed, Pipeline, Step, Text, expand};
use crate::plan::{self, Plan, Resources, Work};
use crate::plugin::Plugin;
use crate::registry::Registry;
use crate::report::{self, Series};
use crate::scan::{Arrays, Decoded, Opened, Request};

/// More sections than this usually mean that steps could be ordered better.
const USUAL_STORES: usize = 3;

/// All that a job is planned from.
#[derive(Clone)]
pub struct JobSpec<'a> {
    pub text: &'a Text,
    pub input: Option<&'a Path>,
    pub arrays: Option<&'a Arrays>,
    /// Loader parameters that replace the pipeline's.
    pub overrides: Map<String, Value>,
    pub saving: Saving,
    pub resources: Resources,
    pub plugins: Vec<Plugin>,
    /// Side outputs that replace the measured ones.
    pub shared_outputs: Findings,
    /// The id of a step, if the job is only to find that step's side outputs.
    pub measured: Option<&'a str>,
    /// The scan's frames, if they were decoded as they arrived.
    pub decoded: Option<&'a Decoded>,
}

pub struct Job {
    pub pipeline: Pipeline,
    /// The scan, unless it is simulated.
    pub input: Option<PathBuf>,
    pub plugins: Vec<Plugin>,
    pub opened: Opened,
    /// What the health check has found, unless the input is a result.
    pub diagnosis: Option<Diagnosis>,
    pub mode: RunMode,
    /// What to tell the user before the work starts.
    pub notes: Vec<(Importance, String)>,
}

pub enum RunMode {
    Full(Box<Plan>),
    Sweep(Box<Sweep>),
    Quick(Box<Quick>),
    Estimate(Box<Estimate>),
}

impl JobSpec<'_> {
    pub fn parse(&self, registry: &Registry) -> Parsed {
        Parsed::new(self.text, registry, &self.overrides)
    }

    /// The scan that the command line names, or else the loader.
    pub fn scan_path(&self, loader: &LoaderStep) -> Option<PathBuf> {
        self.input.map(Path::to_owned).or_else(|| Some(self.text.folder().join(loader.input()?)))
    }

    pub fn request(&self, margin: [usize; 2]) -> Request<'_> {
        let Self { input, arrays, decoded, .. } = *self;
        Request { input, arrays, decoded, pipeline_folder: self.text.folder(), margin }
    }

    /// Opens the scan, with a `margin` of rows above and below its preview.
    pub fn open(&self, loader: &LoaderStep, margin: [usize; 2]) -> Result<Opened> {
        let mut opened = loader.loader.open(&self.request(margin)).map_err(|error| loader.locate_error(&error))?;
        if loader.needs_timeline {
            opened.keep_timeline();
        }
        Ok(opened)
    }

    /// Only opens the scan of a pipeline that has no mistakes.
    pub fn open_alone(&self, registry: &Registry) -> Result<Opened> {
        let Parsed { loader, problems, .. } = self.parse(registry);
        self.open(&Error::unless_any(problems, loader)?.ok_or_else(|| Error::new("there is no loader"))?, [0; 2])
    }

    /// Plans `steps` on a scan that has been opened.
    pub fn plan(&self, steps: Vec<Step>, opened: &Opened, keep: Option<Pattern>, findings: &Findings) -> Result<Plan> {
        let mut resources = self.resources.clone();
        resources.held += opened.held_bytes;
        resources.held += opened.scan.field_bytes() + report::held_bytes(&opened.scan);
        Plan::new(Work { keep, ..work_on(opened, steps) }, findings, resources)
    }
}

fn work_on(opened: &Opened, steps: Vec<Step>) -> Work {
    Work {
        steps,
        scan: opened.scan.clone(),
        access: Pattern::ALL.map(|pattern| opened.source.access(pattern)),
        averaging: opened.preparing_memory(),
        keep: None,
        returns: false,
    }
}

impl RunMode {
    fn plan(
        pipeline: &Pipeline,
        opened: &Opened,
        margin: Option<Margin>,
        spec: &JobSpec<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        if let Some(id) = spec.measured {
            return Ok(Self::Estimate(Box::new(Estimate::plan(pipeline, id, opened, spec)?)));
        }
        if let Some(sweep) = Sweep::plan(pipeline, opened, margin.as_ref(), spec, warnings)? {
            return Ok(Self::Sweep(Box::new(sweep)));
        }
        if spec.saving.quick {
            return Ok(Self::Quick(Box::new(Quick::plan(pipeline, opened, spec, warnings)?)));
        }
        let (mut steps, findings) = (spec.saving.apply(&pipeline.steps, warnings), Findings::new());
        if let Some(margin) = margin {
            margin.drop_after_use(&mut steps);
        }
        let steps = report::with_slices(&plan::describe(&steps, &opened.scan, &findings)?);
        let plan = spec.plan(steps, opened, None, &findings)?;
        warnings.extend(advice(&plan));
        Ok(Self::Full(Box::new(plan)))
    }
}

impl Job {
    pub fn new(parsed: Parsed, spec: &JobSpec<'_>) -> Result<Self> {
        let Parsed { loader, steps, mut problems, mut warnings } = parsed;
        let opened =
            loader.as_ref().and_then(|loader| spec.open(loader, [0; 2]).map_err(|error| problems.extend(error.0)).ok());
        let (loader, opened) = match loader.zip(opened) {
            Some(found) if problems.is_empty() => found,
            found => return Err(with_later_problems(problems, &steps, found.as_ref().map(|(_, opened)| opened))),
        };
        let mut pipeline = Pipeline::new(loader, steps);
        for step in &mut pipeline.steps {
            step.shared_outputs = spec.shared_outputs.get(&step.id).cloned().unwrap_or_default();
        }
        let mut notes = Vec::new();
        let Prepared { opened, margin, diagnosis } = Prepared::new(&pipeline, opened, spec, &mut notes)?;
        let mode = RunMode::plan(&pipeline, &opened, margin, spec, &mut warnings)?;
        let input = spec.scan_path(&pipeline.loader).filter(|_| !opened.files.is_empty());
        Ok(Self { pipeline, input, plugins: spec.plugins.clone(), opened, diagnosis, mode, notes }
            .with_warnings(warnings))
    }

    /// Adds these to its notes, and then the notices of its steps.
    fn with_warnings(mut self, warnings: Vec<String>) -> Self {
        let stages = self.plans().into_iter().flat_map(|plan| &plan.stages);
        let notices: BTreeSet<String> = stages
            .flat_map(|stage| {
                stage.description.notices.iter().map(|notice| format!("{}: {notice}", stage.step.name.method))
            })
            .collect();
        self.notes.extend(warnings.into_iter().chain(notices).map(|warning| (Importance::Warning, warning)));
        self
    }

    pub fn plans(&self) -> Vec<&Plan> {
        match &self.mode {
            RunMode::Full(plan) => vec![plan],
            RunMode::Sweep(sweep) => sweep.plans().collect(),
            RunMode::Quick(quick) => quick.plans().collect(),
            RunMode::Estimate(estimate) => estimate.plans().collect(),
        }
    }

    /// The names of the files and folders that its steps write.
    pub fn results(&self) -> Vec<String> {
        let planned = self.plans().into_iter().flat_map(Plan::results).map(str::to_owned);
        let images = match &self.mode {
            RunMode::Full(_) | RunMode::Estimate(_) => return planned.collect(),
            RunMode::Sweep(sweep) => sweep.gallery.outputs(),
            RunMode::Quick(quick) => quick.gallery.outputs(),
        };
        // Several plans may have the same step.
        planned.collect::<BTreeSet<_>>().into_iter().chain(images).collect()
    }

    /// Gives the side outputs, and on rank 0 the images of a sweep or a quick run.
    pub fn run(&self, executor: &Executor<'_>) -> Result<(Findings, Series<'_>)> {
        match &self.mode {
            RunMode::Full(plan) => {
                let mut state = initial_state(&self.opened, plan, Findings::new(), executor)?;
                executor.run(plan, &input::CheckedSource::new(&self.opened), &mut state)?;
                Ok((state.findings, Series::None))
            }
            RunMode::Sweep(sweep) => sweep.run(&self.opened, executor),
            RunMode::Quick(quick) => quick.run(&self.opened, executor),
            RunMode::Estimate(estimate) => Ok((estimate.run(&self.opened, executor)?, Series::None)),
        }
    }
}

/// Reads the dark and flat, with as many threads as the budget allows.
pub fn initial_state(scan: &Opened, plan: &Plan, findings: Findings, executor: &Executor<'_>) -> Result<CarriedState> {
    let (fields, notes) = thread_pool(plan.threads_to_average(executor.threads))?.install(|| scan.fields.read())?;
    if executor.cluster.is_root() {
        notes.into_iter().for_each(|(importance, note)| executor.events.say(importance, note));
    }
    Ok(CarriedState { fields, findings })
}

/// Adds what the scan shows to be wrong with the steps that could be read.
fn with_later_problems(mut problems: Vec<Problem>, steps: &[Step], opened: Option<&Opened>) -> Error {
    let mut valid: Vec<Step> = Vec::new();
    for step in steps {
        if step.depends_on().all(|id| valid.iter().any(|earlier| earlier.id == id)) {
            valid.push(step.clone());
        }
    }
    if let Some(Err(error)) = opened.map(|opened| plan::describe(&expand(&valid), &opened.scan, &Findings::new())) {
        problems.extend(error.0);
    }
    Error::of(problems)
}

fn advice(plan: &Plan) -> Vec<String> {
    let mut advice = Vec::new();
    // The user cannot order the parts of a step.
    let between_parts = plan.stages.iter().filter(|stage| stage.input.original.is_some()).count();
    if plan.stores.len() > USUAL_STORES + between_parts {
        advice.push(format!(
            "the data is stored {} times on its way; steps of one pattern run faster next to each other",
            plan.stores.len()
        ));
    }
    let measures = plan.stages.iter().any(|stage| !stage.step.info.side_outputs.is_empty());
    if !measures && plan.results().next().is_none() {
        advice.push("no step saves anything; add `save_result: true` to one".to_owned());
    }
    advice
}
