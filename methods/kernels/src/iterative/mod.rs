//! Iterative reconstruction.
//!
//! A [`Problem`] says what to solve. A [`Solver`] holds the algorithms, each written once, in terms of the operations
//! of a [`Backend`]. [`Cpu`] is the back end of this crate, and projects through the [`Projector`] trait.

mod algebraic;
mod backend;
mod cpu;
mod elementwise;
mod line_projector;
mod lines;
mod passes;
mod preconditioned;
mod problem;
mod projector;
pub mod quality;
mod regularised;
mod solver;
mod staging;
mod taps;
#[cfg(test)]
mod tests;

pub use backend::{Backend, Rule, Stack, Sum, ViewSet};
pub use cpu::Cpu;
pub use line_projector::LEAST_SLANT;
pub use passes::{GROUP, GROUP_HALO, Pass};
pub use problem::{Algorithm, Crop, FilterDesign, Problem, Projection, Stage, Start, Subsets};
pub use projector::{Geometry, Projector, Weights};
pub use regularised::{Admm, Fidelity};
pub use solver::Solver;
