//! A result file of our own as the store of the next section.

use std::path::Path;
use std::sync::Arc;

use httomo_api::{Memory, Result};

use super::hdf::{Files, Frames};
use super::projections::Projections;
use super::stack::plain::STAGING;
use super::stack::{Crop, Stack};
use super::{Access, Source};

/// Reads `/data` of an uncompressed result, in the type of the block that it is given.
pub fn open_result(path: &Path) -> Result<Box<dyn Source>> {
    let stack = Frames::in_place(&Files::default().root(path)?.require("/data")?)?;
    let [frames, rows, columns] = stack.form().shape;
    let crop = Crop { rows: 0..rows, columns: 0..columns };
    Ok(Box::new(Projections::new(Arc::new(stack), (0..frames).collect(), crop)))
}

/// What reading a result costs in either pattern, for slices of up to 16384 lines.
pub fn result_access() -> Access {
    Access {
        efficient: true,
        is_lent: false,
        granule: 1,
        memory: Memory { fixed: 2 << 20, per_thread: STAGING, per_slice: 384 << 10 },
    }
}
