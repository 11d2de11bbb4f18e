//! The one interface to all that a run writes blocks to: result files, volumes, images and plugins' sinks.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use httomo_api::{Block, Declaration, Method, Pattern, Scan, Sink};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Provenance, RunFolder};
use crate::base::checksum::Checksum;
use crate::base::error::Result;
use crate::cluster::Cluster;

/// A file or folder that a run will write. It is made while planning, and touches nothing until it is opened.
pub trait Output: Send + Sync {
    /// Its name in the run folder, once it is complete.
    fn name(&self) -> &str;

    /// The bytes on disk that it is sure to need at once, and the most that it may.
    fn disk_bytes(&self) -> [usize; 2];

    /// The memory that writing takes on that many threads, beyond the estimate of its step's method.
    fn memory_bytes(&self, _threads: usize) -> usize {
        0
    }

    /// Whether a later attempt can add the slices that an interrupted one left out.
    fn can_resume(&self) -> bool;

    /// Opens what earlier attempts have written, if they have left files that can be added to.
    fn read_back(&self, _folder: &RunFolder, _pattern: Pattern) -> Option<ReadBack> {
        None
    }

    /// Starts to write it, under its `.partial` name. All ranks call this.
    fn open<'a>(&'a self, context: OutputContext<'a>) -> Result<Box<dyn OutputWriter + 'a>>;
}

/// Gives the checksum of what an output's files now hold of a block's slices. It runs inside a rayon pool.
pub type ReadBack = Box<dyn Fn(Range<usize>) -> Option<Checksum> + Send + Sync>;

/// One rank's part in writing an [`Output`]. It runs inside a rayon pool.
pub trait OutputWriter: Send {
    /// Writes one of this rank's blocks, which has no halo. An output that can be resumed gives the checksum that
    /// [`ReadBack`] is to find.
    fn write(&mut self, block: &Block<'_>) -> Result<Checksum>;

    /// Closes and syncs the output, which is then ready for its name. All ranks call this.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// What an output is opened with.
pub struct OutputContext<'a> {
    pub cluster: &'a dyn Cluster,
    pub folder: &'a RunFolder,
    pub scratch: &'a Path,
    pub provenance: Provenance,
    /// Whether it goes on with the files of an earlier attempt.
    pub resumes: bool,
    pub tracker: &'a dyn SyncTracker,
    /// What its step's method has prepared, if that is a sink.
    pub sink: Option<&'a dyn Sink>,
}

/// The record's view of the files behind the blocks that it counts as done.
pub trait SyncTracker: Sync {
    /// Has each later sync of the record include a file or folder, for as long as it is open.
    fn track(&self, file: &Arc<File>);

    /// Forgets the blocks that are done, since a sync has failed and may have lost some.
    fn discard(&self);
}

impl dyn SyncTracker + '_ {
    /// Passes on the outcome of a sync.
    pub fn check(&self, synced: Result<()>) -> Result<()> {
        synced.inspect_err(|_| self.discard())
    }
}

/// For work that cannot be resumed.
pub struct Untracked;

impl SyncTracker for Untracked {
    fn track(&self, _: &Arc<File>) {}

    fn discard(&self) {}
}

/// A sink of the program's own, which needs more than a plugin gets: HDF5, the other ranks or the record.
pub trait OutputMethod: Method {
    /// What it writes of `input`. It is called after `describe` has succeeded.
    fn output(&self, input: &Scan) -> httomo_api::Result<Arc<dyn Output>>;
}

/// An [`OutputMethod`] as the registry holds it.
#[derive(Clone, Copy)]
pub struct OutputDeclaration {
    pub method: Declaration,
    /// Takes every parameter, with defaults filled in.
    pub configure: fn(Value) -> serde_json::Result<Arc<dyn OutputMethod>>,
}

impl OutputDeclaration {
    pub fn of<M: OutputMethod + DeserializeOwned + JsonSchema>() -> Self {
        Self {
            method: Declaration::of::<M>(),
            configure: |parameters| Ok(Arc::new(serde_json::from_value::<M>(parameters)?)),
        }
    }
}
