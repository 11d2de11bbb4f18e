//! Steps that move or merge pixels.

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![]
}
