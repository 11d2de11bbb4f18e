//! Where the two half turns of a half acquisition overlap (Vo, Atwood, Drakopoulos and Connolley 2021).

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::geometry::Side;

/// Window positions that are scored together.
const LANES: usize = 8;

/// Slides a window from the edge of one image over another.
#[derive(Debug, Clone, Copy)]
pub struct WindowSearch {
    /// In columns: at least 2, and at least 8 fewer than the images have.
    pub width: usize,
    /// Whether each line of a window is scaled to the brightness of the other's.
    pub normalise: bool,
    /// Whether each window is also compared with the cross-fade of both.
    pub with_blend: bool,
}

/// The best place for a window.
#[derive(Debug, Clone, Copy)]
pub struct Match {
    /// The column of the window's start, between whole numbers.
    pub start: f64,
    /// The curvature of the scores there, relative to the best. A true match is sharp.
    pub sharpness: f64,
    /// Whether it is too near an end of the image to be trusted.
    pub at_edge: bool,
}

impl WindowSearch {
    /// Finds the edge of `other` in `image`, on whose `side` they overlap. Lines are contiguous.
    pub fn run(&self, level: Level, image: ArrayView2<'_, f32>, other: ArrayView2<'_, f32>, side: Side) -> Match {
        let positions = image.ncols() - self.width;
        let mut scores = vec![0.0; positions];
        scores.par_chunks_mut(LANES).enumerate().for_each(|(group, scores)| {
            let start = (group * LANES).min(positions - LANES);
            let found = dispatch!(level, simd => score(simd, *self, image, other, side, start));
            scores.copy_from_slice(&found[LANES - scores.len()..]);
        });
        let best = (0..positions).min_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
        let middle = best.clamp(2, positions - 3);
        let [a, b, c, d, e] = std::array::from_fn(|index| scores[middle - 2 + index]);
        let vertex = (b - d) / (2.0 * (b - 2.0 * c + d));
        Match {
            start: middle as f64 + if vertex.abs() <= 1.0 { vertex } else { 0.0 },
            // The leading coefficient of the least-squares parabola.
            sharpness: ((2.0 * (a - c + e) - b - d) / 14.0).abs() / scores[best].max(f64::EPSILON),
            at_edge: middle != best,
        }
    }
}

/// `|1 - r|` for Pearson's r, at the window positions from `start`.
#[simd]
fn score<S: Simd>(
    simd: S,
    search: WindowSearch,
    image: ArrayView2<'_, f32>,
    other: ArrayView2<'_, f32>,
    side: Side,
    start: usize,
) -> [f64; LANES] {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, values: &[f32]) -> f64x8<S> {
        f64x8::from_fn(simd, |lane| values[lane].into())
    }
    let (zero, width) = (f64x8::splat(simd, 0.0), search.width);
    // For the sliding window, the fixed one and their blend. Product `i` pairs series `i` with the next.
    let (mut sums, mut squares, mut products) = ([zero; 3], [zero; 3], [zero; 3]);
    for (line, other) in image.outer_iter().zip(other.outer_iter()) {
        let (line, other) = line.to_slice().zip(other.to_slice()).expect("lines are contiguous");
        let sliding = line[start..start + width + LANES - 1].windows(LANES);
        let fixed = if side == Side::Right { &other[..width] } else { &other[other.len() - width..] };
        let mut scale = zero + 1.0;
        if search.normalise {
            let mut brightness = zero;
            for values in sliding.clone() {
                brightness += widen(simd, values).abs();
            }
            let wanted: f64 = fixed.iter().map(|&value| f64::from(value).abs()).sum();
            scale = brightness.simd_gt(zero).select((zero + wanted) / brightness, scale);
        }
        for (column, (values, &fixed)) in sliding.zip(fixed).enumerate() {
            let (sliding, fixed) = (widen(simd, values) * scale, f64x8::splat(simd, fixed.into()));
            let ramp = column as f64 / (width - 1) as f64;
            let series =
                [sliding, fixed, sliding + (fixed - sliding) * if side == Side::Right { ramp } else { 1.0 - ramp }];
            for index in 0..3 {
                sums[index] += series[index];
                squares[index] = series[index].mul_add(series[index], squares[index]);
                products[index] = series[index].mul_add(series[(index + 1) % 3], products[index]);
            }
        }
    }
    let (count, pairs) = ((image.nrows() * width) as f64, if search.with_blend { 3 } else { 1 });
    std::array::from_fn(|lane| {
        // A window that is flat but for rounding correlates with nothing.
        let spread = |index: usize| {
            Some(squares[index][lane] - sums[index][lane].powi(2) / count)
                .filter(|&spread| spread > 1e-12 * squares[index][lane])
        };
        let mismatch = |index: usize| {
            let next = (index + 1) % 3;
            let covariance = products[index][lane] - sums[index][lane] * sums[next][lane] / count;
            spread(index).zip(spread(next)).map_or(1.0, |(a, b)| (1.0 - covariance / (a * b).sqrt()).abs())
        };
        (0..pairs).map(mismatch).sum::<f64>() / pairs as f64
    })
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::simd::levels;

    #[test]
    fn finds_a_fractional_overlap_on_its_side() {
        let scene = |from: f64| {
            Array2::from_shape_fn([25, 51], |(line, column)| {
                let (y, x) = (line as f64, from + column as f64);
                (3.0 + (0.11 * x + y * y).sin() + (0.004 * x * y).cos()) as f32
            })
        };
        let (left, right) = (scene(0.0), scene(30.4));
        for (level, options) in levels().into_iter().flat_map(|level| [(level, false), (level, true)]) {
            let search = WindowSearch { width: 8, normalise: options, with_blend: options };
            let found = search.run(level, left.view(), right.view(), Side::Right);
            assert!((found.start - 30.4).abs() < 0.05 && !found.at_edge, "{found:?}");
            assert!(search.run(level, left.view(), right.view(), Side::Left).sharpness < found.sharpness);
            let found = search.run(level, right.view(), left.view(), Side::Left);
            assert!((found.start - (43.0 - 30.4)).abs() < 0.05, "{found:?}");
        }
    }
}
