//! The fuzzer's ways to the decoders and parsers of scans. Each says whether its input was taken.

use std::path::Path;

use httomo_api::Pattern;

use super::codec::{Filter, decode};
use super::layout::{AngleList, Log};
use super::stack::{Lines, Number, Selection, Stack, Target};
use super::tiff::Tiff;

/// The most frames, rows and columns that are read of a TIFF file.
const CORNER: [usize; 3] = [3, 40, 40];

/// A stored chunk of `bytes`, under the HDF5 filter with this number and these settings.
pub fn chunk(id: i32, settings: &[u32], stored: &[u8], bytes: usize) -> bool {
    let filter = Filter { id, name: String::new(), values: settings.to_vec() };
    decode(&[filter], 0, [stored.len(), bytes], &mut [stored.to_vec(), Vec::new(), Vec::new()]).is_ok()
}

/// A TIFF file.
pub fn tiff(path: &Path) -> bool {
    let Ok(tiff) = Tiff::new(path) else { return false };
    let [frames, rows, columns] = [0, 1, 2].map(|axis| tiff.form().shape[axis].min(CORNER[axis]));
    let selection = Selection::new(&Vec::from_iter(0..frames), 0..rows, 0..columns, Pattern::Projection);
    let mut values = vec![0u8; frames * rows * columns * size_of::<f32>()];
    let lines = Lines::new([&mut values[..]], columns * size_of::<f32>());
    tiff.read(&selection, &Target { lines, number: Number::F32, scratch: &Default::default() }).is_ok()
}

/// A text file of angles.
pub fn angles(bytes: &[u8]) -> bool {
    AngleList::parse(String::new(), bytes).is_ok()
}

/// A log beside TIFF files.
pub fn log(bytes: &[u8]) -> bool {
    Log::parse(bytes).is_ok()
}
