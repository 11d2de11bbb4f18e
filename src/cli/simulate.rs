//! `simulate`: a scan to try things on.

use std::path::PathBuf;

use super::print;
use super::progress::Progress;
use crate::base::error::Result;
use crate::scan::Simulation;

/// Write an NXtomo scan of an analytic phantom
#[derive(clap::Args)]
pub struct Simulate {
    /// The file to write
    file: PathBuf,
    #[command(flatten)]
    simulation: Simulation,
}

impl Simulate {
    pub fn run(&self) -> Result<()> {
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
