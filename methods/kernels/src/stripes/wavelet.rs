//! Discrete wavelet steps along one axis, with symmetric ends, on a few signals at once.

use crate::boundary::Boundary;

const TABLE: &str = include_str!("wavelets.txt");

/// The signals that are transformed together.
pub(super) const SIGNALS: usize = 8;
/// One sample of each.
pub(super) type Sample = [f32; SIGNALS];

/// Which half of the spectrum a step keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Band {
    Low,
    High,
}

/// A filter bank with perfect reconstruction.
#[derive(Debug, Clone)]
pub struct Wavelet {
    /// By [`Band`].
    analysis: [Vec<f32>; 2],
    synthesis: [Vec<f32>; 2],
}

impl Wavelet {
    /// Every name that [`named`](Self::named) knows.
    pub fn names() -> impl Iterator<Item = String> {
        let listed = table().map(|(name, _)| name.to_owned());
        listed.chain(table().filter_map(|(name, _)| Some(format!("rbio{}", name.strip_prefix("bior")?))))
    }

    /// The wavelet that PyWavelets calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        let listed = name.strip_prefix("rbio").map_or(name.to_owned(), |orders| format!("bior{orders}"));
        let (_, taps) = table().find(|(known, _)| *known == listed)?;
        let parse = |taps: &str| taps.split_whitespace().map(|tap| tap.parse().ok()).collect::<Option<Vec<f32>>>();
        let reverse = |taps: Vec<f32>| taps.into_iter().rev().collect::<Vec<_>>();
        let (synthesis, analysis) = match taps.split_once('|') {
            None => (parse(taps)?, reverse(parse(taps)?)),
            Some((synthesis, analysis)) if listed == name => (parse(synthesis)?, parse(analysis)?),
            Some((analysis, synthesis)) => (reverse(parse(synthesis)?), reverse(parse(analysis)?)),
        };
        let alternate = |taps: &[f32], first: f32| {
            taps.iter().zip([first, -first].iter().cycle()).map(|(tap, sign)| tap * sign).collect()
        };
        let high = (alternate(&synthesis, -1.0), alternate(&analysis, 1.0));
        Some(Self { analysis: [analysis, high.0], synthesis: [synthesis, high.1] })
    }

    /// The length of a signal, and of its coefficients after each of `steps`.
    pub(super) fn lengths(&self, len: usize, steps: usize) -> Vec<usize> {
        std::iter::successors(Some(len), |&len| Some(self.halved(len))).take(steps + 1).collect()
    }

    fn halved(&self, len: usize) -> usize {
        (len + self.analysis[0].len() - 1) / 2
    }

    /// Visits each `(coefficient, sample, weight)` of the analysis of `len` samples.
    #[inline(always)]
    fn analysis_terms(&self, band: Band, len: usize, mut visit: impl FnMut(usize, usize, f32)) {
        for (tap, &weight) in self.analysis[band as usize].iter().enumerate() {
            for coefficient in 0..self.halved(len) {
                visit(coefficient, Boundary::Symmetric.index(2 * coefficient as isize + 1 - tap as isize, len), weight);
            }
        }
    }

    /// One band's coefficients.
    pub(super) fn analyse(&self, band: Band, signal: &[Sample]) -> Vec<Sample> {
        let mut coefficients = vec![[0.0; SIGNALS]; self.halved(signal.len())];
        self.analysis_terms(band, signal.len(), |to, from, weight| add(&mut coefficients[to], weight, &signal[from]));
        coefficients
    }

    /// The transpose of [`analyse`](Self::analyse): turns weights for the coefficients into weights
    /// for the `len` samples.
    pub(super) fn trace_back(&self, band: Band, weights: &[Sample], len: usize) -> Vec<Sample> {
        let mut signal = vec![[0.0; SIGNALS]; len];
        self.analysis_terms(band, len, |from, to, weight| add(&mut signal[to], weight, &weights[from]));
        signal
    }

    /// One band's share of a signal of `len` samples.
    pub(super) fn synthesise(&self, band: Band, coefficients: &[Sample], len: usize) -> Vec<Sample> {
        let taps = &self.synthesis[band as usize];
        let mut signal = vec![[0.0; SIGNALS]; len];
        for (at, sample) in signal.iter_mut().enumerate() {
            for (pair, coefficient) in taps.rchunks_exact(2).zip(&coefficients[at / 2..]) {
                add(sample, pair[at % 2], coefficient);
            }
        }
        signal
    }
}

fn table() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

#[inline(always)]
fn add(sum: &mut Sample, weight: f32, term: &Sample) {
    *sum = std::array::from_fn(|signal| sum[signal] + weight * term[signal]);
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn every_wavelet_reconstructs_its_input() {
        let mut random = SmallRng::seed_from_u64(5);
        for name in Wavelet::names() {
            let wavelet = Wavelet::named(&name).unwrap();
            for len in [1, 2, 7, 40] {
                let signal: Vec<Sample> = (0..len).map(|_| random.random()).collect();
                let [low, high] =
                    [Band::Low, Band::High].map(|band| wavelet.synthesise(band, &wavelet.analyse(band, &signal), len));
                for ((low, high), value) in
                    low.as_flattened().iter().zip(high.as_flattened()).zip(signal.as_flattened())
                {
                    assert!((low + high - value).abs() < 2e-6, "{name} {len}");
                }
            }
        }
    }

    #[test]
    fn db2_has_its_closed_form_and_alignment() {
        let ramp: Vec<Sample> = (0..8).map(|at| [at as f32; SIGNALS]).collect();
        let wavelet = Wavelet::named("db2").unwrap();
        let [low, high] = [Band::Low, Band::High].map(|band| wavelet.analyse(band, &ramp));
        assert!((low[1][0] - (3.0 - 3f32.sqrt()) / 2f32.sqrt()).abs() < 1e-6 && high[1][0].abs() < 1e-6);
        assert!(Wavelet::named("db0").is_none());
    }
}
