//! How a dataset was created: its shape, its storage and its fill value.

use std::path::PathBuf;

use hdf5::dataset::Layout;
use hdf5::plist::DatasetCreate;
use hdf5::sync::sync;
use hdf5::{Dataset, Datatype, h5check};
use hdf5_sys::{h5d, h5p};

use super::chunks::filters;
use super::file_name;
use super::mappings::{Mapping, mappings, virtual_space};
use crate::scan::codec::Filter;

/// What HDF5 says of a dataset without reading its values or opening another file.
pub struct Creation {
    /// For a virtual dataset that grows with its sources, the shape when it was last written.
    pub shape: Vec<usize>,
    /// Whether it has no values at all, although its shape is that of a scalar.
    pub is_null: bool,
    /// Whether an axis other than the first can grow without limit.
    pub has_unlimited_frames: bool,
    /// The bytes of a stored value.
    pub value_bytes: usize,
    pub layout: Layout,
    /// The shape of an HDF5 chunk.
    pub chunk: Option<Vec<usize>>,
    /// In the order in which they were applied.
    pub filters: Vec<Filter>,
    /// Whether HDF5 chunks at the edges skip the filters.
    pub has_plain_edges: bool,
    /// The number that stands where nothing was written.
    pub fill: f64,
    /// The stretches of other files that hold its values, one after another.
    pub external: Vec<Stretch>,
    /// The sources of a virtual dataset.
    pub mappings: Vec<Mapping>,
}

/// Bytes of a file of external storage.
pub struct Stretch {
    pub name: PathBuf,
    pub offset: u64,
    /// `u64::MAX` if it goes on to the end of the file.
    pub size: u64,
}

/// Describes a dataset.
pub fn creation(dataset: &Dataset) -> hdf5::Result<Creation> {
    let list = dataset.dcpl()?;
    let layout = list.get_layout()?;
    let mappings = if layout == Layout::Virtual { mappings(&list)? } else { Vec::new() };
    // HDF5 would open the sources of a virtual dataset to tell its shape. Each mapping has a copy of it.
    let space = if mappings.is_empty() { dataset.space()? } else { virtual_space(&list, 0)? };
    let (shape, most, chunk) = (space.shape(), space.maxdims(), list.chunk());
    if shape.iter().zip(&most).any(|(&len, most)| most.is_some_and(|most| len > most))
        || chunk.as_ref().is_some_and(|chunk| chunk.len() != shape.len() || chunk.contains(&0))
    {
        return Err(format!("its shape {shape:?} does not fit its storage, so the file is damaged").into());
    }
    Ok(Creation {
        shape,
        is_null: space.is_null(),
        has_unlimited_frames: most.iter().skip(1).any(Option::is_none),
        value_bytes: dataset.dtype()?.size(),
        layout,
        filters: filters(&list)?,
        has_plain_edges: chunk.is_some() && list.chunk_opts().is_some_and(|options| !options.is_empty()),
        chunk,
        fill: fill(&list)?,
        external: external(&list)?,
        mappings,
    })
}

/// Zero unless the writer has chosen another number.
fn fill(list: &DatasetCreate) -> hdf5::Result<f64> {
    let (double, mut value, mut status) = (Datatype::from_type::<f64>()?, 0f64, h5d::H5D_FILL_VALUE_UNDEFINED);
    // SAFETY: the ids are live, and the value has the type that HDF5 is told.
    let is_chosen = sync(|| unsafe {
        h5p::H5Pfill_value_defined(list.id(), &mut status) >= 0
            && status == h5d::H5D_FILL_VALUE_USER_DEFINED
            && h5p::H5Pget_fill_value(list.id(), double.id(), (&raw mut value).cast()) >= 0
    });
    Ok(if is_chosen { value } else { 0.0 })
}

fn external(list: &DatasetCreate) -> hdf5::Result<Vec<Stretch>> {
    // SAFETY: the id is live, and the name has the room that HDF5 is told.
    sync(|| unsafe {
        let stretch = |index| {
            let (mut name, mut offset, mut size) = ([0u8; 4096], 0, 0);
            let text = name.as_mut_ptr().cast();
            h5check(h5p::H5Pget_external(list.id(), index, name.len() - 1, text, &mut offset, &mut size))?;
            Ok(Stretch { name: file_name(&name), offset: offset as u64, size })
        };
        (0..h5check(h5p::H5Pget_external_count(list.id()))? as u32).map(stretch).collect()
    })
}
