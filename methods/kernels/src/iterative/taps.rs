//! The innermost loop of both projectors: a run of samples, summed over a bundle of staged lines.

use std::hint::black_box;

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use super::staging::SIDE;

/// Samples whose sums are in registers at once. They mostly read the same cache lines.
const TOGETHER: usize = 4;

/// Positions in a staged bundle. Lines past the last one stay at 0, where zeros lie.
#[derive(Clone, Copy, Default)]
pub(super) struct BundlePaths {
    pub start: [f32; SIDE],
    pub step: [f32; SIDE],
    pub reach: [f32; SIDE],
    pub slope: [f32; SIDE],
    pub height: [f32; SIDE],
}

/// What the samples of a run read in a bundle, by sample and line.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Taps {
    /// The bytes from the start of the bundle to the value below the sample.
    offsets: [[u32; SIDE]; SIDE],
    /// Of the value below, which only trapezoids need, and of the one above.
    weights: [[[f32; SIDE]; 2]; SIDE],
}

impl Taps {
    /// Adds to `sums` what a run of samples reads in a bundle of lines of `length`.
    #[inline(always)]
    pub fn add<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize, const TRAPEZOIDS: bool>(
        &mut self,
        simd: S,
        paths: &BundlePaths,
        first_sample: u32,
        (bundle, length): (&[f32], usize),
        sums: &mut [[f32; N]; SIDE],
    ) {
        assert!((SIDE + length + 2) * SIDE * N <= bundle.len() && bundle.len() <= u32::MAX as usize / 4);
        self.find::<S, N, TRAPEZOIDS>(simd, paths, first_sample, length);
        // SAFETY: the taps were found for this length and these lanes, and the assertion covers the bundle.
        unsafe { self.sum::<S, V, N, TRAPEZOIDS>(simd, bundle, sums) };
    }

    #[inline(always)]
    fn find<S: Simd, const N: usize, const TRAPEZOIDS: bool>(
        &mut self,
        simd: S,
        paths: &BundlePaths,
        first_sample: u32,
        length: usize,
    ) {
        let (start, step) = (f32x16::from_slice(simd, &paths.start), f32x16::from_slice(simd, &paths.step));
        let lines = u32x16::from_fn(simd, |line| (line * size_of::<[f32; N]>()) as u32);
        let mut sample = f32x16::splat(simd, first_sample as f32);
        for (offsets, [lower, upper]) in self.offsets.iter_mut().zip(&mut self.weights) {
            let position = step.mul_add(sample, start).max(0.0);
            let below = position.floor();
            let index = below.to_int::<i32x16<S>>().bitcast::<u32x16<S>>().min((SIDE + length) as u32);
            ((index << size_of::<[[f32; N]; SIDE]>().ilog2()) + lines).store_slice(offsets);
            let fraction = position - below;
            if TRAPEZOIDS {
                let reach = f32x16::from_slice(simd, &paths.reach);
                let (slope, height) = (f32x16::from_slice(simd, &paths.slope), f32x16::from_slice(simd, &paths.height));
                ((reach - fraction) * slope).max(0.0).min(height).store_slice(lower);
                ((reach + fraction - 1.0) * slope).max(0.0).min(height).store_slice(upper);
            } else {
                fraction.store_slice(upper);
            }
            sample += 1.0;
        }
    }

    /// # Safety
    /// The taps were found for `N` lanes, and `bundle` holds `SIDE + length + 2` positions of the `length` given then.
    #[inline(always)]
    unsafe fn sum<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize, const TRAPEZOIDS: bool>(
        &self,
        simd: S,
        bundle: &[f32],
        sums: &mut [[f32; N]; SIDE],
    ) {
        // Loading these from memory is far cheaper than the shuffles that the compiler would choose.
        let Self { offsets, weights } = black_box(self);
        for (group, sums) in sums.as_chunks_mut::<TOGETHER>().0.iter_mut().enumerate() {
            let mut totals = [V::splat(simd, 0.0); TOGETHER];
            for (total, sum) in totals.iter_mut().zip(&*sums) {
                *total = V::from_slice(simd, sum);
            }
            for line in 0..SIDE {
                for (member, total) in totals.iter_mut().enumerate() {
                    let sample = group * TOGETHER + member;
                    // SAFETY: an offset is that of a line at a position up to `SIDE + length`, which has another after it.
                    let (below, above) = unsafe {
                        let below = bundle.as_ptr().byte_add(offsets[sample][line] as usize).cast::<[f32; N]>();
                        (V::from_slice(simd, &*below), V::from_slice(simd, &*below.add(SIDE)))
                    };
                    let [lower, upper] = &weights[sample];
                    let upper = V::splat(simd, upper[line]);
                    // Loads are the limit, so a subtraction is cheaper than another.
                    let lower = if TRAPEZOIDS { V::splat(simd, lower[line]) } else { V::splat(simd, 1.0) - upper };
                    *total = above.mul_add(upper, below.mul_add(lower, *total));
                }
            }
            for (total, sum) in totals.iter().zip(sums) {
                total.store_slice(sum);
            }
        }
    }
}
