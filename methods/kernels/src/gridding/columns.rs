//! A Fourier sum down the columns of images, at frequencies of any spacing: the chirp-z transform.

use std::f64::consts::TAU;

use fearless_simd::Level;
use ndarray::{ArrayViewMut3, Axis};
use rustfft::num_complex::Complex64;

use super::scratch::ThreadScratch;
use crate::fft::{Fft, best_length, lanes, precise_spectrum};

/// For each element of the transform: its three tables of factors, and the making of one.
const TABLE_BYTES: usize = 80;

/// Row `m` of a result is `gain` times the sum over rows `n` of `value · exp(2πi step (n - origins[0]) (m - origins[1]))`.
///
/// A complex row holds its real parts and then its imaginary parts.
pub struct ColumnTransform {
    fft: Fft,
    /// The factors of the input's rows, of the bins and of the output's rows.
    factors: [Vec<[f32; 2]>; 3],
    own: ThreadScratch,
}

impl ColumnTransform {
    /// What it allocates in all and for each thread, for these rows of the input and of the output.
    pub fn bytes(level: Level, rows: [usize; 2]) -> [usize; 2] {
        let len = Self::length(rows);
        [Fft::table_bytes(len) + len * TABLE_BYTES, len * 2 * lanes(level) * size_of::<f32>()]
    }

    fn length([from, to]: [usize; 2]) -> usize {
        best_length(from + to - 1)
    }

    /// Each pair has the input's value and the output's.
    pub fn new(level: Level, rows: [usize; 2], origins: [f64; 2], step: f64, gain: f64) -> Self {
        let fft = Fft::new(level, Self::length(rows));
        // A product ab is half of a² + b² - (b - a)², which makes the sum a convolution.
        let chirp = |place: f64, step: f64| Complex64::cis(TAU * (step * place * place / 2.0).fract());
        let pair = |value: Complex64| [value.re as f32, value.im as f32];
        let ends = |side: usize| (0..rows[side]).map(|row| pair(chirp(row as f64 - origins[side], step))).collect();
        let tap = |index: usize| {
            let lag = if index < rows[1] { index as f64 } else { index as f64 - fft.len as f64 };
            chirp(lag + origins[0] - origins[1], -step) * gain / fft.len as f64
        };
        let spectrum = precise_spectrum((0..fft.len).map(tap).collect());
        let factors = [ends(0), fft.scrambled(|bin| pair(spectrum[bin])), ends(1)];
        Self { own: ThreadScratch::new(fft.floats()), fft, factors }
    }

    /// Transforms a stack of images of this `width`. Either stack may be real: the output then gets only the real parts.
    pub fn apply(&self, width: usize, input: &[f32], output: &mut [f32], are_complex: [bool; 2]) {
        let (Self { fft, factors: [before, response, after], .. }, lanes) = (self, self.fft.element / 2);
        let [from_parts, to_parts] = are_complex.map(|is_complex| 1 + usize::from(is_complex));
        let images = input.chunks_exact(before.len() * from_parts * width);
        let shape = [images.len(), after.len() * to_parts, width];
        let mut output = ArrayViewMut3::from_shape(shape, output).expect("each image has a result");
        let mut results: Vec<_> = output.outer_iter_mut().collect();
        let jobs = images.zip(&mut results).flat_map(|(image, result)| {
            result.axis_chunks_iter_mut(Axis(1), lanes).enumerate().map(move |strip| (image, strip))
        });
        self.own.for_each(jobs, |data, (image, (strip, mut result))| {
            let count = result.ncols();
            data.fill(0.0);
            for (line, place) in image.chunks_exact(width).zip(data.chunks_mut(fft.element / from_parts)) {
                place[..count].copy_from_slice(&line[strip * lanes..][..count]);
            }
            fft.multiply(data, before, false);
            fft.forward(data);
            fft.multiply(data, response, false);
            fft.inverse(data);
            fft.multiply(data, after, false);
            for (line, place) in result.outer_iter_mut().zip(data.chunks(fft.element / to_parts)) {
                line.into_slice().expect("a row is contiguous").copy_from_slice(&place[..count]);
            }
        });
    }
}
