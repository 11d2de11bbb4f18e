//! What all pages are made of: their frame, lists, pictures, and text and numbers as they show them.

use std::fmt::{self, Display, Formatter, Write};
use std::path::Path;

use super::preview::Picture;
use crate::base::error::{Error, FileResult, Result};
use crate::base::paths::{could_start_with, replace_with, temporary_beside};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// The page needs nothing from outside, so it may fetch nothing.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// It tells our pages from the user's.
const START: &str =
    r#"<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="generator" content="httomo-rs">"#;

/// A page that `is_live` loads itself again every few seconds, until the user touches it.
pub fn start(f: &mut Formatter<'_>, title: impl Display, is_live: bool) -> fmt::Result {
    let (title, class) = (Escaped(title), if is_live { r#" class="live""# } else { "" });
    writeln!(f, "{START}")?;
    writeln!(f, r#"<meta http-equiv="Content-Security-Policy" content="{POLICY}">"#)?;
    writeln!(f, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
    writeln!(f, "<title>{title}</title><style>{STYLE}</style><main{class}><h1>{title}</h1>")
}

pub fn end(f: &mut Formatter<'_>) -> fmt::Result {
    writeln!(f, "</main><script>{SCRIPT}</script></html>")
}

/// Refuses to replace anything but a page of ours.
pub fn check_page_is_free(path: &Path) -> Result<()> {
    match path.symlink_metadata().is_err() || could_start_with(path, START) {
        true => Ok(()),
        false => Err(Error::new(format!("cannot write {}: it is there already, and is not ours", path.display()))),
    }
}

/// Writes a page that lies outside any run folder.
pub fn write_page(path: &Path, page: impl Display) -> Result<()> {
    use std::io::Write;
    check_page_is_free(path)?;
    let write = || {
        let mut file = std::io::BufWriter::new(temporary_beside(path)?);
        write!(file, "{page}")?;
        replace_with(file.into_inner()?, path)
    };
    write().cannot("write", path)
}

pub fn list(f: &mut Formatter<'_>, class: &str, items: impl IntoIterator<Item = impl Display>) -> fmt::Result {
    writeln!(f, r#"<ul class="{class}">"#)?;
    items.into_iter().try_for_each(|item| writeln!(f, "<li>{}</li>", Escaped(item)))?;
    writeln!(f, "</ul>")
}

/// The page's script shows it on the grey scale `window`, and lets the user change that.
pub fn figure(f: &mut Formatter<'_>, picture: &Picture, window: [f32; 2], caption: impl Display) -> fmt::Result {
    let ([height, width], jpeg, caption) = (picture.shape, Escaped(&picture.jpeg), Escaped(caption));
    let ([black, white], [low, high]) = (picture.greys, window);
    write!(f, r#"<figure><img style="aspect-ratio: {width} / {height}" src="data:image/jpeg;base64,{jpeg}" "#)?;
    write!(f, r#"data-size="{width} {height}" data-greys="{black:e} {white:e}" data-window="{low:e} {high:e}" "#)?;
    let [black, white] = picture.greys.map(|value| short(value.into(), 3));
    writeln!(
        f,
        r#"alt="{caption}"><figcaption>{caption}. <span>Black is {black}, and white {white}.</span></figcaption></figure>"#
    )
}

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
