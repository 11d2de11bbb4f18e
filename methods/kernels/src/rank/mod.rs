//! Sorts and medians.
