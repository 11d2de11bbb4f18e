//! The calls that the `hdf5` crate does not wrap. Each holds HDF5's lock.

use std::ffi::{CString, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use hdf5::sync::sync;
use hdf5::{Container, Dataset, Dataspace, Datatype, Group, h5check};
use hdf5_sys::h5::{herr_t, hsize_t};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::{h5a, h5d, h5f, h5i, h5l, h5p, h5t};

use crate::scan::stack::{Number, Sample};

unsafe extern "C" {
    fn H5Dget_chunk_storage_size(dataset: hid_t, origin: *const hsize_t, size: *mut hsize_t) -> herr_t;
}

fn c_string(text: &str) -> hdf5::Result<CString> {
    CString::new(text).map_err(|_| "a name holds a NUL".into())
}

/// What a name in a group stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Link {
    /// An object of the same file.
    Hard,
    /// Another path in the same file.
    Soft(String),
    /// A file and a path in it.
    External(String, String),
}

/// Looks a member up without following it.
pub fn link(group: &Group, name: &str) -> hdf5::Result<Option<Link>> {
    let name = c_string(name)?;
    // SAFETY: the id is live, the name ends in a NUL, and each buffer is as long as HDF5 is told.
    sync(|| unsafe {
        if h5check(h5l::H5Lexists(group.id(), name.as_ptr(), H5P_DEFAULT))? == 0 {
            return Ok(None);
        }
        // A link's value has a 16-bit length. Only hard links have none.
        let mut value = vec![0u8; 1 << 16];
        if h5l::H5Lget_val(group.id(), name.as_ptr(), value.as_mut_ptr().cast(), value.len(), H5P_DEFAULT) < 0 {
            return Ok(Some(Link::Hard));
        }
        let mut texts = value.split(|&byte| byte == 0).map(|text| String::from_utf8_lossy(text).into_owned());
        let [first, file, path] = [(); 3].map(|()| texts.next().unwrap_or_default());
        // An external link starts with a zero byte of version and flags.
        Ok(Some(if first.is_empty() { Link::External(file, path) } else { Link::Soft(first) }))
    })
}

/// Opens a file to read. If its writer never closed it, the flags that say so are cleared in
/// memory only, and it is read as one that may have grown since its size was noted.
pub fn open(path: &Path, unfinished: bool) -> hdf5::Result<hdf5::File> {
    let name = CString::new(path.as_os_str().as_bytes()).map_err(|_| "a name holds a NUL")?;
    let access = hdf5::plist::FileAccess::build().file_locking(false).finish()?;
    let (mut clear, mut flags) = (true, h5f::H5F_ACC_RDONLY);
    // SAFETY: the id is live, the names end in a NUL, the property is a C bool, and the new id is ours.
    sync(|| unsafe {
        if unfinished {
            h5check(h5p::H5Pset(access.id(), c"clear_status_flags".as_ptr(), (&raw mut clear).cast()))?;
            flags |= h5f::H5F_ACC_SWMR_READ;
        }
        hdf5::from_id(h5check(h5f::H5Fopen(name.as_ptr(), flags, access.id()))?)
    })
}

/// The class of a type.
pub fn class(dtype: &Datatype) -> h5t::H5T_class_t {
    // SAFETY: the id is live.
    sync(|| unsafe { h5t::H5Tget_class(dtype.id()) })
}

/// The sample that a type's bytes can be taken for, if any.
pub fn sample(dtype: &Datatype) -> Option<Sample> {
    let size = dtype.size();
    // SAFETY: the id is live.
    let (bits, sign) = sync(|| unsafe { (h5t::H5Tget_precision(dtype.id()), h5t::H5Tget_sign(dtype.id())) });
    let number = match class(dtype) {
        _ if bits != 8 * size => None,
        h5t::H5T_INTEGER | h5t::H5T_ENUM => Number::integer(size, sign == h5t::H5T_SGN_2),
        h5t::H5T_FLOAT => Number::float(size),
        _ => None,
    }?;
    let big_endian = dtype.byte_order() == hdf5::datatype::ByteOrder::BigEndian;
    Some(Sample { number, swapped: size > 1 && big_endian != cfg!(target_endian = "big") })
}

/// All values of a dataset or attribute as `dtype`, which must hold no pointers unless they are freed.
fn read_all(container: &Container, dtype: &Datatype) -> hdf5::Result<Vec<u8>> {
    let mut bytes = vec![0u8; container.size() * dtype.size()];
    let (id, memory) = (container.id(), bytes.as_mut_ptr().cast());
    // SAFETY: the ids are live, and the buffer holds every value at the size of the memory type.
    sync(|| unsafe {
        h5check(match container.id_type() {
            h5i::H5I_ATTR => h5a::H5Aread(id, dtype.id(), memory),
            _ => h5d::H5Dread(id, dtype.id(), 0, 0, H5P_DEFAULT, memory),
        })
    })?;
    Ok(bytes)
}

/// The values of any integer, float or enum type.
pub fn numbers(container: &Container) -> hdf5::Result<Vec<f64>> {
    let bytes = read_all(container, &Datatype::from_type::<f64>()?)?;
    Ok(bytes.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes)).collect())
}

