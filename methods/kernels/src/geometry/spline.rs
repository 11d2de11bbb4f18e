//! B-spline interpolation of orders 0 to 5.

use std::ops::{Add, Mul, Sub};

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

/// The poles of each order's interpolation filter (Unser, Aldroubi and Eden 1993).
const POLES: [&[f64]; 6] = [
    &[],
    &[],
    &[-0.171_572_875_253_81],
    &[-0.267_949_192_431_123],
    &[-0.361_341_225_900_22, -0.013_725_429_297_339],
    &[-0.430_575_347_099_974, -0.043_096_288_203_265],
];
/// A pole's power below which a stage is lost in rounding.
const NEGLIGIBLE: f64 = 1e-7;

/// Turns samples into spline coefficients.
///
/// The usual recursion `1 / (1 - z q)` equals `(1 + z q)(1 + z² q²)(1 + z⁴ q⁴)…`, so both of its
/// directions together are a few three-tap stages. These vectorise along any axis, and their finite
/// reach makes a coefficient the same in whichever tile it is computed.
#[derive(Debug, Clone)]
pub(crate) struct Prefilter {
    /// The distance to the two outer taps, and their weight.
    pub stages: Vec<(usize, f32)>,
}

impl Prefilter {
    pub fn new(order: usize) -> Self {
        let stages = POLES[order].iter().flat_map(|&pole| {
            std::iter::successors(Some((1, pole)), |&(distance, power)| Some((2 * distance, power * power)))
                .take_while(|(_, power)| power.abs() > NEGLIGIBLE)
                .map(|(distance, power)| (distance, (power / (1.0 + power).powi(2)) as f32))
        });
        Self { stages: stages.collect() }
    }

    /// The samples that it needs on each side.
    pub fn margin(&self) -> usize {
        self.stages.iter().map(|(distance, _)| distance).sum()
    }

    /// Filters samples that lie `stride` apart. The coefficients, less the margin at both ends, are
    /// left at the start of `values`.
    pub fn apply(&self, level: Level, mut values: &mut [f32], stride: usize) {
        for &(distance, weight) in &self.stages {
            dispatch!(level, simd => three_taps(simd, values, distance * stride, weight));
            let len = values.len() - 2 * distance * stride;
            values = &mut values[..len];
        }
    }
}

#[simd]
fn three_taps<S: Simd>(simd: S, values: &mut [f32], distance: usize, weight: f32) {
    #[inline(always)]
    fn stage<V: Arithmetic>(before: V, middle: V, after: V, weight: f32) -> V {
        (before + after) * weight + middle * (1.0 - 2.0 * weight)
    }
    let (lanes, len) = (S::f32s::LEN, values.len() - 2 * distance);
    let whole = len - len % lanes;
    for at in (0..whole).step_by(lanes) {
        let window = &mut values[at..at + 2 * distance + lanes];
        let before = S::f32s::from_slice(simd, &window[..lanes]);
        let middle = S::f32s::from_slice(simd, &window[distance..][..lanes]);
        let after = S::f32s::from_slice(simd, &window[2 * distance..][..lanes]);
        stage(before, middle, after, weight).store_slice(&mut window[..lanes]);
    }
    for at in whole..len {
        values[at] = stage(values[at], values[at + distance], values[at + 2 * distance], weight);
    }
}

/// A float or a vector of them.
pub(crate) trait Arithmetic:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Mul<f32, Output = Self>
{
}

impl<V: Copy + Add<Output = V> + Sub<Output = V> + Mul<Output = V> + Mul<f32, Output = V>> Arithmetic for V {}

/// The weights of a spline of order `TAPS - 1`, by de Boor's recurrence. For an odd order `fraction`
/// is the way from one sample to the next, and for an even order from one midpoint to the next.
#[inline(always)]
pub(crate) fn weights<V: Arithmetic, const TAPS: usize>(fraction: V, one: V) -> [V; TAPS] {
    let mut weights = [one; TAPS];
    for order in 1..TAPS {
        let rising = |tap: usize| (fraction + one * (order - tap) as f32) * (1.0 / order as f32);
        weights[order] = weights[order - 1] * (fraction * (1.0 / order as f32));
        let mut passed_on = weights[order];
        for tap in (1..order).rev() {
            let taken = weights[tap - 1] * rising(tap);
            weights[tap] = weights[tap] - passed_on + taken;
            passed_on = taken;
        }
        weights[0] = weights[0] - passed_on;
    }
    weights
}

/// Reads a line between its samples with a cubic spline that is mirrored at the ends.
#[derive(Debug)]
pub(crate) struct CubicShift {
    prefilter: Prefilter,
    padded: Vec<f32>,
}

impl CubicShift {
    pub fn new() -> Self {
        Self { prefilter: Prefilter::new(3), padded: Vec::new() }
    }

    /// Replaces each sample, of `C` channels, by the value that lies `fraction` (0 to 1) further on.
    pub fn advance<const C: usize>(&mut self, level: Level, line: &mut [[f32; C]], fraction: f32) {
        let left = self.prefilter.margin() + 1;
        self.padded.resize((line.len() + 2 * left + 1) * C, 0.0);
        crate::boundary::Boundary::Reflect.pad(line, left, self.padded.as_chunks_mut().0);
        self.prefilter.apply(level, &mut self.padded, C);
        let [a, b, c, d] = weights(fraction, 1.0);
        for (value, taps) in line.as_flattened_mut().iter_mut().zip(self.padded.windows(3 * C + 1)) {
            *value = a * taps[0] + b * taps[C] + c * taps[2 * C] + d * taps[3 * C];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::levels;

    #[test]
    fn weights_are_those_of_the_textbook() {
        let close = |got: &[f32], expected: &[f32], scale: f32| {
            assert!(got.iter().zip(expected).all(|(got, expected)| (got - expected / scale).abs() < 2e-7), "{got:?}");
        };
        close(&weights::<_, 2>(0.25, 1.0), &[3.0, 1.0], 4.0);
        close(&weights::<_, 3>(0.5, 1.0), &[1.0, 6.0, 1.0], 8.0);
        close(&weights::<_, 4>(0.5, 1.0), &[1.0, 23.0, 23.0, 1.0], 48.0);
        close(&weights::<_, 6>(0.0, 1.0), &[1.0, 26.0, 66.0, 26.0, 1.0, 0.0], 120.0);
    }

    #[test]
    fn a_shift_keeps_a_cubic() {
        let cubic = |x: f32| (x / 40.0).powi(3) - x / 30.0;
        for level in levels() {
            let mut line: Vec<_> = (0..61).map(|x| [cubic(x as f32)]).collect();
            CubicShift::new().advance(level, &mut line, 0.3);
            assert!((15..45).all(|x| (line[x][0] - cubic(x as f32 + 0.3)).abs() < 2e-6));
        }
    }
}
