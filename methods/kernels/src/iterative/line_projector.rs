//! Forward and back projection along lines, whose cost grows with the number of views.

use std::ops::Range;

use fearless_simd::Level;
use ndarray::{ArrayView3, ArrayViewMut3};
use rayon::prelude::*;

use super::lines::{LineSummer, Paths, Trapezoid};
use super::staging::Lines;
use super::{Geometry, Projector, Weights};

/// Rays along the grid are taken to slant this much, so that one on a border counts half for each side.
pub const LEAST_SLANT: f64 = 1e-3;

/// A [`Projector`] none of whose weights is negative.
pub(super) struct LineProjector {
    level: Level,
    sines_and_cosines: Vec<(f64, f64)>,
    sets: Vec<Range<usize>>,
    columns: usize,
    size: usize,
    /// Without its angles.
    frame: Frame<'static>,
    summer: LineSummer,
}

#[derive(Clone, Copy)]
struct Frame<'a> {
    sines_and_cosines: &'a [(f64, f64)],
    centre: f64,
    middle: f64,
    weights: Weights,
}

impl Frame<'_> {
    /// For ray lengths: the larger and the smaller side of a pixel, as a view's detector sees them.
    fn sides(&self, view: usize) -> Option<[f32; 2]> {
        let (sin, cos) = self.sines_and_cosines[view];
        let sides = [sin.abs().max(cos.abs()), sin.abs().min(cos.abs()).max(LEAST_SLANT)];
        (self.weights == Weights::RayLengths).then(|| sides.map(|side| side as f32))
    }
}

impl LineProjector {
    /// Each set is a range of the geometry's views.
    pub fn new(level: Level, geometry: &Geometry, sets: Vec<Range<usize>>) -> Self {
        let sines_and_cosines = geometry.angles.iter().map(|angle| angle.sin_cos()).collect();
        let Geometry { columns, centre, size, weights, .. } = *geometry;
        let frame = Frame { sines_and_cosines: &[], centre, middle: (size as f64 - 1.0) / 2.0, weights };
        Self { level, sines_and_cosines, sets, columns, size, frame, summer: LineSummer::default() }
    }

    /// What it allocates in all, and for each thread.
    pub fn bytes(geometry: &Geometry) -> [usize; 2] {
        let [shared, per_thread] = LineSummer::bytes(geometry.columns.max(geometry.size));
        [shared + geometry.angles.len() * size_of::<(f64, f64)>(), per_thread]
    }
}

impl Projector for LineProjector {
    fn forward(&mut self, set: usize, images: &[f32], sinograms: &mut [f32]) {
        let frame = Frame { sines_and_cosines: &self.sines_and_cosines[self.sets[set].clone()], ..self.frame };
        let values = stack(images, [self.size; 2]);
        let mut sinograms = zeroed_stack(sinograms, [self.sets[set].len(), self.columns]);
        for transposed in [false, true] {
            self.summer.add(
                self.level,
                Lines { values, transposed },
                &Rays { frame, transposed },
                sinograms.view_mut(),
            );
        }
    }

    fn back(&mut self, set: usize, sinograms: &[f32], images: &mut [f32]) {
        let frame = Frame { sines_and_cosines: &self.sines_and_cosines[self.sets[set].clone()], ..self.frame };
        let lines = Lines { values: stack(sinograms, [self.sets[set].len(), self.columns]), transposed: false };
        self.summer.add(self.level, lines, &Shadows { frame }, zeroed_stack(images, [self.size; 2]));
    }
}

fn stack(values: &[f32], [rows, columns]: [usize; 2]) -> ArrayView3<'_, f32> {
    ArrayView3::from_shape((values.len() / (rows * columns), rows, columns), values).expect("the slices fit")
}

fn zeroed_stack(values: &mut [f32], [rows, columns]: [usize; 2]) -> ArrayViewMut3<'_, f32> {
    values.par_chunks_mut(columns).with_min_len(16).for_each(|row| row.fill(0.0));
    ArrayViewMut3::from_shape((values.len() / (rows * columns), rows, columns), values).expect("the slices fit")
}

