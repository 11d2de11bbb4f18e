//! Statistics, rescaling and thresholding.

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![]
}
