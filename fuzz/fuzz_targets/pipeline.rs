//! No text may make the pipeline parser panic or hang:
//! `cargo fuzz run --sanitizer none pipeline fuzz/corpus/pipeline pipelines`

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    httomo_rs::count_problems(bytes);
});
