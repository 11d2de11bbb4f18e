//! Iterative reconstruction.

mod algebraic;
pub(crate) mod plan;
mod regularised;
#[cfg(test)]
mod tests;
pub(crate) mod tomopy;

use httomo_api::Declaration;

pub(crate) use self::algebraic::ONES;

const MODULES: &[&str] = &["httomolibgpu.recon.algorithm"];
/// More iterations than anyone can wait for.
pub(crate) const MOST_ITERATIONS: usize = 1_000_000;

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<algebraic::Sirt>(),
        Declaration::of::<algebraic::Cgls>(),
        Declaration::of::<regularised::Fista>(),
        Declaration::of::<regularised::Admm>(),
        Declaration::of::<regularised::Osem>(),
    ]
}
