//! The wavelet-Fourier filter of Münch, Trtik, Marone and Stampanoni (2009).
//!
//! At each level it takes the lowest angular frequencies out of the band that holds vertical
//! detail. Everything along the angles is linear and ends in those few modes, so it is folded into
//! the weights of some profiles, and only the profiles are transformed across the columns.

use fearless_simd::Level;

use super::modes::{Mode, gaussian_modes};
use super::profiles::{Profiles, Weighting};
use super::wavelet::{Band, SIGNALS, Sample, Wavelet};
use super::{Cleaner, Scratch, StripeFilter};
use crate::workspaces::Workspaces;

/// The filter's parameters.
#[derive(Debug, Clone)]
pub struct WaveletFourier {
    /// The filter bank.
    pub wavelet: Wavelet,
    /// The wavelet steps, at least one.
    pub depth: usize,
    /// The width of the Gaussian notch, in bins. It lies half a bin off centre at even lengths.
    pub sigma: f64,
    /// The zeros added to the angles, on both sides together.
    pub pad: usize,
}

impl WaveletFourier {
    /// The modes that are removed, a few at a time, each batch with its level.
    fn batches(&self, angles: usize) -> Vec<(usize, Vec<Mode>)> {
        let mut batches = Vec::new();
        for (level, len) in self.wavelet.lengths(angles + self.pad, self.depth).into_iter().enumerate().skip(1) {
            let modes = gaussian_modes(len, (len / 2) as f64, self.sigma);
            batches.extend(modes.chunks(SIGNALS).map(|modes| (level, modes.to_vec())));
        }
        batches
    }

    fn weightings(&self, angles: usize, level: usize, modes: &[Mode]) -> impl Iterator<Item = Weighting> {
        let lengths = self.wavelet.lengths(angles + self.pad, level);
        let sample = |at| std::array::from_fn(|signal| modes.get(signal).map_or(0.0, |mode| mode.at(at) as f32));
        let mut gather: Vec<Sample> = (0..lengths[level]).map(sample).collect();
        let mut spread = gather.clone();
        for &len in lengths[..level].iter().rev() {
            gather = self.wavelet.trace_back(Band::Low, &gather, len);
            spread = self.wavelet.synthesise(Band::Low, &spread, len);
        }
        let data = self.pad / 2..self.pad / 2 + angles;
        modes.iter().enumerate().map(move |(signal, mode)| Weighting {
            gather: gather[data.clone()].iter().map(|sample| sample[signal]).collect(),
            spread: spread[data.clone()].iter().map(|sample| -mode.weight as f32 * sample[signal]).collect(),
        })
    }

    /// Leaves in a few profiles only their detail of one level.
    fn keep_detail(&self, level: usize, profiles: &mut [f32], columns: usize) {
        let sample =
            |column| std::array::from_fn(|signal| profiles.get(signal * columns + column).copied().unwrap_or(0.0));
        let mut signals: Vec<Sample> = (0..columns).map(sample).collect();
        let band = |step| if step + 1 == level { Band::High } else { Band::Low };
        for step in 0..level {
            signals = self.wavelet.analyse(band(step), &signals);
        }
        for (step, len) in self.wavelet.lengths(columns, level - 1).into_iter().enumerate().rev() {
            signals = self.wavelet.synthesise(band(step), &signals, len);
        }
        for (signal, profile) in profiles.chunks_mut(columns).enumerate() {
            profile.iter_mut().zip(&signals).for_each(|(value, sample)| *value = sample[signal]);
        }
    }
}

fn count(batches: &[(usize, Vec<Mode>)]) -> usize {
    batches.iter().map(|(_, modes)| modes.len()).sum()
}

impl StripeFilter for WaveletFourier {
    fn scratch(&self, shape @ [angles, columns]: [usize; 2]) -> Scratch {
        let signals = |len| self.wavelet.lengths(len, 2).iter().sum::<usize>() * size_of::<Sample>();
        Profiles::scratch(shape, count(&self.batches(angles)))
            + Scratch { shared: 2 * signals(angles + self.pad), per_thread: signals(columns) }
    }

    fn cleaner(&self, level: Level, shape @ [angles, columns]: [usize; 2]) -> Cleaner {
        let batches = self.batches(angles);
        let weightings = batches.iter().flat_map(|(level, modes)| self.weightings(angles, *level, modes));
        let profiles = Profiles::new(level, shape, count(&batches), weightings);
        let (filter, threads) = (self.clone(), Workspaces::default());
        profiles.into_cleaner(move |mut rest| {
            let jobs = batches
                .iter()
                .filter_map(|(level, modes)| Some((*level, rest.split_off_mut(..modes.len() * columns)?)));
            threads.for_each(jobs, || (), |(), (level, profiles)| filter.keep_detail(level, profiles, columns));
        })
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use ndarray::{Array2, s};

    use super::super::testing::*;
    use super::*;

    /// A linear step on `len` samples, as a matrix.
    fn matrix(len: usize, step: impl Fn(&[Sample]) -> Vec<Sample>) -> Array2<f64> {
        let responses: Vec<_> =
            (0..len).map(|at| step(&(0..len).map(|i| [f32::from(i == at); SIGNALS]).collect::<Vec<_>>())).collect();
        Array2::from_shape_fn((responses[0].len(), len), |(output, input)| responses[input][output][0].into())
    }

    /// The filter as the paper has it: four bands at each level, one of them damped.
    fn plain(filter: &WaveletFourier, image: &Array2<f64>, depth: usize) -> Array2<f64> {
        let wavelet = &filter.wavelet;
        let mut result = Array2::zeros(image.dim());
        for bands in [Band::Low, Band::High].into_iter().flat_map(|down| [[down, Band::Low], [down, Band::High]]) {
            let [down, across] =
                [0, 1].map(|axis| matrix(image.shape()[axis], |signal| wavelet.analyse(bands[axis], signal)));
            let mut band = down.dot(image).dot(&across.t());
            let len = band.nrows();
            let damping = |(i, j): (usize, usize)| {
                let term = |bin: usize| {
                    let y = ((bin + len / 2) % len) as f64 - (len - 1) as f64 / 2.0;
                    (1.0 - (-y * y / (2.0 * filter.sigma.powi(2))).exp())
                        * (TAU * (bin * (len + i - j)) as f64 / len as f64).cos()
                };
                (0..len).map(term).sum::<f64>() / len as f64
            };
            match bands {
                [Band::Low, Band::Low] if depth > 1 => band = plain(filter, &band, depth - 1),
                [Band::Low, Band::High] => band = Array2::from_shape_fn((len, len), damping).dot(&band),
                _ => {}
            }
            let [down, across] = [0, 1].map(|axis| {
                matrix(band.shape()[axis], |band| wavelet.synthesise(bands[axis], band, image.shape()[axis]))
            });
            result += &down.dot(&band).dot(&across.t());
        }
        result
    }

    #[test]
    fn agrees_with_the_full_2d_transform() {
        for (name, depth, sigma, pad) in [("db5", 6, 2.0, 3), ("haar", 3, 0.01, 0), ("bior2.2", 2, 50.0, 4)] {
            let filter = WaveletFourier { wavelet: Wavelet::named(name).unwrap(), depth, sigma, pad };
            for shape in SHAPES {
                let (input, data) = (striped(shape), s![pad / 2..pad / 2 + shape[0], ..]);
                let mut padded = Array2::zeros((shape[0] + pad, shape[1]));
                padded.slice_mut(data).assign(&input.mapv(f64::from));
                assert_gives(&filter, &input, &plain(&filter, &padded, depth).slice_move(data), 5e-6);
            }
        }
    }
}
