//! `rechunk`: a plan of one step, which the executor runs like any other.

use std::fs;
use std::path::PathBuf;

use httomo_api::{Fields, Pattern};

use super::protection::refuse_to_replace;
use super::supervisor::Setup;
use super::{DEFAULT_PEER_TIMEOUT, Limits, Resume, Runner};
use crate::base::error::{Error, FileResult, Problem, Result, guarded};
use crate::base::paths::{folder_of, sync_folder};
use crate::cluster::Share;
use crate::execute::CarriedState;
use crate::output::{Chunking, Provenance, RunFolder, Volume, VolumeFormat};
use crate::pipeline::{Findings, Step};
use crate::plan::{Plan, Work};
use crate::scan::Verbatim;

const HDF5_ENDINGS: [&str; 5] = ["h5", "hdf5", "hdf", "nxs", "nx"];

#[derive(Debug, Clone)]
pub struct RechunkRequest {
    pub input: PathBuf,
    /// It must not exist. Its ending decides the format.
    pub output: PathBuf,
    pub chunks: Chunking,
    /// The dataset in the input. By default it is what a pipeline would load, or the only one of three axes.
    pub dataset: Option<String>,
    pub compress: bool,
    pub limits: Limits,
}

#[derive(Debug, Clone)]
pub struct Rechunked {
    /// The name of the dataset that was read.
    pub source: String,
    pub shape: [usize; 3],
    pub chunk_shape: [usize; 3],
}

impl Runner<'_> {
    /// Rewrites a dataset in other chunks.
    pub fn rechunk(&self, request: &RechunkRequest) -> Result<Rechunked> {
        let (cluster, share, output) = (self.cluster, Share::of(self.cluster)?, &request.output);
        let (input, volume, plan) = cluster.agree(guarded(|| request.plan(&share, cluster.size())))?;
        let folder = &RunFolder::transient(output, cluster)?;
        if cluster.is_root() {
            input.warnings.iter().for_each(|warning| self.events.warn(warning));
        }
        let setup = Setup {
            folder,
            scratch: folder.path(),
            threads: request.limits.own_threads(&share),
            device: None,
            peer_timeout: DEFAULT_PEER_TIMEOUT,
            provenance: &|_| Provenance::of_input(Some(&request.input)),
            record: None,
            recorder: None,
            roles: None,
            resume: Resume::Never,
        };
        self.execute(&setup, |executor| {
            let fields = Fields::new(Default::default(), Default::default());
            executor.run(&plan, &*input.source, &mut CarriedState { fields, findings: Findings::new() })?;
            cluster.on_root(|| {
                request.check_absent()?;
                fs::rename(folder.path().join(&volume.name), output).cannot("write", output)?;
                folder.discard_partials();
                sync_folder(folder_of(output));
                Ok(())
            })
        })?;
        Ok(Rechunked { source: input.name, shape: volume.shape, chunk_shape: volume.chunk_shape() })
    }
}

impl RechunkRequest {
    fn plan(&self, share: &Share, ranks: usize) -> Result<(Verbatim, Volume, Plan)> {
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
        refuse_to_replace(&RunFolder::transient_path(&self.output), [self.input.as_path()])?;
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
            averaging: Default::default(),
            keep: None,
            returns: false,
        };
        let plan = Plan::new(work, &Findings::new(), self.limits.resources(share, ranks))?;
        Ok((input, volume, plan))
    }

    fn check_absent(&self) -> Result<()> {
        if self.output.symlink_metadata().is_err() {
            return Ok(());
        }
        let problem = Problem::new(format!("{} exists", self.output.display()));
        Err(problem.help("Remove it, or choose another name.".to_owned()).into())
    }
}
