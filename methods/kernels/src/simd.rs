//! Choosing the instruction set at run time.

pub use fearless_simd::Level;

/// Every level that this machine runs, best first, so that tests can try them all.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let found =
        [best.as_avx512().map(Level::Avx512), best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let found = [Some(best)];
    found.into_iter().flatten().chain([Level::baseline()]).collect()
}
