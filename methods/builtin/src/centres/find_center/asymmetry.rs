//! Whether opposite views really mirror each other, and the likely cause if they do not.

use ndarray::Array2;

use super::images::{Layer, Pair};
use super::reflection::{Comparison, Free, Reflection};

/// The test is made on a layer with at most this many columns, where small errors of geometry do not show.
const MOST_COLUMNS: usize = 256;
/// It needs this share of a layer's details to come from the sample.
const LEAST_SIGNAL: f64 = 0.7;
/// The share of the details that may fail to match in a sound scan.
const MOST_EXCESS: f64 = 0.04;
/// A cause has to leave at most this share of the mismatch.
const EXPLAINED: f64 = 0.3;
/// The moves that a fit starts from, in pixels of the layer.
const MOVES: [f64; 9] = [0.0, -2.0, 2.0, -4.0, 4.0, -7.0, 7.0, -10.0, 10.0];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// The views are the same, not mirrored.
    WholeTurn,
    HorizontalAxis,
    /// By this many widths of a column.
    MovedAlongAxis(f64),
    Laminography,
    MovedSideways,
    Unknown,
}

/// Opposite views that are not mirror images.
#[derive(Debug)]
pub struct Asymmetry {
    /// The share of their details that do not match.
    pub excess: f64,
    pub cause: Cause,
}

impl Cause {
    /// The cause and its remedy, for the user.
    pub fn advice(self) -> String {
        match self {
            Self::WholeTurn => {
                "They are alike without mirroring, so the sample turned twice as far as the angles say, \
                as when a full turn is taken for a half. Set the loader's `rotation_angles`"
                    .into()
            }
            Self::HorizontalAxis => {
                "They mirror each other top to bottom, so the axis is horizontal. Set the loader's `transpose: true`"
                    .into()
            }
            Self::MovedAlongAxis(pixels) => format!(
                "They do once one is shifted by {pixels:.1} pixels along the axis, so the sample probably moved during the \
                 scan, or the scan is helical"
            ),
            Self::Laminography => {
                "Their features lie in the right columns but in other rows, so the axis probably leans \
                towards the beam, as in laminography, which needs `laminography: true` here and `laminography_angle` in `reconstruct`"
                    .into()
            }
            Self::MovedSideways => {
                "Each pair does so about another column, so the sample probably moved during the scan".into()
            }
            Self::Unknown => "The beam may be a cone with other settings, the sample may have moved or changed during the scan, or the \
                angles may be wrong or the axis very steeply tilted"
                .into(),
        }
    }
}

/// The finest layer that is coarse enough and shows the sample clearly.
pub fn clear_layer(layers: &[Layer]) -> Option<&Layer> {
    let is_clear = |layer: &&Layer| {
        let energy = |images: fn(&Pair) -> &[Array2<f32>; 2]| {
            layer.pairs.iter().flat_map(images).map(sum_of_squares).sum::<f64>()
        };
        energy(|pair| &pair.errors) < (1.0 - LEAST_SIGNAL) * energy(|pair| &pair.sides)
    };
    layers.iter().filter(|layer| layer.shape()[1] <= MOST_COLUMNS).find(is_clear)
}

/// How well the views match about `axis`, if the sample shows clearly in what both sides see.
pub fn compare(layer: &Layer, axis: Reflection) -> Option<Comparison> {
    axis.suits(layer).then(|| axis.compare(layer, &layer.pairs)).filter(|it| it.signal() >= LEAST_SIGNAL / 2.0)
}

/// Whether a comparison is that of mirror images.
pub fn is_mirrored(comparison: &Comparison) -> bool {
    comparison.excess() <= MOST_EXCESS + comparison.uncertainty()
}

