//! A short text on an image, such as a swept value.

use font8x8::UnicodeFonts;
use ndarray::{ArrayViewMut2, s};
use serde_json::Value;

const GLYPH: usize = 8;
/// A label's pixels grow by one for each this many of the image's width.
const WIDTH_PER_SCALE: usize = 256;

pub fn value_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Writes in the bottom left corner, and in the right one too if both fit.
pub fn draw<T: Copy>(mut image: ArrayViewMut2<'_, T>, text: &str, background: T, foreground: T) {
    let glyphs: Vec<[u8; GLYPH]> =
        text.chars().map(|letter| font8x8::BASIC_FONTS.get(letter).unwrap_or([0xff; GLYPH])).collect();
    let (rows, columns) = image.dim();
    let (plain_height, plain_width) = (GLYPH + 2, glyphs.len() * GLYPH + 2);
    let scale = (columns / WIDTH_PER_SCALE).min(columns / plain_width).min(rows / plain_height).max(1);
    let (height, width) = ((plain_height * scale).min(rows), (plain_width * scale).min(columns));
    let is_letter = |row: usize, column: usize| {
        let (row, column) = ((row / scale).checked_sub(1)?, (column / scale).checked_sub(1)?);
        Some(glyphs.get(column / GLYPH)?.get(row)? >> (column % GLYPH) & 1 == 1)
    };
    for left in [Some(0), (2 * width <= columns).then(|| columns - width)].into_iter().flatten() {
        for ((row, column), pixel) in image.slice_mut(s![rows - height.., left..left + width]).indexed_iter_mut() {
            *pixel = if is_letter(row, column) == Some(true) { foreground } else { background };
        }
    }
}
