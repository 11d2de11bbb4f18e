//! Denoisers.

mod reach;
mod total_variation;

use httomo_api::Declaration;

pub use reach::{END_MARGIN, end_margins, halo, owned};

pub fn methods() -> Vec<Declaration> {
    vec![Declaration::of::<total_variation::Rof>(), Declaration::of::<total_variation::PrimalDual>()]
}
