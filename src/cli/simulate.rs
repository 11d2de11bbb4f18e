//! `simulate`: a scan to try things on.

use std::path::PathBuf;

use super::print;
use super::progress::Progress;
use crate::base::error::{Problem, Result};
use crate::scan::Simulation;

/// Write an NXtomo scan of an analytic phantom
#[derive(clap::Args)]
pub struct Simulate {
    /// The file to write
    file: PathBuf,
    /// Replace that file even if `simulate` has not written it
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    simulation: Simulation,
}

impl Simulate {
    pub fn run(&self) -> Result<()> {
        if !self.force && self.file.symlink_metadata().is_ok() && !Simulation::has_written(&self.file) {
            let problem = Problem::new(format!("{} exists, and is not a simulated scan", self.file.display()));
            return Err(problem.help("Choose another name, or replace it with --force.".to_owned()).into());
        }
        let (progress, mut shown) = (Progress::new(true), None);
        self.simulation.write_nxtomo(&self.file, |done, total| {
            let before = shown.replace(done).unwrap_or_else(|| {
                progress.begin("Simulating", total, "frames");
                0
            });
            progress.advance(done - before);
        })?;
        print(format_args!("Wrote {}", self.file.display()));
        Ok(())
    }
}
