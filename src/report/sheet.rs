//! The contact sheet: every value's image, small and side by side.

use ndarray::{Array2, ArrayView2, s};

use super::label;
use super::preview::Picture;
use crate::output::to_grey;

const SHEET_SIDE: usize = 3072;
/// Room for a label under the smallest image.
const MIN_CELL: usize = 96;
const MAX_CELL: usize = 512;
const CAPTION: usize = 22;
const GAP: usize = 4;

/// A square grid of cells.
pub struct Sheet {
    columns: usize,
    /// The `[row, column]` shape of a cell, caption included.
    cell: [usize; 2],
    shrink: usize,
}

impl Sheet {
    /// For `count` images, none larger than `shape`.
    pub fn new(count: usize, shape: [usize; 2]) -> Self {
        let columns = (count as f64).sqrt().ceil() as usize;
        let shrink = shape[0].max(shape[1]).div_ceil((SHEET_SIDE / columns).clamp(MIN_CELL, MAX_CELL));
        Self { columns, cell: [shape[0].div_ceil(shrink) + CAPTION, shape[1].div_ceil(shrink).max(MIN_CELL)], shrink }
    }

    /// One image's cell, line by line.
    pub fn cell(&self, image: ArrayView2<'_, f32>, range: [f32; 2], caption: &str) -> Vec<u8> {
        let span = |index: usize, length: usize| index * self.shrink..length.min((index + 1) * self.shrink);
        let mean = |(row, column)| {
            image.slice(s![span(row, image.nrows()), span(column, image.ncols())]).mean().unwrap_or_default()
        };
        let small =
            Array2::from_shape_fn((image.nrows().div_ceil(self.shrink), image.ncols().div_ceil(self.shrink)), mean);
        let mut cell = Array2::zeros(self.cell);
        cell.slice_mut(s![..small.nrows(), ..small.ncols()]).assign(&to_grey::<u8>(small.view(), range));
        label::draw(cell.view_mut(), caption, 0, u8::MAX);
        cell.into_iter().collect()
    }

    /// A cell for the report, without its caption.
    pub fn picture(&self, cell: &[u8]) -> httomo_api::Result<Picture> {
        let shape = [self.cell[0] - CAPTION, self.cell[1]];
        Picture::new(Array2::from_shape_fn(shape, |(row, column)| cell[row * shape[1] + column]).view(), shape)
    }

    pub fn assemble(&self, cells: &[Vec<u8>]) -> Array2<u8> {
        let [height, width] = self.cell;
        let mut sheet = Array2::from_elem(
            (cells.len().div_ceil(self.columns) * (height + GAP) + GAP, self.columns * (width + GAP) + GAP),
            u8::MAX,
        );
        for (index, cell) in cells.iter().enumerate() {
            let (top, left) = (index / self.columns * (height + GAP) + GAP, index % self.columns * (width + GAP) + GAP);
            sheet
                .slice_mut(s![top..top + height, left..left + width])
                .iter_mut()
                .zip(cell)
                .for_each(|(pixel, &value)| *pixel = value);
        }
        sheet
    }
}
