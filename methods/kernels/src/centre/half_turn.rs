//! Scores for the axis of a half turn (Vo, Drakopoulos, Atwood and Reinhard 2014).
//!
//! Mirrored about the right axis, a half turn continues into a full one, whose spectrum is empty in
//! a double wedge. The score of a centre is the magnitude left in that wedge.
//!
//! The transform along the angles is taken once. Moving the mirror image by a column then turns its
//! spectrum by a phase, and exchanges one column at each end, so a walk over neighbouring centres
//! costs a few products per bin and no further transform.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2, Axis};
use realfft::RealFftPlanner;
use rustfft::num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use crate::geometry::spline::CubicShift;
use crate::workspaces::Workspaces;

const COLUMNS_PER_JOB: usize = 8;
/// The most lanes that a vector has.
const LANES: usize = 16;
/// A walk starts afresh after this many columns, before rounding adds up.
const LONGEST_WALK: i64 = 256;
/// Shifts are told apart to one part in this many of a column.
const SUBDIVISIONS: i64 = 1_000_000;

/// The part of a full turn's spectrum that is scored.
#[derive(Debug, Clone, Copy)]
pub struct Wedge {
    /// The object's width over the detector's. A smaller ratio widens the wedge.
    pub ratio: f64,
    /// The angular frequencies left out on each side of the middle, up to a twentieth of them all.
    pub drop: usize,
}

impl Wedge {
    /// How far it reaches across, in row `row` of a centred spectrum of `rows`.
    fn reach(&self, row: usize, rows: usize) -> usize {
        let offset = row as f64 - (rows / 2 - 1) as f64;
        if offset.abs() <= self.drop.min(rows.div_ceil(20)) as f64 {
            return 0;
        }
        (offset * (rows - 1) as f64 / (PI * rows as f64 * self.ratio)).ceil().abs() as usize
    }
}

/// A sinogram of half a turn, ready to be scored.
#[derive(Debug)]
pub struct HalfTurn {
    /// `[frequency, column]`: the transform along the angles, padded with zeros to a full turn.
    spectrum: Array2<Complex32>,
}

impl HalfTurn {
    /// The memory for a sinogram of this shape: shared, and for each thread.
    pub fn bytes([angles, columns]: [usize; 2]) -> (usize, usize) {
        let per_thread = (8 * (COLUMNS_PER_JOB + 6) * angles).max(88 * columns + 4 * LANES * LONGEST_WALK as usize);
        (8 * (angles + 1) * columns + 96 * (angles + columns) + 4 * angles * LONGEST_WALK as usize, per_thread)
    }

    /// From `[angle, column]`.
    pub fn new(sinogram: ArrayView2<'_, f32>) -> Self {
        let (angles, columns) = sinogram.dim();
        let fft = RealFftPlanner::<f32>::new().plan_fft_forward(2 * angles);
        let mut spectrum = Array2::zeros([angles + 1, columns]);
        let jobs = spectrum.axis_chunks_iter_mut(Axis(1), COLUMNS_PER_JOB).into_par_iter();
        jobs.zip(sinogram.axis_chunks_iter(Axis(1), COLUMNS_PER_JOB)).for_each(|(mut output, input)| {
            let (mut padded, mut scratch) = (fft.make_input_vec(), fft.make_scratch_vec());
            let mut lines = Array2::zeros([input.ncols(), angles + 1]);
            for (column, line) in input.columns().into_iter().zip(lines.outer_iter_mut()) {
                padded.iter_mut().zip(column).for_each(|(to, &from)| *to = from);
                padded[angles..].fill(0.0);
                let line = line.into_slice().expect("rows are contiguous");
                fft.process_with_scratch(&mut padded, line, &mut scratch).expect("the lengths are the plan's");
            }
            output.rows_mut().into_iter().zip(lines.columns()).for_each(|(mut to, from)| to.assign(&from));
        });
        Self { spectrum }
    }

