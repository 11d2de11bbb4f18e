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
    advice
}
