//! Reading one stretch of a file into several buffers.

use std::fs::File;
use std::io::{ErrorKind, IoSliceMut, Result};

/// Fills all `buffers` in turn with the bytes from `offset` on.
pub fn read_exact_at(file: &File, mut offset: u64, mut buffers: &mut [IoSliceMut<'_>]) -> Result<()> {
    IoSliceMut::advance_slices(&mut buffers, 0);
    while !buffers.is_empty() {
        let count = rustix::io::retry_on_intr(|| rustix::io::preadv(file, buffers, offset))?;
        if count == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        offset += count as u64;
        IoSliceMut::advance_slices(&mut buffers, count);
    }
    Ok(())
}