    /// The score of each centre, which lies on the detector. The lowest is the best.
    ///
    /// Columns that the mirror image does not reach are filled from the sinogram upside down.
    pub fn scores(&self, level: Level, wedge: Wedge, centres: &[f64]) -> Vec<f64> {
        let (frequencies, columns) = self.spectrum.dim();
        let fft = FftPlanner::new().plan_fft_forward(columns);
        let (workspaces, turn) = (Workspaces::default(), phases(columns, 1));
        let mut scores = vec![0.0; centres.len()];
        for walk in Walk::through(centres, columns) {
            let start = phases(columns, walk.exchanged_column(walk.shifts.start, columns));
            let pass =
                Pass { level, wedge, walk: &walk, fft: &fft, turn: &turn, start: &start, angles: frequencies - 1 };
            let mut sums = Array2::zeros([frequencies, walk.shifts.clone().count()]);
            let jobs = self.spectrum.outer_iter().zip(sums.outer_iter_mut()).enumerate();
            workspaces.for_each(jobs, Workspace::new, |workspace, (frequency, (line, sums))| {
                let (line, sums) = line.to_slice().zip(sums.into_slice()).expect("rows are contiguous");
                pass.score_line(workspace, frequency, line, sums);
            });
            for &(shift, index) in &walk.stops {
                scores[index] =
                    sums.column((shift - walk.shifts.start) as usize).iter().map(|&sum| f64::from(sum)).sum();
            }
        }
        scores
    }
}

/// Shifts of the mirror image that are whole columns apart: `shift - fraction` for each of `shifts`.
struct Walk {
    shifts: Range<i64>,
    fraction: f32,
    /// The shifts to score, with the index of their centre.
    stops: Vec<(i64, usize)>,
}

impl Walk {
    fn through(centres: &[f64], columns: usize) -> Vec<Self> {
        let last = (columns - 1) as f64;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, centre) in centres.iter().enumerate() {
            let exact = ((2.0 * centre.clamp(0.0, last) - last) * SUBDIVISIONS as f64).round() as i64;
            let fraction = (-exact).rem_euclid(SUBDIVISIONS);
            let shift = (exact + fraction) / SUBDIVISIONS;
            // From just below 0 to just above, the filled columns change sides all at once.
            let side = fraction != 0 && shift > 0;
            groups
                .entry((fraction, side, (shift + LONGEST_WALK / 2).div_euclid(LONGEST_WALK)))
                .or_default()
                .push((shift, index));
        }
        let walk = |((fraction, ..), mut stops): ((i64, bool, i64), Vec<(i64, usize)>)| {
            stops.sort_unstable();
            let shifts = stops[0].0..stops[stops.len() - 1].0 + 1;
            Self { shifts, fraction: fraction as f32 / SUBDIVISIONS as f32, stops }
        };
        groups.into_iter().map(walk).collect()
    }

    /// The columns that the mirror image covers. A fractional one has lost its last column.
    fn covered(&self, shift: i64, columns: usize) -> Range<usize> {
        let width = columns as i64 - i64::from(self.fraction != 0.0);
        shift.max(0) as usize..(width + shift).min(columns as i64) as usize
    }

    /// The column that changes between filling and mirror image in the step after `shift`.
    fn exchanged_column(&self, shift: i64, columns: usize) -> usize {
        let covered = self.covered(shift, columns);
        if covered.end < columns { covered.end } else { covered.start }
    }
}

/// The transform of a 1 at `column`, centred, as real and imaginary parts.
fn phases(columns: usize, column: usize) -> [Vec<f32>; 2] {
    let angle = |bin: usize| -TAU * ((bin + columns - columns / 2) * column % columns) as f64 / columns as f64;
    [f64::cos, f64::sin].map(|part| (0..columns + LANES).map(|bin| part(angle(bin)) as f32).collect())
}

/// What one step adds to the two parts of the full turn.
#[derive(Clone, Copy, Default)]
struct Step {
    /// Whether to score before the step.
    scored: bool,
    /// At the exchanged column.
    to_still: Complex32,
    /// At column 0, after the shift.
    to_moving: Complex32,
}

struct Workspace {
    shift: CubicShift,
    /// Real and imaginary parts.
    mirror: Vec<[f32; 2]>,
    /// The sinogram and the filling, then the mirror image.
    parts: Vec<Complex32>,
    scratch: Vec<Complex32>,
    /// The wedge's bins of both parts, real and imaginary, and their weights.
    bins: [Vec<f32>; 5],
    steps: Vec<Step>,
    sums: Vec<[f32; LANES]>,
}

impl Workspace {
    fn new() -> Self {
        let (mirror, parts, scratch, bins, steps, sums) = Default::default();
        Self { shift: CubicShift::new(), mirror, parts, scratch, bins, steps, sums }
    }
}

/// One walk, for any angular frequency.
struct Pass<'a> {
    level: Level,
    wedge: Wedge,
    walk: &'a Walk,
    fft: &'a Arc<dyn Fft<f32>>,
    turn: &'a [Vec<f32>; 2],
    start: &'a [Vec<f32>; 2],
    angles: usize,
}

