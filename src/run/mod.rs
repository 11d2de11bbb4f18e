//! The [`Runner`]: one call from a request to an outcome, for a run, a batch, `init`, `rechunk`, `stitch` or one method on arrays.
//!
//! Nothing here prints, exits or changes a setting of the process.

mod batch;
mod call;
mod device;
mod dry_run;
mod export;
mod follow;
mod init;
mod job;
mod monitoring;
mod options;
mod pipeline;
mod protection;
mod rechunk;
mod request;
mod stitch;
mod supervisor;
mod sweep;
#[cfg(test)]
mod tests;
mod workspace;

use std::sync::Arc;

pub use self::batch::{BatchItem, BatchRequest, ItemOutcome, SubScans, WatchRequest, Worker};
pub use self::call::{Returned, Reuse};
pub use self::device::{DeviceChoice, DeviceRequest, OpenDevice, Rates, SelfTest};
pub use self::dry_run::{check, plan_job};
pub use self::init::InitRequest;
pub use self::job::{Job, RunMode, Saving};
pub use self::monitoring::Monitoring;
pub use self::options::{Limits, PlanOptions, PluginOptions};
pub use self::rechunk::RechunkRequest;
pub use self::request::{DEFAULT_PEER_TIMEOUT, Outcome, Resume, RunRequest};
pub use self::stitch::StitchRequest;
use crate::base::cancel::Cancel;
use crate::base::events::Events;
use crate::cluster::Cluster;

/// All ranks make the same calls to their runners.
///
/// An error in planning is returned on every rank. Once data is being read, a lone process returns an error too, when
/// its threads have ended. With several ranks, such an error ends all of their processes, since some may wait for a
/// peer for ever; [`Event::Failed`](crate::base::events::Event::Failed) says why.
pub struct Runner<'a> {
    pub cluster: &'a dyn Cluster,
    pub events: Arc<dyn Events>,
    /// A cancelled run stops as soon as each busy step has finished its block or its iteration.
    pub cancel: Cancel,
}
