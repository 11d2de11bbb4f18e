//! HDF5 chunks as they are stored. An origin has a coordinate for each axis.

use std::ffi::c_uint;
use std::ptr::null_mut;

use hdf5::plist::DatasetCreate;
use hdf5::sync::sync;
use hdf5::{Dataset, Dataspace, Datatype, h5check};
use hdf5_sys::h5::{herr_t, hsize_t};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5s::{H5S_SELECT_SET, H5Sselect_hyperslab};
use hdf5_sys::{h5d, h5p, h5z};

use super::decode;
use crate::scan::codec::Filter;

unsafe extern "C" {
    fn H5Dget_chunk_storage_size(dataset: hid_t, origin: *const hsize_t, size: *mut hsize_t) -> herr_t;
}

/// No dataset has more axes.
type Coordinates = [hsize_t; 32];

fn padded(origin: &[u64]) -> Coordinates {
    std::array::from_fn(|axis| origin.get(axis).copied().unwrap_or(0))
}

/// The filters of a dataset, in the order in which they were applied.
pub fn filters(list: &DatasetCreate) -> hdf5::Result<Vec<Filter>> {
    // SAFETY: the id is live, and each buffer is as long as HDF5 is told.
    sync(|| unsafe {
        let filter = |index| {
            let (mut values, mut name, mut flags) = (vec![0; 32], [0u8; 128], 0);
            let (mut count, settings, text) = (values.len(), values.as_mut_ptr(), name.as_mut_ptr().cast());
            let id = h5p::H5Pget_filter2(list.id(), index, &mut flags, &mut count, settings, 127, text, null_mut());
            values.truncate(count);
            Ok(Filter { id: h5check(id)?, name: decode(&name), values })
        };
        (0..h5check(h5p::H5Pget_nfilters(list.id()))? as c_uint).map(filter).collect()
    })
}

/// Whether HDF5 has a filter, or finds a plugin for it.
pub fn has_filter(filter: &Filter) -> bool {
    // SAFETY: any number may be asked for.
    sync(|| unsafe { h5z::H5Zfilter_avail(filter.id) > 0 })
}

/// The stored size of a chunk, or 0 if it was never written.
pub fn chunk_size(dataset: &Dataset, origin: &[u64]) -> usize {
    let (origin, mut size) = (padded(origin), 0);
    // SAFETY: the id is live, and there is a coordinate for each axis.
    let status = sync(|| unsafe { H5Dget_chunk_storage_size(dataset.id(), origin.as_ptr(), &mut size) });
    if status < 0 { 0 } else { size as usize }
}

/// Where a chunk lies in its file.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// Its first byte.
    pub offset: u64,
    /// Its stored size, or 0 if it was never written.
    pub size: u64,
    /// A set bit for each filter that was skipped.
    pub skipped: u32,
}

/// Finds a chunk. Before HDF5 1.14 this walks the whole index.
pub fn chunk_extent(dataset: &Dataset, origin: &[u64]) -> hdf5::Result<Extent> {
    let (origin, mut extent) = (padded(origin), Extent::default());
    let Extent { offset, size, skipped } = &mut extent;
    // SAFETY: the id is live, and there is a coordinate for each axis.
    sync(|| h5check(unsafe { h5d::H5Dget_chunk_info_by_coord(dataset.id(), origin.as_ptr(), skipped, offset, size) }))?;
    Ok(extent)
}

/// Reads a chunk as stored into the start of `memory`, and returns which filters it skipped.
pub fn read_chunk(dataset: &Dataset, origin: &[u64], memory: &mut [u8]) -> hdf5::Result<u32> {
    let mut skipped = 0;
    sync(|| {
        if !(1..=memory.len()).contains(&chunk_size(dataset, origin)) {
            return Err("its size has changed".into());
        }
        let (origin, start) = (padded(origin), memory.as_mut_ptr().cast());
        // SAFETY: the id is live, there is a coordinate for each axis, and the chunk fits.
        h5check(unsafe {
            h5d::H5Dread_chunk(
                dataset.id(),
                H5P_DEFAULT,
                origin.as_ptr(),
                &mut skipped,
                start,
                #[cfg(hdf5_2)]
                &mut memory.len(),
            )
        })
    })?;
    Ok(skipped)
}

/// Has HDF5 decode and convert a box of `shape`, as far as it lies within the dataset.
pub fn read_box(
    dataset: &Dataset,
    origin: &[u64],
    shape: &[usize],
    dtype: &Datatype,
    memory: &mut [u8],
) -> hdf5::Result<()> {
    if memory.len() < shape.iter().product::<usize>() * dtype.size() {
        return Err("a buffer is too short".into());
    }
    if origin.is_empty() {
        return super::read_into(dataset, dtype, memory);
    }
    let ends = dataset.shape().into_iter().zip(origin).zip(shape);
    let count: Vec<u64> = ends.map(|((end, start), &len)| (end as u64 - start).min(len as u64)).collect();
    let (stored, ours, count) = (dataset.space()?, Dataspace::try_new(shape)?, padded(&count));
    // SAFETY: the ids are live, the lists have an entry for each axis, and `memory` holds all of `ours`.
    sync(|| unsafe {
        for (space, start) in [(stored.id(), padded(origin)), (ours.id(), padded(&[]))] {
            h5check(H5Sselect_hyperslab(
                space,
                H5S_SELECT_SET,
                start.as_ptr(),
                null_mut(),
                count.as_ptr(),
                null_mut(),
            ))?;
        }
        h5check(h5d::H5Dread(dataset.id(), dtype.id(), ours.id(), stored.id(), H5P_DEFAULT, memory.as_mut_ptr().cast()))
    })?;
    Ok(())
}
