//! The calls that the `hdf5` crate does not wrap. Each holds HDF5's lock.

mod chunks;
mod creation;
mod mappings;
mod types;

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hdf5::sync::sync;
use hdf5::{Container, Datatype, Group, h5check};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::{h5a, h5d, h5f, h5i, h5l, h5p, h5t};

use crate::base::h5;
use crate::scan::stack::{Number, Sample};
pub use chunks::{Extent, chunk_extent, chunk_size, has_filter, read_box, read_chunk};
pub use creation::{Creation, creation};
pub use mappings::{MOST_MAPPINGS, Mapping, Slab, Strided, run_together, too_many_mappings};
pub use types::{Type, describe};

/// HDF5 lets each file's cache of metadata grow to 32 MiB, and to several times that in memory.
const METADATA_CACHE: usize = 1 << 20;
/// In a file with a writer, HDF5 reads metadata with a wrong checksum again after 1 ns, 2 ns, 4 ns and so on. These
/// attempts take 2 ms, and its own hundred would never end.
const READ_ATTEMPTS: u32 = 21;
/// The most that is read of an attribute or a dataset of text.
const MOST_BYTES: usize = 64 << 20;

/// Copies and frees a string that HDF5 allocated.
///
/// # Safety
/// `text` is null, or a C string that is ours to free.
unsafe fn take_string(text: *mut c_char) -> Vec<u8> {
    // SAFETY: as the caller promises.
    unsafe {
        let copy = if text.is_null() { Vec::new() } else { CStr::from_ptr(text).to_bytes().to_vec() };
        hdf5_sys::h5::H5free_memory(text.cast());
        copy
    }
}

fn before_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Text up to the first NUL. HDF5's character sets are ASCII and UTF-8, so any other byte becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(before_nul(bytes)).into_owned()
}

/// The name of a file is bytes, and is not decoded.
fn file_name(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(before_nul(bytes)).into()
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
    External(PathBuf, String),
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
        let mut texts = value.split(|&byte| byte == 0);
        let [first, file, path] = [(); 3].map(|()| texts.next().unwrap_or_default());
        // An external link starts with a zero byte of version and flags.
        Ok(Some(if first.is_empty() {
            Link::External(file_name(file), decode(path))
        } else {
            Link::Soft(decode(first))
        }))
    })
}

/// Opens a file to read. If its writer never closed it, the flags that say so are cleared in
/// memory only, and it is read as one that may have grown since its size was noted.
pub fn open(path: &Path, unfinished: bool) -> hdf5::Result<hdf5::File> {
    let name = CString::new(path.as_os_str().as_bytes()).map_err(|_| "a name holds a NUL")?;
    let cache = hdf5::file::MetadataCacheConfig {
        initial_size: METADATA_CACHE,
        max_size: METADATA_CACHE,
        ..Default::default()
    };
    let mut options = h5::options();
    let attempts = if unfinished { READ_ATTEMPTS } else { 1 };
    let access = options.fapl().mdc_config(&cache).metadata_read_attempts(attempts).finish()?;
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
        // Floats of two bytes come in several layouts, which HDF5 converts.
        h5t::H5T_FLOAT if size > 2 => Number::float(size),
        _ => None,
    }?;
    let big_endian = dtype.byte_order() == hdf5::datatype::ByteOrder::BigEndian;
    Some(Sample { number, swapped: size > 1 && big_endian != cfg!(target_endian = "big") })
}

/// Reads all values of a dataset or attribute as `dtype`, which must hold no pointers unless they are freed.
fn read_into(container: &Container, dtype: &Datatype, memory: &mut [u8]) -> hdf5::Result<()> {
    if memory.len() < container.size().saturating_mul(dtype.size()) {
        return Err("a buffer is too short".into());
    }
    let (id, memory) = (container.id(), memory.as_mut_ptr().cast());
    // SAFETY: the ids are live, and the buffer holds every value at the size of the memory type.
    sync(|| unsafe {
        h5check(match container.id_type() {
            h5i::H5I_ATTR => h5a::H5Aread(id, dtype.id(), memory),
            _ => h5d::H5Dread(id, dtype.id(), 0, 0, H5P_DEFAULT, memory),
        })
    })?;
    Ok(())
}

fn read_all(container: &Container, dtype: &Datatype) -> hdf5::Result<Vec<u8>> {
    let length = container.size().saturating_mul(dtype.size());
    if length > MOST_BYTES {
        return Err(format!("its {length} bytes are too many for a list").into());
    }
    let mut bytes = vec![0u8; length];
    read_into(container, dtype, &mut bytes).map(|()| bytes)
}

/// Converts `count` numbers in place. `memory` has room for them in the wider of the two types.
pub fn convert(from: &Datatype, to: &Datatype, count: usize, memory: &mut [u8]) -> hdf5::Result<()> {
    if memory.len() < count * from.size().max(to.size()) {
        return Err("a buffer is too short".into());
    }
    let (values, background) = (memory.as_mut_ptr().cast(), std::ptr::null_mut());
    // SAFETY: the ids are live, the values fit in either type, and numbers need no background.
    sync(|| h5check(unsafe { h5t::H5Tconvert(from.id(), to.id(), count, values, background, H5P_DEFAULT) }))?;
    Ok(())
}

/// Whether a dataset or attribute holds strings.
pub fn is_text(container: &Container) -> hdf5::Result<bool> {
    Ok(class(&container.dtype()?) == h5t::H5T_STRING)
}

/// The values of an attribute of any integer, float or enum type, or of numbers written as text.
pub fn numbers(container: &Container) -> hdf5::Result<Vec<f64>> {
    if is_text(container)? {
        let number = |text: String| text.parse().map_err(|_| format!("'{text}' is not a number").into());
        return texts(container)?.into_iter().map(number).collect();
    }
    let bytes = read_all(container, &Datatype::from_type::<f64>()?)?;
    Ok(bytes.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes)).collect())
}

/// The values of a string type of fixed or variable length, without the spaces around them.
pub fn texts(container: &Container) -> hdf5::Result<Vec<String>> {
    if !is_text(container)? {
        return Err("it is not text".into());
    }
    let (dtype, text) = (container.dtype()?, |bytes: &[u8]| decode(bytes).trim().to_owned());
    let bytes = read_all(container, &dtype)?;
    // SAFETY: a variable-length string is read as a null pointer or one to a C string that is ours to free.
    sync(|| unsafe {
        if h5t::H5Tis_variable_str(dtype.id()) <= 0 {
            return Ok(bytes.chunks(dtype.size().max(1)).map(text).collect());
        }
        let take =
            |bytes: &[u8; size_of::<usize>()]| take_string(bytes.as_ptr().cast::<*mut c_char>().read_unaligned());
        Ok(bytes.as_chunks().0.iter().map(|pointer| text(&take(pointer))).collect())
    })
}
