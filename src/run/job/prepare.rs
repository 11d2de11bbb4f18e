//! What happens to an opened scan before it is planned: its margin is added, and its health checked and repaired.

use httomo_api::{Importance, Levelling, Quantity};

use super::JobSpec;
use super::margin::Margin;
use crate::base::diagnosis::Diagnosis;
use crate::base::error::Result;
use crate::base::size::MIB;
use crate::pipeline::{Findings, Pipeline, Step};
use crate::plan;
use crate::scan::{Opened, Treatment};

pub struct Prepared {
    pub opened: Opened,
    pub margin: Option<Margin>,
    pub diagnosis: Option<Diagnosis>,
}

impl Prepared {
    /// Takes the loader's notes into `notes`, and adds its own.
    pub fn new(
        pipeline: &Pipeline,
        mut opened: Opened,
        spec: &JobSpec<'_>,
        notes: &mut Vec<(Importance, String)>,
    ) -> Result<Self> {
        notes.append(&mut opened.notes);
        let (mut warnings, treatment) = (Vec::new(), treatment(&pipeline.steps, &opened));
        let mut margin = margin(&pipeline.steps, &opened, spec, &mut warnings);
        match margin.as_ref().map(|margin| (margin.note(), spec.open(&pipeline.loader, margin.rows))) {
            Some((note, Ok(wider))) if wider.frames == opened.frames => {
                notes.push((Importance::Info, note));
                opened = wider;
                opened.notes.clear();
            }
            Some(_) => {
                warnings.push(
                    "the rows beyond the preview are incomplete, so it will not look like the full run".to_owned(),
                );
                margin = None;
            }
            None => {}
        }
        // Nothing is planned yet, so the check keeps to half of what is free.
        let free = spec.resources.budget.saturating_sub(spec.resources.held + opened.held_bytes);
        let threads = (free / 2 / (opened.preparing_memory().per_thread + MIB)).clamp(1, spec.resources.threads);
        let diagnosis = match opened.is_processed {
            true => None,
            false => opened.diagnose(&treatment, threads).map_err(|error| pipeline.loader.locate_error(&error))?,
        };
        if pipeline.loader.needs_timeline {
            opened.keep_timeline();
        }
        notes.append(&mut opened.notes);
        notes.extend(diagnosis.iter().flat_map(Diagnosis::notes));
        notes.extend(warnings.into_iter().map(|warning| (Importance::Warning, warning)));
        Ok(Self { opened, margin, diagnosis })
    }
}

fn margin(steps: &[Step], opened: &Opened, spec: &JobSpec<'_>, warnings: &mut Vec<String>) -> Option<Margin> {
    match steps.iter().find_map(|step| step.sweeps().next()) {
        Some((_, values)) => {
            let at = |value| steps.iter().filter(|step| !step.info.exports).map(|step| step.swept_to(value)).collect();
            Margin::of_sweep(values.iter().map(at), opened, warnings)
        }
        None => Margin::of_run(&spec.saving.apply(steps, &mut Vec::new()), opened, warnings),
    }
}

/// A pipeline with mistakes is taken to do nothing. Planning reports them.
fn treatment(steps: &[Step], opened: &Opened) -> Treatment {
    let stages = plan::describe(steps, &opened.scan, &Findings::new()).unwrap_or_default();
    let any = |way: fn(Levelling) -> bool| stages.iter().any(|stage| way(stage.description.levelling));
    Treatment {
        wants_repairs: steps.iter().any(|step| step.info.wants_repairs),
        levelling: Levelling {
            exposure: any(|it| it.exposure),
            factor: any(|it| it.factor),
            monitor: any(|it| it.monitor),
            air: any(|it| it.air),
        },
        takes_logarithm: steps.iter().any(|step| step.info.gives == Some(Quantity::Attenuation)),
    }
}
