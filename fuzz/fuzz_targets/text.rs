//! No bytes may make the readers of angle lists, logs and distortion coefficients panic or hang.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    httomo_rs::fuzz::angles(bytes);
    httomo_rs::fuzz::log(bytes);
    httomo_builtin::Coefficients::parse(bytes).ok();
});
