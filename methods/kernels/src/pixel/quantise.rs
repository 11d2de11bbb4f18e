//! Mapping a range of floats onto the integers of a type.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

/// Where integers go.
#[derive(Debug)]
pub enum Integers<'a> {
    /// 8 bits.
    U8(&'a mut [u8]),
    /// 16 bits.
    U16(&'a mut [u16]),
    /// 32 bits.
    U32(&'a mut [u32]),
}

/// `(value - low) * factor`, for values that have been clipped to `low..=high`.
#[derive(Debug, Clone, Copy)]
pub struct Ramp {
    /// The value that becomes 0.
    pub low: f32,
    /// The value that becomes `top`.
    pub high: f32,
    /// Integers for each unit of the values.
    pub factor: f32,
    /// The largest result.
    pub top: f32,
}

impl Ramp {
    /// From `low..=high` to `0..=top`.
    pub fn new([low, high]: [f64; 2], top: u32) -> Self {
        let factor = if high > low { (f64::from(top) / (high - low)).min(f32::MAX.into()) } else { 1.0 };
        Self { low: low as f32, high: high as f32, factor: factor as f32, top: top as f32 }
    }
}

/// Maps `low..=high` linearly onto all values of the output's type, rounding down. Values outside
/// are clipped, and NaN and infinity count as 0.
pub fn quantise(level: Level, limits: [f64; 2], input: &[f32], output: Integers<'_>) {
    let ramp = |top| Ramp::new(limits, top);
    // Adding 2^23 leaves a small whole number in the low bits. Unlike a saturating cast, it vectorises.
    let low_bits = |value: f32| (value.floor() + 8_388_608.0).to_bits();
    match output {
        Integers::U8(output) => convert(level, ramp(u8::MAX.into()), input, output, |value| low_bits(value) as u8),
        Integers::U16(output) => convert(level, ramp(u16::MAX.into()), input, output, |value| low_bits(value) as u16),
        Integers::U32(output) => convert(level, ramp(u32::MAX), input, output, |value| value as u32),
    }
}

fn convert<T: Send>(level: Level, ramp: Ramp, input: &[f32], output: &mut [T], cast: impl Fn(f32) -> T + Copy + Sync) {
    super::in_pieces(input, output, |input, output| {
        dispatch!(level, simd => convert_piece(simd, ramp, input, output, cast));
    });
}

#[simd]
fn convert_piece<S: Simd, T>(_: S, ramp: Ramp, input: &[f32], output: &mut [T], cast: impl Fn(f32) -> T) {
    for (output, &value) in output.iter_mut().zip(input) {
        let value = if value.is_finite() { value } else { 0.0 };
        let value = if value < ramp.high { value } else { ramp.high };
        let value = if value > ramp.low { value } else { ramp.low };
        let scaled = (value - ramp.low) * ramp.factor;
        *output = cast(if scaled < ramp.top { scaled } else { ramp.top });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::levels;

    #[test]
    fn truncates_clips_and_saturates() {
        let input = [-3.0, -1.0, f32::NAN, f32::INFINITY, 0.999, 3.0, 9.0].repeat(11);
        for level in levels() {
            let (mut bytes, mut shorts, mut words) = ([1; 77], [1; 77], [1; 77]);
            for output in [Integers::U8(&mut bytes), Integers::U16(&mut shorts), Integers::U32(&mut words)] {
                quantise(level, [-1.0, 3.0], &input, output);
            }
            assert_eq!(bytes[..], [0, 0, 63, 63, 127, 255, 255].repeat(11));
            assert_eq!(shorts[..], [0, 0, 16_383, 16_383, 32_751, 65_535, 65_535].repeat(11));
            assert_eq!([words[1], words[2], words[5]], [0, 1 << 30, u32::MAX]);
            quantise(level, [2.0, 2.0], &input, Integers::U8(&mut bytes));
            assert_eq!(bytes, [0; 77]);
        }
    }
}
