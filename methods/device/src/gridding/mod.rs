//! Fourier back-projection.
