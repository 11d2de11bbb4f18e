//! `--quick`: the pipeline on a row near the top, one in the middle and one near the bottom.
//! Measures still see the whole preview, so each row looks as it will in the full run.

use std::ops::Range;
use std::sync::Arc;

use httomo_api::{Kind, Pattern};

use super::ahead::Ahead;
use crate::base::error::{Error, Result};
use crate::execute::Executor;
use crate::pipeline::{Findings, Pipeline, Step};
use crate::plan::{self, Plan, Stage};
use crate::report::{Gallery, Series};
use crate::run::job::JobSpec;
use crate::scan::Opened;

/// The outer rows lie this part of the height from the ends, which are often empty.
const INSET: usize = 10;

pub struct Quick {
    /// Counted in the preview.
    rows: Vec<usize>,
    /// The steps up to the last measure.
    ahead: Ahead,
    /// The rows that some of `rows` depend on, and the plan for them.
    bands: Vec<(Opened, Plan)>,
    pub gallery: Arc<Gallery>,
}

impl Quick {
    pub fn plan(pipeline: &Pipeline, whole: &Opened, spec: &JobSpec<'_>, warnings: &mut Vec<String>) -> Result<Self> {
        let steps = super::without_outputs(pipeline, spec, "a quick run", warnings);
        let least_bytes = |quick: &Self| quick.plans().map(Plan::least_bytes).max().unwrap_or(0);
        super::plan_or_name_budget(spec, |spec| Self::plan_steps(&steps, whole, spec), least_bytes)
    }

    fn plan_steps(steps: &[Step], whole: &Opened, spec: &JobSpec<'_>) -> Result<Self> {
        let stages = plan::describe(steps, &whole.scan, &Findings::new())?;
        let is_measure = |stage: &Stage| matches!(stage.description.kind, Kind::Measure { .. });
        let last = stages.iter().rposition(Stage::is_map);
        let last = last.ok_or_else(|| Error::new("--quick has nothing to show, since no step changes the data"))?;
        let measured = stages[..last].iter().rposition(is_measure).map_or(0, |measure| measure + 1);
        let ahead = Ahead::plan(&steps[..measured], whole, spec)?;
        let findings = plan::stand_ins(&stages);
        let maps = || stages[..=last].iter().filter(|stage| !is_measure(stage) && stage.description.kind != Kind::Sink);

        // A volume whose slices are not the detector's rows needs all of those, and its own slices are shown.
        let (result, has_own_rows) = (&stages[last].description.output, maps().any(Stage::makes_own_rows));
        let scan = if has_own_rows { result } else { &whole.scan };
        let (height, previewed) = (scan.shape[1], scan.previewed_rows());
        let mut rows =
            vec![previewed.len() / INSET, previewed.len() / 2, previewed.len() - 1 - previewed.len() / INSET];
        rows.dedup();
        let gallery = Arc::new(Gallery::of_rows(&steps[last], &rows, spec.saving.sweep_bits));
        // The whole scan and every band stay open, each with its own lists of frames.
        let mut spec = spec.clone();
        spec.resources.held += gallery.bytes() + rows.len() * plan::opened_bytes(&whole.scan);
        let band = |span: Range<usize>, shown: Range<usize>| {
            let opened = whole.narrowed(if has_own_rows { 0..whole.scan.shape[1] } else { span.clone() });
            let depth =
                |index: usize| Some(((previewed.start + rows[index] - span.start) as f64 + 0.5) / span.len() as f64);
            let pictures = shown.map(|index| gallery.picture_step(&steps[last], 0, index, depth(index)));
            let steps: Vec<Step> = maps().map(|stage| stage.step.clone()).chain(pictures).collect();
            let plan = spec.plan(steps, &opened, None, &findings)?;
            Ok((opened, plan))
        };
        let around = |row: usize| {
            plan::needed(maps(), Pattern::Sinogram, previewed.start + row..previewed.start + row + 1).slices
        };
        let separate_bands =
            || -> Result<Vec<_>> { (0..rows.len()).map(|index| band(around(rows[index]), index..index + 1)).collect() };
        let is_narrow = !has_own_rows && around(previewed.len() / 2).len() * rows.len() < height;
        let bands = match is_narrow.then(separate_bands) {
            Some(Ok(bands)) => bands,
            // Steps that reach far, or that refuse so few rows, get all of them once.
            _ => vec![band(0..height, 0..rows.len())?],
        };
        Ok(Self { rows, ahead, bands, gallery })
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.ahead.plan.iter().chain(self.bands.iter().map(|(_, plan)| plan))
    }

    pub fn run(&self, whole: &Opened, executor: &Executor<'_>) -> Result<(Findings, Series<'_>)> {
        let executor = &super::without_record(executor);
        self.gallery.open(executor.scratch)?;
        let bands = self.bands.iter().map(|(opened, plan)| (opened, plan));
        let findings = self.ahead.run_before(bands, whole, executor)?.map(|(state, _)| state.findings);
        let strips = self.gallery.publish(executor)?;
        Ok((findings.unwrap_or_default(), Series::Quick { rows: &self.rows, strips }))
    }
}
