//! The shift between two images, by phase correlation (Guizar-Sicairos, Thurman and Fienup 2008).

use std::f64::consts::TAU;

use fearless_simd::Level;
use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, Zip};
use realfft::RealFftPlanner;
use rustfft::num_complex::{Complex32, Complex64};
use rustfft::{FftDirection, FftPlanner};

use crate::geometry::spline::CubicShift;

const LINES_PER_JOB: usize = 8;
const CONTIGUOUS: &str = "lines are contiguous";
const PLANNED: &str = "the lengths are the plan's";

/// Makes each column what lay `distance` columns further on, by a cubic spline, or 0 if that is
/// outside the image. Lines are contiguous.
pub fn shift_lines(level: Level, mut image: ArrayViewMut2<'_, f32>, distance: f64) {
    let (columns, whole) = (image.ncols(), distance.floor());
    image.outer_iter_mut().into_par_iter().for_each_init(CubicShift::new, |shift, line| {
        let line = line.into_slice().expect(CONTIGUOUS);
        shift.advance::<1>(level, line.as_chunks_mut().0, (distance - whole) as f32);
        line.rotate_left(whole.rem_euclid(columns as f64) as usize);
        let outside = |&column: &usize| !(0.0..=(columns - 1) as f64).contains(&(column as f64 + distance));
        (0..columns).filter(outside).for_each(|column| line[column] = 0.0);
    });
}

/// Phase correlation, refined on a grid that spans one and a half pixels around its peak.
#[derive(Debug, Clone, Copy)]
pub struct Registration {
    /// The grid's spacing in pixels. From 1 upwards there is no refinement.
    pub spacing: f64,
}

impl Registration {
    fn points(&self) -> usize {
        (1.5 / self.spacing).ceil() as usize
    }

    /// The memory for images of this shape: shared, and for each thread.
    pub fn bytes(&self, [rows, columns]: [usize; 2]) -> (usize, usize) {
        let (bins, points) = (columns / 2 + 1, self.points());
        let grid = 8 * points * (bins + 2 * rows + points);
        (16 * rows * bins + grid + 96 * (rows + columns), 8 * (LINES_PER_JOB + 4) * rows.max(columns))
    }

    /// How far `moving` must move to lie on `fixed`, as `[down, across]`, within half of their size.
    pub fn shift(&self, fixed: ArrayView2<'_, f32>, moving: ArrayView2<'_, f32>) -> [f64; 2] {
        let shape = [fixed.nrows(), fixed.ncols()];
        let (mut phases, mut scratch) = (spectrum(fixed), spectrum(moving));
        Zip::from(&mut phases).and(&mut scratch).par_for_each(|fixed, moving| {
            let wide = |value: &Complex32| Complex64::new(value.re.into(), value.im.into());
            let product = wide(fixed) * wide(moving).conj();
            let phase = product / product.norm_sqr().sqrt().max(100.0 * f64::from(f32::EPSILON));
            *fixed = Complex32::new(phase.re as f32, phase.im as f32);
            *moving = *fixed;
        });
        let peak = peak(scratch, shape[1]);
        let peak = [0, 1].map(|axis| signed(peak[axis], shape[axis], shape[axis] / 2 + 1));
        if self.spacing >= 1.0 {
            return peak;
        }
        let grid = peak.map(|peak| {
            let first = (peak / self.spacing).round_ties_even() - (self.points() / 2) as f64;
            (0..self.points()).map(|point| (first + point as f64) * self.spacing).collect::<Vec<_>>()
        });
        let best = refine(phases.view(), shape, &grid);
        [0, 1].map(|axis| if shape[axis] == 1 { 0.0 } else { grid[axis][best[axis]] })
    }
}

/// An index on a periodic axis, taken as negative from `first_negative` on.
fn signed(index: usize, len: usize, first_negative: usize) -> f64 {
    index as f64 - if index >= first_negative { len as f64 } else { 0.0 }
}

/// The half of the 2D transform that a real image needs.
fn spectrum(image: ArrayView2<'_, f32>) -> Array2<Complex32> {
    let fft = RealFftPlanner::<f32>::new().plan_fft_forward(image.ncols());
    let mut spectrum = Array2::zeros([image.nrows(), fft.complex_len()]);
    let buffers = || (fft.make_input_vec(), fft.make_scratch_vec());
    let lines = spectrum.outer_iter_mut().into_par_iter().zip(image.outer_iter());
    lines.for_each_init(buffers, |(values, scratch), (output, line)| {
        values.iter_mut().zip(line).for_each(|(to, &from)| *to = from);
        fft.process_with_scratch(values, output.into_slice().expect(CONTIGUOUS), scratch).expect(PLANNED);
    });
    transform_columns(&mut spectrum, FftDirection::Forward);
    spectrum
}

