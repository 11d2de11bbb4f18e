//! The job of one method on arrays: it saves nothing, takes no pictures and repairs nothing.

use super::{Job, JobSpec, RunMode, work_on};
use crate::base::error::{Error, Problem, Result};
use crate::base::size;
use crate::pipeline::{Findings, Parsed, Pipeline};
use crate::plan::{self, Plan, Work};
use crate::scan::Arrays;

impl Job {
    /// `parsed` is a loader, which is not used, and the method's step.
    pub fn of_call(parsed: Parsed, arrays: &Arrays, spec: &JobSpec<'_>) -> Result<Self> {
        let Parsed { loader, steps, problems, .. } = parsed;
        let loader = Error::unless_any(problems, loader)?.filter(|_| steps.len() == 1);
        let pipeline = Pipeline::new(loader.ok_or_else(|| Error::new("a call has one step"))?, steps);
        let (info, mut resources) = (pipeline.written[0].info, spec.resources.clone());
        let mut opened = arrays.open_as_they_are(info.minds_quantity, resources.threads)?;
        let stages = plan::describe(&pipeline.steps, &opened.scan, &Findings::new())?;
        if stages.iter().any(|stage| stage.output.is_some() || stage.description.folder.is_some()) {
            let problem = Problem::new(format!("{}: with these parameters it writes files", info.name));
            return Err(problem.help("Run it as a step of a pipeline, which has a folder for them.".to_owned()).into());
        }
        let returned = stages.last().filter(|last| last.is_map() || info.side_outputs.is_empty());
        let bytes = returned.map_or(0, |last| last.description.output.place(last.input.auto_axis).bytes());
        if bytes > resources.budget {
            let (bytes, budget) = (size::show(bytes), size::show(resources.budget));
            let problem = format!("{}: its result takes {bytes}, and only {budget} of memory is free", info.name);
            return Err(Problem::new(problem).help("Give it fewer rows, or run it in a pipeline.".to_owned()).into());
        }
        resources.held += bytes + opened.scan.field_bytes();
        let work = Work { returns: returned.is_some(), ..work_on(&opened, pipeline.steps.clone()) };
        let mode = RunMode::Full(Box::new(Plan::new(work, &Findings::new(), resources)?));
        let notes = std::mem::take(&mut opened.notes);
        Ok(Self { pipeline, input: None, plugins: Vec::new(), opened, diagnosis: None, mode, notes }
            .with_warnings(Vec::new()))
    }
}
