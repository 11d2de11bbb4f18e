//! Text and numbers as a page shows them.

use std::fmt::{self, Display, Write};

/// Text that stays text, in an element or in a quoted attribute.
pub struct Escaped<T>(pub T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|letter| match letter {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(letter)),
            letter => f.write_char(letter),
        })
    }
}

/// A number to at most `digits` significant ones.
pub fn short(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_numbers_are_shown_plainly() {
        assert_eq!(Escaped("<a b='&\"'>µ").to_string(), "&#60;a b=&#39;&#38;&#34;&#39;&#62;µ");
        assert_eq!(
            [0.012_345, -0.0, 65_535.0, 1.26e-7].map(|value| short(value, 2)),
            ["0.012", "0", "66000", "1.3e-7"]
        );
    }
}
