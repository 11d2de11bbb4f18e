//! Fourier filters of whole images, for phase retrieval.
