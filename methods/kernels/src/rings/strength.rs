//! How strong the rings of a row are.

use ndarray::Zip;

use super::arrays::{mean, median, median_of, scatter, sides};
use super::mirror::Mirror;
use super::{Profile, SECTORS};

/// The neighbours on each side that a column is compared with. Stripes up to half as wide count in full.
const NEIGHBOURS: isize = 9;
/// The variance of the median of the sectors, over that between them.
const MEDIAN_VARIANCE: f32 = 1.57 / SECTORS as f32;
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
        let stripes = median(residuals.clone());
        let powers = Zip::from(&stripes)
            .and(&scatter(&residuals, &stripes))
            .and(&mirror.lacks_image(&stripes, 0.0))
            .map_collect(
                // Only what stands well clear of the moving sample and of the noise counts.
                |stripe, scatter, &counts| {
                    if counts && stripe.powi(2) > 16.0 * MEDIAN_VARIANCE * scatter.powi(2) {
                        stripe.powi(2)
                    } else {
                        0.0
                    }
                },
            );
        let at = |mut values: Vec<f32>, share: f32| {
            let index = (share * (values.len() - 1) as f32) as usize;
            *values.select_nth_unstable_by(index, f32::total_cmp).1
        };
        let [low, high] = [0.02, 0.98].map(|share| at(mean(means).to_vec(), share));
        Self {
            stripe_power: powers.mean().unwrap_or_default(),
            noise_power: (at(changes.to_vec(), 0.5) / CHANGE_PER_SIGMA).powi(2),
            contrast: high - low.min(0.0),
        }
    }
}
