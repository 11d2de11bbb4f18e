//! `rechunk`: a plan of one step, which the executor runs like any other.

use std::fs;
use std::path::{Path, PathBuf};

use httomo_api::{Fields, Importance, Pattern};

use super::failure::Failure;
use super::log::user_line;
use super::options::Limits;
use super::progress::Progress;
use super::watch::Watch;
use super::{print, sentinels};
use crate::base::error::{Error, FileResult, Problem, Result, guarded};
use crate::base::paths::sync_folder;
use crate::cluster::{self, Cluster, Share};
use crate::execute::{Executor, Legacy, Observer};
use crate::output::{Chunking, Provenance, RunFolder, Volume, VolumeFormat};
use crate::pipeline::{Findings, Format, Step, Text};
use crate::plan::{Plan, Work};
use crate::scan::Verbatim;

const HDF5_ENDINGS: [&str; 5] = ["h5", "hdf5", "hdf", "nxs", "nx"];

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
    limits: Limits,
}

/// What every rank has planned.
struct Ready {
    input: Verbatim,
    volume: Volume,
    plan: Plan,
    threads: usize,
}

impl Rechunk {
    pub fn run(&self) -> Result<(), Failure> {
        let cluster = &*cluster::join()?;
        let prepared = Share::of(cluster)
            .and_then(|share| cluster.agree(guarded(|| self.plan(&share, cluster.size()))))
            .and_then(|ready| Ok((RunFolder::transient(&self.output, cluster)?, ready, Text::new(&[], Format::Yaml)?)));
        let (folder, ready, text) = prepared.map_err(|error| Failure::from(error).shown_once(cluster))?;
        let warnings = ready.input.warnings.iter().filter(|_| cluster.is_root());
        warnings.filter_map(|warning| user_line(Importance::Warning, warning)).for_each(print);
        let progress = &Progress::new(cluster.is_root());
        let (folder, has_failed) = (&folder, false.into());
        let watch = Watch {
            cluster,
            folder,
            record: None,
            text: &text,
            progress,
            timings: None,
            ledger: Default::default(),
            has_failed,
        };
        let work = || self.execute(&ready, &watch, cluster);
        sentinels::around(&watch, sentinels::PEER_TIMEOUT, || guarded(work).unwrap_or_else(|error| watch.fail(error)));
        if cluster.is_root() {
            let (output, Volume { shape, .. }, chunk) =
                (self.output.display(), &ready.volume, ready.volume.chunk_shape());
            progress.clear();
            print(format_args!("Wrote {output}: {shape:?} in chunks of {chunk:?}, from {}", ready.input.name));
        }
        Ok(())
    }

    fn plan(&self, share: &Share, ranks: usize) -> Result<Ready> {
        let ending = self.output.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match ending.as_str() {
            "zarr" => VolumeFormat::Zarr,
            ending if HDF5_ENDINGS.contains(&ending) => VolumeFormat::Hdf5,
            _ => {
                let endings = HDF5_ENDINGS.join(", .");
                return Err(Error::new(format!("{} must end in .{endings} or .zarr", self.output.display())));
            }
        };
        self.check_absent()?;
        let input = Verbatim::open(&self.input, self.dataset.as_deref())?;
        let volume = Volume {
            name: self.output.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            format,
            chunking: self.chunks,
            compress: self.compress,
            shape: input.shape,
            number: input.number,
            legend: input.legend.clone(),
            views: input.views.clone(),
        };
        let work = Work {
            steps: vec![Step::writing("rechunk".to_owned(), volume.clone())],
            scan: input.scan.clone(),
            access: Pattern::ALL.map(|pattern| input.source.access(pattern)),
            keep: None,
        };
        let plan = Plan::new(work, &Findings::new(), self.limits.resources(share, ranks))?;
        Ok(Ready { input, volume, plan, threads: self.limits.threads.unwrap_or(share.threads) })
    }

    fn check_absent(&self) -> Result<()> {
        if self.output.symlink_metadata().is_err() {
            return Ok(());
        }
        let problem = Problem::new(format!("{} exists", self.output.display()));
        Err(problem.help("Remove it, or choose another name.".to_owned()).into())
    }

    fn execute(&self, ready: &Ready, watch: &Watch<'_>, cluster: &dyn Cluster) -> Result<()> {
        let (folder, provenance) = (watch.folder, Provenance::of_input(Some(&self.input)));
        let executor = Executor {
            cluster,
            observer: watch,
            folder,
            scratch: folder.path(),
            threads: ready.threads,
            record: None,
            provenance: &|_| provenance.clone(),
        };
        let mut legacy =
            Legacy { fields: Fields::new(Default::default(), Default::default()), findings: Findings::new() };
        executor.run(&ready.plan, &*ready.input.source, &mut legacy)?;
        cluster.on_root(|| {
            self.check_absent()?;
            fs::rename(folder.path().join(&ready.volume.name), &self.output).cannot("write", &self.output)?;
            folder.discard_partials();
            sync_folder(Path::new(".").join(&self.output).parent().unwrap_or(Path::new(".")));
            Ok(())
        })
    }
}
