//! `--quick`: the pipeline on a row near the top, one in the middle and one near the bottom.
//! Measures still see the whole preview, so each row looks as it will in the full run.

use std::ops::Range;
use std::sync::Arc;

use httomo_api::Kind;
use serde_json::Value;

use super::crop::reach;
use super::gallery::Gallery;
use crate::base::error::{Error, Result};
use crate::execute::Executor;
use crate::job::{self, Order};
use crate::pipeline::{Findings, Pipeline, Step};
use crate::plan::{self, Plan, Stage};
use crate::report::Outcome;
use crate::scan::Opened;

/// The outer rows lie this part of the height from the ends, which are often empty.
const INSET: usize = 10;

pub struct Quick {
    /// Counted in the preview.
    pub rows: Vec<usize>,
    /// The steps up to the last measure.
    ahead: Option<Plan>,
    /// The rows that some of `rows` depend on, and the plan for them.
    bands: Vec<(Opened, Plan)>,
    gallery: Arc<Gallery>,
}

impl Quick {
    pub fn plan(pipeline: &Pipeline, whole: &Opened, order: &Order<'_>, warnings: &mut Vec<String>) -> Result<Self> {
        let steps = super::without_outputs(pipeline, order, "a quick run", warnings);
        let stages = plan::describe(&steps, &whole.scan, &Findings::new())?;
        let is_measure = |stage: &Stage| matches!(stage.description.kind, Kind::Measure { .. });
        let last = stages.iter().rposition(Stage::is_map);
        let last = last.ok_or_else(|| Error::new("--quick has nothing to show, since no step changes the data"))?;
        let measured = stages[..last].iter().rposition(is_measure).map(|last| steps[..=last].to_vec());
        let ahead = measured.map(|steps| order.plan(steps, whole, None, &Findings::new())).transpose()?;
        let findings = plan::stand_ins(&stages);
        let maps = || stages[..=last].iter().filter(|stage| !is_measure(stage) && stage.description.kind != Kind::Sink);

        let height = whole.scan.shape[1];
        let mut rows = vec![height / INSET, height / 2, height - 1 - height / INSET];
        rows.dedup();
        let labels: Vec<Value> = rows.iter().map(|row| format!("row {row}").into()).collect();
        let gallery = Arc::new(Gallery::new("quick", &steps[last..=last], &labels, order.saving.sweep_bits));
        let band = |span: Range<usize>, shown: Range<usize>| {
            let mut opened = order.open(&pipeline.loader, Some(span.clone()))?;
            opened.scan.middle_row = Some((height - 1) as f64 / 2.0 - span.start as f64);
            let depth = |index: usize| ((rows[index] - span.start) as f64 + 0.5) / span.len() as f64;
            let cameras = shown.map(|index| gallery.camera(&steps[last], 0, index, depth(index)));
            let steps: Vec<Step> = maps().map(|stage| stage.step.clone()).chain(cameras).collect();
            let plan = order.plan(steps, &opened, None, &findings)?;
            Ok((opened, plan))
        };
        let reach = maps().map(reach).fold(0, usize::saturating_add).min(height);
        let around = |index: usize| rows[index].saturating_sub(reach)..height.min(rows[index] + reach + 1);
        let apart = ((2 * reach + 1) * rows.len() < height)
            .then(|| (0..rows.len()).map(|index| band(around(index), index..index + 1)).collect::<Result<_>>().ok());
        // Steps that reach far, or that refuse so few rows, get all of them once.
        let bands = apart.flatten().map_or_else(|| band(0..height, 0..rows.len()).map(|band| vec![band]), Ok)?;
        Ok(Self { rows, ahead, bands, gallery })
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.ahead.iter().chain(self.bands.iter().map(|(_, plan)| plan))
    }

    pub fn run(&self, whole: &Opened, executor: &Executor<'_>) -> Result<Outcome> {
        let executor = &Executor { record: None, ..*executor };
        self.gallery.open(executor.scratch)?;
        let mut findings = Findings::new();
        let bands = self.bands.iter().map(|(opened, plan)| (opened, plan));
        for (opened, plan) in self.ahead.iter().map(|plan| (whole, plan)).chain(bands) {
            let mut legacy = job::start(&*opened.fields, plan, executor)?;
            legacy.findings = findings;
            executor.run(plan, &*opened.source, &mut legacy)?;
            findings = legacy.findings;
        }
        Ok(Outcome { findings, strips: self.gallery.publish(executor.folder, executor.cluster)? })
    }
}
