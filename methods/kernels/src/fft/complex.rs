//! Complex numbers with a value in each SIMD lane.

use std::ops::{Add, Mul, Sub};

use fearless_simd::prelude::*;

/// In memory, an *element* is all the real parts and then all the imaginary ones.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd> {
    pub re: S::f32s,
    pub im: S::f32s,
}

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::f32s::LEN;
    /// The length of an element.
    pub const FLOATS: usize = 2 * Self::COUNT;

    #[inline(always)]
    pub fn splat(simd: S, [re, im]: [f32; 2]) -> Self {
        Self { re: S::f32s::splat(simd, re), im: S::f32s::splat(simd, im) }
    }

    #[inline(always)]
    pub fn load(simd: S, elements: &[f32], index: usize) -> Self {
        let (re, im) = elements[index * Self::FLOATS..][..Self::FLOATS].split_at(Self::COUNT);
        Self { re: S::f32s::from_slice(simd, re), im: S::f32s::from_slice(simd, im) }
    }

    #[inline(always)]
    pub fn store(self, elements: &mut [f32], index: usize) {
        let (re, im) = elements[index * Self::FLOATS..][..Self::FLOATS].split_at_mut(Self::COUNT);
        self.re.store_slice(re);
        self.im.store_slice(im);
    }

    #[inline(always)]
    pub fn scale(self, factor: S::f32s) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// `self * factor + sum`
    #[inline(always)]
    pub fn scale_add(self, factor: S::f32s, sum: Self) -> Self {
        Self { re: self.re.mul_add(factor, sum.re), im: self.im.mul_add(factor, sum.im) }
    }

    /// Exchanging the parts before and after a linear map conjugates its coefficients.
    #[inline(always)]
    pub fn swap_if(self, swap: bool) -> Self {
        if swap { Self { re: self.im, im: self.re } } else { self }
    }

    /// `self - i other` and `self + i other`
    #[inline(always)]
    pub fn quarter_turns(self, other: Self) -> (Self, Self) {
        (
            Self { re: self.re + other.im, im: self.im - other.re },
            Self { re: self.re - other.im, im: self.im + other.re },
        )
    }

    /// Twice the spectra of the real and of the imaginary part of a signal, from its bins k and -k.
    #[inline(always)]
    pub fn unpack(self, mirror: Self) -> [Self; 2] {
        [
            Self { re: self.re + mirror.re, im: self.im - mirror.im },
            Self { re: self.im + mirror.im, im: mirror.re - self.re },
        ]
    }
}

impl<S: Simd> Add for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { re: self.re.mul_sub(other.re, self.im * other.im), im: self.re.mul_add(other.im, self.im * other.re) }
    }
}

/// `exp(2πi turns)`
pub fn phasor(turns: f64) -> [f32; 2] {
    let (sin, cos) = (std::f64::consts::TAU * turns).sin_cos();
    [cos as f32, sin as f32]
}
