//! No text may make the pipeline parser panic or hang. The seeds are those of `pipelines/`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    httomo_rs::count_problems(bytes);
});
