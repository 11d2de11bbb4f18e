//! `init`: looks at a scan, and writes a pipeline for it.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use httomo_api::{Importance, SideOutputs};
use serde_json::Value;

use super::failure::Failure;
use super::log::user_line;
use super::options::Options;
use super::print;
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::cluster::{Alone, Share};
use crate::execute::{Executor, Observer};
use crate::job::Job;
use crate::output::RunFolder;
use crate::pipeline::{Format, Text};
use crate::registry::Registry;
use crate::starter::{Look, Starter};

/// Write a pipeline that suits a scan
#[derive(clap::Args)]
pub struct Init {
    /// The scan
    scan: PathBuf,
    /// The pipeline file to write
    #[arg(long, value_name = "FILE", default_value = "pipeline.yaml")]
    output: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
}

/// The options of a run that is given none.
#[derive(Parser)]
struct Plain {
    #[command(flatten)]
    options: Options,
}

impl Init {
    pub fn run(&self) -> Result<()> {
        let scan = fs::canonicalize(&self.scan).ok();
        if scan.is_some() && scan == fs::canonicalize(&self.output).ok() {
            return Err(Error::new("--output is the scan itself"));
        }
        if !self.force && self.output.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
            let problem = Problem::new(format!("{} exists", self.output.display()));
            return Err(problem.help("Name another --output, or add --force.".to_owned()).into());
        }
        let input = std::path::absolute(&self.scan).cannot("find", &self.scan)?;
        let mut starter = Starter { input: input.to_str().map(str::to_owned), look: None };
        let (Plain { options }, share) = (Plain::parse_from([""]), Share::supposing(1)?);
        let registry = Registry::builtin();
        let job = |pipeline: &str| {
            let text = Text::new(pipeline.as_bytes(), Format::Yaml)?;
            let order = options.order(&text, Some(&self.scan), &share, 1, &registry);
            Job::new(order.parse(&registry), &order)
        };
        match job("[{method: standard_tomo}, {method: minus_log, save_result: true}]") {
            Ok(loaded) => {
                let finder = job("[{method: standard_tomo}, {method: find_center, id: axis}]");
                starter.look = Some(look(loaded, finder, share.threads)?);
            }
            Err(error) if scan.is_none() || crate::scan::is_unreadable(&self.scan) => return Err(error),
            Err(_) => {}
        }
        let (pipeline, output) = (starter.to_string(), self.output.display());
        fs::write(&self.output, &pipeline).cannot("write", &self.output)?;
        if let Err(Error(mut problems)) = job(&pipeline) {
            let help = format!("{output} is written, but it needs editing before it runs on this scan.");
            problems.last_mut().into_iter().for_each(|problem| problem.help = Some(help.clone()));
            return Err(Error(problems));
        }
        print(format_args!("\nWrote {output}. Try it on three rows with `run --quick`, or run it in full with `run`."));
        Ok(())
    }
}

fn look(mut loaded: Job, finder: Result<Job>, threads: usize) -> Result<Look> {
    loaded.notes.iter().filter_map(|(importance, note)| user_line(*importance, note)).for_each(print);
    let mut look = Look::at(&mut loaded.opened)?;
    match finder {
        Ok(finder) => look.axis = find_axis(&finder, threads)?,
        Err(error) => print(user_line(Importance::Warning, &error.to_string()).unwrap_or_default()),
    }
    print(look.summary());
    Ok(look)
}

/// The centre, the tilt and the confidence.
fn find_axis(finder: &Job, threads: usize) -> Result<Option<[f64; 3]>> {
    let temporary = tempfile::tempdir().cannot("make a folder in", &std::env::temp_dir())?;
    let folder = RunFolder::create(temporary.path(), None, &Alone)?;
    let scratch = temporary.path();
    let executor = Executor {
        cluster: &Alone,
        observer: &Quiet(scratch),
        folder: &folder,
        scratch,
        threads,
        record: None,
        provenance: &|findings| finder.provenance(findings),
    };
    let found: SideOutputs = finder.run(&executor)?.findings.remove("axis").unwrap_or_default();
    let [centre, tilt, confidence] = ["cor", "tilt", "confidence"].map(|name| found.get(name).and_then(Value::as_f64));
    Ok(centre.zip(tilt).zip(confidence).map(|((centre, tilt), confidence)| [centre, tilt, confidence]))
}

/// Shows only a failure, after which it removes this folder.
struct Quiet<'a>(&'a Path);

impl Observer for Quiet<'_> {
    fn fail(&self, error: Error) -> ! {
        fs::remove_dir_all(self.0).ok();
        Failure::from(error).end()
    }
}
