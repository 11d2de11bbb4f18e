//! What writing results and writing volumes have in common.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use crate::base::error::{FileResult, Result};
use crate::base::h5::{self, OpenDataset};
use crate::base::size::GIB;
use crate::cluster::Cluster;

/// HDF5 counts an HDF5 chunk's bytes in 32 bits.
pub const MAX_HDF5_CHUNK_BYTES: usize = 2 * GIB;

pub fn open_for_writing(path: &Path, cluster: &dyn Cluster) -> Result<OpenDataset> {
    let mut builder = hdf5::File::with_options();
    // Whole slices need no caches, which would only copy them and read what is about to be replaced.
    builder.fapl().chunk_cache(1, 0, 1.0).sieve_buf_size(0);
    #[cfg(feature = "mpi")]
    if let Some(communicator) = cluster.communicator() {
        builder.fapl().mpio(communicator, None);
    }
    let open = builder.open_rw(path).and_then(|file| OpenDataset::new(file, "data", cluster.size() > 1));
    open.map_err(|error| h5::reason(&error)).cannot("write", path)
}

pub fn close(open: OpenDataset, path: &Path) -> Result<()> {
    open.close().map_err(|error| h5::reason(&error)).cannot("write", path)
}

/// MPI-IO gives no reason when a disk fills up, and this does.
pub fn reserve(file: &File) -> std::io::Result<()> {
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, file.metadata()?.len()) {
        Err(rustix::io::Errno::OPNOTSUPP | rustix::io::Errno::NOSYS | rustix::io::Errno::INVAL) => Ok(()),
        outcome => Ok(outcome?),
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
