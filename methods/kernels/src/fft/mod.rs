//! Fourier transforms of any length, one in each SIMD lane.
//!
//! They work in place and leave the bins in a scrambled order. An element fills whole vectors, so
//! looking a bin up costs less than sorting them would.

mod complex;
mod pass;
pub(crate) mod rows;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use rustfft::FftPlannerScalar;
use rustfft::num_complex::Complex64;

pub(crate) use complex::Lanes;
pub use complex::phasor;
use pass::Pass;

/// The most lanes that any level has.
pub(crate) const MAX_LANES: usize = 16;
/// What fits the first-level cache.
const CACHED_FLOATS: usize = 8 << 10;
/// In the order of their passes.
const RADICES: [usize; 5] = [7, 5, 3, 4, 2];

/// The most that a kernel built on these transforms allocates, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Footprint {
    /// Tables.
    pub fixed: usize,
    /// For each thread.
    pub per_thread: usize,
    /// For each slice, up to `batch`.
    pub per_slice: usize,
    /// How many slices it works on at once.
    pub batch: usize,
}

/// The first length from `least` on that has no prime factor above 7.
pub fn fast_length(least: usize) -> usize {
    (least.max(1)..).find(|&len| is_fast(len)).unwrap_or(least)
}

/// The length to take when any from `least` on will do. It ends in the cheapest pass, and avoids the
/// factor 7, whose butterfly does not fit in 16 registers.
pub fn best_length(least: usize) -> usize {
    (least.max(1)..).find(|&len| len.is_multiple_of(4) && !len.is_multiple_of(7) && is_fast(len)).unwrap_or(least)
}

fn is_fast(mut len: usize) -> bool {
    for radix in RADICES {
        while len.is_multiple_of(radix) {
            len /= radix;
        }
    }
    len == 1
}

/// How many transforms run at once.
pub(crate) fn lanes(level: Level) -> usize {
    fn count<S: Simd>(_: S) -> usize {
        Lanes::<S>::COUNT
    }
    dispatch!(level, simd => count(simd))
}

/// A single forward transform in double precision, for tables.
pub(crate) fn precise_spectrum(mut values: Vec<Complex64>) -> Vec<Complex64> {
    FftPlannerScalar::new().plan_fft_forward(values.len()).process(&mut values);
    values
}

/// Unnormalised transforms of one length.
pub(crate) struct Fft {
    pub level: Level,
    pub len: usize,
    /// The floats in an element.
    pub element: usize,
    /// Where each bin lies.
    slots: Vec<u32>,
    algorithm: Algorithm,
}

enum Algorithm {
    Passes(Vec<Pass>),
    /// Bluestein's: a convolution with a chirp, by a longer transform.
    Chirp {
        longer: Box<Fft>,
        chirp: Vec<[f32; 2]>,
        response: Vec<[f32; 2]>,
    },
}

impl Fft {
    pub fn new(level: Level, len: usize) -> Self {
        let (algorithm, slots) = if is_fast(len) {
            let passes = passes(len);
            let slot = |bin| {
                let digits = passes.iter().scan(bin, |rest, pass| {
                    let digit = *rest % pass.radix;
                    *rest /= pass.radix;
                    Some(digit * pass.stride)
                });
                digits.sum::<usize>() as u32
            };
            let slots = (0..len).map(slot).collect();
            (Algorithm::Passes(passes), slots)
        } else {
            (chirp(level, len), (0..len as u32).collect())
        };
        Self { level, len, element: 2 * lanes(level), slots, algorithm }
    }

    /// The elements that a transform of `len` works in.
    pub fn room(len: usize) -> usize {
        if is_fast(len) { len } else { Chirp::span(len) }
    }

    /// The size of its tables.
    pub fn table_bytes(len: usize) -> usize {
        Self::room(len) * if is_fast(len) { 12 } else { 26 }
    }

    /// The floats that it works in.
    pub fn floats(&self) -> usize {
        Self::room(self.len) * self.element
    }

    /// The element that holds a bin, given within one period of 0 on either side.
    #[inline(always)]
    pub fn slot(&self, bin: isize) -> usize {
        self.slots[if bin < 0 { bin + self.len as isize } else { bin } as usize] as usize
    }

    /// A value for each bin, in the order of their slots.
    pub fn scrambled<T: Copy + Default>(&self, value: impl Fn(usize) -> T) -> Vec<T> {
        let mut values = vec![T::default(); self.len];
        for (bin, &slot) in self.slots.iter().enumerate() {
            values[slot as usize] = value(bin);
        }
        values
    }

    /// From samples in order to bins in their slots.
    pub fn forward(&self, data: &mut [f32]) {
        self.transform::<false>(data);
    }

    /// From bins in their slots to samples in order.
    pub fn inverse(&self, data: &mut [f32]) {
        self.transform::<true>(data);
    }

    /// Multiplies the first elements by a factor each.
    pub fn multiply(&self, data: &mut [f32], factors: &[[f32; 2]], conjugate: bool) {
        dispatch!(self.level, simd => multiply(simd, data, factors, if conjugate { -1.0 } else { 1.0 }));
    }

