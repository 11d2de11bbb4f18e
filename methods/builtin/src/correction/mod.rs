//! Turning counts into transmission, and transmission into attenuation.

mod background;
pub(crate) mod flat_field;
pub(crate) mod hardening;
mod minus_log;
mod reducer;
pub(crate) mod transmission;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<reducer::DataReducer>(),
        Declaration::of::<flat_field::DarkFlatFieldCorrection>(),
        Declaration::of::<flat_field::Normalize>(),
        Declaration::of::<background::NormalizeBg>(),
        Declaration::of::<background::NormalizeRoi>(),
        Declaration::of::<minus_log::MinusLog>(),
        Declaration::of::<minus_log::TomopyMinusLog>(),
    ]
}
