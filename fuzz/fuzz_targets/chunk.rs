//! No stored chunk may make the decoders of HDF5's filters panic or hang.
//!
//! An input is the filter's number and the decoded size in 16 bits each, five settings in 32 bits each, all
//! little-endian, and then the chunk. The seeds are the chunks of `src/scan/tests/chunks.txt` in that form.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((header, stored)) = input.split_first_chunk::<24>() else { return };
    let [id, bytes] = [0, 2].map(|start| u16::from_le_bytes([header[start], header[start + 1]]));
    let settings: Vec<u32> = header[4..].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    httomo_rs::fuzz::chunk(id.into(), &settings, stored, bytes.into());
});
