//! `init`: looks at a scan, and writes a pipeline for it.

use std::path::PathBuf;

use super::failure::Failure;
use super::print;
use super::terminal::Terminal;
use crate::cluster::Alone;
use crate::run::InitRequest;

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

impl Init {
    pub fn run(self) -> Result<(), Failure> {
        let request = InitRequest { scan: self.scan, output: self.output, force: self.force };
        Terminal::default().attach(&Alone, |runner| runner.init(&request))?;
        let output = request.output.display();
        if request.scan_as_text().is_some() {
            print(format_args!(
                "\nWrote {output}. Try it on three rows with `run --quick`, or run it in full with `run`."
            ));
        } else {
            print(format_args!(
                "\nWrote {output}. The scan's path is not UTF-8, so the pipeline cannot name it. \
                 Try it on three rows with `run --input SCAN --quick`, or run it in full with `run --input SCAN`."
            ));
        }
        Ok(())
    }
}
