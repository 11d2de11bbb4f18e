//! The contact sheet: every value's image, small and side by side.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use ndarray::{Array2, ArrayView2, s};

use super::cells::middle;
use super::label;
use super::preview::Picture;
use super::spool::Spooled;
use crate::base::error::{FileResult, Result};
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
    /// The most that a row of cells takes, with the copies of one cell.
    pub const BYTES: usize = (SHEET_SIDE + 2 * MAX_CELL) * (MAX_CELL + CAPTION + GAP);

    /// For `count` images, none larger than `shape`.
    pub fn new(count: usize, shape: [usize; 2]) -> Self {
        let columns = (count as f64).sqrt().ceil() as usize;
        let shrink = shape[0].max(shape[1]).div_ceil((SHEET_SIDE / columns).clamp(MIN_CELL, MAX_CELL));
        Self { columns, cell: [shape[0].div_ceil(shrink) + CAPTION, shape[1].div_ceil(shrink).max(MIN_CELL)], shrink }
    }

    fn shrunk(&self, image: ArrayView2<'_, f32>) -> Array2<f32> {
        let span = |index: usize, length: usize| index * self.shrink..length.min((index + 1) * self.shrink);
        let mean = |(row, column)| {
            image.slice(s![span(row, image.nrows()), span(column, image.ncols())]).mean().unwrap_or_default()
        };
        Array2::from_shape_fn((image.nrows().div_ceil(self.shrink), image.ncols().div_ceil(self.shrink)), mean)
    }

    /// One image's cell, line by line.
    pub fn cell(&self, image: ArrayView2<'_, f32>, range: [f32; 2], caption: &str) -> Vec<u8> {
        let (small, mut cell) = (self.shrunk(image), Array2::zeros(self.cell));
        cell.slice_mut(s![..small.nrows(), ..small.ncols()]).assign(&to_grey::<u8>(small.view(), range));
        label::draw(cell.view_mut(), caption, 0, u8::MAX);
        cell.into_iter().collect()
    }

    /// For the report: the image as small as a cell and, if that is smaller, as much of its middle in full resolution.
    pub fn pictures(&self, image: ArrayView2<'_, f32>, greys: [f32; 2]) -> httomo_api::Result<Vec<Picture>> {
        let small = self.shrunk(image);
        let detail = image.slice(s![middle(image.nrows(), small.nrows()), middle(image.ncols(), small.ncols())]);
        let detail = (self.shrink > 1).then(|| Picture::new(detail, greys, detail.dim().into()));
        [Picture::new(small.view(), greys, image.dim().into())].into_iter().chain(detail).collect()
    }

    /// Writes and syncs a PNG file, one row of `cells` at a time.
    pub fn write(&self, path: &Path, cells: &[Spooled]) -> Result<()> {
        let [height, width] = self.cell.map(|length| length + GAP);
        let (sheet_height, sheet_width) =
            (cells.len().div_ceil(self.columns) * height + GAP, self.columns * width + GAP);
        let mut file = BufWriter::new(File::create(path).cannot("write", path)?);
        let mut encoder = png::Encoder::new(&mut file, sheet_width as u32, sheet_height as u32);
        encoder.set_compression(png::Compression::Fast);
        let mut png = encoder.write_header().cannot("write", path)?;
        let mut lines = png.stream_writer().cannot("write", path)?;
        lines.write_all(&vec![u8::MAX; GAP * sheet_width]).cannot("write", path)?;
        for row in cells.chunks(self.columns) {
            let mut band = vec![u8::MAX; height * sheet_width];
            for (index, cell) in row.iter().enumerate() {
                for (line, values) in band.chunks_mut(sheet_width).zip(cell.to_vec()?.chunks(self.cell[1])) {
                    line[index * width + GAP..][..values.len()].copy_from_slice(values);
                }
            }
            lines.write_all(&band).cannot("write", path)?;
        }
        lines.finish().cannot("write", path)?;
        png.finish().cannot("write", path)?;
        file.into_inner().cannot("write", path)?.sync_all().cannot("write", path)
    }
}
