//! The views that show the sample from opposite sides.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use httomo_api::{Error, Pattern, Region, Result};
use httomo_kernels::centre::Mirror;
use ndarray::{Array2, ArrayView2};

use super::evidence::Evidence;
use crate::turn::{Circle, signed};

/// The blur at the finest scale, in columns, and how many times that each scale has.
const FINEST: f64 = 1.5;
const SCALES: [f64; 3] = [1.0, 3.0, 9.0];
/// The most views that one side is estimated from: where two half turns meet, and in a full turn.
const VIEWS_AT_SEAM: usize = 32;
const VIEWS_IN_TURN: usize = 4;
/// The directions to compare in a full turn: at least the first, and enough for this many lines in all.
const DIRECTIONS: usize = 8;
const LINES: usize = 128;
/// How far a scan may fall short of a half turn, unless its steps are longer.
const WIDEST_GAP: f64 = PI / 9.0;
/// The most directions in which whole images are compared.
const IMAGE_DIRECTIONS: usize = 3;

/// Views, with weights that sum to the view from a direction between or just beyond them.
pub type Estimate = Vec<(usize, f32)>;

/// Pairs of opposite directions, seen with one blur.
pub struct Scale {
    /// In columns.
    pub sigma: f64,
    pairs: Vec<[Estimate; 2]>,
}

/// The views from which whole images of one direction and of its opposite are made.
pub struct ImageViews {
    /// Two views for each side.
    pub sides: [Estimate; 2],
    /// A view at right angles to both.
    pub across: usize,
}

impl ImageViews {
    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.sides.iter().flatten().map(|&(view, _)| view).chain([self.across])
    }
}

/// What to compare, from the finest scale up. A coarser one can average more views.
pub struct Opposites {
    /// The rows that are compared at once, each in memory of its own.
    pub rows_at_once: usize,
    pub scales: Vec<Scale>,
    /// All the views that they use.
    pub views: Region,
    pub images: Vec<ImageViews>,
}

