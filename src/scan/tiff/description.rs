//! How many images a page's `ImageDescription` declares.

use serde::Deserialize;
use tiff::tags::Tag;

use super::Pages;

/// What is read of a description. Those of ImageJ start with the count, and those of tifffile are short.
const LONGEST: u64 = 64 << 10;

/// A series of images, with their number.
pub enum Series {
    /// ImageJ describes only the first of a stack that is too large for TIFF's offsets.
    OfImageJ(usize),
    /// tifffile's, with `truncate=True`.
    OnOnePage(usize),
    /// tifffile's, with a page for each image.
    OnPages(usize),
}

#[derive(Deserialize)]
struct Shaped {
    shape: Vec<usize>,
    #[serde(default)]
    truncated: bool,
}

impl Series {
    /// The one that starts on the current page, whose image has `pixels`.
    pub fn declared(pages: &mut Pages, pixels: usize) -> Option<Self> {
        // It is taken as bytes, since ImageJ writes units such as µm in Latin-1.
        let mut tags = pages.image_ifd();
        let mut bytes = vec![0; tags.find_entry(Tag::ImageDescription)?.count().min(LONGEST) as usize];
        tags.find_tag_bytes(Tag::ImageDescription, &mut bytes, 0).ok()?;
        let description = bytes.split(|&byte| byte == 0).next()?;
        if let Ok(Shaped { shape, truncated }) = serde_json::from_slice(description) {
            let count = shape.into_iter().fold(1, usize::saturating_mul) / pixels;
            return Some(if truncated { Self::OnOnePage(count) } else { Self::OnPages(count) });
        }
        let count = description.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"images="))?;
        str::from_utf8(count).ok()?.trim().parse().ok().map(Self::OfImageJ)
    }
}
