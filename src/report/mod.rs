//! `report.html`: one file that shows what a run made, and why to believe it.
//!
//! Its pictures are the findings of inserted steps, so they reach it from any rank and any attempt.

mod chart;
mod glimpse;
mod html;
mod ledger;
mod page;

use std::fs::File;
use std::io::{BufWriter, Write};

pub use self::glimpse::{Picture, held_bytes, with_sinograms, with_slices};
pub use self::ledger::Ledger;
use self::page::Page;
use crate::base::error::{FileResult, Result};
use crate::cluster::Cluster;
use crate::job::Job;
use crate::output::RunFolder;
use crate::pipeline::{Findings, Text};

const FILE: &str = "report.html";

/// What a job leaves for its report.
pub struct Outcome {
    pub findings: Findings,
    /// On rank 0, the images of a sweep or a quick run.
    pub strips: Vec<Strip>,
}

/// One step's image for each value of a sweep, or for each row of a quick run.
pub struct Strip {
    pub method: String,
    /// Where the images are in full.
    pub folder: String,
    pub pictures: Vec<Picture>,
}

/// All that a report tells of.
pub struct Report<'a> {
    pub job: &'a Job,
    pub text: &'a Text,
    pub outcome: Outcome,
    /// On rank 0, those of every attempt.
    pub warnings: Vec<String>,
    /// Whether earlier attempts did part of the work.
    pub is_resumed: bool,
    pub seconds: f64,
}

impl Report<'_> {
    /// All ranks call this.
    pub fn write(&self, ledger: &Ledger, folder: &RunFolder, cluster: &dyn Cluster) -> Result<()> {
        let accounts = ledger.close(cluster)?;
        cluster.on_root(|| {
            let path = folder.partial(FILE);
            let write = || {
                let mut file = BufWriter::new(File::create(&path)?);
                write!(file, "{}", Page { report: self, accounts: &accounts })?;
                file.into_inner()?.sync_all()
            };
            write().cannot("write", &path)
        })?;
        folder.complete(FILE, cluster)?;
        tracing::info!("The report is {}", folder.path().join(FILE).display());
        Ok(())
    }
}
