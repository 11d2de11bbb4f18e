//! Sums of linearly interpolated lines, which is what both projectors come down to.
//!
//! A band of input lines is staged with one slice in each SIMD lane, so that all slices share the
//! work of finding positions and weights. The arrays themselves stay plain stacks of slices.

use std::array::from_fn;

use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;
use ndarray::{ArrayView3, ArrayViewMut3, Axis};
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::workspaces::Workspaces;

/// The most slices that are worked on at once.
pub const LANES: usize = 16;
/// Lines in a bundle, which are summed in registers, and samples in a run, which share a cache line.
const SIDE: usize = 16;
/// Bundles in a band. The output is read and written once for each band.
const BUNDLES: usize = 8;
/// The most output lines in a job. They share the input that they bring into the cache.
const GROUP: usize = 32;

/// Where the samples of one output line lie on each input line.
pub(super) trait Paths: Sync {
    /// The factor of an output line's sum, or none if the line is left alone.
    fn gain(&self, output: usize) -> Option<f32>;

    /// The position of the first sample, and the distance to the next.
    fn path(&self, output: usize, input: usize) -> [f64; 2];
}

/// The lines to read, as `[slice, line, position]` or, if `transposed`, `[slice, position, line]`.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub values: ArrayView3<'a, f32>,
    pub transposed: bool,
}

impl Lines<'_> {
    fn count_and_length(&self) -> [usize; 2] {
        let (_, rows, columns) = self.values.dim();
        if self.transposed { [columns, rows] } else { [rows, columns] }
    }
}

/// Scratch for summing lines.
#[derive(Default)]
pub(super) struct LineSummer {
    /// `[bundle, position, line, lane]`, with a run of zeros before and after the positions.
    band: Buffer<f32>,
    jobs: Workspaces<JobScratch>,
}

struct JobScratch {
    /// For each output line and bundle.
    paths: Vec<BundlePaths>,
    runs: Vec<Run>,
    /// `[run, sample, lane]`.
    sums: Buffer<f32>,
}

/// Positions in a staged bundle. Lines past the last one stay at 0, where zeros lie.
#[derive(Clone, Copy, Default)]
struct BundlePaths {
    start: [f32; SIDE],
    step: [f32; SIDE],
}

#[derive(Clone, Copy)]
struct Run {
    order: i32,
    line: u32,
    first_sample: u32,
}

fn staged_length(length: usize) -> usize {
    length.next_multiple_of(SIDE) + 2 * SIDE
}

impl LineSummer {
    /// The shared scratch for lines of up to `length`, and that of each thread.
    pub fn bytes(length: usize) -> [usize; 2] {
        let job = BUNDLES * size_of::<BundlePaths>() + length.div_ceil(SIDE) * size_of::<Run>() + SIDE * LANES * 4;
        [BUNDLES * staged_length(length) * SIDE * LANES * 4, GROUP * job]
    }

    /// Adds the sums along `paths` to `output`, which is `[slice, line, sample]`. Input lines
    /// fall to zero within one position of their ends. Rows of both arrays are contiguous.
    pub fn add(&mut self, level: Level, input: Lines<'_>, paths: &impl Paths, mut output: ArrayViewMut3<'_, f32>) {
        let [count, length] = input.count_and_length();
        let (_, outputs, samples) = output.dim();
        let active = (0..outputs).filter(|&line| paths.gain(line).is_some()).count();
        if active == 0 {
            return;
        }
        let group = active.div_ceil(2 * rayon::current_num_threads()).min(GROUP);
        let longest = length.max(samples);
        let band = self.band.at_least(Self::bytes(longest)[0] / 4);
        let batches = input.values.axis_chunks_iter(Axis(0), LANES).zip(output.axis_chunks_iter_mut(Axis(0), LANES));
        for (values, mut output) in batches {
            let lanes = values.len_of(Axis(0)).next_power_of_two().max(4);
            let bundle_size = staged_length(length) * SIDE * lanes;
            for first in (0..count).step_by(BUNDLES * SIDE) {
                let lines = first..count.min(first + BUNDLES * SIDE);
                let band = &mut band[..lines.len().div_ceil(SIDE) * bundle_size];
                stage(level, Lines { values, ..input }, first, lanes, band);
                let band = Band { values: band, bundle_size, lanes, length };
                let jobs = output.axis_chunks_iter_mut(Axis(1), group).enumerate();
                self.jobs.for_each(
                    jobs,
                    || JobScratch::new(longest),
                    |scratch, (job, output)| {
                        let gains: Vec<_> = (0..output.dim().1).map(|line| paths.gain(job * group + line)).collect();
                        let path = |line, input| paths.path(job * group + line, input);
                        scratch.plan(&gains, lines.clone(), path, length, samples);
                        scratch.sum(level, &band, &gains, output);
                    },
                );
            }
        }
    }
}

