//! The memory of lists that grow with the count of frames, slices or steps, and not with the data.
//!
//! The figures come from the sizes of those lists, rounded up. tests/cli/memory.rs holds them against real runs.

use httomo_api::{Kind, Scan};

use super::{Plan, Section};

/// For each projection of a scan that is open: its angle, its place among the frames and its exposure.
const OPENED_FRAME_BYTES: usize = 128;
/// The same with the lists that steps make of the angles while they are planned.
const FRAME_BYTES: usize = OPENED_FRAME_BYTES + 96;
/// For each slice of a section, which may be a block of its own: its place in the schedule and among a measure's partials.
const SLICE_BYTES: usize = 64;
/// For each block that a store takes in from any rank: where its tile lies.
const TILE_BYTES: usize = 96;
/// What holding a partial and bringing it to rank 0 adds to its own size.
const PARTIAL_BYTES: usize = 192;
/// For each step: its text, its parameters, and its copies in the plans.
const STEP_BYTES: usize = 16 << 10;
/// What a step with side outputs adds: those, its curve, and their copies.
const SIDE_OUTPUT_BYTES: usize = 128 << 10;

/// What a rank holds of all this while a section runs, whatever the length of its blocks.
pub fn bytes(plan: &Plan, section: &Section) -> usize {
    let pattern = section.route.pattern;
    let slices = |section: &Section| section.layout.first().place.slices.end;
    let fills_own_store = |other: &&Section| section.route.stores().any(|store| other.route.output == Some(store));
    let tiles: usize = plan.sections.iter().filter(fills_own_store).map(slices).sum();
    let partials = section.layout.states.iter().flat_map(|state| &state.measures).map(|&stage| {
        let stage = &plan.stages[stage];
        match &stage.description.kind {
            // A preview takes a bounded number of slices.
            _ if stage.step.info.passive => 0,
            Kind::Measure { region: Some(region), .. } if region.pattern == pattern => region.slices.len(),
            _ => slices(section),
        }
    });
    let counts = [(slices(section), SLICE_BYTES), (tiles, TILE_BYTES), (partials.sum(), PARTIAL_BYTES)];
    lasting_bytes(plan).saturating_add(total(counts))
}

/// The part of that which lasts until the run ends.
pub fn lasting_bytes(plan: &Plan) -> usize {
    let with_side_outputs = plan.stages.iter().filter(|stage| !stage.step.info.side_outputs.is_empty()).count();
    let (frames, steps) = (plan.work.scan.angles.len(), plan.stages.len());
    total([(frames, FRAME_BYTES), (steps, STEP_BYTES), (with_side_outputs, SIDE_OUTPUT_BYTES)])
}

/// What it takes to have a scan open once more.
pub fn opened_bytes(scan: &Scan) -> usize {
    scan.angles.len() * OPENED_FRAME_BYTES
}

fn total(counts: [(usize, usize); 3]) -> usize {
    counts.into_iter().fold(0, |sum, (count, bytes)| count.saturating_mul(bytes).saturating_add(sum))
}
