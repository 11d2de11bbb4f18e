//! What a run's events add up to: warnings, outputs, side outputs, and the time and memory of each step.

use httomo_api::{Importance, Pattern, SideOutputs};
use serde::{Deserialize, Serialize};

use crate::base::diagnosis::Diagnosis;
use crate::base::events::{CPU, DeviceUsage, Event, KernelSummary, SectionInfo};
use crate::base::timing::{Activity, Timing};
use crate::cluster::process_memory;
use crate::pipeline::{Step, entry_id};

/// A plugin may warn of every slice. Later warnings are only in the logs.
const MOST_WARNINGS: usize = 1000;
const MORE_WARNINGS: &str = "there are more warnings, which only user.log lists";

/// Its size does not grow with the number of blocks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    /// Each of them once, up to [`MOST_WARNINGS`].
    pub warnings: Vec<String>,
    pub health: Option<Diagnosis>,
    /// The files and folders that are complete.
    pub outputs: Vec<String>,
    /// The steps of the pipeline, without those that the program inserts.
    pub steps: Vec<StepSummary>,
    pub sections: Vec<SectionSummary>,
    pub kernels: Vec<KernelSummary>,
    /// The most memory that the process has had, if the system says.
    pub peak_bytes: Option<usize>,
    /// The section that is running.
    current: usize,
}

/// Its fields are those of a step in `results.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepSummary {
    id: String,
    method: String,
    device: String,
    seconds: f64,
    side_outputs: SideOutputs,
}