struct Band<'a> {
    values: &'a [f32],
    bundle_size: usize,
    lanes: usize,
    length: usize,
}

impl JobScratch {
    fn new(samples: usize) -> Self {
        Self {
            paths: vec![BundlePaths::default(); GROUP * BUNDLES],
            runs: Vec::with_capacity(GROUP * samples.div_ceil(SIDE)),
            sums: Buffer::zeroed(GROUP * SIDE * LANES),
        }
    }

    /// Lists the runs that meet the band, so that those which read the same input follow each other.
    fn plan(
        &mut self,
        gains: &[Option<f32>],
        inputs: std::ops::Range<usize>,
        path: impl Fn(usize, usize) -> [f64; 2],
        length: usize,
        samples: usize,
    ) {
        self.runs.clear();
        let mut shared_step = None;
        let mut parallel = true;
        for (line, bundles) in self.paths.chunks_mut(BUNDLES).enumerate().take(gains.len()) {
            if gains[line].is_none() {
                continue;
            }
            bundles.fill(BundlePaths::default());
            let (mut first_hit, mut last_hit) = (f64::INFINITY, f64::NEG_INFINITY);
            for (index, input) in inputs.clone().enumerate() {
                let [start, step] = path(line, input);
                bundles[index / SIDE].start[index % SIDE] = (start + SIDE as f64) as f32;
                bundles[index / SIDE].step[index % SIDE] = step as f32;
                let ends = [-2.0, length as f64 + 1.0].map(|edge| (edge - start) / step);
                first_hit = first_hit.min(ends[0].min(ends[1]));
                last_hit = last_hit.max(ends[0].max(ends[1]));
            }
            let [start, step] = path(line, inputs.start + inputs.len() / 2);
            parallel &= *shared_step.get_or_insert(step) == step;
            let hits = first_hit as usize / SIDE * SIDE..samples.min((last_hit + 1.0) as usize);
            self.runs.extend(hits.step_by(SIDE).map(|sample| Run {
                order: (start + step * sample as f64) as i32,
                line: line as u32,
                first_sample: sample as u32,
            }));
        }
        if parallel {
            self.runs.sort_unstable_by_key(|run| (run.first_sample, run.line));
        } else {
            self.runs.sort_unstable_by_key(|run| run.order);
        }
    }

    fn sum(&mut self, level: Level, band: &Band<'_>, gains: &[Option<f32>], mut output: ArrayViewMut3<'_, f32>) {
        let mut rows = Vec::with_capacity(GROUP * LANES);
        rows.extend(output.rows_mut().into_iter().map(|row| row.into_slice().expect("rows are contiguous")));
        let rows = &mut rows[..];
        dispatch!(level, simd => match band.lanes {
            4 => sum_runs::<_, f32x4<_>, 4>(simd, self, band, gains, rows),
            8 => sum_runs::<_, f32x8<_>, 8>(simd, self, band, gains, rows),
            _ => sum_runs::<_, f32x16<_>, 16>(simd, self, band, gains, rows),
        });
    }
}

