//! Removing stripes from sinograms.
