//! Finding where two arrays show the same thing. They overlap along their last axis, and are nearly aligned along the others.
//!
//! A lag says where the second array's first value lies in the first array.

use std::array::from_fn;

use ndarray::{Array3, ArrayView3, Axis, Slice, aview1, s};
use rayon::prelude::*;

/// The values at each end of the last axis that [`detail`] drops.
pub const MARGIN: usize = 2;
/// The least overlap of details along the last axis.
const LEAST_OVERLAP: usize = 4;
/// A sideways lag counts if it raises the correlation by this share, and by this many times what noise does.
const LEAST_GAIN: f64 = 0.01;
const CLEAR: f64 = 6.0;
/// Higher correlations are no more telling.
const PERFECT: f64 = 0.99;
/// Details whose neighbours are correlated less than this may be only noise.
const LEAST_SIGNAL: f64 = 0.15;
const MOST_STEPS: usize = 8;

/// What changes quickly along the last axis, smoothed along the `smoothed` others so that it matches at half a lag too.
/// An outline that runs along that axis would match at every lag, and is left out.
pub fn detail(values: ArrayView3<'_, f32>, smoothed: [bool; 2]) -> Array3<f32> {
    let len = values.len_of(Axis(2)).saturating_sub(2 * MARGIN);
    if len == 0 {
        return Array3::zeros([values.len_of(Axis(0)), values.len_of(Axis(1)), 0]);
    }
    let part = |start: usize| values.slice(s![.., .., start..start + len]);
    let mut detail = 2.0 * &part(MARGIN) - part(0) - part(2 * MARGIN);
    // The ends are dropped, since they would keep more noise, and a lag that left them out would gain by that.
    for axis in (0..2).filter(|&axis| smoothed[axis] && values.len_of(Axis(axis)) > 2) {
        let inner = values.len_of(Axis(axis)) - 2;
        let part = |start: usize| detail.slice_axis(Axis(axis), Slice::from(start..start + inner));
        detail = 2.0 * &part(1) + part(0) + part(2);
    }
    detail.as_standard_layout().into_owned()
}

/// The parts of both arrays that lie on each other at a lag.
fn overlap<'a>([a, b]: [ArrayView3<'a, f32>; 2], lag: [isize; 3]) -> [ArrayView3<'a, f32>; 2] {
    let (lens, mut parts) = ([a, b].map(|it| it.raw_dim()), [a, b]);
    for (axis, lag) in lag.into_iter().enumerate() {
        let starts = [lag.max(0), (-lag).max(0)].map(isize::unsigned_abs);
        let len = lens[0][axis].saturating_sub(starts[0]).min(lens[1][axis].saturating_sub(starts[1]));
        for (part, start) in parts.iter_mut().zip(starts) {
            part.slice_axis_inplace(Axis(axis), Slice::from(if len > 0 { start..start + len } else { 0..0 }));
        }
    }
    parts
}

