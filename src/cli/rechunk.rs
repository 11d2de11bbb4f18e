//! `rechunk`: a dataset in other chunks.

use std::path::PathBuf;

use super::failure::Failure;
use super::options::LimitArguments;
use super::print;
use super::terminal::Terminal;
use crate::cluster;
use crate::output::Chunking;
use crate::run::RechunkRequest;

/// Rewrite a 3D dataset in other chunks, as HDF5 or Zarr, alone or under mpirun
#[derive(clap::Args)]
pub struct Rechunk {
    /// An HDF5 file, a Zarr folder, or TIFF files
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// What to write, which must not exist: NAME.h5, NAME.nxs or NAME.zarr
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The shape of the new chunks
    #[arg(long, value_name = "SHAPE", default_value = "cubes")]
    chunks: Chunking,
    /// The dataset in IN [default: what a pipeline would load, or the only one of three axes]
    #[arg(long, value_name = "PATH")]
    dataset: Option<String>,
    /// Compress without loss: HDF5 with shuffle and gzip, and Zarr with Zstandard
    #[arg(long)]
    compress: bool,
    #[command(flatten)]
    limits: LimitArguments,
}

impl Rechunk {
    pub fn run(self) -> Result<(), Failure> {
        let Self { input, output, chunks, dataset, compress, limits } = self;
        let request = RechunkRequest { input, output, chunks, dataset, compress, limits: limits.resolve() };
        let (cluster, terminal) = (&*cluster::join()?, Terminal { is_brief: true, ..Terminal::default() });
        let written = terminal.attach(cluster, |runner| runner.rechunk(&request))?;
        if cluster.is_root() {
            let (output, shape, chunk) = (request.output.display(), written.shape, written.chunk_shape);
            print(format_args!("Wrote {output}: {shape:?} in chunks of {chunk:?}, from {}", written.source));
        }
        Ok(())
    }
}
