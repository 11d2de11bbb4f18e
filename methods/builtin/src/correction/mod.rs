//! Turning counts into transmission, and transmission into attenuation.

mod flat_field;
mod minus_log;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<flat_field::DarkFlatFieldCorrection>(),
        Declaration::of::<flat_field::Normalize>(),
        Declaration::of::<minus_log::MinusLog>(),
        Declaration::of::<minus_log::TomopyMinusLog>(),
    ]
}
