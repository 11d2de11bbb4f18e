//! The projector pair and the solvers built on it.

mod algebraic;
mod lines;
mod projector;
pub mod quality;
mod regularised;
mod solver;
mod staging;
mod taps;
#[cfg(test)]
mod tests;

pub use lines::LANES;
pub use projector::{Geometry, Projector, Weights};
pub use regularised::{Admm, Fidelity};
pub use solver::{Algorithm, Problem, Solver, Subsets};
