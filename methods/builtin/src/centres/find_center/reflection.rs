//! The line about which whole images of opposite views mirror each other best.

use ndarray::Array2;

use super::images::{Layer, Pair};

const MOST_STEPS: usize = 8;
/// A fit has ended when a step moves no pixel by more than this share of one.
const SMALLEST_STEP: f64 = 0.01;
/// The leans that a search starts from, in degrees. A fit reaches half way to the next.
const STARTS: [f64; 10] = [-3.0, 3.0, -6.0, 6.0, -9.0, 9.0, -12.0, 12.0, -15.0, 15.0];
/// Another start has to leave at most this share of the mismatch that the upright one leaves.
const CLEAR_GAIN: f64 = 0.8;
/// The pixels that an image must share with its mirror image, along a row.
const LEAST_OVERLAP: f64 = 20.0;

/// A mirror in a line, and then a move downwards.
#[derive(Clone, Copy)]
pub struct Reflection {
    /// Where the line crosses `y = 0`.
    pub centre: f64,
    /// In radians, towards higher `x` at higher `y`.
    pub lean: f64,
    pub drop: f64,
}

/// What a fit varies beside the centre.
#[derive(Clone, Copy)]
pub enum Free {
    Lean,
    Drop,
}

/// A fitted reflection, with the standard error of what was free.
#[derive(Clone, Copy)]
pub struct Fit {
    pub reflection: Reflection,
    pub error: f64,
    /// The layer that it was fitted on, if it is the result of a search.
    layer: usize,
}

/// Sums of squares over the pixels that both sides see.
#[derive(Clone, Copy, Default)]
pub struct Comparison {
    /// Of both sides.
    pub energy: f64,
    /// Of their difference.
    pub mismatch: f64,
    /// What noise and the step between views add to both of those.
    pub noise: f64,
    /// What a pattern that is fixed on the detector adds.
    pub pattern: f64,
    /// The part of the mismatch that is the same all along a row, as with stripes of the beam that drift.
    pub bands: f64,
    /// How many independent values the sums are over.
    count: f64,
}

impl Comparison {
    /// The share of the sample's details that do not match: 0 for mirror images, and about 1 for unrelated ones.
    pub fn excess(&self) -> f64 {
        Self { mismatch: self.mismatch - self.bands, ..*self }.excess_with_bands()
    }

    pub fn excess_with_bands(&self) -> f64 {
        let explained = self.noise + self.pattern.max(0.0);
        if self.energy > explained { ((self.mismatch - explained) / (self.energy - explained)).max(0.0) } else { 0.0 }
    }

    /// How far noise alone may raise the [`excess`](Self::excess).
    pub fn uncertainty(&self) -> f64 {
        4.0 * ((1.0 - self.signal()).max(0.0) / self.count.max(1.0)).sqrt() / self.signal()
    }

    /// The share of the energy that comes from the sample.
    pub fn signal(&self) -> f64 {
        if self.energy > 0.0 { 1.0 - (self.noise + self.pattern.max(0.0)) / self.energy } else { 0.0 }
    }

    fn ratio(&self) -> f64 {
        if self.energy > 0.0 { self.mismatch / self.energy } else { 1.0 }
    }
}

/// A point among the pixels of an image.
#[derive(Clone, Copy)]
struct Point([f64; 2]);

impl Point {
    /// The interpolated value, and its rise for each pixel down and across.
    fn read(self, image: &Array2<f32>) -> [f64; 3] {
        let ([row, column], (rows, columns)) = (self.0.map(|place| place as usize), image.dim());
        let [down, across] = [self.0[0] - row as f64, self.0[1] - column as f64];
        let at = |row: usize, column: usize| f64::from(image[[row.min(rows - 1), column.min(columns - 1)]]);
        let [a, b, c, d] = [at(row, column), at(row, column + 1), at(row + 1, column), at(row + 1, column + 1)];
        let (upper, lower) = (a + (b - a) * across, c + (d - c) * across);
        [upper + (lower - upper) * down, lower - upper, (b - a) * (1.0 - down) + (d - c) * down]
    }
}

impl Reflection {
    pub fn upright(centre: f64) -> Self {
        Self { centre, lean: 0.0, drop: 0.0 }
    }

    /// Whether a layer has enough pixels on both sides of the line.
    pub fn suits(&self, layer: &Layer) -> bool {
        let [left, right] = [0, layer.shape()[1] - 1].map(|column| layer.place([0, column])[1]);
        2.0 * (self.centre - left).min(right - self.centre) >= LEAST_OVERLAP * layer.sampling.pitch[1]
    }