impl Opposites {
    pub fn new(angles: &[f64], rows: usize, columns: usize) -> Result<Self> {
        if angles.len() < 2 {
            return Err(Error::new("it compares opposite views, but there is only one view"));
        }
        let (turn, folded) = (Circle::new(angles, TAU), Circle::new(angles, PI));
        let step = turn.step();
        let between = |index: usize| folded.points[index].1 + folded.gap(index) / 2.0;
        let with_gap = |direction: f64| (direction, 2.0 * turn.distance(direction).max(turn.distance(direction + PI)));
        let candidates: Vec<(f64, f64)> = (0..angles.len()).map(between).map(with_gap).collect();
        let (best, gap) = candidates.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0.0, PI));
        if gap > WIDEST_GAP.max(1.5 * step) {
            return Err(Error::new(format!(
                "it compares opposite views, but the angles fall {:.0}° short of a half turn; sweep the \
                 reconstruction's `center` instead",
                gap.to_degrees()
            )));
        }
        let good: Vec<f64> = candidates.iter().filter(|it| it.1 <= gap + 1.2 * step).map(|it| it.0).collect();
        let (directions, most) = match (LINES / rows).max(DIRECTIONS).min(good.len()) {
            count @ DIRECTIONS.. => ((0..count).map(|index| good[index * good.len() / count]).collect(), VIEWS_IN_TURN),
            _ => (vec![best], VIEWS_AT_SEAM),
        };
        // The blur has to cover the way that the rim of the field moves across the gap.
        let radius = columns as f64 / 2.0;
        let finest = FINEST.max(gap * radius / 2.0);
        let scale = |sigma: f64| {
            let estimate = |direction| estimate(angles, direction, 1.5 * sigma / radius, most, step);
            Scale {
                sigma,
                pairs: directions.iter().map(|&direction| [direction, direction + PI].map(estimate)).collect(),
            }
        };
        let sigmas = SCALES.map(|factor| factor * finest).into_iter();
        let scales: Vec<Scale> = sigmas.filter(|&sigma| sigma == finest || sigma <= radius / 8.0).map(scale).collect();
        let used = scales.iter().flat_map(|scale| &scale.pairs).flatten().flatten().map(|&(view, _)| view);
        // These avoid the ends of a full turn, where views that are neighbours in angle lie far apart in time.
        let count = directions.len().min(IMAGE_DIRECTIONS);
        let image = |index: usize| {
            let direction: f64 = directions[(2 * index + 1) * directions.len() / (2 * count)];
            let nearest = |direction| estimate(angles, direction, 0.0, 2, step);
            let side =
                if turn.distance(direction + FRAC_PI_2) <= turn.distance(direction - FRAC_PI_2) { 1.0 } else { -1.0 };
            ImageViews {
                sides: [direction, direction + PI].map(nearest),
                across: nearest(direction + side * FRAC_PI_2)[0].0,
            }
        };
        let images = (0..count).map(image).collect();
        Ok(Self { rows_at_once: 1, views: Region::new(Pattern::Projection, used), scales, images })
    }

    /// What comparing that many rows takes, beside their values.
    pub fn search_bytes(&self, rows: usize, columns: usize) -> usize {
        Evidence::bytes(rows, self.scales.len(), columns)
            + rows.min(self.rows_at_once) * Mirror::bytes(columns, 2 * self.pairs())
    }

    /// How many pairs each scale has.
    pub fn pairs(&self) -> usize {
        self.scales[0].pairs.len()
    }

    /// Both sides of a scale's pairs, `[pair, column]`, from one row of the [`views`](Self::views).
    pub fn lines(&self, scale: &Scale, row: ArrayView2<'_, f32>) -> [Array2<f32>; 2] {
        [0, 1].map(|side| {
            let mut lines = Array2::zeros([scale.pairs.len(), row.ncols()]);
            for (mut line, pair) in lines.outer_iter_mut().zip(&scale.pairs) {
                for &(view, weight) in &pair[side] {
                    line.scaled_add(weight, &row.row(self.views.slices.partition_point(|&other| other < view)));
                }
            }
            lines
        })
    }
}

/// Fits a straight line through the views within `window` of the one that is nearest to `direction`.
fn estimate(angles: &[f64], direction: f64, window: f64, most: usize, step: f64) -> Estimate {
    let mut near: Vec<(usize, f64)> = angles.iter().map(|angle| signed(angle - direction, TAU)).enumerate().collect();
    let by_distance = |a: &(usize, f64), b: &(usize, f64)| a.1.abs().total_cmp(&b.1.abs()).then(a.0.cmp(&b.0));
    if near.len() > most {
        near.select_nth_unstable_by(most, by_distance);
        near.truncate(most);
    }
    near.sort_by(by_distance);
    let reach = near[0].1.abs() + window;
    near.truncate(near.partition_point(|view| view.1.abs() <= reach).clamp(2, most));
    let count = near.len() as f64;
    let mean = near.iter().map(|view| view.1).sum::<f64>() / count;
    // Repeats of one angle say nothing of the slope.
    let spread = near.iter().map(|view| (view.1 - mean).powi(2)).sum::<f64>() + (0.1 * step).powi(2) + f64::EPSILON;
    near.iter().map(|&(view, offset)| (view, (1.0 / count - mean * (offset - mean) / spread) as f32)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Time that grew with the square of the views would make this take minutes.
    #[test]
    fn a_half_turn_of_very_many_views_is_compared_at_its_ends() {
        let count = 300_000;
        let angles: Vec<f64> = (0..count).map(|view| PI * view as f64 / count as f64).collect();
        let views = Opposites::new(&angles, 1, 32).unwrap().views.slices;
        assert_eq!(views, (0..VIEWS_AT_SEAM).chain(count - VIEWS_AT_SEAM..count).collect::<Vec<_>>());
    }
}
