//! `init`: looks at a scan, and writes a pipeline for it.

mod survey;
mod template;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use httomo_api::Importance;
use httomo_builtin::is_sure;
use serde_json::{Map, Value, json};

use self::survey::{Geometry, Survey};
use self::template::{Part, Template};
use super::supervisor::Setup;
use super::{Job, PlanOptions, RunMode, Runner, plan_job};
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::base::events::Event;
use crate::cluster::{Alone, Share};
use crate::output::RunFolder;
use crate::pipeline::{Format, Text};

#[derive(Debug, Clone)]
pub struct InitRequest {
    pub scan: PathBuf,
    /// The pipeline file to write.
    pub output: PathBuf,
    /// Whether that file may be replaced.
    pub force: bool,
}

impl InitRequest {
    /// The scan's absolute path, if a pipeline can hold it.
    pub fn scan_as_text(&self) -> Option<String> {
        std::path::absolute(&self.scan).ok()?.to_str().map(str::to_owned)
    }

    fn plan(&self, pipeline: &str) -> Result<Job> {
        plan_job(&Text::new(pipeline.as_bytes(), Format::Yaml)?, Some(&self.scan), &PlanOptions::default(), 1, 1)
    }

    /// The scan with these parameters of the loader, and its health.
    fn survey(&self, parameters: &Map<String, Value>) -> Result<Survey> {
        let mut parameters = parameters.clone();
        parameters.insert("repair".into(), true.into());
        let loader = json!({"method": "standard_tomo", "parameters": parameters});
        Survey::of(self.plan(&json!([loader, {"method": "minus_log", "save_result": true}]).to_string())?)
    }
}

impl Runner<'_> {
    /// Writes a pipeline that suits a scan. It works alone, whatever the cluster.
    pub fn init(&self, request: &InitRequest) -> Result<()> {
        let InitRequest { scan, output, force } = request;
        let existing = fs::canonicalize(scan).ok();
        if existing.is_some() && existing == fs::canonicalize(output).ok() {
            return Err(Error::new("--output is the scan itself"));
        }
        if !force && output.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
            let problem = Problem::new(format!("{} exists", output.display()));
            return Err(problem.help("Name another --output, or add --force.".to_owned()).into());
        }
        let (survey, guesses) = match request.survey(&Map::new()) {
            Ok(survey) => (Some(survey), None),
            Err(error) if crate::scan::is_unreadable(scan) => return Err(error),
            Err(_) => {
                let guesses = crate::scan::guess_parameters(scan);
                (request.survey(&guesses).ok(), Some(guesses))
            }
        };
        let mut template = Template { input: request.scan_as_text(), guesses, survey };
        // The guesses may be wrong, so nothing is concluded from them about the geometry.
        if template.guesses.is_none() {
            self.survey_axis(&mut template, request)?;
        }
        let pipeline = template.to_string();
        fs::write(output, &pipeline).cannot("write", output)?;
        let planned = request.plan(&pipeline);
        let with_guesses = planned.is_err().then(|| request.plan(&template.text(Part::WithGuesses)).ok()).flatten();
        for (importance, note) in planned.iter().chain(&with_guesses).flat_map(|job| &job.notes) {
            self.events.say(*importance, note);
        }
        let Err(mut error) = planned else {
            template.survey.iter().for_each(|survey| self.events.info(survey.summary()));
            if template.survey.as_ref().is_some_and(Survey::may_have_shaken) {
                self.events.info("Try the step `align`, since the sample may have shaken");
            }
            if let Some(case) = template.survey.as_ref().and_then(Survey::case_for_tv) {
                self.events.info(format!("Try `algorithm: tv` in `reconstruct`, since {case}"));
            }
            return Ok(());
        };
        if let Some(last) = error.0.last_mut() {
            last.help =
                Some(format!("{} is written, but it needs editing before it runs on this scan.", output.display()));
        }
        Err(error)
    }

    /// Runs the pipeline as far as its centre finder in each geometry that the scan may have, until one is sure.
    fn survey_axis(&self, template: &mut Template, request: &InitRequest) -> Result<()> {
        let mut best: Option<Attempt> = None;
        for geometry in template.survey.iter().flat_map(Survey::geometries).collect::<Vec<_>>() {
            template.survey.iter_mut().for_each(|survey| survey.geometry = geometry);
            let attempt = match request.plan(&template.text(Part::UpToFinder)) {
                Ok(finder) => self.find_axis(finder, geometry)?,
                Err(error) => Attempt { geometry, axis: None, warnings: vec![error.to_string()] },
            };
            let is_found = is_sure(attempt.confidence());
            // Any scan has a best laminography angle, so an unsure one says nothing.
            let is_better =
                |best: &Attempt| geometry != Geometry::Laminography && attempt.confidence() > best.confidence();
            if is_found || best.as_ref().is_none_or(is_better) {
                best = Some(attempt);
            }
            if is_found {
                break;
            }
        }
        if let Some((survey, Attempt { geometry, axis, warnings })) = template.survey.as_mut().zip(best) {
            (survey.geometry, survey.axis) = (geometry, axis);
            warnings.into_iter().for_each(|warning| self.events.warn(warning));
        }
        Ok(())
    }

    fn find_axis(&self, mut finder: Job, geometry: Geometry) -> Result<Attempt> {
        // The pipeline will correct a tilt, so none is warned of.
        if let RunMode::Full(plan) = &mut finder.mode {
            plan.work.steps.iter_mut().for_each(|step| step.used_outputs.push("tilt".to_owned()));
        }
        let temporary = tempfile::tempdir().cannot("make a folder in", &std::env::temp_dir())?;
        let folder = RunFolder::create(temporary.path(), None, &Alone)?;
        let setup = Setup::unrecorded(&folder, Share::for_ranks(1)?.threads);
        let (sender, warnings) = mpsc::channel();
        let keep_warnings = move |event: &Event| {
            if let Event::Message { importance: Importance::Warning, text, .. } = event {
                sender.send(text.to_string()).ok();
            }
        };
        let quiet = Runner { cluster: &Alone, events: Arc::new(keep_warnings), cancel: self.cancel.clone() };
        let (mut findings, _) = quiet.execute(&setup, |executor| finder.run(executor))?;
        let found = findings.remove("axis").unwrap_or_default();
        let axis = match ["cor", "tilt", "confidence"].map(|name| found.get(name).and_then(Value::as_f64)) {
            [Some(centre), Some(tilt), Some(confidence)] => Some([centre, tilt, confidence]),
            _ => None,
        };
        Ok(Attempt { geometry, axis, warnings: warnings.try_iter().collect() })
    }
}

/// What the centre finder makes of a scan in one geometry.
struct Attempt {
    geometry: Geometry,
    /// The centre, the tilt and the confidence.
    axis: Option<[f64; 3]>,
    warnings: Vec<String>,
}

impl Attempt {
    fn confidence(&self) -> f64 {
        self.axis.map_or(0.0, |[.., confidence]| confidence)
    }
}
