//! Centre finders.

mod cross_check;
pub(crate) mod find_center;
pub(crate) mod finder;
mod half_acquisition;
mod metric;
mod phase_correlation;
#[cfg(test)]
mod tests;
mod vo;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<vo::FindCenterVo>(),
        Declaration::of::<vo::TomopyFindCenterVo>(),
        Declaration::of::<half_acquisition::FindCenter360>(),
        Declaration::of::<phase_correlation::FindCenterPc>(),
        Declaration::of::<metric::FindCenterMetricRecon>(),
    ]
}