/// What is wrong with the views, if anything, given their `comparison` about `axis`. `is_sure` says whether the rows
/// agree on that.
pub fn find(layer: &Layer, axis: Reflection, comparison: Option<Comparison>, is_sure: bool) -> Option<Asymmetry> {
    let excess = comparison.map_or(if is_sure { 0.0 } else { 1.0 }, |comparison| comparison.excess());
    let explains = |left: f64| left < EXPLAINED * excess;
    // A nearly symmetric sample hides a whole turn from the usual limit.
    if excess > MOST_EXCESS / 2.0 && unmirrored_excess(layer).is_some_and(explains) {
        return Some(Asymmetry { excess, cause: Cause::WholeTurn });
    }
    // What a horizontal axis spoils lies mostly in bands, but unlike the beam's stripes not wholly.
    let with_bands = comparison.map_or(excess, |comparison| comparison.excess_with_bands());
    let limit = MOST_EXCESS + comparison.map_or(0.0, |comparison| comparison.uncertainty());
    if with_bands > limit && excess > limit / 8.0 && transposed_excess(layer).is_some_and(explains) {
        return Some(Asymmetry { excess: with_bands, cause: Cause::HorizontalAxis });
    }
    if comparison.is_none_or(|comparison| is_mirrored(&comparison)) {
        return None;
    }
    let upright = Reflection::upright(axis.centre);
    let dropped = || best_move(layer, &layer.pairs, |step| Reflection { drop: step, ..upright });
    let alone =
        |pair| best_move(layer, std::slice::from_ref(pair), |step| Reflection::upright(axis.centre + step / 2.0));
    let flattened = layer.flattened();
    let cause = if let Some((moved, _)) = dropped().filter(|&(_, left)| explains(left)) {
        Cause::MovedAlongAxis(moved.drop.abs())
    } else if compare(&flattened, upright).is_some_and(|it| explains(it.excess())) {
        Cause::Laminography
    } else if layer.pairs.len() > 1
        && layer.pairs.iter().all(|pair| alone(pair).is_some_and(|(_, left)| explains(left)))
    {
        Cause::MovedSideways
    } else {
        Cause::Unknown
    };
    Some(Asymmetry { excess, cause })
}

fn sum_of_squares(image: &Array2<f32>) -> f64 {
    image.iter().map(|&value| f64::from(value).powi(2)).sum()
}

/// The excess of the sides as they are, unless the view between them is much like them too.
fn unmirrored_excess(layer: &Layer) -> Option<f64> {
    let (mut sums, mut to_across) = (Comparison::default(), 0.0);
    for Pair { sides, errors, across } in &layer.pairs {
        sums.energy += sides.iter().map(sum_of_squares).sum::<f64>();
        sums.mismatch += sum_of_squares(&(&sides[0] - &sides[1]));
        sums.noise += errors.iter().map(sum_of_squares).sum::<f64>();
        to_across += sum_of_squares(&(&sides[0] - across));
    }
    (sums.mismatch < EXPLAINED * to_across).then(|| sums.excess())
}

/// The least excess about a horizontal line in the middle half of the image.
fn transposed_excess(layer: &Layer) -> Option<f64> {
    let turned = layer.transposed();
    let columns = turned.shape()[1];
    let lines = (columns / 2..3 * columns / 2)
        .map(|half| turned.place([0, 0])[1] + half as f64 / 2.0 * turned.sampling.pitch[1]);
    lines.filter_map(|line| Some(compare(&turned, Reflection::upright(line))?.excess_with_bands())).reduce(f64::min)
}

/// The shift of one side that matches `pairs` best, and the excess that it leaves.
fn best_move(layer: &Layer, pairs: &[Pair], start: impl Fn(f64) -> Reflection) -> Option<(Reflection, f64)> {
    let try_move = |pixels: f64| {
        let start = start(pixels * layer.sampling.pitch[1]);
        let moved = start.fitted(layer, pairs, Free::Drop).map_or(start, |fit| fit.reflection);
        let comparison = moved.compare(layer, pairs);
        (comparison.signal() >= LEAST_SIGNAL / 2.0 && moved.drop.abs() < layer.extent()[0] / 4.0)
            .then(|| (moved, comparison.excess()))
    };
    MOVES.into_iter().filter_map(try_move).min_by(|a, b| a.1.total_cmp(&b.1))
}
