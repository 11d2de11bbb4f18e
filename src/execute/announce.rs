//! The events by which the executor tells of sections and of their results.

use super::Executor;
use crate::base::events::{CPU, Event, SectionInfo, SectionStep};
use crate::pipeline::Findings;
use crate::plan::{Plan, Stage, text};

impl Executor<'_> {
    pub(super) fn section_info(&self, plan: &Plan, index: usize) -> SectionInfo {
        let section = &plan.sections[index];
        let (pattern, sizing) = (section.route.pattern, section.sizing);
        let mut workers: Vec<_> = section.layout.workers().collect();
        workers.sort_by_key(|&(stage, _)| stage);
        let steps = workers.into_iter().map(|(stage, state)| {
            let Stage { step, description, .. } = &plan.stages[stage];
            let slices = state.slices(sizing.block_length);
            let (device, planned_bytes) = match (&plan.resources.device, section.device_form(&plan.stages, stage)) {
                (Some(device), Some(form)) => (device.name.as_str(), form.bytes(slices)),
                _ => (CPU, description.bytes(pattern, slices, sizing.threads)),
            };
            SectionStep { id: step.id.clone(), label: step.to_string(), device: device.to_owned(), planned_bytes }
        });
        SectionInfo {
            index,
            pattern,
            is_probe: section.route.probe.is_some(),
            is_repeated: self.swept_value.is_some(),
            block_length: sizing.block_length,
            planned_bytes: sizing.bytes,
            steps: steps.collect(),
        }
    }

    /// This rank starts to work on that many `slices` of a section.
    pub(super) fn announce_section(&self, plan: &Plan, index: usize, slices: usize) {
        self.events.send(&Event::SectionStarted(self.section_info(plan, index)));
        if self.swept_value.is_some() {
            return;
        }
        if self.cluster.is_root() {
            if index == 0 {
                text::overview(plan).into_iter().for_each(|line| self.events.info(line));
            }
            text::methods(plan, index).into_iter().for_each(|line| self.events.info(line));
            self.announce_positions(plan, index);
            text::details(plan, index).into_iter().for_each(|line| self.events.debug(line));
        }
        let unit = format!("{}s", plan.sections[index].route.pattern);
        self.events.send(&Event::TaskStarted { name: format!("Section {index}"), total: slices, unit });
    }

    /// What has become of the measured positions that the steps of a section use.
    fn announce_positions(&self, plan: &Plan, index: usize) {
        let route = &plan.sections[index].route;
        for Stage { step, referred, .. } in plan.stages[route.stages.clone()].iter().filter(|_| route.probe.is_none()) {
            referred.changes.iter().for_each(|change| self.events.info(change));
            referred.late_doubts.iter().for_each(|doubt| self.events.warn(format!("{}: {doubt}", step.name.method)));
        }
    }

    /// That many more slices are done. A sweep counts its progress in values instead.
    pub(super) fn show_progress(&self, slices: usize) {
        if self.swept_value.is_none() {
            self.events.send(&Event::TaskAdvanced(slices));
        }
    }

    /// Curves and pictures are among the findings too, but no step declares them, so they are left out.
    pub(super) fn announce_side_outputs(&self, plan: &Plan, findings: &Findings) {
        if self.swept_value.is_some() {
            return;
        }
        for Stage { step, .. } in plan.stages.iter().filter(|stage| !stage.step.info.side_outputs.is_empty()) {
            let Some(values) = step.declared_outputs(findings) else { continue };
            self.events.send(&Event::SideOutputs { step: step.id.clone(), values });
        }
    }

    pub(super) fn announce_output(&self, name: &str) {
        self.events.send(&Event::OutputCompleted(name.trim_end_matches('/').to_owned()));
    }
}
