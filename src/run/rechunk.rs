//! `rechunk`: a plan of one step, which the executor runs like any other.

use std::path::PathBuf;

use super::export::Export;
use super::{Limits, Runner};
use crate::base::error::{Result, guarded};
use crate::cluster::Share;
use crate::output::{Chunking, Provenance, Volume, VolumeFormat};
use crate::pipeline::Step;
use crate::plan::Plan;
use crate::scan::Verbatim;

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
        let (cluster, share) = (self.cluster, Share::of(self.cluster)?);
        let (export, input, volume, plan) = cluster.agree(guarded(|| request.plan(&share, cluster.size())))?;
        if cluster.is_root() {
            input.warnings.iter().for_each(|warning| self.events.warn(warning));
        }
        let provenance = Provenance::of_input(Some(&request.input));
        export.write(self, (&plan, &*input.source), &provenance, request.limits.own_threads(&share))?;
        Ok(Rechunked { source: input.name, shape: volume.shape, chunk_shape: volume.chunk_shape() })
    }
}

impl RechunkRequest {
    fn plan(&self, share: &Share, ranks: usize) -> Result<(Export<'_>, Verbatim, Volume, Plan)> {
        let export = Export::to(&self.output, &[VolumeFormat::Hdf5, VolumeFormat::Zarr], [self.input.as_path()])?;
        let input = Verbatim::open(&self.input, self.dataset.as_deref())?;
        let volume = Volume {
            name: export.name(),
            format: export.format,
            chunking: self.chunks,
            compress: self.compress,
            shape: input.shape,
            number: input.number,
            legend: input.legend.clone(),
            views: input.views.clone(),
        };
        let steps = vec![Step::writing("rechunk".to_owned(), volume.clone())];
        let plan = Export::plan(steps, &input.scan, &*input.source, self.limits.resources(share, ranks))?;
        Ok((export, input, volume, plan))
    }
}
