//! Statistics, and methods that change each value by itself.

mod rescale;
mod statistics;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![Declaration::of::<statistics::CalculateStats>(), Declaration::of::<rescale::RescaleToInt>()]
}