    /// Visits each pixel whose mirror image lies in the layer, with that point and with its place from the line's middle.
    fn visit(&self, layer: &Layer, mut visit: impl FnMut([usize; 2], Point, [f64; 2])) {
        let ((sin, cos), shape, margins) = ((2.0 * self.lean).sin_cos(), layer.shape(), layer.margins());
        let [rows, columns] = [0, 1].map(|axis| margins[axis]..shape[axis].saturating_sub(margins[axis]));
        let is_inside =
            |axis: usize, at: f64| at > margins[axis] as f64 - 0.5 && at < (shape[axis] - margins[axis]) as f64 - 0.5;
        for pixel in rows.flat_map(|row| columns.clone().map(move |column| [row, column])) {
            let [y, x] = layer.place(pixel);
            let turned = [(x - self.centre) * sin + y * cos, y * sin - (x - self.centre) * cos];
            let place = [turned[0] + self.drop, turned[1] + self.centre];
            let point = [0, 1].map(|axis| (place[axis] - layer.sampling.first[axis]) / layer.sampling.pitch[axis]);
            if is_inside(0, point[0]) && is_inside(1, point[1]) {
                visit(pixel, Point(point.map(|at| at.max(0.0))), turned);
            }
        }
    }

    pub fn compare(&self, layer: &Layer, pairs: &[Pair]) -> Comparison {
        let (mut sums, count) = (Comparison::default(), pairs.len() as f64);
        // For each row and pair, the sum of the differences and their number.
        let mut rows = Array2::from_elem([layer.shape()[0], pairs.len()], [0.0; 2]);
        self.visit(layer, |pixel, point, _| {
            let (mut differences, mut of_third_views) = (0.0, 0.0);
            for (Pair { sides, errors, across }, row) in pairs.iter().zip(rows.row_mut(pixel[0])) {
                let (one, other) = (f64::from(sides[0][pixel]), point.read(&sides[1])[0]);
                sums.energy += one * one + other * other;
                sums.mismatch += (one - other).powi(2);
                sums.noise += f64::from(errors[0][pixel]).powi(2) + point.read(&errors[1])[0].powi(2);
                differences += one - other;
                *row = [row[0] + one - other, row[1] + 1.0];
                of_third_views += f64::from(across[pixel]) - point.read(across)[0];
            }
            // All views share the detector's pattern, and each shows the sample in a way of its own.
            sums.pattern += differences * of_third_views / count;
            sums.count += count;
        });
        let bands = rows.iter().map(|[sum, count]| sum * sum / count.max(1.0)).sum();
        Comparison { count: sums.count / layer.blurred_area(), bands, ..sums }
    }

    /// One Gauss-Newton step in the centre and the free quantity, and the standard error of the latter.
    fn step(&self, layer: &Layer, pairs: &[Pair], free: Free) -> Option<([f64; 2], f64)> {
        let ((sin, cos), pitch, last_row) = ((2.0 * self.lean).sin_cos(), layer.sampling.pitch, layer.shape()[0] - 1);
        let (mut curvature, mut scatter, mut pull) = ([0.0; 3], [0.0; 3], [0.0; 2]);
        for Pair { sides: [one, other], .. } in pairs {
            self.visit(layer, |[row, column], point, turned| {
                let effect = |[down, across]: [f64; 2]| {
                    let second = match free {
                        Free::Lean => 2.0 * (across * turned[0] - down * turned[1]),
                        Free::Drop => down,
                    };
                    [across * (1.0 + cos) - down * sin, second]
                };
                let [value, down, across] = point.read(other);
                let b = effect([down / pitch[0], across / pitch[1]]);
                let down = f64::from(one[[(row + 1).min(last_row), column]] - one[[row.saturating_sub(1), column]]);
                let across = f64::from(one[[row, column + 1]] - one[[row, column - 1]]);
                let [down, across] = [down / (2.0 * pitch[0]), across / (2.0 * pitch[1])];
                let a = effect([across * sin + down * cos, down * sin - across * cos]);
                // The noise of the two sides is unrelated, so their product holds only the sample's slopes.
                let products = [a[0] * b[0], (a[0] * b[1] + a[1] * b[0]) / 2.0, a[1] * b[1]];
                let [p, q] = [0, 1].map(|part| (f64::from(one[[row, column]]) - value) * (a[part] + b[part]) / 2.0);
                curvature.iter_mut().zip(products).for_each(|(sum, term)| *sum += term);
                scatter.iter_mut().zip([p * p, p * q, q * q]).for_each(|(sum, term)| *sum += term);
                pull = [pull[0] + p, pull[1] + q];
            });
        }
        let [a, b, c] = curvature;
        let determinant = Some(a * c - b * b).filter(|&determinant| determinant > 0.0 && a > 0.0)?;
        let step = [c * pull[0] - b * pull[1], a * pull[1] - b * pull[0]].map(|step| step / determinant);
        let variance = layer.blurred_area() * (b * b * scatter[0] - 2.0 * a * b * scatter[1] + a * a * scatter[2]);
        Some((step, variance.max(0.0).sqrt() / determinant))
    }

