//! Reading a struct that an older or a newer program has filled in.

use std::mem::{MaybeUninit, offset_of};

use super::{Call, RawBlock, RawMethod, RawPlugin, RawScan};

/// A struct that starts with its size, and may gain fields at its end.
///
/// # Safety
/// It is `repr(C)`, its first field is a `usize`, and all zeros is a valid value of each field after
/// the first `FIRST_SIZE` bytes.
pub unsafe trait Growing: Sized {
    /// Its size when this version of the ABI came out.
    const FIRST_SIZE: usize;

    /// Copies the fields that both sides know, and sets the others to zero. Gives nothing if the
    /// pointer is null or the size is too small for any release.
    ///
    /// # Safety
    /// `pointer` is null, or holds such a struct of the size that it states.
    unsafe fn read(pointer: *const Self) -> Option<Self> {
        // SAFETY: the size comes first.
        let size = *unsafe { pointer.cast::<usize>().as_ref() }?;
        if size < Self::FIRST_SIZE {
            return None;
        }
        let mut copy = MaybeUninit::<Self>::zeroed();
        // SAFETY: both have this many bytes, which cover every field that may not be zero.
        unsafe {
            copy.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(pointer.cast(), size.min(size_of::<Self>()));
            Some(copy.assume_init())
        }
    }
}

/// Implements [`Growing`], given the last field that the struct had at first, and that field's type.
macro_rules! growing {
    ($name:ty, $last:ident: $type:ty) => {
        // SAFETY: these structs start with their sizes, and later fields follow the rule in the module above.
        unsafe impl Growing for $name {
            const FIRST_SIZE: usize = offset_of!($name, $last) + size_of::<$type>();
        }
    };
}

growing!(RawScan, scale: [f64; 2]);
growing!(RawBlock, columns: usize);
growing!(Call, parallel: fn());
growing!(RawMethod, release: fn());
growing!(RawPlugin, method_count: usize);
