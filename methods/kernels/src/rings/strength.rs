//! How strong the rings of a row are.

use ndarray::Zip;

use super::arrays::{Line, mean, median, median_of, scatter, shifted, sides};
use super::mirror::Mirror;
use super::{Profile, SECTORS};

/// The neighbours on each side that a column is compared with, and the widest stripe that then counts in full.
const NEIGHBOURS: isize = 9;
const WIDEST: isize = 5;
/// Up to this many times its median, the scatter of the sectors is noise.
const USUAL_SCATTER: f32 = 1.5;
/// A stripe counts if it exceeds this many times the scatter, and this many times more of what is not noise.
const CLEAR_OF_NOISE: f32 = 1.25;
const CLEAR_OF_SAMPLE: f32 = 1.5;
/// The mean size of the difference of two values of Gaussian noise, over its standard deviation.
const CHANGE_PER_SIGMA: f32 = 1.128;

/// All three are in attenuation along the rays.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Strength {
    /// The mean square of the stripes that stay in place and have no mirror image.
    pub stripe_power: f32,
    /// The variance of one value.
    pub noise_power: f32,
    /// From the thinnest part of the row to the thickest, or the thickest itself if that is more.
    pub contrast: f32,
}

impl Strength {
    /// The most that finding it allocates, with the summary and the profile.
    pub fn bytes(columns: usize) -> usize {
        (NEIGHBOURS as usize + 6) * SECTORS * columns * size_of::<f32>()
    }

    pub(super) fn of(Profile { means, changes, .. }: &Profile, mirror: Mirror) -> Self {
        let residuals = means - median_of((1..NEIGHBOURS + 1).map(|distance| sides(means, distance)));
        let still = median(residuals.clone());
        let scatter = scatter(&residuals, &still);
        let around =
            |line: &Line| (-WIDEST..WIDEST + 1).map(|by| shifted(line.view(), by)).collect::<Vec<_>>().into_iter();
        // A bend of the sample is broader than a stripe.
        let stripes = &still - median_of(around(&still));
        let at = |mut values: Vec<f32>, share: f32| {
            let index = (share * (values.len() - 1) as f32) as usize;
            *values.select_nth_unstable_by(index, f32::total_cmp).1
        };
        // Where the sectors differ by more than noise, the sample passes nearby, and may linger.
        let usual = USUAL_SCATTER * at(scatter.to_vec(), 0.5);
        let most = around(&scatter)
            .fold(scatter.clone(), |most, next| Zip::from(&most).and(&next).map_collect(|a, b| a.max(*b)));
        let least = &scatter * CLEAR_OF_NOISE + most.mapv(|most| CLEAR_OF_SAMPLE * (most - usual).max(0.0));
        let powers = Zip::from(&stripes).and(&least).and(&mirror.lacks_image(&stripes, 0.0));
        let powers =
            powers.map_collect(|stripe, &least, &counts| f32::from(counts && stripe.abs() > least) * stripe.powi(2));
        let [low, high] = [0.02, 0.98].map(|share| at(mean(means).to_vec(), share));
        Self {
            stripe_power: powers.mean().unwrap_or_default(),
            noise_power: (at(changes.to_vec(), 0.5) / CHANGE_PER_SIGMA).powi(2),
            contrast: high - low.min(0.0),
        }
    }
}
