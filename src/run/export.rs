//! Writing one array to a file of its own, outside any run folder. It is a plan like any other.

use std::fs;
use std::path::Path;

use httomo_api::{Fields, Pattern, Scan};

use super::Runner;
use super::protection::refuse_to_replace;
use super::supervisor::Setup;
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::base::h5::HDF5_ENDINGS;
use crate::base::paths::{folder_of, sync_folder};
use crate::execute::CarriedState;
use crate::output::{Provenance, RunFolder, VolumeFormat};
use crate::pipeline::{Findings, Step};
use crate::plan::{Plan, Resources, Work};
use crate::scan::Source;

/// A file or folder that does not exist yet.
pub struct Export<'a> {
    pub path: &'a Path,
    pub format: VolumeFormat,
}

impl<'a> Export<'a> {
    /// Its ending decides which of the `formats` it has.
    pub fn to(path: &'a Path, formats: &[VolumeFormat], inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let endings = |format: &VolumeFormat| match format {
            VolumeFormat::Hdf5 => &HDF5_ENDINGS[..],
            VolumeFormat::Zarr => &["zarr"],
            VolumeFormat::Tiff => &["tif", "tiff"],
        };
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = *formats.iter().find(|format| endings(format).contains(&ending.as_str())).ok_or_else(|| {
            let mut all: Vec<&str> = formats.iter().flat_map(endings).copied().collect();
            let last = all.pop().unwrap_or_default();
            Error::new(format!("{} must end in .{} or .{last}", path.display(), all.join(", .")))
        })?;
        let export = Self { path, format };
        export.check_absent()?;
        refuse_to_replace(&RunFolder::transient_path(path), inputs).map(|()| export)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// For `steps` that write the data of a source under [`Self::name`].
    pub fn plan(steps: Vec<Step>, scan: &Scan, source: &dyn Source, resources: Resources) -> Result<Plan> {
        let access = Pattern::ALL.map(|pattern| source.access(pattern));
        let work =
            Work { steps, scan: scan.clone(), access, averaging: Default::default(), keep: None, returns: false };
        Plan::new(work, &Findings::new(), resources)
    }

    /// Runs such a plan, and gives what its steps have measured. All ranks call this.
    pub fn write(
        &self,
        runner: &Runner<'_>,
        (plan, source): (&Plan, &dyn Source),
        provenance: &Provenance,
        threads: usize,
    ) -> Result<Findings> {
        let folder = &RunFolder::transient(self.path, runner.cluster)?;
        let setup = Setup { provenance: &|_| provenance.clone(), ..Setup::unrecorded(folder, threads) };
        runner.execute(&setup, |executor| {
            let fields = Fields::new(Default::default(), Default::default());
            let mut state = CarriedState { fields, findings: Findings::new() };
            executor.run(plan, source, &mut state)?;
            runner.cluster.on_root(|| {
                self.check_absent()?;
                fs::rename(folder.path().join(self.name()), self.path).cannot("write", self.path)?;
                folder.discard_partials();
                sync_folder(folder_of(self.path));
                Ok(())
            })?;
            Ok(state.findings)
        })
    }

    fn check_absent(&self) -> Result<()> {
        if self.path.symlink_metadata().is_err() {
            return Ok(());
        }
        let problem = Problem::new(format!("{} exists", self.path.display()));
        Err(problem.help("Remove it, or choose another name.".to_owned()).into())
    }
}
