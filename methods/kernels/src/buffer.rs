//! Large arrays that are cheap to touch for the first time.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

pub(crate) const CACHE_LINE: usize = 64;

/// Zeroed values that start on a cache line, on huge pages where the system offers them.
#[derive(Debug)]
pub struct Buffer<T> {
    memory: Vec<u8>,
    start: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` zeros. Pages count towards the process's memory only once they are used.
    pub fn zeroed(len: usize) -> Self {
        Self::within(vec![0u8; len * size_of::<T>() + CACHE_LINE])
    }

    /// The same, or none if the system refuses so much memory.
    pub fn try_zeroed(len: usize) -> Option<Self> {
        let bytes = len.checked_mul(size_of::<T>())?.checked_add(CACHE_LINE)?;
        bytemuck::try_zeroed_vec(bytes).ok().map(Self::within)
    }

    fn within(mut memory: Vec<u8>) -> Self {
        let bytes = memory.len() - CACHE_LINE;
        let start = memory.as_ptr().align_offset(CACHE_LINE);
        memory.truncate(start + bytes);
        ask_for_huge_pages(&mut memory);
        Self { memory, start, element: PhantomData }
    }

    /// Its memory, and the byte at which the values start.
    pub fn into_bytes(self) -> (Vec<u8>, usize) {
        (self.memory, self.start)
    }

    /// The first `len` values, which hold whatever was there. Too short a buffer is freed first
    /// and made anew, so the two never count together.
    pub fn at_least(&mut self, len: usize) -> &mut [T] {
        if self.len() < len {
            *self = Self::default();
            *self = Self::zeroed(len);
        }
        &mut self[..len]
    }
}

impl<T: Pod> Default for Buffer<T> {
    fn default() -> Self {
        Self::zeroed(0)
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory[self.start..])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory[self.start..])
    }
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages(memory: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = memory.as_ptr().align_offset(HUGE_PAGE).min(memory.len());
    let aligned = &mut memory[skipped..];
    let len = aligned.len() / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range is ours, and the advice changes no contents. A refusal only costs speed.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &mut [u8]) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_aligned_and_grows_only_when_too_short() {
        let mut buffer = Buffer::<f32>::zeroed(3 << 20);
        assert_eq!(buffer.as_ptr() as usize % CACHE_LINE, 0);
        buffer[0] = 1.0;
        assert_eq!(buffer.at_least(2), [1.0, 0.0]);
        assert_eq!(buffer.at_least(4 << 20).len(), 4 << 20);
    }
}
