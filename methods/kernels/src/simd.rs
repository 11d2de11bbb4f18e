//! Choosing the instruction set at run time, and steps that several kernels share.

pub use fearless_simd::Level;
use fearless_simd::{Simd, SimdBase};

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

/// Starts to fetch a cache line, for accesses that the processor cannot foresee. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Transposes the first 4, 8 or 16 vectors: as many as they have lanes.
#[inline(always)]
pub(crate) fn transpose<S: Simd, V: SimdBase<S>>(square: [V; 16]) -> [V; 16] {
    let mut square = shuffle(shuffle(square));
    if V::LEN >= 8 {
        square = shuffle(square);
    }
    if V::LEN >= 16 {
        square = shuffle(square);
    }
    square
}

#[inline(always)]
fn shuffle<S: Simd, V: SimdBase<S>>(square: [V; 16]) -> [V; 16] {
    let half = V::LEN / 2;
    let mut shuffled = square;
    for index in 0..half {
        (shuffled[2 * index], shuffled[2 * index + 1]) = square[index].interleave(square[index + half]);
    }
    shuffled
}
