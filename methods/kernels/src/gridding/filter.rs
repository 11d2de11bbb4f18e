//! Filtering a band of projections.
//!
//! Where the caller's period is long or awkward, the same convolution runs on the shortest fast
//! transform that holds it, and the repeated edges enter through their known responses.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use rustfft::num_complex::Complex64;

use super::Filtering;
use super::scratch::ThreadScratch;
use crate::fft::{Fft, Lanes, MAX_LANES, best_length, fast_length, lanes, precise_spectrum, rows};

/// For each bin of the filter: the response, and the transform that finds its taps.
const PLANNING_BYTES: usize = 64;

/// Each value of a sinogram is multiplied by the dot product of its view's pair and its column's.
#[derive(Debug, Clone)]
pub struct RayWeights {
    /// A pair for each view.
    pub views: Vec<[f32; 2]>,
    /// A pair for each column.
    pub columns: Vec<[f32; 2]>,
}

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
    fft: Fft,
    columns: usize,
    first: usize,
    kept: usize,
    response: Vec<[f32; 2]>,
    edges: Edges,
    pub weights: Option<RayWeights>,
}

impl Filter {
    /// The most that it allocates, with weights.
    pub fn bytes(filtering: &Filtering, [views, columns]: [usize; 2]) -> usize {
        let len = Convolution::length(columns, filtering);
        Fft::table_bytes(len)
            + (len + filtering.kept.len() + views + columns) * size_of::<[f32; 2]>()
            + Convolution::planning_bytes(filtering)
    }

    pub fn new(level: Level, columns: usize, filtering: &Filtering, response: &[f64]) -> Self {
        let Convolution { first, response, edges } = Convolution::new(columns, filtering, response);
        let (fft, kept) = (Fft::new(level, response.len()), filtering.kept.len());
        Self { response: fft.scrambled(|bin| response[bin]), fft, columns, first, kept, edges, weights: None }
    }

    /// Leaves in `data` the spectrum, by `next`, of the kept columns followed by zeros. `view` gives the band's views.
    pub fn transform(&self, sinogram: &[f32], view: impl Fn(usize) -> usize, next: &Fft, data: &mut [f32]) {
        let ends = self.multiply(sinogram, view, data);
        if !self.skips_round_trip(next.len) {
            self.invert(&ends, data);
            data[self.kept * next.element..next.len * next.element].fill(0.0);
            next.forward(data);
        }
    }

    /// Leaves the filtered spectrum in `data`, and gives the elements of the first and the last column.
    fn multiply(&self, sinogram: &[f32], view: impl Fn(usize) -> usize, data: &mut [f32]) -> [f32; 4 * MAX_LANES] {
        let (fft, element) = (&self.fft, self.fft.element);
        rows::load(fft, |row| &sinogram[view(row) * self.columns..][..self.columns], self.first, data);
        if let Some(RayWeights { views, columns }) = &self.weights {
            let parts: [f32; 4 * MAX_LANES] = std::array::from_fn(|at| views[view(at % element)][at / element % 2]);
            dispatch!(fft.level, simd => weigh(simd, &parts, columns, self.first, &mut data[..fft.len * element]));
        }
        let mut ends = [0.0; 4 * MAX_LANES];
        for (end, column) in ends.chunks_exact_mut(element).zip([0, self.columns - 1]) {
            end.copy_from_slice(&data[(self.first + column) % fft.len * element..][..element]);
        }
        let padded = if let Edges::Padded(edges) = self.edges { edges } else { [0, 0] };
        rows::pad(fft, self.first, self.columns, padded, data);
        fft.forward(data);
        fft.multiply(data, &self.response, false);
        ends
    }

    /// Leaves the kept columns at the start of `data`.
    fn invert(&self, ends: &[f32], data: &mut [f32]) {
        self.fft.inverse(data);
        if let Edges::Added(responses) = &self.edges {
            dispatch!(self.fft.level, simd => add_edges(simd, ends, responses, data));
        }
    }

    /// What turns the result of [`Self::transform`] into Fourier coefficients, if the next transform has this length.
    pub fn normalisation(&self, next: usize) -> f64 {
        if self.skips_round_trip(next) { 1.0 } else { 1.0 / next as f64 }
    }

    fn skips_round_trip(&self, next: usize) -> bool {
        self.kept == self.fft.len && next == self.fft.len && matches!(self.edges, Edges::Padded(_))
    }
}

/// Filters the lines of whole sinograms.
pub struct LineFilter {
    filter: Filter,
    views: usize,
    /// A gain for each kept column.
    ones: Vec<f32>,
    own: ThreadScratch,
}

impl LineFilter {
    /// A circular convolution of this period, with zeros after the columns.
    pub fn filtering(columns: usize, period: usize) -> Filtering {
        Filtering { edges: [0, 0], period, kept: 0..columns as isize, repeats: false, linear: false }
    }

    /// What it allocates in all, and for each thread.
    pub fn bytes(level: Level, [views, columns]: [usize; 2], filtering: &Filtering) -> [usize; 2] {
        let floats = Convolution::length(columns, filtering) * 2 * lanes(level);
        [
            Filter::bytes(filtering, [views, columns]) + filtering.kept.len() * size_of::<f32>(),
            floats * size_of::<f32>(),
        ]
    }

    /// `response` has a gain for each of the bins `0..=period / 2`.
    pub fn new(
        level: Level,
        [views, columns]: [usize; 2],
        filtering: &Filtering,
        response: &[f64],
        weights: Option<RayWeights>,
    ) -> Self {
        let filter = Filter { weights, ..Filter::new(level, columns, filtering, response) };
        Self { own: ThreadScratch::new(filter.fft.floats()), ones: vec![1.0; filter.kept], filter, views }
    }

    /// From `[slice, view, column]` to `[slice, view, kept column]`.
    pub fn apply(&self, sinograms: &[f32], filtered: &mut [f32]) {
        let (Self { filter, views, .. }, kept, element) = (self, self.filter.kept, self.filter.fft.element);
        let slices = sinograms.chunks_exact(views * filter.columns).zip(filtered.chunks_exact_mut(views * kept));
        let jobs = slices.flat_map(|(from, to)| to.chunks_mut(element * kept).enumerate().map(move |to| (from, to)));
        self.own.for_each(jobs, |data, (sinogram, (band, lines))| {
            let ends = filter.multiply(sinogram, |row| (band * element + row).min(views - 1), data);
            filter.invert(&ends, data);
            rows::store(&filter.fft, data, 0, &self.ones, lines);
        });
    }
}

/// `parts` has two elements, with the first and the second of each view's pair. Column 0 is the element `first`.
#[simd]
fn weigh<S: Simd>(simd: S, parts: &[f32], columns: &[[f32; 2]], first: usize, data: &mut [f32]) {
    let (one, other, len) = (Lanes::load(simd, parts, 0), Lanes::load(simd, parts, 1), data.len() / Lanes::<S>::FLOATS);
    for (place, &pair) in (first..len).chain(0..first).zip(columns) {
        let (shares, value) = (Lanes::<S>::splat(simd, pair), Lanes::load(simd, data, place));
        let weight = one.scale_add(shares.re, other.scale(shares.im));
        Lanes::<S> { re: value.re * weight.re, im: value.im * weight.im }.store(data, place);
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