    /// The best reflection near this one. None if the images do not fix it.
    pub fn fitted(mut self, layer: &Layer, pairs: &[Pair], free: Free) -> Option<Fit> {
        let [height, width] = layer.extent();
        let lever = match free {
            Free::Lean => height.max(width),
            Free::Drop => 1.0,
        };
        let mut error = f64::INFINITY;
        for _ in 0..MOST_STEPS {
            let step;
            (step, error) = self.step(layer, pairs, free)?;
            // Slopes say nothing of what lies more than about a pixel away.
            let pixels = (2.0 * step[0].abs()).max(lever * step[1].abs()) / layer.sampling.pitch[1];
            let share = pixels.recip().min(1.0);
            self.centre += share * step[0];
            match free {
                Free::Lean => self.lean += share * step[1],
                Free::Drop => self.drop += share * step[1],
            }
            if pixels < SMALLEST_STEP {
                break;
            }
        }
        Some(Fit { reflection: self, error, layer: 0 }).filter(|_| error.is_finite() && self.centre.is_finite())
    }

    /// The best line of any lean, from one that is right at the height of the sample.
    pub fn search(self, layers: &[Layer]) -> Option<Fit> {
        let mut layers = layers.iter().enumerate().rev().filter(|(_, layer)| self.suits(layer));
        let (index, coarsest) = layers.next()?;
        let height = mean_height(coarsest);
        let try_lean = |lean: f64| {
            let start = Self { centre: self.centre + height * (self.lean.tan() - lean.tan()), lean, drop: 0.0 };
            let fit = start.fitted(coarsest, &coarsest.pairs, Free::Lean)?;
            Some((fit, fit.reflection.compare(coarsest, &coarsest.pairs).ratio()))
        };
        let upright = try_lean(0.0).map(|(fit, ratio)| (fit, CLEAR_GAIN * ratio));
        // In a thin image, a steep line would be judged by the few pixels beside it.
        let [thickness, width] = coarsest.extent();
        let leans = STARTS.map(f64::to_radians).into_iter().filter(|lean| lean.abs() * width < thickness);
        let tries = upright.into_iter().chain(leans.chain([self.lean]).filter_map(try_lean));
        let mut best = tries.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(fit, _)| Fit { layer: index, ..fit });
        for (index, layer) in layers {
            let fit = best.map_or(self, |best| best.reflection).fitted(layer, &layer.pairs, Free::Lean);
            best = best
                .into_iter()
                .chain(fit.map(|fit| Fit { layer: index, ..fit }))
                .min_by(|a, b| a.error.total_cmp(&b.error));
        }
        best
    }
}

impl Fit {
    /// By what share of the details it matches better than an upright line through the same sample. A round sample
    /// mirrors itself about any line through its middle, and gains nothing. Nor does a match of the beam's stripes count.
    pub fn gain(&self, layers: &[Layer]) -> f64 {
        let (layer, Reflection { centre, lean, .. }) = (&layers[self.layer], self.reflection);
        let left = |reflection: Reflection| {
            let Comparison { energy, mismatch, noise, bands, .. } = reflection.compare(layer, &layer.pairs);
            (mismatch - bands - noise) / (energy - noise)
        };
        left(Reflection::upright(centre + mean_height(layer) * lean.tan())) - left(self.reflection)
    }
}

/// The `y` around which the details lie.
fn mean_height(layer: &Layer) -> f64 {
    let (mut moment, mut total) = (0.0, f64::MIN_POSITIVE);
    for ((row, column), value) in layer.pairs.iter().flat_map(|pair| pair.sides[0].indexed_iter()) {
        moment += f64::from(*value).powi(2) * layer.place([row, column])[0];
        total += f64::from(*value).powi(2);
    }
    moment / total
}