/// Where a view's rays cross the image's rows or, if `transposed`, its columns. Each view takes
/// whichever it crosses more steeply.
struct Rays<'a> {
    frame: Frame<'a>,
    transposed: bool,
}

impl Rays<'_> {
    /// How far the shadow moves for a pixel along a line, and for one from line to line.
    fn slopes(&self, view: usize) -> [f64; 2] {
        let (sin, cos) = self.frame.sines_and_cosines[view];
        if self.transposed { [-sin, cos] } else { [cos, -sin] }
    }
}

impl Paths for Rays<'_> {
    fn gain(&self, view: usize) -> Option<f32> {
        let [along, across] = self.slopes(view).map(f64::abs);
        (along > across || along == across && self.transposed).then(|| along.recip() as f32)
    }

    fn path(&self, view: usize, line: usize) -> [f64; 2] {
        let [along, across] = self.slopes(view);
        let Frame { centre, middle, .. } = self.frame;
        [middle - (centre + (line as f64 - middle) * across) / along, 1.0 / along]
    }

    fn trapezoid(&self, view: usize, _: usize) -> Option<Trapezoid> {
        let [long, short] = self.frame.sides(view)?;
        Some(Trapezoid { reach: (1.0 + short / long) / 2.0, slope: long / short, height: 1.0 })
    }
}

/// Where the pixels of an image row fall on the detector.
struct Shadows<'a> {
    frame: Frame<'a>,
}

