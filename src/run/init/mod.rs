//! `init`: looks at a scan, and writes a pipeline for it.

mod survey;
mod template;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use self::survey::Survey;
use self::template::Template;
use super::supervisor::Setup;
use super::{Job, PlanOptions, Runner, plan_job};
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::base::events::Event;
use crate::cluster::{Alone, Share};
use crate::output::RunFolder;
use crate::pipeline::{Format, Text};

/// Pipelines that show whether the scan loads by itself, and where its axis is.
const LOADING: &str = "[{method: standard_tomo}, {method: minus_log, save_result: true}]";
const FINDING: &str = "[{method: standard_tomo}, {method: find_center, id: axis}]";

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
        let survey = match request.plan(LOADING) {
            Ok(loaded) => Some(self.survey(loaded, request)?),
            Err(error) if crate::scan::is_unreadable(scan) => return Err(error),
            Err(_) => None,
        };
        let pipeline = Template { input: request.scan_as_text(), survey }.to_string();
        fs::write(output, &pipeline).cannot("write", output)?;
        let Err(mut error) = request.plan(&pipeline) else { return Ok(()) };
        if let Some(last) = error.0.last_mut() {
            last.help =
                Some(format!("{} is written, but it needs editing before it runs on this scan.", output.display()));
        }
        Err(error)
    }

    fn survey(&self, mut loaded: Job, request: &InitRequest) -> Result<Survey> {
        loaded.notes.iter().for_each(|(importance, note)| self.events.say(*importance, note));
        let mut survey = Survey::of(&mut loaded.opened)?;
        match request.plan(FINDING) {
            Ok(finder) => survey.axis = self.find_axis(&finder)?,
            Err(error) => self.events.warn(error.to_string()),
        }
        self.events.info(survey.summary());
        Ok(survey)
    }

    /// The centre, the tilt and the confidence.
    fn find_axis(&self, finder: &Job) -> Result<Option<[f64; 3]>> {
        let temporary = tempfile::tempdir().cannot("make a folder in", &std::env::temp_dir())?;
        let setup = Setup {
            folder: &RunFolder::create(temporary.path(), None, &Alone)?,
            scratch: temporary.path(),
            threads: Share::for_ranks(1)?.threads,
            device: None,
            peer_timeout: 0,
            provenance: &|findings| finder.provenance(findings),
            record: None,
            recorder: None,
            resume: super::Resume::Never,
        };
        let quiet = Runner { cluster: &Alone, events: Arc::new(|_: &Event| {}), cancel: self.cancel.clone() };
        let (mut findings, _) = quiet.execute(&setup, |executor| finder.run(executor))?;
        let found = findings.remove("axis").unwrap_or_default();
        match ["cor", "tilt", "confidence"].map(|name| found.get(name).and_then(Value::as_f64)) {
            [Some(centre), Some(tilt), Some(confidence)] => Ok(Some([centre, tilt, confidence])),
            _ => Ok(None),
        }
    }
}
