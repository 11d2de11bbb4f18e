//! No file may make a reader of images panic, hang or run out of memory.

#![no_main]

use std::io::Write;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    httomo_rs::fuzz::images(file.path());
});