impl Pass<'_> {
    fn score_line(&self, work: &mut Workspace, frequency: usize, line: &[Complex32], scores: &mut [f32]) {
        let bins = self.weigh(frequency, line.len(), &mut work.bins[4]);
        if bins.is_empty() {
            return;
        }
        self.transform(work, frequency, line);
        let (columns, len) = (line.len(), work.bins[4].len());
        for (part, [re, im]) in work.parts.chunks_exact_mut(columns).zip(work.bins.as_chunks_mut().0) {
            part.rotate_right(columns / 2);
            re.clear();
            re.extend(part[bins.clone()].iter().map(|value| value.re));
            re.resize(len, 0.0);
            im.clear();
            im.extend(part[bins.clone()].iter().map(|value| value.im));
            im.resize(len, 0.0);
        }
        work.sums.clear();
        work.sums.resize(scores.len(), [0.0; LANES]);
        let [turn, start] = [self.turn, self.start].map(|parts| parts.each_ref().map(|part| &part[bins.start..]));
        dispatch!(self.level, simd => walk_bins(simd, &work.bins, turn, start, &work.steps, &mut work.sums));
        scores.iter_mut().zip(&work.sums).for_each(|(score, sums)| *score = sums.iter().sum());
    }

    /// Finds the centred bins that count, and how often: each also stands for its conjugate.
    fn weigh(&self, frequency: usize, columns: usize, weights: &mut Vec<f32>) -> Range<usize> {
        let (rows, zero, middle) = (2 * self.angles, columns / 2, (columns - 1) / 2);
        let own = self.wedge.reach((self.angles + frequency) % rows, rows);
        let paired = frequency != 0 && frequency != self.angles;
        let conjugate = if paired { self.wedge.reach(self.angles - frequency, rows) } else { 0 };
        let reach = own.max(conjugate).min(columns);
        let bins = if reach < 2 { 0..0 } else { zero.saturating_sub(reach + 1)..(zero + reach + 2).min(columns) };
        let within = |bin: usize, reach: usize| f32::from((2..=reach).contains(&bin.abs_diff(middle)));
        let opposite = |bin: usize| if 2 * zero - bin == columns { 0 } else { 2 * zero - bin };
        weights.clear();
        weights.extend(bins.clone().map(|bin| within(bin, own) + within(opposite(bin), conjugate)));
        weights.resize(bins.len().next_multiple_of(LANES), 0.0);
        bins
    }

    /// Transforms both parts at the walk's first shift, and lists the steps from there.
    fn transform(&self, work: &mut Workspace, frequency: usize, line: &[Complex32]) {
        let (walk, columns) = (self.walk, line.len());
        // The second half turn starts half a period late.
        let sign = if frequency.is_multiple_of(2) { 1.0 } else { -1.0 };
        work.mirror.clear();
        work.mirror.extend(line.iter().rev().map(|value| [value.re * sign, value.im * sign]));
        if walk.fraction != 0.0 {
            work.shift.advance(self.level, &mut work.mirror, walk.fraction);
        }
        let complex = |[re, im]: [f32; 2]| Complex32::new(re, im);
        let reversal = Complex64::cis(PI * frequency as f64 / self.angles as f64);
        let filling = |column: usize| line[column].conj() * Complex32::new(reversal.re as f32, reversal.im as f32);

        let covered = walk.covered(walk.shifts.start, columns);
        work.parts.clear();
        work.parts.extend_from_slice(line);
        work.parts.resize(2 * columns, Complex32::ZERO);
        let (still, moving) = work.parts.split_at_mut(columns);
        (0..covered.start).chain(covered.end..columns).for_each(|column| still[column] += filling(column));
        let shown = &work.mirror[(-walk.shifts.start).max(0) as usize..];
        moving[covered].iter_mut().zip(shown).for_each(|(to, &from)| *to = complex(from));
        work.scratch.resize(self.fft.get_inplace_scratch_len(), Complex32::ZERO);
        self.fft.process_with_scratch(&mut work.parts, &mut work.scratch);

        work.steps.clear();
        work.steps.extend((walk.shifts.start..walk.shifts.end - 1).map(|shift| {
            let filling = filling(walk.exchanged_column(shift, columns));
            let (to_still, to_moving) = match usize::try_from(shift) {
                Ok(shift) => (filling, -complex(work.mirror[columns - 1 - shift])),
                Err(_) => (-filling, complex(work.mirror[(-shift - 1) as usize])),
            };
            Step { scored: false, to_still, to_moving }
        }));
        work.steps.push(Step::default());
        walk.stops.iter().for_each(|(shift, _)| work.steps[(shift - walk.shifts.start) as usize].scored = true);
    }
}