/// `rows` holds the job's output lines for one slice after another.
#[simd]
fn sum_runs<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    scratch: &mut JobScratch,
    band: &Band<'_>,
    gains: &[Option<f32>],
    rows: &mut [&mut [f32]],
) {
    let sums = scratch.sums.as_chunks_mut::<N>().0.as_chunks_mut::<SIDE>().0;
    for runs in scratch.runs.chunks(GROUP) {
        sums[..runs.len()].fill([[0.0; N]; SIDE]);
        for (index, bundle) in band.values.chunks_exact(band.bundle_size).enumerate() {
            for (run, sums) in runs.iter().zip(&mut *sums) {
                let paths = &scratch.paths[run.line as usize * BUNDLES + index];
                sum_bundle::<S, V, N>(simd, bundle, band.length, paths, run.first_sample, sums);
            }
        }
        for (run, sums) in runs.iter().zip(&*sums) {
            let gain = gains[run.line as usize].unwrap_or(0.0);
            for (part, sums) in sums.as_chunks::<N>().0.iter().enumerate() {
                let first = run.first_sample as usize + part * N;
                let by_slice = transpose::<S, V, N>(simd, sums);
                for (row, sums) in rows[run.line as usize..].iter_mut().step_by(gains.len()).zip(&by_slice) {
                    let row = row.get_mut(first..).unwrap_or_default();
                    match row.first_chunk_mut::<N>() {
                        Some(row) => (V::from_slice(simd, row) + V::from_slice(simd, sums) * gain).store_slice(row),
                        None => row.iter_mut().zip(sums).for_each(|(value, sum)| *value += sum * gain),
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn sum_bundle<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    bundle: &[f32],
    length: usize,
    paths: &BundlePaths,
    first_sample: u32,
    sums: &mut [[f32; N]; SIDE],
) {
    let last = SIDE + length;
    assert!((last + 2) * SIDE * N <= bundle.len() && bundle.len() <= u32::MAX as usize);
    let (start, step) = (f32x16::from_slice(simd, &paths.start), f32x16::from_slice(simd, &paths.step));
    let (mut offsets, mut weights) = ([[0u32; SIDE]; SIDE], [[0f32; SIDE]; SIDE]);
    let mut sample = f32x16::splat(simd, first_sample as f32);
    for (offsets, weights) in offsets.iter_mut().zip(&mut weights) {
        let position = step.mul_add(sample, start).max(0.0);
        let below = position.floor();
        let index = below.to_int::<i32x16<S>>().bitcast::<u32x16<S>>().min(last as u32);
        (index << (SIDE * N).ilog2()).store_slice(offsets);
        (position - below).store_slice(weights);
        sample += 1.0;
    }
    // Loading these from memory is far cheaper than the shuffles that the compiler would choose.
    let (offsets, weights) = std::hint::black_box((&offsets, &weights));
    for ((sum, offsets), weights) in sums.iter_mut().zip(offsets).zip(weights) {
        let mut totals = [V::from_slice(simd, sum), V::splat(simd, 0.0)];
        for line in 0..SIDE {
            // SAFETY: an offset is at most `last * SIDE * N`, and the assertion covers all the
            // lines of that position and of the next.
            let (below, above) = unsafe {
                let below = bundle.as_ptr().add(offsets[line] as usize).cast::<[f32; N]>().add(line);
                (&*below, &*below.add(SIDE))
            };
            let (below, above) = (V::from_slice(simd, below), V::from_slice(simd, above));
            totals[line % 2] += (above - below).mul_add(weights[line], below);
        }
        (totals[0] + totals[1]).store_slice(sum);
    }
}

#[inline(always)]
fn transpose<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(simd: S, rows: &[[f32; N]; N]) -> [[f32; N]; N] {
    let mut rows = *rows;
    for _ in 0..N.ilog2() {
        let before = rows;
        for (pair, row) in rows.as_chunks_mut::<2>().0.iter_mut().zip(0..N / 2) {
            let (low, high) = V::from_slice(simd, &before[row]).interleave(V::from_slice(simd, &before[row + N / 2]));
            low.store_slice(&mut pair[0]);
            high.store_slice(&mut pair[1]);
        }
    }
    rows
}

fn stage(level: Level, input: Lines<'_>, first_line: usize, lanes: usize, band: &mut [f32]) {
    let squares = staged_length(input.count_and_length()[1]) / SIDE;
    band.par_chunks_mut(SIDE * SIDE * lanes).enumerate().with_min_len(4).for_each(|(index, square)| {
        let Some(run) = (index % squares).checked_sub(1) else { return square.fill(0.0) };
        let corner = [first_line + index / squares * SIDE, run * SIDE];
        dispatch!(level, simd => match lanes {
            4 => stage_square::<_, f32x4<_>, 4>(simd, input, corner, square),
            8 => stage_square::<_, f32x8<_>, 8>(simd, input, corner, square),
            _ => stage_square::<_, f32x16<_>, 16>(simd, input, corner, square),
        });
    });
}

/// Fills `[position, line, lane]` from the given corner on, with zeros where the input ends.
#[simd]
fn stage_square<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    input: Lines<'_>,
    [line, position]: [usize; 2],
    square: &mut [f32],
) {
    let square = square.as_chunks_mut::<N>().0;
    let ([top, left], [down, across]) =
        if input.transposed { ([position, line], [SIDE, 1]) } else { ([line, position], [1, SIDE]) };
    let (slices, rows, _) = input.values.dim();
    for row in 0..SIDE {
        let sources: [&[f32]; N] = from_fn(|slice| {
            if slice >= slices || top + row >= rows {
                return &[][..];
            }
            let values = input.values.index_axis_move(Axis(0), slice).index_axis_move(Axis(0), top + row);
            values.to_slice().expect("rows are contiguous")
        });
        for column in (0..SIDE).step_by(N) {
            let mut by_slice = [[0.0; N]; N];
            for (to, source) in by_slice.iter_mut().zip(sources) {
                let source = source.get(left + column..).unwrap_or_default();
                match source.first_chunk() {
                    Some(whole) => *to = *whole,
                    None => to.iter_mut().zip(source).for_each(|(to, from)| *to = *from),
                }
            }
            for (offset, lanes) in transpose::<S, V, N>(simd, &by_slice).into_iter().enumerate() {
                square[row * down + (column + offset) * across] = lanes;
            }
        }
    }
}
