//! A natural logarithm that vectorises.

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

/// Writes `-ln` of each value, to within about one unit in the last place. Zero gives infinity
/// and a negative value NaN.
pub fn minus_log(level: Level, input: &[f32], output: &mut [f32]) {
    super::in_pieces(input, output, |input, output| dispatch!(level, simd => minus_log_piece(simd, input, output)));
}

#[simd]
fn minus_log_piece<S: Simd>(_: S, input: &[f32], output: &mut [f32]) {
    for (output, &value) in output.iter_mut().zip(input) {
        *output = -ln(value);
    }
}

/// The natural logarithm, without branches or calls, for use inside vectorised loops.
#[inline(always)]
pub(crate) fn ln(value: f32) -> f32 {
    const MANTISSA_BITS: i32 = f32::MANTISSA_DIGITS as i32 - 1;
    // ln 2 in two parts, of which the first is short enough for exact products with an exponent.
    const LN_2_HEAD: f32 = 355.0 / 512.0;
    const LN_2_TAIL: f32 = (std::f64::consts::LN_2 - LN_2_HEAD as f64) as f32;

    let subnormal = value < f32::MIN_POSITIVE;
    let bits = (value * if subnormal { (1 << MANTISSA_BITS) as f32 } else { 1.0 }).to_bits() as i32;
    // value = 2^exponent (1 + f), with 1 + f between 1/√2 and √2.
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let f = f32::from_bits(bits.wrapping_sub(exponent << MANTISSA_BITS) as u32) - 1.0;
    let exponent = exponent.wrapping_sub(if subnormal { MANTISSA_BITS } else { 0 }) as f32;
    // ln(1 + f) = 2 atanh(s), and 2s = f - s f.
    let s = f / (2.0 + f);
    let z = s * s;
    let series = z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    let finite = exponent * LN_2_HEAD + (f - (s * (f - series) - exponent * LN_2_TAIL));

    let positive = if value < f32::INFINITY { finite } else { value };
    let other = if value == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if value > 0.0 { positive } else { other }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::levels;

    #[test]
    fn is_accurate_and_the_same_in_every_lane() {
        let near_one = (0..4001).map(|step| 0.5 + step as f32 / 2000.0);
        let input: Vec<f32> =
            (1..f32::INFINITY.to_bits()).step_by(40_009).map(f32::from_bits).chain(near_one).collect();
        for level in levels() {
            let mut output = vec![0.0; input.len()];
            minus_log(level, &input, &mut output);
            for (&value, &got) in input.iter().zip(&output) {
                let exact = -f64::from(value).ln();
                assert!((f64::from(got) - exact).abs() <= 1.5e-7 * exact.abs(), "{value} gave {got}");
                assert_eq!(got.to_bits(), (-ln(value)).to_bits());
            }
        }
    }

    #[test]
    fn keeps_the_special_values() {
        assert_eq!([0.0, -0.0, f32::INFINITY].map(ln), [f32::NEG_INFINITY, f32::NEG_INFINITY, f32::INFINITY]);
        assert!([-1.0, -1e-44, f32::NEG_INFINITY, f32::NAN].map(ln).iter().all(|value| value.is_nan()));
    }
}
