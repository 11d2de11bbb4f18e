//! A plan for programs. docs/scripts.md has the format.

use serde_json::{Value, json};

use super::{Input, Plan, Section, Space};
use crate::base::events::CPU;
use crate::pipeline::entry_id;
use crate::store::Location;

impl Plan {
    pub fn to_json(&self) -> Value {
        let (resources, scan) = (&self.resources, &self.work.scan);
        json!({
            "shape": scan.shape,
            "dtype": scan.dtype,
            "ranks": resources.ranks,
            "budget_bytes": resources.budget,
            "sections": self.sections.iter().map(|section| self.section_json(section)).collect::<Vec<_>>(),
        })
    }

    fn section_json(&self, Section { route, layout, sizing, .. }: &Section) -> Value {
        let step = |index: usize| {
            let stage = Some(&self.stages[index]).filter(|stage| !stage.step.info.passive)?;
            let device = self
                .resources
                .device
                .as_ref()
                .filter(|_| layout.input_of(index).map(|it| it.space) == Some(Space::Device));
            let saves = layout.outputs().any(|it| it.stage == index);
            (saves || layout.input_of(index).is_some()).then(|| {
                json!({
                    "id": entry_id(&stage.step.id),
                    "method": stage.step.name.method,
                    "device": device.map_or(CPU, |device| &device.name),
                    "shape": stage.description.output.shape,
                    "dtype": stage.description.output.dtype,
                })
            })
        };
        let store = |store: usize| {
            let store = &self.stores[store];
            let location = if store.location == Location::Ram { "ram" } else { "disk" };
            json!({ "location": location, "bytes": store.bytes(self.resources.ranks) })
        };
        json!({
            "pattern": route.pattern,
            "input": match route.input {
                Input::Source => "scan",
                Input::Store(_) => "store",
                Input::Saved(_) => "result",
            },
            "steps": route.stages.clone().filter_map(step).collect::<Vec<_>>(),
            "is_probe": route.probe.is_some(),
            "block_length": sizing.block_length,
            "halo": layout.first().halo,
            "threads": sizing.threads,
            "bytes": sizing.bytes,
            "device_bytes": sizing.device_bytes,
            "store": route.output.map(store),
        })
    }
}
