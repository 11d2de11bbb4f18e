//! A sample that jumps or shakes sideways during the scan.
//!
//! In a parallel beam, the centre of mass of a sample that stays in view follows a sine of the angle. Slow departures
//! from that have many causes, such as beam hardening, but a sudden one has no other.

use super::views::Levels;
use crate::base::diagnosis::Shaking;
use crate::base::quantile::{mean, median};
use crate::scan::Opened;

/// The views on each side of a jump that are compared.
const WINDOW: usize = 4;
/// A jump is at least this many columns, this share of the width, and this many times the usual step between windows.
const LEAST_COLUMNS: f64 = 1.0;
const LEAST_SHARE: f64 = 0.002;
const CLEAR: f64 = 12.0;
/// The median size of the second differences of normal noise with a deviation of 1.
const BEND_OF_JITTER: f64 = 1.65;

#[derive(Default)]
pub struct Motion {
    /// The place among the projections of the first one after the largest jump, and its size in columns.
    pub jump: Option<(usize, f64)>,
    pub shaking: Option<Shaking>,
}

/// None if the centre of mass cannot be followed.
pub fn find(opened: &Opened, levels: &Levels, blocked: &[usize]) -> Option<Motion> {
    let angles = &opened.scan.angles;
    // With only some views read, the windows would lie too far apart.
    if levels.views.len() != opened.frames.len() || angles.len() != opened.frames.len() {
        return None;
    }
    let usable =
        levels.views.iter().filter(|(view, level)| level.centroid.is_finite() && blocked.binary_search(view).is_err());
    let (views, centroids): (Vec<usize>, Vec<f64>) = usable.map(|(&view, level)| (view, level.centroid)).unzip();
    if views.len() < 10 * WINDOW {
        return None;
    }
    let terms = [|_| 1.0, f64::cos, f64::sin].map(|term| views.iter().map(|&view| term(angles[view])).collect());
    let rest = without_terms(centroids, terms.clone());
    let translations = opened.scan.translations.as_ref().filter(|places| places.len() == angles.len());
    let motor = translations.map(|places| without_terms(views.iter().map(|&view| places[view][1]).collect(), terms));
    let shaking = Shaking {
        pixels: median(rest.windows(3).map(|three| (three[0] - 2.0 * three[1] + three[2]).abs())) / BEND_OF_JITTER,
        with_motor: motor.map_or(0.0, |motor| dot(&motor, &rest) / (dot(&motor, &motor) * dot(&rest, &rest)).sqrt()),
    };
    // A sample that passes through the field has no centroid to follow.
    let jump = jump(&views, &rest, opened.scan.shape[2]).filter(|_| opened.scan.translations.is_none());
    Some(Motion { jump, shaking: Some(shaking) })
}

/// `rest` is how far the centre of mass of each of `views` lies from its sine.
fn jump(views: &[usize], rest: &[f64], columns: usize) -> Option<(usize, f64)> {
    let level = |values: &[f64]| median(values.iter().copied());
    let steps: Vec<f64> =
        rest.windows(2 * WINDOW).map(|both| (level(&both[WINDOW..]) - level(&both[..WINDOW])).abs()).collect();
    let (index, &size) = steps.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
    let least = LEAST_COLUMNS.max(LEAST_SHARE * columns as f64).max(CLEAR * level(&steps));
    let rise = |place: &usize| (rest[*place] - rest[place - 1]).abs();
    let place = (index + 1..index + 2 * WINDOW).max_by(|a, b| rise(a).total_cmp(&rise(b)))?;
    let is_sudden = rise(&place) > size / 2.0 && views[place] == views[place - 1] + 1;
    (size > least && is_sudden).then_some((views[place], size))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    mean(a.iter().zip(b).map(|(a, b)| a * b))
}

/// What the best sum of `terms` leaves of `values`.
fn without_terms(mut values: Vec<f64>, mut terms: [Vec<f64>; 3]) -> Vec<f64> {
    for done in 0..terms.len() {
        let term = std::mem::take(&mut terms[done]);
        for other in terms[done + 1..].iter_mut().chain([&mut values]) {
            let share = dot(other, &term) / dot(&term, &term).max(f64::EPSILON);
            other.iter_mut().zip(&term).for_each(|(other, term)| *other -= share * term);
        }
    }
    values
}
