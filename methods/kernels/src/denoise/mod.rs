//! Total variation denoising.
