//! How far total variation reaches from slice to slice.

use std::f64::consts::PI;
use std::ops::Range;

use httomo_api::Place;
use httomo_kernels::denoise::TotalVariation;

/// How often HTTomo repeats the first and the last slice of the data. It is also the least halo.
pub const END_MARGIN: usize = 5;
/// How far a split run may lie from the unsplit one, relative to the data.
const TOLERANCE: f64 = 1e-3;
/// The size of the faintest data that a weight is taken to be meant for: attenuation per pixel.
const FAINTEST: f64 = 4e-3;
/// The share of the largest possible flux that crosses a cut, on average over a slice.
const CROSSING: f64 = 0.5;
/// The most that is taken to cross a cut, relative to the data. A weight that moves more flattens it.
const MOST_DISPLACED: f64 = 0.25;

/// The neighbours that keep a cut from showing after `passes` of denoising, each on the last one's result.
///
/// A cut stops a flux that the weight bounds, and what it would have carried diffuses inwards.
/// The halo ends where that profile, at its worst over the run, falls under the tolerance.
pub fn halo(variation: &TotalVariation, passes: usize) -> usize {
    // A solver's data term undoes much of each pass, so their effects add up about as random steps do.
    let repeats = (passes as f64).sqrt();
    let displaced = (CROSSING * variation.transport() * repeats / FAINTEST).min(MOST_DISPLACED);
    let error_at = |distance: usize| {
        let square = (distance as f64).powi(2);
        let variance = square.min(variation.spread() * repeats);
        displaced * (2.0 / (PI * variance)).sqrt() * (-square / (2.0 * variance)).exp()
    };
    let exact = variation.iterations.saturating_mul(passes);
    (END_MARGIN..exact).find(|&distance| error_at(distance).max(0.0) <= TOLERANCE).unwrap_or(exact.max(END_MARGIN))
}

/// How often a block repeats its first and its last slice: only the ends of the data do.
pub fn end_margins(place: &Place) -> [usize; 2] {
    let at_end = [place.slices.start == 0, place.slices.end == place.whole[place.pattern.axis()]];
    at_end.map(|at_end| if at_end { END_MARGIN } else { 0 })
}

/// Where the slices of a map's output lie in its input, which has their halo too.
pub fn owned(input: &Place, output: &Place) -> Range<usize> {
    output.slices.start - input.slices.start..output.slices.end - input.slices.start
}
