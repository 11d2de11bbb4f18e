//! The fuzzer's way to the decoders.

use super::{Filter, decode};

/// Whether `stored` decodes to a chunk of `bytes` under the HDF5 filter with this number and these settings.
#[doc(hidden)]
pub fn chunk_decodes(id: i32, settings: &[u32], stored: &[u8], bytes: usize) -> bool {
    let filter = Filter { id, name: String::new(), values: settings.to_vec() };
    decode(&[filter], 0, [stored.len(), bytes], &mut [stored.to_vec(), Vec::new(), Vec::new()]).is_ok()
}
