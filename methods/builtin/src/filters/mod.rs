//! Median and outlier filters.

mod cube;
mod median;
mod plane;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<cube::RemoveOutlier>(),
        Declaration::of::<cube::MedianFilter>(),
        Declaration::of::<cube::RemoveOutlier3d>(),
        Declaration::of::<cube::MedianFilter3d>(),
        Declaration::of::<plane::RemoveOutlier>(),
        Declaration::of::<plane::MedianFilter>(),
    ]
}
