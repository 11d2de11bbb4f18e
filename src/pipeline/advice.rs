//! Pipelines that run, but are unlikely to be what was meant.

use httomo_api::Quantity;

use super::step::Step;

pub fn on(steps: &[Step]) -> Vec<String> {
    let mut advice = Vec::new();
    if let Some(first) = steps.first().filter(|step| step.info.needs_correction) {
        advice.push(format!(
            "{} sees raw counts; it is more reliable after the dark and flat correction",
            first.name.method
        ));
    }
    let mut logarithms = steps.iter().filter(|step| step.info.gives == Some(Quantity::Attenuation));
    if let (Some(first), Some(second)) = (logarithms.next(), logarithms.next()) {
        advice.push(format!(
            "{} and {} both take the negative logarithm; one of them is probably not wanted",
            first.name.method, second.name.method
        ));
    }
    if let Some(end) = steps.iter().position(|step| step.info.reconstruction)
        && let Some(last) = steps[..end].iter().rfind(|step| step.info.gives.is_some())
        && last.info.gives == Some(Quantity::Transmission)
    {
        advice.push(format!(
            "{} gives transmission, but {} needs attenuation; put minus_log between them",
            last.name.method, steps[end].name.method
        ));
    }
    let is_cone = |step: &Step| step.arguments.iter().any(|(name, value)| name == "beam" && value.written() == "cone");
    if let Some(end) = steps.iter().position(|step| step.info.reconstruction && is_cone(step))
        && let Some(retrieval) = steps[..end].iter().find(|step| takes_from_scan(step, "distance"))
    {
        advice.push(format!(
            "{} takes the scan's distance as that of a parallel beam; give it `distance` and `pixel_size`, each divided by \
             the cone's magnification",
            retrieval.name.method
        ));
    }
    advice
}

fn takes_from_scan(step: &Step, parameter: &str) -> bool {
    !step.info.follows.contains(&parameter)
        && step.arguments.iter().any(|(name, value)| name == parameter && value.written().is_null())
}
