//! What a run tells its caller. The logs, the report and `results.json` are made from the same events.

use std::path::PathBuf;

use httomo_api::{Importance, Pattern, SideOutputs};
use serde::{Deserialize, Serialize};

use super::diagnosis::Diagnosis;
use super::error::Error;
use super::timing::Timing;

/// The device of a step that runs on the host.
pub const CPU: &str = "cpu";

/// Each rank has a receiver of its own, which any of the run's threads may call.
pub trait Events: Send + Sync {
    fn send(&self, event: &Event);
}

impl<F: Fn(&Event) + Send + Sync> Events for F {
    fn send(&self, event: &Event) {
        self(event);
    }
}

impl dyn Events + '_ {
    pub fn say(&self, importance: Importance, text: impl Into<String>) {
        self.send(&Event::Message { importance, text: text.into() });
    }

    pub fn debug(&self, text: impl Into<String>) {
        self.say(Importance::Debug, text);
    }

    pub fn info(&self, text: impl Into<String>) {
        self.say(Importance::Info, text);
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.say(Importance::Warning, text);
    }
}

#[derive(Debug, Clone)]
pub enum Event {
    /// Users see the warnings of every rank, and the information of rank 0.
    Message {
        importance: Importance,
        text: String,
    },
    /// A scan of a batch is about to be run, or to be measured for a shared side output. They are numbered from 1.
    BatchItemStarted {
        number: usize,
        total: usize,
        name: String,
        is_run: bool,
    },
    /// The run folder of a pipeline is ready, and its logs are open.
    RunStarted {
        folder: PathBuf,
    },
    /// What the health check has found. Each finding is also sent as a message.
    Diagnosed(Diagnosis),
    /// Data is about to be read. From here on, cancelling saves what is finished.
    WorkStarted,
    SectionStarted(SectionInfo),
    /// An earlier attempt has finished this section, so it does not run.
    SectionSkipped(SectionInfo),
    /// The section that started last has ended on this rank.
    SectionFinished(DeviceUsage),
    /// This rank starts a task of `total` units, such as the sinograms of a section.
    TaskStarted {
        name: String,
        total: usize,
        unit: String,
    },
    /// That many more units of the task are done.
    TaskAdvanced(usize),
    Timed(Timing),
    /// All the kernels that this rank's device has run.
    KernelsTimed(Vec<KernelSummary>),
    /// The side outputs that a step declares. They may be sent more than once.
    SideOutputs {
        step: String,
        values: SideOutputs,
    },
    /// A file or folder has its final name, which is relative to the run folder.
    OutputCompleted(String),
    /// The run has failed or was cancelled, and this rank starts to save what is finished.
    Stopping,
    /// Why the run stops. Only one rank sends this.
    Failed(Error),
    /// What could be saved is saved, but the run cannot return yet: a step is still busy, or a thread
    /// waits for another rank. Nothing is lost if the process exits now.
    Abandoned,
}

#[derive(Debug, Clone)]
pub struct SectionInfo {
    /// Its place in its plan. A sweep and a quick run have several plans.
    pub index: usize,
    pub pattern: Pattern,
    /// Whether it reads only the few slices that a step measures.
    pub is_probe: bool,
    /// Whether it runs once for each value of a sweep.
    pub is_repeated: bool,
    pub block_length: usize,
    /// The estimate for the whole process.
    pub planned_bytes: usize,
    /// The steps that work in it, in their order.
    pub steps: Vec<SectionStep>,
}

#[derive(Debug, Clone)]
pub struct SectionStep {
    pub id: String,
    /// Its method and package, as the log shows them.
    pub label: String,
    /// [`CPU`], or the name of a device.
    pub device: String,
    /// The method's own estimate, without the blocks.
    pub planned_bytes: usize,
}

/// What one rank asked of its device in a section. The transfers count blocks, and not tables.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceUsage {
    pub device_peak_bytes: usize,
    pub uploaded_bytes: usize,
    pub downloaded_bytes: usize,
}

/// The launches of one kernel, added up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KernelSummary {
    pub name: String,
    pub launches: usize,
    /// By the device's clock.
    pub seconds: f64,
    /// The least that they had to read and write.
    pub bytes: usize,
}
