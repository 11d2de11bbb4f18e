//! The CPU's form of the rules and the sums.

use rayon::prelude::*;

use super::{Rule, Sum};

/// The values that one thread takes at a time.
const PIECE: usize = 1 << 14;
/// The partial sums of a piece, which the compiler keeps in vectors.
const PARTIAL_SUMS: usize = 8;

/// Applies `rule` to one slice. The `others` that it does not use may be empty.
pub(super) fn update(values: &mut [f32], rule: Rule, [p, q, r]: [&[f32]; 3]) {
    // Unlike `max`, this lets NaN through to the check that follows the method.
    let at_least = |value: f32, floor: f32| if value < floor { floor } else { value };
    match rule {
        Rule::Fill(value) => each(values, [], |_, []| value),
        Rule::Noise => values.par_iter_mut().enumerate().with_min_len(PIECE).for_each(|(at, value)| *value = noise(at)),
        Rule::Copy => each(values, [p], |_, [p]| p),
        Rule::Combine([a, b, c, d], floor) => match [p, q, r].iter().filter(|other| !other.is_empty()).count() {
            0 => each(values, [], |t, []| at_least(a * t, floor)),
            1 => each(values, [p], |t, [p]| at_least(a * t + b * p, floor)),
            2 => each(values, [p, q], |t, [p, q]| at_least(a * t + b * p + c * q, floor)),
            _ => each(values, [p, q, r], |t, [p, q, r]| at_least(a * t + b * p + c * q + d * r, floor)),
        },
        Rule::AddProduct(floor) => each(values, [p, q], |t, [p, q]| at_least(t + p * q, floor)),
        Rule::WeighResidual => each(values, [p, q], |t, [p, q]| (p - t) * q),
        Rule::Invert(least) => each(values, [], |t, []| t.max(0.0) / t.max(least) / t.max(least)),
        Rule::Ratio(least) => each(values, [p], |t, [p]| p.max(0.0) / t.max(least)),
        Rule::MultiplyByRatio(floor) => {
            each(values, [p, q], |t, [p, q]| at_least(if q > 0.0 { t * (p / q) } else { t }, floor))
        }
        Rule::TransmittedResidual => each(values, [p], |t, [p]| (t - p) * (-p.max(0.0)).exp()),
        Rule::RelativeResidual(knee) => each(values, [p], |t, [p]| (t - p) * (knee.min(1.0) / t.max(knee))),
    }
}

fn noise(index: usize) -> f32 {
    let mixed = (index as u32).wrapping_mul(2_654_435_761);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(2_246_822_519);
    (mixed >> 8) as f32 / (1 << 24) as f32 - 0.25
}

/// Sets each value to `change(value, others)`, where `others` are the values at the same index.
fn each<const N: usize>(values: &mut [f32], others: [&[f32]; N], change: impl Fn(f32, [f32; N]) -> f32 + Sync) {
    values.par_chunks_mut(PIECE).enumerate().for_each(|(index, piece)| {
        let others = others.map(|other| &other[index * PIECE..][..piece.len()]);
        for (at, value) in piece.iter_mut().enumerate() {
            *value = change(*value, others.map(|other| other[at]));
        }
    });
}

/// The sum over one slice, in an order that does not depend on the threads.
pub(super) fn sum(sum: Sum, [p, q]: [&[f32]; 2]) -> f64 {
    let pieces = || p.par_chunks(PIECE).zip(q.par_chunks(PIECE));
    let roughness = |line: &[f32]| line.windows(3).map(|v| f64::from(v[0] - 2.0 * v[1] + v[2]).abs()).sum();
    let sums: Vec<f64> = match sum {
        Sum::Product => pieces().map(|(p, q)| piece_sum(p, q, |p, q| p * q)).collect(),
        Sum::SquaredDifference => pieces().map(|(p, q)| piece_sum(p, q, |p, q| (p - q) * (p - q))).collect(),
        Sum::Positive => pieces().map(|(p, q)| piece_sum(p, q, |p, _| p.max(0.0))).collect(),
        Sum::Roughness(columns) => p.par_chunks(columns).map(roughness).collect(),
    };
    sums.iter().sum()
}

fn piece_sum(p: &[f32], q: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; PARTIAL_SUMS];
    let mut add = |p: &[f32], q: &[f32]| {
        sums.iter_mut().zip(p).zip(q).for_each(|((sum, &p), &q)| *sum += term(p.into(), q.into()));
    };
    let ((p, p_rest), (q, q_rest)) = (p.as_chunks::<PARTIAL_SUMS>(), q.as_chunks::<PARTIAL_SUMS>());
    p.iter().zip(q).for_each(|(p, q)| add(p, q));
    add(p_rest, q_rest);
    sums.iter().sum()
}
