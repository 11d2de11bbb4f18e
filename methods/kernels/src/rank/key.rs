//! Values as signed integers of the same size and order.

use bytemuck::Pod;
use fearless_simd::prelude::*;

/// A type that medians are taken of.
pub(crate) trait Ranked: Pod + Into<f32> + Send + Sync {
    type Key: Pod + Ord + SimdIntElement;
    type Keys<S: Simd>: SimdInt<S, Element = Self::Key>;

    fn key(self) -> Self::Key;
    fn from_key(key: Self::Key) -> Self;
    /// A value close to `value`.
    fn near(value: f32) -> Self;
    /// A count in every lane.
    fn splat<S: Simd>(simd: S, count: i16) -> Self::Keys<S>;
}

impl Ranked for u16 {
    type Key = i16;
    type Keys<S: Simd> = S::i16s;

    #[inline(always)]
    fn key(self) -> i16 {
        self as i16 ^ i16::MIN
    }

    #[inline(always)]
    fn from_key(key: i16) -> Self {
        (key ^ i16::MIN) as u16
    }

    #[inline(always)]
    fn near(value: f32) -> Self {
        value as u16
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, count: i16) -> S::i16s {
        S::i16s::splat(simd, count)
    }
}

impl Ranked for f32 {
    type Key = i32;
    type Keys<S: Simd> = S::i32s;

    #[inline(always)]
    fn key(self) -> i32 {
        flip_negative(self.to_bits() as i32)
    }

    #[inline(always)]
    fn from_key(key: i32) -> Self {
        Self::from_bits(flip_negative(key) as u32)
    }

    #[inline(always)]
    fn near(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, count: i16) -> S::i32s {
        S::i32s::splat(simd, count.into())
    }
}

#[inline(always)]
fn flip_negative(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}
