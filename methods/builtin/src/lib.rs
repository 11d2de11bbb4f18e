//! The methods that come with httomo-rs. Each is a short adapter that holds the parameters and
//! conventions of its name, and calls a kernel.

mod centres;
mod correction;
mod denoise;
mod filters;
mod geometry;
mod intensity;
mod iterative;
mod phase;
mod physical;
mod reconstruction;
mod stripes;

use httomo_api::Declaration;

pub use self::physical::{LEAST_COUNTS, is_full_turn, is_half_acquisition, is_harmful_tilt, is_sure};

/// Every method of this crate, ours and then HTTomo's, in the order of a usual pipeline.
pub fn methods() -> Vec<Declaration> {
    [
        physical::methods(),
        filters::methods(),
        correction::methods(),
        geometry::methods(),
        centres::methods(),
        stripes::methods(),
        phase::methods(),
        reconstruction::methods(),
        iterative::methods(),
        denoise::methods(),
        intensity::methods(),
    ]
    .concat()
}
