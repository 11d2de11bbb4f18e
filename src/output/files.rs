//! What writing results and writing volumes have in common.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use rustix::io::Errno;

use crate::base::error::{FileResult, Result};
use crate::base::h5::{self, OpenDataset};
use crate::base::size::GIB;

/// HDF5 counts an HDF5 chunk's bytes in 32 bits.
pub const MAX_HDF5_CHUNK_BYTES: usize = 2 * GIB;
/// The usual size of a page. The values of a dataset start on one.
pub const PAGE_BYTES: u64 = 4096;

/// Makes a file with the folders above it.
pub fn create_file(path: &Path) -> std::io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path))
}

/// Makes an HDF5 file with the structure that `lay_out` gives it, and reserves its space.
pub fn create_hdf5(path: &Path, lay_out: impl FnOnce(&hdf5::File) -> hdf5::Result<()>) -> Result<()> {
    let mut builder = h5::options();
    // From this version on, unfiltered HDF5 chunks that are allocated at once lie in order, with no index.
    builder.fapl().libver_v110().alignment(PAGE_BYTES, PAGE_BYTES);
    let written = builder.create(path).and_then(|file| lay_out(&file).and_then(|()| h5::close(file)));
    written.map_err(|error| h5::reason(&error)).cannot("write", path)?;
    File::options().write(true).open(path).and_then(|file| reserve(&file)).cannot("make room for", path)
}

/// Opens a dataset for HDF5 chunks that are already compressed.
pub fn open_for_writing(path: &Path, dataset: &str) -> Result<OpenDataset> {
    let open = h5::options().open_rw(path).and_then(|file| OpenDataset::new(file, dataset));
    open.map_err(|error| h5::reason(&error)).cannot("write", path)
}

pub fn close(open: OpenDataset, path: &Path) -> Result<()> {
    open.close().map_err(|error| h5::reason(&error)).cannot("write", path)
}

/// Finds a full disk or quota before the work is done. File systems that cannot reserve space say so in many ways,
/// which are all ignored.
pub fn reserve(file: &File) -> std::io::Result<()> {
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, file.metadata()?.len()) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Lets the disk work while the next block is computed, so that the final sync has little to do.
/// An empty range of bytes goes on to the end of the file.
#[cfg(target_os = "linux")]
pub fn start_writeback(file: &File, bytes: Range<u64>) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and no memory is passed. A failure shows in the final sync.
    unsafe {
        libc::sync_file_range(
            file.as_raw_fd(),
            bytes.start as _,
            (bytes.end - bytes.start) as _,
            libc::SYNC_FILE_RANGE_WRITE,
        )
    };
}

#[cfg(not(target_os = "linux"))]
pub fn start_writeback(_: &File, _: Range<u64>) {}

pub fn write_hdf5_chunk(dataset: &hdf5::Dataset, origin: [u64; 3], bytes: &[u8], path: &Path) -> Result<()> {
    let written = hdf5::sync::sync(|| {
        let (properties, no_filter_skipped) = (hdf5_sys::h5p::H5P_DEFAULT, 0);
        // SAFETY: the dataset is open and has three axes, `bytes` is as long as stated, and we hold HDF5's lock.
        hdf5::h5check(unsafe {
            hdf5_sys::h5d::H5Dwrite_chunk(
                dataset.id(),
                properties,
                no_filter_skipped,
                origin.as_ptr(),
                bytes.len(),
                bytes.as_ptr().cast(),
            )
        })
    });
    written.map(drop).map_err(|error| h5::reason(&error)).cannot("write", path)
}