/// The values of a string type of fixed or variable length, as stored.
pub fn strings(container: &Container) -> hdf5::Result<Vec<Vec<u8>>> {
    let dtype = container.dtype()?;
    if class(&dtype) != h5t::H5T_STRING {
        return Err("it is not text".into());
    }
    let bytes = read_all(container, &dtype)?;
    // SAFETY: a variable-length string is read as a null pointer or one to a C string that is ours to free.
    sync(|| unsafe {
        if h5t::H5Tis_variable_str(dtype.id()) <= 0 {
            return Ok(bytes.chunks(dtype.size().max(1)).map(<[u8]>::to_vec).collect());
        }
        let take = |bytes: &[u8; size_of::<usize>()]| {
            let text = bytes.as_ptr().cast::<*mut std::ffi::c_char>().read_unaligned();
            let copy = if text.is_null() { Vec::new() } else { std::ffi::CStr::from_ptr(text).to_bytes().to_vec() };
            hdf5_sys::h5::H5free_memory(text.cast());
            copy
        };
        Ok(bytes.as_chunks().0.iter().map(take).collect())
    })
}

/// A stage of a dataset's filter pipeline.
#[derive(Debug, Clone)]
pub struct Filter {
    /// Its registered number.
    pub id: i32,
}

/// The filters of a dataset, in the order in which they were applied.
pub fn filters(dataset: &Dataset) -> hdf5::Result<Vec<Filter>> {
    let list = dataset.dcpl()?;
    // SAFETY: the id is live, and each buffer is as long as HDF5 is told.
    sync(|| unsafe {
        let filter = |index| {
            let (mut flags, mut count) = (0, 0);
            let id =
                h5p::H5Pget_filter2(list.id(), index, &mut flags, &mut count, null_mut(), 0, null_mut(), null_mut());
            Ok(Filter { id: h5check(id)? })
        };
        (0..h5check(h5p::H5Pget_nfilters(list.id()))? as c_uint).map(filter).collect()
    })
}

/// The coordinates of a dataset with up to three axes, which are the last of `origin`.
fn coordinates(dataset: &Dataset, origin: [usize; 3]) -> hdf5::Result<Vec<hsize_t>> {
    let skipped = 3usize.checked_sub(dataset.ndim()).ok_or("it has more than three axes")?;
    Ok(origin[skipped..].iter().map(|&index| index as hsize_t).collect())
}

/// The stored size of an HDF5 chunk, or 0 if it was never written.
pub fn chunk_size(dataset: &Dataset, origin: [usize; 3]) -> hdf5::Result<usize> {
    let (origin, mut size) = (coordinates(dataset, origin)?, 0);
    // SAFETY: the id is live, and there is a coordinate for each axis.
    let status = sync(|| unsafe { H5Dget_chunk_storage_size(dataset.id(), origin.as_ptr(), &mut size) });
    Ok(if status < 0 { 0 } else { size as usize })
}

/// Where an HDF5 chunk lies in its file.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// Its first byte.
    pub offset: u64,
    /// Its stored size, or 0 if it was never written.
    pub size: u64,
    /// A set bit for each filter that was skipped.
    pub skipped: u32,
}

/// Finds an HDF5 chunk. Before HDF5 1.14 this walks the whole index.
pub fn chunk_extent(dataset: &Dataset, origin: [usize; 3]) -> hdf5::Result<Extent> {
    let (origin, mut extent) = (coordinates(dataset, origin)?, Extent::default());
    let Extent { offset, size, skipped } = &mut extent;
    // SAFETY: the id is live, and there is a coordinate for each axis.
    sync(|| h5check(unsafe { h5d::H5Dget_chunk_info_by_coord(dataset.id(), origin.as_ptr(), skipped, offset, size) }))?;
    Ok(extent)
}

/// Has HDF5 decode and convert a box, into the start of `memory` taken as an array of `room`.
pub fn read_box(
    dataset: &Dataset,
    [origin, room]: [[usize; 3]; 2],
    dtype: &Datatype,
    memory: &mut [u8],
) -> hdf5::Result<()> {
    use hdf5_sys::h5s::{H5S_SELECT_SET, H5Sselect_hyperslab};
    let (start, room) = (coordinates(dataset, origin)?, &room[3 - dataset.ndim()..]);
    if memory.len() < room.iter().product::<usize>() * dtype.size() {
        return Err("a buffer is too short".into());
    }
    let ends = dataset.shape().into_iter().zip(&start).zip(room);
    let count: Vec<hsize_t> = ends.map(|((end, start), &room)| (end as hsize_t - start).min(room as hsize_t)).collect();
    let (stored, ours) = (dataset.space()?, Dataspace::try_new(room)?);
    // SAFETY: the ids are live, the lists have an entry for each axis, and `memory` holds all of `ours`.
    sync(|| unsafe {
        for (space, start) in [(&stored, &start[..]), (&ours, &[0; 3])] {
            let (start, count) = (start.as_ptr(), count.as_ptr());
            h5check(H5Sselect_hyperslab(space.id(), H5S_SELECT_SET, start, null_mut(), count, null_mut()))?;
        }
        h5check(h5d::H5Dread(dataset.id(), dtype.id(), ours.id(), stored.id(), H5P_DEFAULT, memory.as_mut_ptr().cast()))
    })?;
    Ok(())
}