/// One section, however often it ran.
#[derive(Clone, Serialize, Deserialize)]
pub struct SectionSummary {
    pub title: String,
    pub pattern: Pattern,
    pub block_length: usize,
    pub usage: DeviceUsage,
    /// The estimate for the whole process.
    pub planned_bytes: usize,
    /// Reading, each step, and writing.
    pub costs: Vec<Cost>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cost {
    part: Part,
    pub label: String,
    /// A method's own estimate, without the blocks.
    pub planned_bytes: Option<usize>,
    pub seconds: f64,
    /// The most that the process held when this part had done a block.
    pub resident_bytes: Option<usize>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Part {
    Reading,
    Step(String),
    Transfers,
    Writing,
}

impl Cost {
    /// The id of its step, if it is one.
    pub fn step(&self) -> Option<&str> {
        if let Part::Step(id) = &self.part { Some(id) } else { None }
    }
}

impl Summary {
    pub fn of(steps: &[Step]) -> Self {
        let summary = |step: &Step| StepSummary {
            id: step.id.clone(),
            method: step.name.method.to_owned(),
            device: CPU.to_owned(),
            seconds: 0.0,
            side_outputs: SideOutputs::new(),
        };
        Self { steps: steps.iter().map(summary).collect(), ..Self::default() }
    }

    pub(super) fn add(&mut self, event: &Event) {
        match event {
            Event::Message { importance: Importance::Warning, text } => self.add_warning(text),
            Event::Diagnosed(diagnosis) => self.health = Some(diagnosis.clone()),
            Event::OutputCompleted(name) => self.outputs.push(name.clone()),
            Event::SideOutputs { step, values } => {
                if let Some(step) = self.step(step) {
                    step.side_outputs.extend(values.clone());
                }
            }
            Event::SectionSkipped(section) => self.set_devices(section),
            Event::SectionStarted(section) => {
                self.set_devices(section);
                self.start_section(section);
            }
            Event::SectionFinished(more) => {
                if let Some(SectionSummary { usage, .. }) = self.sections.get_mut(self.current) {
                    usage.device_peak_bytes = usage.device_peak_bytes.max(more.device_peak_bytes);
                    usage.uploaded_bytes += more.uploaded_bytes;
                    usage.downloaded_bytes += more.downloaded_bytes;
                }
            }
            Event::KernelsTimed(kernels) => self.kernels = kernels.clone(),
            Event::Timed(timing) => self.add_timing(timing),
            _ => {}
        }
    }

    pub fn add_warning(&mut self, warning: &str) {
        if self.warnings.len() <= MOST_WARNINGS && !self.warnings.iter().any(|known| known == warning) {
            self.warnings.push(if self.warnings.len() < MOST_WARNINGS { warning } else { MORE_WARNINGS }.to_owned());
        }
    }

    pub(super) fn measure_peak(&mut self) {
        self.peak_bytes = process_memory("VmHWM:");
    }

    /// Adds a later rank's summary. Times and memory become the higher of the two, and device usage stays as it is.
    pub(super) fn merge(mut self, other: Self) -> Self {
        other.warnings.iter().for_each(|warning| self.add_warning(warning));
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
        for (step, other) in self.steps.iter_mut().zip(other.steps) {
            step.seconds = step.seconds.max(other.seconds);
            // A step that only other ranks ran, as in a sweep, has its device from them.
            if step.device == CPU {
                step.device = other.device;
            }
        }
        for (index, other) in other.sections.into_iter().enumerate() {
            let Some(section) = self.sections.get_mut(index) else {
                // In a sweep, a rank with no value of its own lacks the last sections.
                self.sections.push(other);
                continue;
            };
            section.planned_bytes = section.planned_bytes.max(other.planned_bytes);
            for (cost, other) in section.costs.iter_mut().zip(other.costs) {
                cost.seconds = cost.seconds.max(other.seconds);
                cost.resident_bytes = cost.resident_bytes.max(other.resident_bytes);
            }
        }
        self
    }

    fn step(&mut self, id: &str) -> Option<&mut StepSummary> {
        self.steps.iter_mut().find(|step| step.id == entry_id(id))
    }

    fn set_devices(&mut self, section: &SectionInfo) {
        for planned in &section.steps {
            // A step of several parts has run on a device if any of them has.
            if let Some(step) = self.step(&planned.id).filter(|step| step.id == planned.id || planned.device != CPU) {
                step.device = planned.device.clone();
            }
        }
    }

    /// The costs of a repeated section add up over its runs.
    fn start_section(&mut self, section: &SectionInfo) {
        let &SectionInfo { index, pattern, block_length, planned_bytes, .. } = section;
        let which = if section.is_repeated { "For all values, section" } else { "Section" };
        let extent = if section.is_probe { ", on a few slices only" } else { "" };
        let title = format!("{which} {index}, by {pattern}{extent}");
        if section.is_repeated
            && let Some(known) = self.sections.iter().position(|known| known.title == title)
        {
            self.sections[known].planned_bytes = self.sections[known].planned_bytes.max(planned_bytes);
            self.current = known;
            return;
        }
        let cost = |part, label: &str, planned_bytes| Cost {
            part,
            label: label.to_owned(),
            planned_bytes,
            seconds: 0.0,
            resident_bytes: None,
        };
        let mut costs = vec![cost(Part::Reading, "Reading", None)];
        for step in &section.steps {
            costs.push(cost(Part::Step(step.id.clone()), &step.label, Some(step.planned_bytes)));
        }
        if section.steps.iter().any(|step| step.device != CPU) {
            costs.push(cost(Part::Transfers, "Transfers to and from the device", None));
        }
        costs.push(cost(Part::Writing, "Writing", None));
        self.current = self.sections.len();
        let usage = DeviceUsage::default();
        self.sections.push(SectionSummary { title, pattern, block_length, usage, planned_bytes, costs });
    }

    fn add_timing(&mut self, timing: &Timing) {
        let part = match &timing.activity {
            Activity::Source { .. } => Part::Reading,
            Activity::Method { id, .. } => {
                if let Some(step) = self.step(id) {
                    step.seconds += timing.seconds;
                }
                Part::Step(id.clone())
            }
            Activity::Sink { .. } | Activity::Exchange { .. } => Part::Writing,
            Activity::Upload { .. } | Activity::Download { .. } => Part::Transfers,
            Activity::Once(_) => return,
        };
        let Some(section) = self.sections.get_mut(self.current) else { return };
        if let Some(cost) = section.costs.iter_mut().find(|cost| cost.part == part) {
            cost.seconds += timing.seconds;
            cost.resident_bytes = cost.resident_bytes.max(process_memory("VmRSS:"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_are_kept_once_and_up_to_a_limit() {
        let mut summary = Summary::default();
        (0..4 * MOST_WARNINGS).for_each(|index| summary.add_warning(&(index / 2).to_string()));
        let merged = summary.clone().merge(summary);
        assert_eq!(merged.warnings[MOST_WARNINGS - 1..], ["999", MORE_WARNINGS]);
    }
}