fn transform_columns(values: &mut Array2<Complex32>, direction: FftDirection) {
    let fft = FftPlanner::new().plan_fft(values.nrows(), direction);
    values.axis_chunks_iter_mut(Axis(1), LINES_PER_JOB).into_par_iter().for_each(|mut columns| {
        let mut lines = columns.t().as_standard_layout().into_owned();
        fft.process(lines.as_slice_mut().expect(CONTIGUOUS));
        columns.assign(&lines.t());
    });
}

/// The first of the largest magnitudes, with its index.
fn largest(values: impl Iterator<Item = f32>) -> (usize, f32) {
    values.map(f32::abs).enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

/// The `[row, column]` at which the inverse transform is largest.
fn peak(mut spectrum: Array2<Complex32>, columns: usize) -> [usize; 2] {
    transform_columns(&mut spectrum, FftDirection::Inverse);
    let fft = RealFftPlanner::<f32>::new().plan_fft_inverse(columns);
    let buffers = || (fft.make_output_vec(), fft.make_scratch_vec());
    let lines = spectrum.outer_iter_mut().into_par_iter();
    let peaks: Vec<(usize, f32)> = lines
        .map_init(buffers, |(values, scratch), line| {
            let line = line.into_slice().expect(CONTIGUOUS);
            line[0].im = 0.0;
            if columns.is_multiple_of(2) {
                line[columns / 2].im = 0.0;
            }
            fft.process_with_scratch(line, values, scratch).expect(PLANNED);
            largest(values.iter().copied())
        })
        .collect();
    let (row, _) = largest(peaks.iter().map(|&(_, height)| height));
    [row, peaks[row].0]
}

/// The point of `grid` at which the inverse transform is largest.
fn refine(spectrum: ArrayView2<'_, Complex32>, shape: [usize; 2], grid: &[Vec<f64>; 2]) -> [usize; 2] {
    let [down, across] = [0, 1].map(|axis| {
        let len = shape[axis];
        Array2::from_shape_fn([grid[axis].len(), spectrum.len_of(Axis(axis))], |(point, bin)| {
            // Across, each bin but the outer two also stands for its conjugate.
            let weight = if axis == 1 && bin != 0 && 2 * bin != len { 2.0 } else { 1.0 };
            let turns = signed(bin, len, len.div_ceil(2)) * grid[axis][point] / len as f64;
            Complex32::from_polar(weight, (TAU * turns.fract()) as f32)
        })
    });
    let product = |left: &Array2<Complex32>, right: ArrayView2<'_, Complex32>| {
        let shape = [left.nrows(), right.nrows()];
        Zip::from(ndarray::indices(shape)).par_map_collect(|(i, j)| left.row(i).dot(&right.row(j)))
    };
    let correlation = product(&down, product(&across, spectrum).view());
    let (best, _) = largest(correlation.iter().map(|value| value.re));
    [best / grid[1].len(), best % grid[1].len()]
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn finds_a_fractional_shift_of_a_periodic_image() {
        for shape in [[9, 31], [12, 20], [1, 17]] {
            let image = |shift: [f64; 2]| {
                let mut random = SmallRng::seed_from_u64(3);
                let [down, across] = shape.map(|len| (len as i32 - 1) / 2);
                let waves: Vec<_> = (-down..=down)
                    .flat_map(|v| (0..=across).map(move |u| [v, u]))
                    .map(|wave| (wave, random.random::<f64>()))
                    .collect();
                Array2::from_shape_fn(shape, |(y, x)| {
                    let turns = |wave: [i32; 2], axis: usize| {
                        f64::from(wave[axis]) * ([y, x][axis] as f64 - shift[axis]) / shape[axis] as f64
                    };
                    waves
                        .iter()
                        .map(|&(wave, start)| (TAU * (start + turns(wave, 0) + turns(wave, 1))).cos())
                        .sum::<f64>() as f32
                })
            };
            let shift = [if shape[0] > 1 { 2.0 } else { 0.0 }, -3.3];
            let found = |spacing| Registration { spacing }.shift(image(shift).view(), image([0.0; 2]).view());
            assert_eq!(found(1.0), shift.map(f64::round));
            assert!(
                found(0.1).iter().zip(shift).all(|(found, shift)| (found - shift).abs() < 1e-9),
                "{:?}",
                found(0.1)
            );
        }
    }

    #[test]
    fn shifted_lines_are_filled_with_zeros() {
        for (distance, expected) in [(1.5, [2.0, 2.0, 0.0, 0.0]), (-1.0, [0.0, 2.0, 2.0, 2.0]), (-9.0, [0.0; 4])] {
            let mut image = Array2::from_elem([1, 4], 2.0);
            shift_lines(Level::new(), image.view_mut(), distance);
            assert!(image.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-5), "{image}");
        }
    }
}
