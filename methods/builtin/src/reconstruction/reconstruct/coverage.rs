//! How much each ray counts, so that every line through the sample counts once.

use std::f64::consts::{PI, TAU};

use httomo_kernels::gridding::RayWeights;

use crate::turn::{Circle, is_full_turn};

/// Views nearer to each other than this share of a step are repeats, and share their weight.
const REPEAT: f64 = 0.1;
/// A gap wider than both of these is a missing wedge, which its edges would fill with streaks.
const WIDEST_STEPS: f64 = 8.0;
const WIDEST_GAP: f64 = PI / 18.0;
/// A scan that lacks more degrees of a full turn than this was meant as a half turn.
const WIDEST_UNFINISHED: f64 = 150.0;
/// The share of the detector over which one half of a full turn gives way to the other.
const FADE: f64 = 0.125;

/// The weights of a sinogram. They are 1 for even steps over a half or a full turn.
///
/// A view has one weight where the opposite side of the detector sees the same lines, and one where it does not. A
/// column says how much of each applies.
pub fn weights(angles: &[f64], columns: usize, centre: f64) -> RayWeights {
    let views = shares(angles, PI).into_iter().zip(shares(angles, TAU)).map(|(shared, own)| [shared, 2.0 * own]);
    let [left, right] = [centre, (columns - 1) as f64 - centre];
    let (near, far_side) = (left.min(right), if left < right { 1.0 } else { -1.0 });
    let fade = near.min(FADE * columns as f64).max(f64::EPSILON);
    let is_offset = is_offset(angles, columns, centre);
    let column = |column: usize| {
        let offset = (column as f64 - centre) * far_side;
        let along = if is_offset { ((offset.abs() - near) / fade + 1.0).clamp(0.0, 1.0) } else { 0.0 };
        let alone = (along * PI / 2.0).sin().powi(2) as f32;
        [1.0 - alone, if offset > 0.0 { alone } else { 0.0 }]
    };
    RayWeights { views: views.collect(), columns: (0..columns).map(column).collect() }
}

/// Whether it is a full turn in which one side of the detector sees lines that the other does not.
pub fn is_offset(angles: &[f64], columns: usize, centre: f64) -> bool {
    (2.0 * centre - (columns - 1) as f64).abs() > 1.0 && is_full_turn(angles)
}

/// The part of a `period` that no view stands for, in degrees, if it is a missing wedge.
pub fn missing_wedge(angles: &[f64], period: f64) -> Option<f64> {
    let circle = Circle::new(angles, period);
    Some(circle.widest_gap()).filter(|&gap| gap > widest(&circle)).map(f64::to_degrees)
}

/// What a half turn lacks.
pub fn missing_directions(angles: &[f64]) -> Option<f64> {
    missing_wedge(angles, PI)
}

/// What angles that go well past a half turn lack of a full one.
pub fn unfinished_turn(angles: &[f64]) -> Option<f64> {
    missing_wedge(angles, TAU).filter(|&gap| gap < WIDEST_UNFINISHED)
}

fn widest(circle: &Circle) -> f64 {
    (WIDEST_STEPS * circle.step()).max(WIDEST_GAP)
}

/// The [`arcs`] over their mean.
fn shares(angles: &[f64], period: f64) -> Vec<f32> {
    let arcs = arcs(angles, period);
    let mean = arcs.iter().sum::<f64>() / arcs.len() as f64;
    arcs.into_iter().map(|arc| (arc / mean) as f32).collect()
}

/// The part of a circle that is nearest to each view, in radians.
pub fn arcs(angles: &[f64], period: f64) -> Vec<f64> {
    let (circle, count) = (Circle::new(angles, period), angles.len());
    let (widest, repeat) = (widest(&circle), REPEAT * circle.step());
    let gap = |index: usize| circle.gap(index % count).min(widest);
    let (order, mut arcs): (Vec<usize>, _) = ((0..count).collect(), vec![0.0; count]);
    for repeats in order.chunk_by(|&index, _| gap(index) < repeat) {
        let covered: f64 = repeats.iter().map(|&index| gap(index + count - 1) + gap(index)).sum();
        repeats.iter().for_each(|&index| arcs[circle.points[index].0] = covered / 2.0 / repeats.len() as f64);
    }
    arcs
}

/// The angles from which a short scan of a cone beam looks, or none for a full turn.
pub fn short_arc(angles: &[f64]) -> Option<std::ops::Range<f64>> {
    missing_wedge(angles, TAU)?;
    let circle = Circle::new(angles, TAU);
    let last = (0..angles.len()).max_by(|&a, &b| circle.gap(a).total_cmp(&circle.gap(b)))?;
    let end = circle.points[last].1 + circle.step() / 2.0;
    Some(end - circle.step() * angles.len() as f64..end)
}
