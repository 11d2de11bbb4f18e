//! How strong the rings of a row are.

use super::arrays::{Line, agreed, local_median, mean, median_of, sides, smoothed};
use super::mirror::Mirror;
use super::{Profile, SECTORS, bands};

/// The neighbours on each side that a column is compared with.
const NEIGHBOURS: isize = 9;
/// The columns over which the power of a pattern is taken.
const WINDOW: usize = 128;
/// After this many sectors, the sample has moved on.
const LAG: usize = SECTORS / 2;
/// What a moving sample still shares then, at most, over the square of its change.
const LINGERING: f32 = 0.1;
/// The median square of Gaussian noise, over its variance.
const MEDIAN_SQUARE: f32 = 0.455;
/// The mean size of the difference of two values of Gaussian noise, over its standard deviation.
const CHANGE_PER_SIGMA: f32 = 1.128;

/// All three are in attenuation along the rays.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Strength {
    /// The mean square of what the detector adds.
    pub stripe_power: f32,
    /// The variance of one value.
    pub noise_power: f32,
    /// From the thinnest part of the row to the thickest, or the thickest itself if that is more.
    pub contrast: f32,
}

impl Strength {
    /// The most that finding it allocates, with the summary and the profile.
    pub fn bytes(columns: usize) -> usize {
        (NEIGHBOURS as usize + 9) * SECTORS * columns * size_of::<f32>()
    }

    pub(super) fn of(Profile { means, changes, .. }: &Profile, mirror: Mirror) -> Self {
        let stripes = bands::stripes(means, mirror);
        let rest = means - &stripes;
        let residuals = &rest - median_of((1..NEIGHBOURS + 1).map(|distance| sides(&rest, distance)));
        // A bend of the sample is broader than a ring.
        let residuals = &residuals - smoothed(&smoothed(&residuals, 2), 3);
        // What many columns keep from sector to sector. Walls are too few to change its median.
        let kept = |lines: &[Line]| {
            let pairs = || lines.iter().zip(&lines[LAG..]);
            let moving = median_of(pairs().map(|(one, other)| (one - other).pow2()));
            let shared = median_of(pairs().map(|(one, other)| one * other));
            local_median(shared.view(), WINDOW) - local_median(moving.view(), WINDOW) * LINGERING
        };
        let lines: Vec<Line> = residuals.outer_iter().map(|line| line.to_owned()).collect();
        let unlike_image: Vec<Line> = lines.iter().map(|line| line - mirror.image(line)).collect();
        let pattern = agreed([&lines, &unlike_image].map(|lines| kept(lines))) / MEDIAN_SQUARE;
        let at = |mut values: Vec<f32>, share: f32| {
            let index = (share * (values.len() - 1) as f32) as usize;
            *values.select_nth_unstable_by(index, f32::total_cmp).1
        };
        let [low, high] = [0.02, 0.98].map(|share| at(mean(means).to_vec(), share));
        // With few views most of the change is the sample's, so the quietest columns set a limit.
        let change = at(changes.to_vec(), 0.5).min(2.0 * at(changes.to_vec(), 0.05));
        Self {
            stripe_power: (mean(&stripes.pow2()) + pattern.mapv(|power| power.max(0.0))).mean().unwrap_or_default(),
            noise_power: (change / CHANGE_PER_SIGMA).powi(2),
            contrast: high - low.min(0.0),
        }
    }
}