    fn transform<const INVERSE: bool>(&self, data: &mut [f32]) {
        let end = self.len * self.element;
        match &self.algorithm {
            Algorithm::Passes(passes) => depth_first::<INVERSE>(self.level, passes, &mut data[..end]),
            Algorithm::Chirp { longer, chirp, response } => {
                self.multiply(data, chirp, INVERSE);
                data[end..longer.len * self.element].fill(0.0);
                longer.forward(data);
                self.multiply(data, response, INVERSE);
                longer.inverse(data);
                self.multiply(data, chirp, INVERSE);
            }
        }
    }
}

fn passes(len: usize) -> Vec<Pass> {
    let mut passes = Vec::new();
    let mut stride = len;
    while let Some(&radix) = RADICES.iter().find(|&&radix| stride.is_multiple_of(radix)) {
        // A lone 2 goes before the 4s, so that the last pass is the one without twiddles.
        let radix = if radix == 4 && stride.trailing_zeros() % 2 == 1 { 2 } else { radix };
        stride /= radix;
        passes.push(Pass::new(radix, stride));
    }
    passes
}

/// The tables of Bluestein's algorithm. The forward transform of `x` is `chirp` times the inverse transform of
/// `response` times the transform of `chirp` times `x`, where the two inner transforms are longer.
pub struct Chirp {
    /// A factor for each sample.
    pub chirp: Vec<[f32; 2]>,
    /// A factor for each bin of the inner transforms, which also normalises them.
    pub response: Vec<[f32; 2]>,
}

impl Chirp {
    /// The length of the inner transforms.
    pub fn span(len: usize) -> usize {
        best_length(2 * len - 1)
    }

    /// For transforms of `len`, which is at least 1.
    pub fn new(len: usize) -> Self {
        let span = Self::span(len);
        let turns = |index: usize| (index * index % (2 * len)) as f64 / (2 * len) as f64;
        let tap = |index: usize| match index.min(span - index) {
            distance if distance < len => {
                Complex64::from_polar(1.0 / span as f64, std::f64::consts::TAU * turns(distance))
            }
            _ => Complex64::ZERO,
        };
        let spectrum = precise_spectrum((0..span).map(tap).collect());
        let response = spectrum.iter().map(|bin| [bin.re as f32, bin.im as f32]).collect();
        Self { chirp: (0..len).map(|index| phasor(-turns(index))).collect(), response }
    }
}

fn chirp(level: Level, len: usize) -> Algorithm {
    let Chirp { chirp, response } = Chirp::new(len);
    let longer = Box::new(Fft::new(level, response.len()));
    Algorithm::Chirp { response: longer.scrambled(|bin| response[bin]), longer, chirp }
}

/// Finishes each part while it is in the cache.
fn depth_first<const INVERSE: bool>(level: Level, passes: &[Pass], data: &mut [f32]) {
    let Some((outer, inner)) = passes.split_first() else { return };
    if !INVERSE {
        outer.run::<INVERSE>(level, data);
    }
    let part = if data.len() <= CACHED_FLOATS { data.len() } else { data.len() / outer.radix };
    data.chunks_exact_mut(part).for_each(|part| depth_first::<INVERSE>(level, inner, part));
    if INVERSE {
        outer.run::<INVERSE>(level, data);
    }
}

#[simd]
fn multiply<S: Simd>(simd: S, data: &mut [f32], factors: &[[f32; 2]], sign: f32) {
    for (element, &[re, im]) in data.chunks_exact_mut(Lanes::<S>::FLOATS).zip(factors) {
        (Lanes::load(simd, element, 0) * Lanes::splat(simd, [re, sign * im])).store(element, 0);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn matches_a_double_precision_transform_and_inverts() {
        let mut random = SmallRng::seed_from_u64(1);
        for level in crate::simd::levels() {
            for len in (1..=36).chain([97, 210, 1024, 1283, 3360]) {
                let (fft, lanes) = (Fft::new(level, len), lanes(level));
                let samples: Vec<f32> = (0..fft.floats()).map(|_| random.random_range(-1.0..1.0)).collect();
                let last_lane = |data: &[f32], index: usize| {
                    Complex64::new(data[(2 * index + 1) * lanes - 1].into(), data[(2 * index + 2) * lanes - 1].into())
                };
                let mut data = samples.clone();
                fft.forward(&mut data);
                let expected = precise_spectrum((0..len).map(|index| last_lane(&samples, index)).collect());
                for (bin, expected) in expected.iter().enumerate() {
                    let error = (last_lane(&data, fft.slot(bin as isize)) - expected).norm();
                    assert!(error < 2e-6 * (len as f64).sqrt(), "{level:?}, bin {bin} of {len}: {error}");
                }
                fft.inverse(&mut data);
                let mut pairs = data.iter().zip(&samples).take(len * fft.element);
                assert!(pairs.all(|(got, sample)| (got / len as f32 - sample).abs() < 3e-6), "{level:?}, {len}");
            }
        }
    }

    #[test]
    fn fast_lengths_have_small_factors() {
        assert_eq!([0, 1, 11, 52, 88, 2560].map(fast_length), [1, 1, 12, 54, 90, 2560]);
        assert_eq!([0, 25, 3584].map(best_length), [4, 32, 3600]);
    }
}
