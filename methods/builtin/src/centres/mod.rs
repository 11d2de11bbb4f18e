//! Centre finders.

pub(crate) mod finder;
mod vo;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![Declaration::of::<vo::FindCenterVo>(), Declaration::of::<vo::TomopyFindCenterVo>()]
}
