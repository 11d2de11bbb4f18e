//! Reading blocks of any type, in either pattern.

use std::ops::Range;

use httomo_api::device::{Device, Program};
use httomo_api::{DataType, Pattern, Place, Result};

/// The work-items in a group.
pub const THREADS: usize = 256;

/// Compiles `sources` after `values.cl`, for work-items that hold `values` at once.
pub fn program(device: &Device, sources: &[&str], values: usize) -> Result<Program> {
    let constants = [
        ("THREADS", THREADS),
        ("VALUES", values),
        ("UINT8", type_code(DataType::U8)),
        ("UINT16", type_code(DataType::U16)),
        ("FLOAT32", type_code(DataType::F32)),
    ];
    device.program(&[&[include_str!("values.cl")], sources].concat(), &constants)
}

/// A type as a kernel's argument.
pub fn type_code(dtype: DataType) -> usize {
    dtype as usize
}

/// A block as parts of projections.
pub struct Projections {
    /// The projections that it has part of.
    pub views: Range<usize>,
    /// The rows that it has of each.
    pub rows: Range<usize>,
    /// The length of a row.
    pub columns: usize,
    /// The values from one projection to the next.
    pub view_stride: usize,
    /// The values from one row to the next.
    pub row_stride: usize,
}

impl Projections {
    /// Those of a block in either pattern.
    pub fn of(place: &Place) -> Self {
        let ([views, rows, columns], slices) = (place.whole, place.slices.clone());
        match place.pattern {
            Pattern::Projection => {
                Self { views: slices, rows: 0..rows, columns, view_stride: rows * columns, row_stride: columns }
            }
            Pattern::Sinogram => {
                Self { views: 0..views, rows: slices, columns, view_stride: columns, row_stride: views * columns }
            }
        }
    }

    /// The pixels that it has of each projection.
    pub fn pixels(&self) -> usize {
        self.rows.len() * self.columns
    }
}