#[simd]
fn walk_bins<S: Simd>(
    simd: S,
    [still_re, still_im, moving_re, moving_im, weights]: &[Vec<f32>; 5],
    turn: [&[f32]; 2],
    start: [&[f32]; 2],
    steps: &[Step],
    sums: &mut [[f32; LANES]],
) {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
        S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
    }
    #[inline(always)]
    fn product<S: Simd>([a, b]: [S::f32s; 2], [c, d]: [S::f32s; 2], [re, im]: [S::f32s; 2]) -> [S::f32s; 2] {
        [a.mul_add(c, re - b * d), a.mul_add(d, b.mul_add(c, im))]
    }
    let zero = [S::f32s::splat(simd, 0.0); 2];
    for at in (0..weights.len()).step_by(S::f32s::LEN) {
        let mut still = [load(simd, still_re, at), load(simd, still_im, at)];
        let mut moving = [load(simd, moving_re, at), load(simd, moving_im, at)];
        let mut phase = [load(simd, start[0], at), load(simd, start[1], at)];
        let (turn, weight) = ([load(simd, turn[0], at), load(simd, turn[1], at)], load(simd, weights, at));
        for (step, sum) in steps.iter().zip(&mut *sums) {
            if step.scored {
                let (re, im) = (still[0] + moving[0], still[1] + moving[1]);
                let magnitude = re.mul_add(re, im * im).sqrt();
                magnitude.mul_add(weight, load(simd, sum, 0)).store_slice(&mut sum[..S::f32s::LEN]);
            }
            let to_still = [S::f32s::splat(simd, step.to_still.re), S::f32s::splat(simd, step.to_still.im)];
            let to_moving = [S::f32s::splat(simd, step.to_moving.re), S::f32s::splat(simd, step.to_moving.im)];
            still = product::<S>(phase, to_still, still);
            moving = product::<S>(moving, turn, to_moving);
            phase = product::<S>(phase, turn, zero);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::simd::levels;

    /// Builds the full turn and sums its spectrum term by term.
    fn plain_score(sinogram: &Array2<f32>, wedge: Wedge, centre: f64) -> f64 {
        let (angles, columns) = sinogram.dim();
        let shift = 2.0 * centre - (columns - 1) as f64;
        let mut turn = ndarray::concatenate![Axis(0), *sinogram, sinogram.slice(ndarray::s![..;-1, ..])];
        for (angle, line) in sinogram.outer_iter().enumerate() {
            let mut mirror: Vec<_> = line.iter().rev().map(|&value| [value]).collect();
            CubicShift::new().advance(Level::baseline(), &mut mirror, (shift.ceil() - shift) as f32);
            for column in (0..columns).filter(|&x| (0.0..=(columns - 1) as f64).contains(&(x as f64 - shift))) {
                turn[[angles + angle, column]] = mirror[(column as f64 - shift.ceil()) as usize][0];
            }
        }
        let magnitude = |(row, bin): (usize, usize)| {
            let (v, u) = (row as f64 - angles as f64, bin as f64 - (columns / 2) as f64);
            let phase = |(a, x): (usize, usize)| v * a as f64 / (2 * angles) as f64 + u * x as f64 / columns as f64;
            turn.indexed_iter()
                .map(|(at, &value)| Complex64::cis(-TAU * phase(at)) * f64::from(value))
                .sum::<Complex64>()
                .norm()
        };
        let masked = |&(row, bin): &(usize, usize)| {
            (2..=wedge.reach(row, 2 * angles)).contains(&bin.abs_diff(columns.div_ceil(2) - 1))
        };
        ndarray::indices(turn.dim()).into_iter().filter(masked).map(magnitude).sum()
    }

    #[test]
    fn walks_give_the_scores_of_the_definition() {
        let mut random = SmallRng::seed_from_u64(1);
        for (shape, ratio) in [([9, 14], 0.5), ([8, 21], 0.15), ([7, 12], 0.1), ([1, 1], 0.5), ([2, 2], 0.5)] {
            let sinogram = Array2::from_shape_simple_fn(shape, || random.random::<f32>());
            let wedge = Wedge { ratio, drop: 1 };
            let centres: Vec<f64> = (0..=8 * (shape[1] - 1)).filter(|i| i % 7 != 3).map(|i| i as f64 / 8.0).collect();
            let expected: Vec<f64> = centres.iter().map(|&centre| plain_score(&sinogram, wedge, centre)).collect();
            for level in levels() {
                let got = HalfTurn::new(sinogram.view()).scores(level, wedge, &centres);
                for ((got, expected), centre) in got.iter().zip(&expected).zip(&centres) {
                    assert!((got - expected).abs() <= 1e-5 * expected, "{shape:?} at {centre}: {got}, not {expected}");
                }
            }
        }
    }
}