/// Of two details at a lag, from -1 to 1. It is 0 where either is blank.
fn correlation(details: [ArrayView3<'_, f32>; 2], lag: [isize; 3]) -> f64 {
    let ([a, b], mut sums) = (overlap(details, lag), [0.0; 3]);
    for (a, b) in a.rows().into_iter().zip(b.rows()) {
        sums.iter_mut().zip([a.dot(&b), a.dot(&a), b.dot(&b)]).for_each(|(sum, product)| *sum += f64::from(product));
    }
    Some(sums[0] / (sums[1] * sums[2]).sqrt()).filter(|correlation| correlation.is_finite()).unwrap_or(0.0)
}

/// The share of what two aligned details show beyond their noise that both show. It is 1 if they show only noise.
pub fn shared(details: [ArrayView3<'_, f32>; 2]) -> f64 {
    // The noise of a detail is not correlated with that of its neighbours along the last axis.
    let [first, second] = details.map(|own| correlation([own; 2], [0, 0, 1]).max(0.0));
    let common = (correlation(details, [0, 0, 1]) + correlation(details, [0, 0, -1])) / 2.0;
    if first.min(second) < LEAST_SIGNAL { 1.0 } else { common / (first * second).sqrt() }
}

/// The least change of a correlation that says something of a sideways lag.
fn least_gain(details: [ArrayView3<'_, f32>; 2], lag: [isize; 3], correlation: f64) -> f64 {
    let values = overlap(details, lag)[0].len() as f64;
    LEAST_GAIN * correlation.abs() + CLEAR * ((1.0 - correlation.powi(2)).max(0.0) / values).sqrt()
}

/// The best match at one lag along the last axis.
#[derive(Debug, Clone, Copy)]
pub struct Match {
    /// Along all axes.
    pub lag: [isize; 3],
    /// From -1 to 1.
    pub correlation: f64,
    /// It grows with the correlation and with the overlap, since a short one may match by chance. A square root would
    /// favour long overlaps too much, in which outlines match a little.
    pub evidence: f64,
}

/// A match for each lag along the last axis, in their order. The other lags are within `reach` of `guess`.
pub fn search(details: [ArrayView3<'_, f32>; 2], guess: [isize; 2], reach: [isize; 2]) -> Vec<Match> {
    let [first, second] = details.map(|detail| detail.len_of(Axis(2)) as isize);
    let at_lag = |along: isize| {
        let at = |[a, b]: [isize; 2]| ([a, b, along], correlation(details, [a, b, along]));
        let [downs, acrosses] = [0, 1].map(|axis| guess[axis] - reach[axis]..=guess[axis] + reach[axis]);
        let lags = downs.flat_map(|down| acrosses.clone().map(move |across| [down, across]));
        let (plain, best) = (at(guess), lags.map(at).max_by(|a, b| a.1.total_cmp(&b.1)));
        let (lag, correlation) =
            best.filter(|best| best.1 > plain.1 + least_gain(details, best.0, best.1)).unwrap_or(plain);
        let length = overlap(details, lag)[0].len_of(Axis(2)) as f64;
        Match { lag, correlation, evidence: correlation.clamp(0.0, PERFECT).atanh() * length.cbrt() }
    };
    let least = LEAST_OVERLAP as isize;
    (least - second..=first - least).into_par_iter().filter(|_| first.min(second) >= least).map(at_lag).collect()
}

/// The fractional lag near 0 at which two details match best, and their correlation. Only the `free` axes get a lag.
pub fn refine(details: [ArrayView3<'_, f32>; 2], free: [bool; 3]) -> ([f64; 3], f64) {
    let stepped =
        |lag: [isize; 3], axis: usize, step: isize| from_fn(|other| lag[other] + isize::from(other == axis) * step);
    let beside = |lag: [isize; 3], axis: usize| [-1, 1].map(|step| correlation(details, stepped(lag, axis, step)));
    let (mut lag, mut best) = ([0; 3], correlation(details, [0; 3]));
    for axis in (0..MOST_STEPS).flat_map(|_| [2, 0, 1]).filter(|&axis| free[axis]) {
        let ([before, after], least) =
            (beside(lag, axis), best + if axis == 2 { 0.0 } else { least_gain(details, lag, best) });
        if before.max(after) > least {
            (lag[axis], best) = (lag[axis] + if after > before { 1 } else { -1 }, before.max(after));
        }
    }
    // The top of the quadratic through the neighbours. Its mixed terms keep one axis's fraction from biasing another's.
    let sides: [[f64; 2]; 3] = from_fn(|axis| beside(lag, axis));
    let bends = sides.map(|[before, after]| 2.0 * best - before - after);
    let least = |axis: usize| if axis == 2 { 0.0 } else { least_gain(details, lag, best) };
    let shown = Vec::from_iter((0..3).filter(|&axis| free[axis] && bends[axis] > least(axis)));
    let mut twists = [[0.0; 3]; 3];
    for (&one, &other) in
        shown.iter().flat_map(|one| shown.iter().map(move |other| (one, other))).filter(|(a, b)| a < b)
    {
        let [[a, b], [c, d]] = [-1, 1].map(|step| beside(stepped(lag, one, step), other));
        twists[one][other] = (a - b - c + d) / 4.0;
        twists[other][one] = twists[one][other];
    }
    let mut fractions = [0.0; 3];
    for &axis in (0..MOST_STEPS).flat_map(|_| &shown) {
        let slope = (sides[axis][1] - sides[axis][0]) / 2.0 + aview1(&twists[axis]).dot(&aview1(&fractions));
        fractions[axis] = (slope / bends[axis]).clamp(-1.0, 1.0);
    }
    (from_fn(|axis| lag[axis] as f64 + fractions[axis]), best)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blobs in a field that starts at `start`.
    fn field(start: [f64; 3]) -> Array3<f32> {
        let values = Array3::from_shape_fn([20, 20, 50], |(a, b, c)| {
            let here = [a as f64 + start[0], b as f64 + start[1], c as f64 + start[2]];
            let blob = |number: u32| {
                let place = [(12.9, 20.0), (78.2, 20.0), (37.7, 90.0)]
                    .map(|(seed, len): (f64, f64)| ((seed * f64::from(number)).sin() * 437.5).rem_euclid(1.0) * len);
                (-here.iter().zip(place).map(|(at, middle)| (at - middle).powi(2)).sum::<f64>() / 5.0).exp()
            };
            (1..100).map(blob).sum::<f64>() as f32
        });
        detail(values.view(), [true; 2])
    }

    #[test]
    fn finds_a_lag_and_then_its_fraction() {
        let (first, second) = (field([0.0; 3]), field([2.0, -1.0, 33.0]));
        let matches = search([first.view(), second.view()], [0; 2], [3; 2]);
        assert_eq!(matches.iter().max_by(|a, b| a.evidence.total_cmp(&b.evidence)).unwrap().lag, [2, -1, 33]);
        let truth = [0.3, -1.4, 0.6];
        let (lag, correlation) = refine([first.view(), field(truth).view()], [true; 3]);
        assert!(
            correlation > 0.8 && lag.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 0.1),
            "{lag:?}"
        );
    }
}
