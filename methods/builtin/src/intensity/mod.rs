//! Statistics, rescaling, thresholding, and the repair of unwanted values.

pub(crate) mod percentiles;
mod repair;
pub(crate) mod rescale;
mod statistics;
mod threshold;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<repair::DataChecker>(),
        Declaration::of::<repair::RemoveNan>(),
        Declaration::of::<repair::RemoveNeg>(),
        Declaration::of::<threshold::BinaryThresholding>(),
        Declaration::of::<statistics::CalculateStats>(),
        Declaration::of::<rescale::RescaleToInt>(),
    ]
}
