//! HTTomo's section rules, which decide what `axis: auto` means. The planner makes its own sections.

use httomo_api::Pattern;

use super::step::Step;

pub fn assign_sections(steps: &mut [Step]) {
    let (mut section, mut start, mut pattern) = (0, 0, Pattern::Projection);
    for index in 0..steps.len() {
        let (step, current) = (&steps[index], &steps[start..index]);
        let turns = step.info.pattern.is_some_and(|own| own != pattern);
        let refers = step.depends_on().any(|id| current.iter().any(|earlier| earlier.id == id));
        let pads_again = step.info.padded && current.iter().any(|earlier| earlier.info.padded);
        if turns || refers || pads_again {
            (section, start, pattern) = (section + 1, index, step.info.pattern.unwrap_or(pattern));
        }
        (steps[index].httomo_section, steps[index].auto_axis) = (section, pattern);
    }
    for section in steps.chunk_by_mut(|a, b| a.httomo_section == b.httomo_section) {
        let named_axis = |step: &Step| Pattern::ALL.get(step.value("axis")?.as_u64()? as usize).copied();
        if let Some(forced) = section.iter().filter(|step| step.info.axis_sets_pattern).find_map(named_axis) {
            section.iter_mut().filter(|step| step.info.pattern.is_none()).for_each(|step| step.auto_axis = forced);
        }
    }
}
