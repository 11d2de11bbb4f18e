//! Phase retrieval.

pub(crate) mod ctf;
pub(crate) mod filter;
mod paganin;
pub(crate) mod retrieval;
#[cfg(test)]
mod tests;
mod tomopy;

use httomo_api::Declaration;

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<paganin::Paganin>(),
        Declaration::of::<paganin::SavuPaganin>(),
        Declaration::of::<paganin::CpuPaganin>(),
        Declaration::of::<tomopy::RetrievePhase>(),
    ]
}
