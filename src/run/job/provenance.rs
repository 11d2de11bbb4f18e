//! What a job's results record of it.

use super::Job;
use crate::output::Provenance;
use crate::pipeline::Findings;
use crate::plan;

impl Job {
    /// With the side outputs that are known so far.
    pub fn provenance(&self, findings: &Findings) -> Provenance {
        let mut pipeline = self.pipeline.entries();
        // A measured position is recorded as the step has used it, so that the pipeline repeats the run.
        let stages = plan::describe(&self.pipeline.steps, &self.opened.scan, findings).unwrap_or_default();
        for (entry, step) in pipeline.iter_mut().skip(1).zip(&self.pipeline.written) {
            let stage = stages.iter().find(|stage| stage.step.id == step.id);
            let used = stage.map_or(findings, |stage| &stage.referred.findings);
            for (name, _) in &step.arguments {
                if let Some(value) = step.resolved(name, findings) {
                    entry["parameters"][name] = step.resolved(name, used).unwrap_or(value).clone();
                }
            }
        }
        let plugins = self.plugins.iter().map(|plugin| serde_json::json!(plugin)).collect();
        Provenance { pipeline, plugins, ..Provenance::of_input(self.input.as_deref()) }
    }
}
