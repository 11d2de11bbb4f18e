//! The fuzzer's ways to the decoders and parsers of scans. Each says whether its input was taken.

use std::path::Path;

use super::codec::{Filter, decode};
use super::images::Format;
use super::layout::{AngleList, Log};

/// The most frames, rows and columns that are read of a file of images.
const CORNER: [usize; 3] = [3, 40, 40];

/// A stored chunk of `bytes`, under the HDF5 filter with this number and these settings.
pub fn chunk(id: i32, settings: &[u32], stored: &[u8], bytes: usize) -> bool {
    let filter = Filter { id, name: String::new(), values: settings.to_vec() };
    decode(&[filter], 0, [stored.len(), bytes], &mut [stored.to_vec(), Vec::new(), Vec::new()]).is_ok()
}

/// A file of images, in each of their formats.
pub fn images(path: &Path) -> bool {
    let read = |format: Format| {
        let stack = format.open(path)?;
        let [frames, rows, columns] = [0, 1, 2].map(|axis| stack.form().shape[axis].min(CORNER[axis]));
        stack.read_rows(&Vec::from_iter(0..frames), &Vec::from_iter(0..rows), 0..columns)
    };
    Format::ALL.map(read).iter().any(Result::is_ok)
}

/// A text file of angles.
pub fn angles(bytes: &[u8]) -> bool {
    AngleList::parse(String::new(), bytes).is_ok()
}

/// A log beside TIFF files.
pub fn log(bytes: &[u8]) -> bool {
    Log::parse(bytes).is_ok()
}
