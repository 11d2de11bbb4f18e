//! Counting the values that a step should not give.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

/// How many of fewer than 2³² values are NaN or infinite, and how many equal one of `marked`.
pub fn census(level: Level, values: &[f32], marked: [f32; 2]) -> [usize; 2] {
    dispatch!(level, simd => count(simd, values, marked)).map(|count| count as usize)
}

#[simd]
fn count<S: Simd>(_: S, values: &[f32], [first, second]: [f32; 2]) -> [u32; 2] {
    let (mut not_finite, mut marked) = (0, 0);
    for &value in values {
        not_finite += u32::from(!value.is_finite());
        marked += u32::from((value == first) | (value == second));
    }
    [not_finite, marked]
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_both_kinds() {
        let values = [0.0, -0.0, f32::NAN, f32::NEG_INFINITY, 1.0, 2.0, f32::MAX].repeat(13);
        for level in crate::simd::levels() {
            assert_eq!(super::census(level, &values, [0.0, 2.0]), [26, 39]);
            assert_eq!(super::census(level, &values, [f32::NAN; 2]), [26, 0]);
        }
    }
}
