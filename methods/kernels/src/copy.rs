//! Copying from or to memory that is in no cache.

use crate::buffer::CACHE_LINE;
use crate::simd::prefetch;

/// How far ahead to ask for memory in an array that is gone through in order.
pub const AHEAD: usize = 2 << 10;

/// Copies to a `to` of the same length, and asks for the memory that lies `ahead` bytes further on in
/// each. The processor's own guesses stop at every page.
pub fn copy_and_prefetch(from: &[u8], to: &mut [u8], ahead: [usize; 2]) {
    let ((from, last_from), (to, last_to)) = (from.as_chunks::<CACHE_LINE>(), to.as_chunks_mut::<CACHE_LINE>());
    for (from, to) in from.iter().zip(to) {
        prefetch(from.as_ptr().wrapping_add(ahead[0]));
        prefetch(to.as_ptr().wrapping_add(ahead[1]));
        *to = *from;
    }
    last_to.copy_from_slice(last_from);
}
