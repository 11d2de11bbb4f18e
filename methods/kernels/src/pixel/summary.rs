//! The extremes and the mean of many values.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, f32x16, f64x8, prelude::*};
use fearless_simd_macros::simd;

/// What some values come to. NaN and infinity count as 0.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    /// The least.
    pub min: f32,
    /// The greatest.
    pub max: f32,
    /// Their sum.
    pub sum: f64,
    /// How many there are.
    pub count: u64,
}

impl Summary {
    /// Of no values.
    pub const EMPTY: Self = Self { min: f32::INFINITY, max: f32::NEG_INFINITY, sum: 0.0, count: 0 };

    /// Of `values`, on the calling thread.
    pub fn of(level: Level, values: &[f32]) -> Self {
        dispatch!(level, simd => summarise(simd, values))
    }

    /// Of both sets of values.
    pub fn merge(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            sum: self.sum + other.sum,
            count: self.count + other.count,
        }
    }

    /// Their mean.
    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }
}

#[simd]
fn summarise<S: Simd>(simd: S, values: &[f32]) -> Summary {
    let (vectors, rest) = values.as_chunks::<16>();
    let (mut min, mut max) = (f32x16::splat(simd, f32::INFINITY), f32x16::splat(simd, f32::NEG_INFINITY));
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for vector in vectors {
        let vector = f32x16::from_slice(simd, vector);
        let vector = vector.is_finite().select(vector, f32x16::splat(simd, 0.0));
        (min, max) = (min.min(vector), max.max(vector));
        let (low, high) = vector.widen();
        sums = [sums[0] + low, sums[1] + high];
    }
    let sum = (sums[0] + sums[1]).as_slice().iter().sum();
    let whole = Summary { min: min.reduce_min(), max: max.reduce_max(), sum, count: 16 * vectors.len() as u64 };
    rest.iter().fold(whole, |summary, &value| {
        let value = if value.is_finite() { value } else { 0.0 };
        summary.merge(Summary { min: value, max: value, sum: value.into(), count: 1 })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::levels;

    #[test]
    fn sums_in_double_precision_and_skips_what_is_not_finite() {
        for level in levels() {
            for count in [4, 16, 1003] {
                let mut values = vec![0.5; count];
                values[..3].copy_from_slice(&[f32::NAN, 1e9, f32::NEG_INFINITY]);
                values[count - 1] = -2.0;
                let sum = 1e9 - 2.0 + 0.5 * (count - 4) as f64;
                assert_eq!(Summary::of(level, &values), Summary { min: -2.0, max: 1e9, sum, count: count as u64 });
            }
            assert_eq!(Summary::of(level, &[]), Summary::EMPTY);
        }
    }
}
