//! Flat-field correction and other value-by-value steps.

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![]
}
