//! Sums of interpolated lines, which is what both projectors come down to.
//!
//! A band of input lines is staged with one slice in each SIMD lane, so that all slices share the
//! work of finding positions and weights. The arrays themselves stay plain stacks of slices.

use std::hint::black_box;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;
use ndarray::{ArrayViewMut3, Axis};

use super::staging::{Lines, SIDE, stage, staged_length, transpose};
use crate::buffer::Buffer;
use crate::simd::prefetch;
use crate::workspaces::Workspaces;

/// The most slices that are worked on at once.
pub const LANES: usize = 16;
/// Bundles in a band. The output is read and written once for each band.
const BUNDLES: usize = 8;
/// The most output lines in a job. They share the input that they bring into the cache.
const GROUP: usize = 32;
/// Samples whose sums are in registers at once. They mostly read the same cache lines.
const TOGETHER: usize = 4;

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

/// Positions in a staged bundle. Lines past the last one stay at 0, where zeros lie.
#[derive(Clone, Copy, Default)]
struct BundlePaths {
    start: [f32; SIDE],
    step: [f32; SIDE],
    reach: [f32; SIDE],
    slope: [f32; SIDE],
    height: [f32; SIDE],
}

/// What the samples of a run read in a bundle, by sample and line.
#[derive(Default)]
#[repr(align(64))]
struct Taps {
    /// The bytes from the start of the bundle to the value below the sample.
    offsets: [[u32; SIDE]; SIDE],
    /// Of the value below, and of the one above.
    weights: [[[f32; SIDE]; 2]; SIDE],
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
        let job = BUNDLES * size_of::<BundlePaths>() + length.div_ceil(SIDE) * size_of::<Run>() + SIDE * LANES * 4;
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
    assert!((SIDE + band.length + 2) * SIDE * N <= band.bundle_size && band.bundle_size <= u32::MAX as usize / 4);
    let sums = scratch.sums.as_chunks_mut::<N>().0.as_chunks_mut::<SIDE>().0;
    let mut taps = Taps::default();
    for runs in scratch.runs.chunks(GROUP) {
        sums[..runs.len()].fill([[0.0; N]; SIDE]);
        for (index, bundle) in band.values.chunks_exact(band.bundle_size).enumerate() {
            for (run, sums) in runs.iter().zip(&mut *sums) {
                // With each bundle, ask for the run's output in two more slices.
                for row in rows.iter().skip(run.line as usize + 2 * index * gains.len()).step_by(gains.len()).take(2) {
                    prefetch(row.as_ptr().wrapping_add(run.first_sample as usize));
                }
                let paths = &scratch.paths[run.line as usize * BUNDLES + index];
                match scratch.trapezoids {
                    true => taps.find::<S, N, true>(simd, paths, run.first_sample, band.length),
                    false => taps.find::<S, N, false>(simd, paths, run.first_sample, band.length),
                }
                // SAFETY: the taps were found for this length and these lanes, and the assertion covers the bundle.
                unsafe { taps.sum::<S, V, N>(simd, bundle, sums) };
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

impl Taps {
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
                (f32x16::splat(simd, 1.0) - fraction).store_slice(lower);
                fraction.store_slice(upper);
            }
            sample += 1.0;
        }
    }

    /// # Safety
    /// The taps were found for `N` lanes, and `bundle` holds `SIDE + length + 2` positions of the `length` given then.
    #[inline(always)]
    unsafe fn sum<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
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
                    *total = above.mul_add(upper[line], below.mul_add(lower[line], *total));
                }
            }
            for (total, sum) in totals.iter().zip(sums) {
                total.store_slice(sum);
            }
        }
    }
}