impl Paths for Shadows<'_> {
    fn gain(&self, _: usize) -> Option<f32> {
        Some(1.0)
    }

    fn path(&self, row: usize, view: usize) -> [f64; 2] {
        let (sin, cos) = self.frame.sines_and_cosines[view];
        let Frame { centre, middle, .. } = self.frame;
        [centre - middle * cos - (row as f64 - middle) * sin, cos]
    }

    fn trapezoid(&self, _: usize, view: usize) -> Option<Trapezoid> {
        let [long, short] = self.frame.sides(view)?;
        Some(Trapezoid { reach: (long + short) / 2.0, slope: (long * short).recip(), height: long.recip() })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, ArrayView1, Axis, s};
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    use super::*;
    use crate::simd::levels;

    fn interpolate(line: ArrayView1<'_, f32>, at: f64) -> f64 {
        let value = |index: f64| if index < 0.0 { 0.0 } else { line.get(index as usize).map_or(0.0, |&v| v.into()) };
        let below = at.floor();
        value(below) * (1.0 - (at - below)) + value(below + 1.0) * (at - below)
    }

    fn plain_forward(geometry: &Geometry, images: &Array3<f32>) -> Array3<f64> {
        let middle = (geometry.size as f64 - 1.0) / 2.0;
        let shape = (images.dim().0, geometry.angles.len(), geometry.columns);
        Array3::from_shape_fn(shape, |(slice, view, column)| {
            let (sin, cos) = geometry.angles[view].sin_cos();
            let (t, image) = (column as f64 - geometry.centre, images.index_axis(Axis(0), slice));
            let crossing = |line: usize| match line as f64 - middle {
                y if cos.abs() >= sin.abs() => interpolate(image.row(line), middle + (t + y * sin) / cos) / cos.abs(),
                x => interpolate(image.column(line), middle + (x * cos - t) / sin) / sin.abs(),
            };
            (0..geometry.size).map(crossing).sum()
        })
    }

    fn plain_back(geometry: &Geometry, sinograms: &Array3<f32>) -> Array3<f64> {
        let middle = (geometry.size as f64 - 1.0) / 2.0;
        Array3::from_shape_fn((sinograms.dim().0, geometry.size, geometry.size), |(slice, i, j)| {
            let views = sinograms.index_axis(Axis(0), slice);
            let shadow = |(view, line): (usize, _)| {
                let (sin, cos) = geometry.angles[view].sin_cos();
                interpolate(line, geometry.centre + (j as f64 - middle) * cos - (i as f64 - middle) * sin)
            };
            views.outer_iter().enumerate().map(shadow).sum()
        })
    }

    fn project(level: Level, geometry: &Geometry, [images, sinograms]: [ArrayView3<'_, f32>; 2]) -> [Array3<f32>; 2] {
        let all_views = std::iter::once(0..geometry.angles.len()).collect();
        let mut projector = LineProjector::new(level, geometry, all_views);
        let (mut forward, mut back) = (Array3::ones(sinograms.dim()), Array3::ones(images.dim()));
        projector.forward(0, images.as_slice().unwrap(), forward.as_slice_mut().unwrap());
        projector.back(0, sinograms.as_slice().unwrap(), back.as_slice_mut().unwrap());
        [forward, back]
    }

    #[test]
    fn ray_lengths_are_the_chords_through_each_pixel_both_ways() {
        let mut random = SmallRng::seed_from_u64(3);
        let angles = (0..19).map(|view| 0.1 + 0.33 * f64::from(view)).collect();
        let geometry = Geometry { angles, columns: 23, centre: 9.6, size: 18, weights: Weights::RayLengths };
        let images = Array3::from_shape_simple_fn((1, 18, 18), || random.random::<f32>());
        let sinograms = Array3::from_shape_simple_fn((1, 19, 23), || random.random::<f32>());
        let mut expected = [Array3::<f64>::zeros(sinograms.dim()), Array3::zeros(images.dim())];
        for (ray @ (_, view, column), &measured) in sinograms.indexed_iter() {
            let (sin, cos) = geometry.angles[view].sin_cos();
            let t = column as f64 - geometry.centre;
            for (pixel @ (_, i, j), &value) in images.indexed_iter() {
                let within = |index: usize, start: f64, direction: f64| {
                    let [a, b] = [-9.0, -8.0].map(|edge| (index as f64 + edge - start) / direction);
                    (a.min(b), a.max(b))
                };
                let (x, y) = (within(j, t * cos, sin), within(i, -t * sin, cos));
                let chord = (x.1.min(y.1) - x.0.max(y.0)).max(0.0);
                expected[0][ray] += chord * f64::from(value);
                expected[1][pixel] += chord * f64::from(measured);
            }
        }
        for level in levels() {
            for (got, expected) in project(level, &geometry, [images.view(), sinograms.view()]).iter().zip(&expected) {
                assert!(got.iter().zip(expected).all(|(&got, want)| (f64::from(got) - want).abs() < 1e-3));
            }
        }
    }

    #[test]
    fn matches_plain_sums_with_the_same_bits_for_any_lanes_and_threads() {
        let mut random = SmallRng::seed_from_u64(1);
        let three_threads = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        for (slices, views, columns, size, centre) in [
            (1, 1, 1, 1, 0.0),
            (3, 8, 2, 3, 0.5),
            (19, 13, 37, 21, 11.3),
            (7, 9, 120, 131, 70.0),
            (2, 140, 48, 32, 23.5),
        ] {
            let angles = (0..views).map(|view| std::f64::consts::TAU * view as f64 / views as f64).collect();
            let geometry = Geometry { angles, columns, centre, size, weights: Weights::Interpolated };
            let images = Array3::from_shape_simple_fn((slices, size, size), || random.random());
            let sinograms = Array3::from_shape_simple_fn((slices, views, columns), || random.random());
            let expected = [plain_forward(&geometry, &images), plain_back(&geometry, &sinograms)];
            for level in levels() {
                let all = project(level, &geometry, [images.view(), sinograms.view()]);
                let firsts = [&images, &sinograms].map(|stack| stack.slice(s![..1, .., ..]));
                let first = three_threads.install(|| project(level, &geometry, firsts));
                for ((all, first), expected) in all.iter().zip(first).zip(&expected) {
                    let peak = expected.fold(0.0, |peak, &value| value.max(peak));
                    assert!(all.iter().zip(expected).all(|(&got, want)| (f64::from(got) - want).abs() <= 2e-5 * peak));
                    assert_eq!(all.slice(s![..1, .., ..]), first);
                }
            }
        }
    }
}
