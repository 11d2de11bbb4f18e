//! Sums of interpolated lines, which is what both projectors come down to.
//!
//! A band of input lines is staged with one slice in each SIMD lane, so that all slices share the
//! work of finding positions and weights. The arrays themselves stay plain stacks of slices.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArrayViewMut3, Axis};

use super::staging::{Lines, SIDE, stage, staged_length, transpose_rows};
use super::taps::{BundlePaths, Taps};
use crate::buffer::{Buffer, CACHE_LINE};
use crate::simd::prefetch;
use crate::workspaces::Workspaces;

/// The most slices that are worked on at once.
pub(super) const LANES: usize = 16;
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

    /// How to weight the two values around a sample. None, for all lines or for no line, interpolates linearly.
    fn trapezoid(&self, output: usize, input: usize) -> Option<Trapezoid>;
}

/// A weight that rises from 0 at a distance of `reach`, which is at most 1, until it is `height`.
#[derive(Clone, Copy)]
pub(super) struct Trapezoid {
    pub reach: f32,
    pub slope: f32,
    pub height: f32,
}

/// Scratch for summing lines.
#[derive(Default)]
pub(super) struct LineSummer {
    band: Buffer<f32>,
    jobs: Workspaces<JobScratch>,
}

struct JobScratch {
    /// For each output line and bundle.
    paths: Vec<BundlePaths>,
    trapezoids: bool,
    runs: Vec<Run>,
    /// `[run, sample, lane]`.
    sums: Buffer<f32>,
}

/// The positions that a group of runs reads in a bundle, which the processor cannot foresee.
struct Window {
    /// For each line.
    first: [i32; SIDE],
    /// Zero if the runs lie too far apart to read most of it.
    width: usize,
}

#[derive(Clone, Copy)]
struct Run {
    order: i32,
    line: u32,
    first_sample: u32,
}

impl LineSummer {
    /// The shared scratch for lines of up to `length`, and that of each thread.
    pub fn bytes(length: usize) -> [usize; 2] {
        let job = BUNDLES * size_of::<BundlePaths>()
            + length.div_ceil(SIDE) * size_of::<Run>()
            + SIDE * LANES * 4
            + LANES * size_of::<&mut [f32]>();
        [BUNDLES * staged_length(length) * SIDE * LANES * 4, GROUP * job]
    }

    /// Adds the sums along `paths` to `output`, which is `[slice, line, sample]`. Input lines
    /// fall to zero within one position of their ends. Both arrays are contiguous.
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
                        scratch.plan(paths, job * group, &gains, lines.clone(), [length, samples]);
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
            trapezoids: false,
            runs: Vec::with_capacity(GROUP * samples.div_ceil(SIDE)),
            sums: Buffer::zeroed(GROUP * SIDE * LANES),
        }
    }

    /// Lists the runs that meet the band, so that those which read the same input follow each other.
    fn plan(
        &mut self,
        paths: &impl Paths,
        first_line: usize,
        gains: &[Option<f32>],
        inputs: Range<usize>,
        [length, samples]: [usize; 2],
    ) {
        self.runs.clear();
        self.trapezoids = false;
        let mut shared_step = None;
        let mut parallel = true;
        for (line, bundles) in self.paths.chunks_mut(BUNDLES).enumerate().take(gains.len()) {
            if gains[line].is_none() {
                continue;
            }
            bundles.fill(BundlePaths::default());
            let (mut first_hit, mut last_hit) = (f64::INFINITY, f64::NEG_INFINITY);
            for (index, input) in inputs.clone().enumerate() {
                let [start, step] = paths.path(first_line + line, input);
                let (bundle, at) = (&mut bundles[index / SIDE], index % SIDE);
                (bundle.start[at], bundle.step[at]) = ((start + SIDE as f64) as f32, step as f32);
                if let Some(Trapezoid { reach, slope, height }) = paths.trapezoid(first_line + line, input) {
                    (bundle.reach[at], bundle.slope[at], bundle.height[at]) = (reach, slope, height);
                    self.trapezoids = true;
                }
                let ends = [-2.0, length as f64 + 1.0].map(|edge| (edge - start) / step);
                first_hit = first_hit.min(ends[0].min(ends[1]));
                last_hit = last_hit.max(ends[0].max(ends[1]));
            }
            let [start, step] = paths.path(first_line + line, inputs.start + inputs.len() / 2);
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
    let mut taps = Taps::default();
    let mut groups = scratch.runs.chunks(GROUP).peekable();
    while let Some(runs) = groups.next() {
        sums[..runs.len()].fill([[0.0; N]; SIDE]);
        for (index, bundle) in band.values.chunks_exact(band.bundle_size).enumerate() {
            let next = (index + 1) % (band.values.len() / band.bundle_size);
            let next_runs = if next > 0 { runs } else { groups.peek().copied().unwrap_or_default() };
            let window = Window::of(simd, next_runs, &scratch.paths, next);
            for (turn, (run, sums)) in runs.iter().zip(&mut *sums).enumerate() {
                window.prefetch::<N>(&band.values[next * band.bundle_size..], turn);
                // With each bundle, ask for the run's output in two more slices.
                for row in rows.iter().skip(run.line as usize + 2 * index * gains.len()).step_by(gains.len()).take(2) {
                    prefetch(row.as_ptr().wrapping_add(run.first_sample as usize));
                }
                let paths = &scratch.paths[run.line as usize * BUNDLES + index];
                match scratch.trapezoids {
                    true => taps.add::<S, V, N, true>(simd, paths, run.first_sample, (bundle, band.length), sums),
                    false => taps.add::<S, V, N, false>(simd, paths, run.first_sample, (bundle, band.length), sums),
                }
            }
        }
        for (run, sums) in runs.iter().zip(&*sums) {
            let gain = gains[run.line as usize].unwrap_or(0.0);
            for (part, sums) in sums.as_chunks::<N>().0.iter().enumerate() {
                let first = run.first_sample as usize + part * N;
                let by_slice = transpose_rows::<S, V, N>(simd, sums);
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

impl Window {
    #[inline(always)]
    fn of<S: Simd>(simd: S, runs: &[Run], paths: &[BundlePaths], bundle: usize) -> Self {
        let (mut low, mut high) = (f32x16::splat(simd, f32::MAX), f32x16::splat(simd, 0.0));
        for run in runs {
            let paths = &paths[run.line as usize * BUNDLES + bundle];
            let (start, step) = (f32x16::from_slice(simd, &paths.start), f32x16::from_slice(simd, &paths.step));
            for sample in [run.first_sample, run.first_sample + SIDE as u32 - 1] {
                let position = step.mul_add(sample as f32, start).max(0.0);
                (low, high) = (low.min(position), high.max(position));
            }
        }
        let width = (high - low).as_slice().iter().fold(0.0, |widest, &width| width.max(widest)) as usize + 2;
        Self { first: low.to_int::<i32x16<S>>().into(), width: if width > 2 * GROUP { 0 } else { width } }
    }

    /// Asks for one run's share of it.
    #[inline(always)]
    fn prefetch<const N: usize>(&self, bundle: &[f32], turn: usize) {
        for position in (turn..self.width).step_by(GROUP) {
            for (line, &first) in self.first.iter().enumerate().step_by(CACHE_LINE / size_of::<[f32; N]>()) {
                // A position may lie far outside the bundle, which does no harm in a prefetch.
                let offset = (first as isize + position as isize) * SIDE as isize + line as isize;
                prefetch(bundle.as_ptr().wrapping_offset(offset * N as isize));
            }
        }
    }
}
