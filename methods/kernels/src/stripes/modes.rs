//! A Fourier filter as a short sum of sines and cosines, with the padding that comes before it.

use std::f64::consts::TAU;

use super::profiles::Weighting;
use crate::boundary::Boundary;

/// A frequency with less gain than this is lost in the rounding of float32.
const LEAST_GAIN: f64 = 1e-7;

/// How a line is lengthened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    /// With its own values.
    Copy(Boundary),
    /// With zeros.
    Zero,
    /// With its mean.
    Mean,
    /// With a straight line from its last value down to zero.
    Ramp,
}

/// A line of `len` with `width` more values on each side.
#[derive(Debug, Clone, Copy)]
pub(super) struct Padded {
    pub len: usize,
    pub width: usize,
    pub padding: Padding,
}

impl Padded {
    pub fn total(self) -> usize {
        self.len + 2 * self.width
    }

    /// The value that a place copies and by what factor, or none if it holds the mean.
    pub fn source(self, place: usize) -> Option<(usize, f64)> {
        let index = place as isize - self.width as isize;
        let nearest = Boundary::Edge.index(index, self.len);
        match (index.abs_diff(nearest as isize), self.padding) {
            (0, _) => Some((nearest, 1.0)),
            (_, Padding::Copy(boundary)) => Some((boundary.index(index, self.len), 1.0)),
            (_, Padding::Zero) => Some((nearest, 0.0)),
            (distance, Padding::Ramp) => Some((nearest, 1.0 - distance as f64 / self.width as f64)),
            (_, Padding::Mean) => None,
        }
    }

    /// Pads, applies a mode of the [`total`](Self::total) length, and crops.
    pub fn weighting(self, mode: Mode) -> Weighting {
        let (mut gather, mut of_mean) = (vec![0.0; self.len], 0.0);
        for place in 0..self.total() {
            match self.source(place) {
                Some((index, factor)) => gather[index] += factor * mode.at(place),
                None => of_mean += mode.at(place),
            }
        }
        Weighting {
            gather: gather.iter().map(|weight| (weight + of_mean / self.len as f64) as f32).collect(),
            spread: (self.width..self.width + self.len).map(|place| (mode.weight * mode.at(place)) as f32).collect(),
        }
    }
}

/// A sine or cosine. A filter adds `weight * at(i) * at(j) * input[j]` to output `i` for each.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mode {
    step: f64,
    sine: bool,
    pub weight: f64,
}

impl Mode {
    pub fn at(self, index: usize) -> f64 {
        let phase = self.step * index as f64;
        if self.sine { phase.sin() } else { phase.cos() }
    }
}

/// The real part of a filter on `len` values, of which there is at least one mode. `gain` takes the
/// bins of a centred spectrum, whose frequency 0 lies at `zero`: on a bin, or half way between two.
pub(super) fn modes(len: usize, zero: f64, gain: impl Fn(f64) -> f64) -> Vec<Mode> {
    let gain = |bin: f64| if (0.0..len as f64).contains(&bin) { gain(bin) } else { 0.0 };
    let mut modes = Vec::new();
    for frequency in (0..=len / 2).map(|step| step as f64 + zero.fract()) {
        let both = if frequency == 0.0 { gain(zero) } else { gain(zero - frequency) + gain(zero + frequency) };
        if both >= LEAST_GAIN || modes.is_empty() {
            let cosine = Mode { step: TAU * frequency / len as f64, sine: false, weight: both / len as f64 };
            modes.push(cosine);
            modes.extend((frequency > 0.0).then_some(Mode { sine: true, ..cosine }));
        }
    }
    modes
}

/// A Gaussian gain around the middle of the spectrum, which may be half a bin from `zero`.
pub(super) fn gaussian_modes(len: usize, zero: f64, sigma: f64) -> Vec<Mode> {
    modes(len, zero, |bin| (-0.5 * ((bin - (len - 1) as f64 / 2.0) / sigma).powi(2)).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pads_as_numpy_does() {
        let pad = |padding| {
            let padded = Padded { len: 3, width: 2, padding };
            let value = |place| padded.source(place).map_or(5.0, |(index, factor)| [2.0, 5.0, 8.0][index] * factor);
            (0..padded.total()).map(value).collect::<Vec<_>>()
        };
        assert_eq!(pad(Padding::Copy(Boundary::Reflect)), [8.0, 5.0, 2.0, 5.0, 8.0, 5.0, 2.0]);
        assert_eq!(pad(Padding::Zero), [0.0, 0.0, 2.0, 5.0, 8.0, 0.0, 0.0]);
        assert_eq!(pad(Padding::Mean), [5.0, 5.0, 2.0, 5.0, 8.0, 5.0, 5.0]);
        assert_eq!(pad(Padding::Ramp), [0.0, 1.0, 2.0, 5.0, 8.0, 4.0, 0.0]);
    }

    #[test]
    fn all_modes_together_change_nothing() {
        for (len, zero) in [(1, 0.0), (1, 0.5), (6, 3.0), (7, 3.0), (7, 3.5)] {
            let modes = modes(len, zero, |_| 1.0);
            for (i, j) in ndarray::indices((len, len)) {
                let sum: f64 = modes.iter().map(|mode| mode.weight * mode.at(i) * mode.at(j)).sum();
                assert!((sum - f64::from(i == j)).abs() < 1e-12, "{len} {zero}");
            }
        }
    }
}
