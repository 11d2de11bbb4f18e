//! The projector pair and the solvers built on it.

mod algebraic;
mod lines;
mod projector;
mod regularised;
mod solver;
#[cfg(test)]
mod tests;

pub use lines::LANES;
pub use projector::{Geometry, Projector};
pub use regularised::{Admm, Fidelity};
pub use solver::{Algorithm, Problem, Solver, Subsets};
