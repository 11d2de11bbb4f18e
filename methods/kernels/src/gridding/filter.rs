//! Filtering a band of projections.
//!
//! Where the caller's period is long or awkward, the same convolution runs on the shortest fast
//! transform that holds it, and the repeated edges enter through their known responses.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use rustfft::num_complex::Complex64;

use super::Filtering;
use crate::fft::{Fft, Lanes, MAX_LANES, best_length, fast_length, precise_spectrum, rows};

/// For each bin of the filter: the response, and the transform that finds its taps.
const PLANNING_BYTES: usize = 64;

/// A filter as a circular convolution whose first values are the kept columns.
pub struct Convolution {
    /// Where column 0 goes.
    pub first: usize,
    /// A factor for each bin of the transform, which also normalises it.
    pub response: Vec<[f32; 2]>,
    /// How the repeats of the first and the last column enter.
    pub edges: Edges,
}

/// The two ways to take repeated columns into account.
pub enum Edges {
    /// How many are written into the transform.
    Padded([usize; 2]),
    /// What a 1 in the first and in the last column adds to each kept column through its repeats.
    Added(Vec<[f32; 2]>),
}

impl Convolution {
    /// The length of its transform, which is always a fast one.
    pub fn length(columns: usize, filtering: &Filtering) -> usize {
        let shortest = best_length(columns + filtering.kept.len() - 1);
        if fast_length(filtering.period) == filtering.period { shortest.min(filtering.period) } else { shortest }
    }

    /// The most that is allocated to make one, the caller's `response` included.
    pub fn planning_bytes(filtering: &Filtering) -> usize {
        filtering.period * PLANNING_BYTES
    }

    /// `response` has a gain for each of the bins `0..=period / 2`.
    pub fn new(columns: usize, filtering: &Filtering, response: &[f64]) -> Self {
        let (len, period) = (Self::length(columns, filtering), filtering.period);
        let gain = |bin: usize| response[bin.min(period - bin)] / period as f64;
        let (response, edges) = if len == period {
            ((0..len).map(|bin| [gain(bin) as f32, 0.0]).collect(), Edges::Padded(filtering.edges))
        } else {
            let taps = precise_spectrum((0..period).map(|bin| gain(bin).into()).collect());
            let mut moved = vec![Complex64::ZERO; len];
            for lag in filtering.kept.start + 1 - columns as isize..filtering.kept.end {
                moved[wrap(lag, len)] = taps[wrap(lag, period)] / len as f64;
            }
            let response = precise_spectrum(moved).iter().map(|bin| [bin.re as f32, bin.im as f32]).collect();
            (response, Edges::Added(edge_responses(columns, filtering, &taps)))
        };
        Self { first: wrap(-filtering.kept.start, len), response, edges }
    }
}

/// A [`Convolution`] with its response in the order of the slots.
pub(super) struct Filter {
    pub fft: Fft,
    columns: usize,
    first: usize,
    kept: usize,
    response: Vec<[f32; 2]>,
    edges: Edges,
}

impl Filter {
    pub fn new(level: Level, columns: usize, filtering: &Filtering, response: &[f64]) -> Self {
        let Convolution { first, response, edges } = Convolution::new(columns, filtering, response);
        let fft = Fft::new(level, response.len());
        Self { response: fft.scrambled(|bin| response[bin]), fft, columns, first, kept: filtering.kept.len(), edges }
    }

    /// Leaves in `data` the spectrum, by `next`, of the kept columns followed by zeros.
    pub fn apply<'a>(&self, row: impl Fn(usize) -> &'a [f32], next: &Fft, data: &mut [f32]) {
        let (fft, element) = (&self.fft, self.fft.element);
        rows::load(fft, row, self.first, data);
        let mut ends = [0.0; 4 * MAX_LANES];
        for (end, column) in ends.chunks_exact_mut(element).zip([0, self.columns - 1]) {
            end.copy_from_slice(&data[(self.first + column) % fft.len * element..][..element]);
        }
        let padded = if let Edges::Padded(edges) = self.edges { edges } else { [0, 0] };
        rows::pad(fft, self.first, self.columns, padded, data);
        fft.forward(data);
        fft.multiply(data, &self.response, false);
        if self.skips_round_trip(next) {
            return;
        }
        fft.inverse(data);
        if let Edges::Added(responses) = &self.edges {
            dispatch!(fft.level, simd => add_edges(simd, &ends, responses, data));
        }
        data[self.kept * element..next.len * element].fill(0.0);
        next.forward(data);
    }

    /// What turns the result of [`Self::apply`] into Fourier coefficients.
    pub fn normalisation(&self, next: &Fft) -> f64 {
        if self.skips_round_trip(next) { 1.0 } else { 1.0 / next.len as f64 }
    }

    fn skips_round_trip(&self, next: &Fft) -> bool {
        self.kept == self.fft.len && next.len == self.fft.len && matches!(self.edges, Edges::Padded(_))
    }
}

fn wrap(index: isize, period: usize) -> usize {
    index.rem_euclid(period as isize) as usize
}

fn edge_responses(columns: usize, filtering: &Filtering, taps: &[Complex64]) -> Vec<[f32; 2]> {
    let (columns, [left, right]) = (columns as isize, filtering.edges.map(|edge| edge as isize));
    let tap = |lag: isize| taps[wrap(lag, taps.len())].re;
    let runs = [-left..0, columns..columns + right];
    let mut sums: [f64; 2] = runs.clone().map(|run| run.map(|source| tap(filtering.kept.start - source)).sum());
    let slide = |column: isize| {
        let response = sums.map(|sum| sum as f32);
        for (sum, run) in sums.iter_mut().zip(&runs) {
            *sum += tap(column + 1 - run.start) - tap(column + 1 - run.end);
        }
        response
    };
    filtering.kept.clone().map(slide).collect()
}

#[simd]
fn add_edges<S: Simd>(simd: S, ends: &[f32], responses: &[[f32; 2]], data: &mut [f32]) {
    let (first, last) = (Lanes::load(simd, ends, 0), Lanes::load(simd, ends, 1));
    for (element, &response) in data.chunks_exact_mut(Lanes::<S>::FLOATS).zip(responses) {
        let Lanes { re: left, im: right } = Lanes::splat(simd, response);
        first.scale_add(left, last.scale_add(right, Lanes::load(simd, element, 0))).store(element, 0);
    }
}
