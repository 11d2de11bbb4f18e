//! `stitch`: several volumes or scans as one.

use std::path::PathBuf;

use super::failure::Failure;
use super::options::LimitArguments;
use super::print;
use super::terminal::Terminal;
use crate::cluster;
use crate::run::StitchRequest;

/// Join volumes that lie one above the other, or scans that lie side by side, alone or under mpirun
#[derive(clap::Args)]
pub struct Stitch {
    /// The volumes or the scans, in any order
    #[arg(value_name = "INPUT", required = true, num_args = 2..)]
    inputs: Vec<PathBuf>,
    /// What to write, which must not exist: NAME.nxs, NAME.zarr or, for volumes, NAME.ome.tif
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Compress without loss: HDF5 with shuffle and gzip, and Zarr with Zstandard
    #[arg(long)]
    compress: bool,
    #[command(flatten)]
    limits: LimitArguments,
}

impl Stitch {
    pub fn run(self) -> Result<(), Failure> {
        let Self { inputs, output, compress, limits } = self;
        let (request, cluster) =
            (StitchRequest { inputs, output, compress, limits: limits.resolve() }, &*cluster::join()?);
        let lines =
            Terminal { is_brief: true, ..Terminal::default() }.attach(cluster, |runner| runner.stitch(&request))?;
        lines.iter().filter(|_| cluster.is_root()).for_each(print);
        Ok(())
    }
}
