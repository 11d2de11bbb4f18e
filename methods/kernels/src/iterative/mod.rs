//! The projector pair and the solvers built on it.
