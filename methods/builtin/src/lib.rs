//! The methods that come with httomo-rs. Each is a short adapter that holds the parameters and
//! conventions of its name, and calls a kernel.

mod centres;
mod convention;
mod correction;
mod denoise;
mod filters;
mod geometry;
mod intensity;
mod phase;
mod reconstruction;
mod stripes;
#[cfg(test)]
mod tests;
pub mod text;
mod turn;
mod views;

use httomo_api::Declaration;

pub use self::centres::find_center::{LEAST_COUNTS, is_harmful_tilt, is_sure, sketch_centre};
pub use self::geometry::coefficients::Coefficients;
pub use self::reconstruction::reconstruct::is_half_acquisition;
pub use self::reconstruction::sketch::{sketch, sketch_memory};
pub use self::stripes::defects::can_show_rings;
pub use self::stripes::strength::slice_noise;
pub use self::turn::is_full_turn;

/// Every method of this crate, ours and then HTTomo's, in the order of a usual pipeline.
pub fn methods() -> Vec<Declaration> {
    [
        own_methods(),
        filters::methods(),
        correction::methods(),
        geometry::methods(),
        centres::methods(),
        stripes::methods(),
        phase::methods(),
        reconstruction::methods(),
        reconstruction::iterative::methods(),
        denoise::methods(),
        intensity::methods(),
    ]
    .concat()
}

fn own_methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<correction::transmission::FlatField>(),
        Declaration::of::<centres::find_center::FindCenter>(),
        Declaration::of::<stripes::defects::CorrectRings>(),
        Declaration::of::<stripes::strength::MeasureRings>(),
        Declaration::of::<phase::retrieval::Paganin>(),
        Declaration::of::<phase::ctf::Ctf>(),
        Declaration::of::<correction::hardening::CorrectHardening>(),
        Declaration::of::<geometry::tilt::CorrectTilt>(),
        Declaration::of::<stripes::rings::RemoveRings>(),
        Declaration::of::<reconstruction::align::Align>(),
        Declaration::of::<reconstruction::reconstruct::Reconstruct>(),
        Declaration::of::<geometry::crop::Crop>(),
        Declaration::of::<intensity::percentiles::FindPercentiles>(),
        Declaration::of::<intensity::percentiles::Rescale>(),
    ]
}
