//! Filtered back-projection by Fourier gridding.
