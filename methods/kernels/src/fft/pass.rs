//! One pass of butterflies over a transform in place.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::{Lanes, phasor};

/// Splits each run of `radix * stride` elements into `radix` shorter transforms, or joins them.
pub(super) struct Pass {
    pub radix: usize,
    pub stride: usize,
    /// `radix - 1` for each butterfly of a run.
    twiddles: Vec<[f32; 2]>,
    roots: Vec<[f32; 2]>,
}

impl Pass {
    pub fn new(radix: usize, stride: usize) -> Self {
        let twiddle = |index: usize| {
            let (butterfly, leg) = (index / (radix - 1), index % (radix - 1) + 1);
            phasor(-((butterfly * leg) as f64) / (radix * stride) as f64)
        };
        Self {
            radix,
            stride,
            twiddles: (0..stride * (radix - 1)).map(twiddle).collect(),
            roots: (0..radix).map(|root| phasor(root as f64 / radix as f64)).collect(),
        }
    }

    /// Decimation in frequency, or with `INVERSE` its adjoint.
    pub fn run<const INVERSE: bool>(&self, level: Level, data: &mut [f32]) {
        dispatch!(level, simd => any_radix::<_, INVERSE>(simd, self, data));
    }
}

#[simd]
fn any_radix<S: Simd, const INVERSE: bool>(simd: S, pass: &Pass, data: &mut [f32]) {
    match pass.radix {
        4 if pass.stride == 1 => untwiddled::<S, INVERSE>(simd, data),
        2 => twiddled::<S, 2, INVERSE>(simd, pass, data),
        3 => twiddled::<S, 3, INVERSE>(simd, pass, data),
        4 => twiddled::<S, 4, INVERSE>(simd, pass, data),
        5 => twiddled::<S, 5, INVERSE>(simd, pass, data),
        _ => twiddled::<S, 7, INVERSE>(simd, pass, data),
    }
}

#[inline(always)]
fn untwiddled<S: Simd, const INVERSE: bool>(simd: S, data: &mut [f32]) {
    for run in data.chunks_exact_mut(4 * Lanes::<S>::FLOATS) {
        let mut legs = [Lanes::splat(simd, [0.0; 2]); 4];
        for (index, leg) in legs.iter_mut().enumerate() {
            *leg = Lanes::load(simd, run, index).swap_if(INVERSE);
        }
        for (index, leg) in butterfly(simd, legs, &[[0.0; 2]; 4]).iter().enumerate() {
            leg.swap_if(INVERSE).store(run, index);
        }
    }
}

#[inline(always)]
fn twiddled<S: Simd, const RADIX: usize, const INVERSE: bool>(simd: S, pass: &Pass, data: &mut [f32]) {
    let stride = pass.stride;
    let mut roots = [[0.0; 2]; RADIX];
    roots.copy_from_slice(&pass.roots);
    for run in data.chunks_exact_mut(RADIX * stride * Lanes::<S>::FLOATS) {
        for (first, twiddles) in pass.twiddles.chunks_exact(RADIX - 1).take(stride).enumerate() {
            let mut legs = [Lanes::splat(simd, [0.0; 2]); RADIX];
            for (index, leg) in legs.iter_mut().enumerate() {
                // SAFETY: `first < stride` and `index < RADIX`, so the element is within the run.
                *leg = Lanes::load(simd, unsafe { element::<S>(run, first + index * stride) }, 0).swap_if(INVERSE);
            }
            if !INVERSE {
                legs = butterfly(simd, legs, &roots);
            }
            for index in 1..RADIX {
                legs[index] = legs[index] * Lanes::splat(simd, twiddles[index - 1]);
            }
            if INVERSE {
                legs = butterfly(simd, legs, &roots);
            }
            for (index, leg) in legs.iter().enumerate() {
                // SAFETY: these are the elements that were loaded.
                leg.swap_if(INVERSE).store(unsafe { element::<S>(run, first + index * stride) }, 0);
            }
        }
    }
}

/// Checking the bounds of each leg would take as long as a butterfly's arithmetic.
///
/// # Safety
/// `run` must hold more than `index` elements.
#[inline(always)]
unsafe fn element<S: Simd>(run: &mut [f32], index: usize) -> &mut [f32] {
    // SAFETY: the caller vouches for it.
    unsafe { run.get_unchecked_mut(index * Lanes::<S>::FLOATS..(index + 1) * Lanes::<S>::FLOATS) }
}

/// A forward transform of length 2, 4 or any odd one.
#[inline(always)]
fn butterfly<S: Simd, const RADIX: usize>(
    simd: S,
    legs: [Lanes<S>; RADIX],
    roots: &[[f32; 2]; RADIX],
) -> [Lanes<S>; RADIX] {
    let mut bins = legs;
    match (&legs[..], &mut bins[..]) {
        (&[a, b], [sum, difference]) => (*sum, *difference) = (a + b, a - b),
        (&[a, b, c, d], [zero, one, two, three]) => {
            (*zero, *two) = ((a + c) + (b + d), (a + c) - (b + d));
            (*one, *three) = (a - c).quarter_turns(b - d);
        }
        _ => {
            for bin in 1..RADIX / 2 + 1 {
                bins[0] = bins[0] + (legs[bin] + legs[RADIX - bin]);
                let root = Lanes::splat(simd, roots[bin]);
                let mut even = (legs[1] + legs[RADIX - 1]).scale_add(root.re, legs[0]);
                let mut odd = (legs[1] - legs[RADIX - 1]).scale(root.im);
                for leg in 2..RADIX / 2 + 1 {
                    let root = Lanes::splat(simd, roots[bin * leg % RADIX]);
                    even = (legs[leg] + legs[RADIX - leg]).scale_add(root.re, even);
                    odd = (legs[leg] - legs[RADIX - leg]).scale_add(root.im, odd);
                }
                (bins[bin], bins[RADIX - bin]) = even.quarter_turns(odd);
            }
        }
    }
    bins
}
