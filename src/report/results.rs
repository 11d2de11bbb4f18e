//! `results.json`: how a run ended and what it found, for scripts. docs/run-folder.md has the format.

use std::path::Path;

use httomo_api::Pattern;
use serde::Serialize;
use serde_json::Value;

use super::summary::{SectionSummary, StepSummary, Summary};
use crate::base::diagnosis::Diagnosis;
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::base::events::{DeviceUsage, KernelSummary};
use crate::base::paths::{could_start_with, write_atomically};

pub const RESULTS_FILE: &str = "results.json";
/// New fields do not change it.
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy)]
pub enum Status<'a> {
    Finished,
    Failed(&'a Error),
    Interrupted(&'a Error),
}

#[derive(Serialize)]
struct Results<'a> {
    format_version: u32,
    status: &'static str,
    error: Option<String>,
    warnings: &'a [String],
    health: Option<&'a Diagnosis>,
    outputs: &'a [String],
    steps: &'a [StepSummary],
    sections: Vec<Section>,
    kernels: &'a [KernelSummary],
}

#[derive(Serialize)]
struct Section {
    pattern: Pattern,
    block_length: usize,
    #[serde(flatten)]
    usage: DeviceUsage,
}

pub fn write_results(folder: &Path, status: Status<'_>, summary: &Summary) -> Result<()> {
    let (status, error) = match status {
        Status::Finished => ("finished", None),
        Status::Failed(error) => ("failed", Some(error.to_string())),
        Status::Interrupted(error) => ("interrupted", Some(error.to_string())),
    };
    let section = |&SectionSummary { pattern, block_length, usage, .. }: &SectionSummary| Section {
        pattern,
        block_length,
        usage,
    };
    let results = Results {
        format_version: FORMAT_VERSION,
        status,
        error,
        warnings: &summary.warnings,
        health: summary.health.as_ref(),
        outputs: &summary.outputs,
        steps: &summary.steps,
        sections: summary.sections.iter().map(section).collect(),
        kernels: &summary.kernels,
    };
    let path = folder.join(RESULTS_FILE);
    let json = serde_json::to_string_pretty(&results).cannot("write", &path)? + "\n";
    write_atomically(&path, json.as_bytes()).cannot("write", &path)
}

/// Refuses a folder in which a run would replace a file or folder of that name which no run has written.
pub fn refuse_foreign_results(folder: &Path) -> Result<()> {
    let path = folder.join(RESULTS_FILE);
    if path.symlink_metadata().is_err() || Found::in_folder(folder).is_some() || is_cut_short(&path) {
        return Ok(());
    }
    let problem = Problem::new(format!("the run would replace {}, which no run has written", path.display()));
    Err(problem.help("Move it, or choose another run folder.".to_owned()).into())
}

fn is_cut_short(path: &Path) -> bool {
    let start = format!("{{\n  \"format_version\": {FORMAT_VERSION},\n  \"status\"");
    let ends_early = |bytes: Vec<u8>| serde_json::from_slice::<Value>(&bytes).is_err_and(|error| error.is_eof());
    could_start_with(path, &start) && std::fs::read(path).is_ok_and(ends_early)
}

/// A signal can mark a run as interrupted while it closes its record. A resume must then write the file again.
pub fn says_finished(folder: &Path) -> bool {
    Found::in_folder(folder).is_some_and(|found| found.is_finished)
}

/// What the `results.json` of a run folder says.
pub struct Found {
    pub is_finished: bool,
    pub warnings: Vec<String>,
    json: Value,
}

impl Found {
    /// None unless the folder has a `results.json` that a run has written.
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let path = Some(folder.join(RESULTS_FILE)).filter(|path| path.is_file())?;
        let json: Value = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        let is_ours = json["format_version"].is_u64() && json["sections"].is_array();
        let is_finished = json["status"].as_str().filter(|_| is_ours)? == "finished";
        Some(Self { is_finished, warnings: serde_json::from_value(json["warnings"].clone()).unwrap_or_default(), json })
    }

    /// The side output of that name, from the last step that has it.
    pub fn side_output(&self, name: &str) -> Option<&Value> {
        self.json["steps"].as_array()?.iter().rev().find_map(|step| step["side_outputs"].get(name))
    }

    /// The centre of rotation, if a step has found one.
    pub fn centre(&self) -> Option<f64> {
        self.side_output("cor")?.as_f64()
    }
}
