//! Medians and sorting.
