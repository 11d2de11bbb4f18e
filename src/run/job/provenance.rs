//! What a job's results record of it.

use super::Job;
use crate::output::Provenance;
use crate::pipeline::Findings;

impl Job {
    /// With the side outputs that are known so far.
    pub fn provenance(&self, findings: &Findings) -> Provenance {
        let mut pipeline = self.pipeline.entries();
        for (entry, step) in pipeline.iter_mut().skip(1).zip(&self.pipeline.steps) {
            for (name, _) in &step.arguments {
                if let Some(value) = step.resolved(name, findings) {
                    entry["parameters"][name] = value.clone();
                }
            }
        }
        let plugins = self.plugins.iter().map(|plugin| serde_json::json!(plugin)).collect();
        Provenance { pipeline, plugins, ..Provenance::of_input(self.input.as_deref()) }
    }
}
