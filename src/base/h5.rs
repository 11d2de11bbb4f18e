//! What reading and writing HDF5 files have in common.

use hdf5::types::VarLenUnicode;
use hdf5::{Dataset, Group, H5Type, Location};
use hdf5_sys::h5d;

pub const HDF5_ENDINGS: [&str; 5] = ["h5", "hdf5", "hdf", "nxs", "nx"];

/// How every file is opened or created. Many cluster file systems have no locks, and a lock on a scan would keep its
/// writer out. HDF5 also refuses to open one file both with and without a lock.
pub fn options() -> hdf5::FileBuilder {
    let mut options = hdf5::File::with_options();
    options.fapl().file_locking(false);
    options
}

/// The cause of a failure in a few words: the system's own if it gave one, and never a trace.
pub fn reason(error: &hdf5::Error) -> String {
    let Some(stack) = error.stack() else { return error.to_string() };
    let system = stack.iter().find_map(|frame| frame.desc().split_once("error message = '")?.1.split('\'').next());
    system.or(stack.last().map(|frame| frame.desc())).unwrap_or("HDF5 gave no reason").to_owned()
}

/// HDF5 extends a file only as it closes it, and keeps the system's reason only in a flush.
pub fn close(file: hdf5::File) -> hdf5::Result<()> {
    if let Err(error) = file.flush() {
        // Closing a file that could not be written crashes HDF5, so it stays open.
        std::mem::forget(file);
        return Err(error);
    }
    file.close()
}

/// A dataset that is being written, with its file. If a failure drops it, the file is closed where that is safe.
pub struct OpenDataset {
    /// None only while it is dropped.
    open: Option<(Dataset, hdf5::File)>,
}

impl OpenDataset {
    pub fn new(file: hdf5::File, name: &str) -> hdf5::Result<Self> {
        Ok(Self { open: Some((file.dataset(name)?, file)) })
    }

    pub fn dataset(&self) -> &Dataset {
        &self.open.as_ref().expect("only closing takes the dataset").0
    }

    pub fn close(mut self) -> hdf5::Result<()> {
        self.close_file()
    }

    fn close_file(&mut self) -> hdf5::Result<()> {
        let Some((dataset, file)) = self.open.take() else { return Ok(()) };
        // Closing a dataset writes too, so it must not be tried on a file that cannot be written.
        if let Err(error) = file.flush() {
            std::mem::forget((dataset, file));
            return Err(error);
        }
        drop(dataset);
        file.close()
    }
}

impl Drop for OpenDataset {
    fn drop(&mut self) {
        self.close_file().ok();
    }
}

/// Where the first HDF5 chunk of a dataset lies, if all the others follow it in order.
pub fn first_chunk_offset(dataset: &Dataset) -> Option<u64> {
    const SINGLE_CHUNK: u32 = 1;
    const NO_INDEX: u32 = 2;
    let (shape, chunk) = (dataset.shape(), dataset.chunk()?);
    // The order is that of the largest shape that the dataset may grow to.
    if !dataset.space().ok()?.maxdims().into_iter().eq(shape.iter().copied().map(Some)) {
        return None;
    }
    let last: Vec<u64> =
        shape.iter().zip(&chunk).map(|(len, step)| (len.saturating_sub(1) / step * step) as u64).collect();
    let (mut index, mut skipped, mut offset, mut size) = (0, 0, 0, 0);
    // SAFETY: the id is live, there is a coordinate for each axis, and we hold HDF5's lock.
    let is_known = hdf5::sync::sync(|| unsafe {
        h5d::H5Dget_chunk_index_type(dataset.id(), &mut index) >= 0
            && [SINGLE_CHUNK, NO_INDEX].contains(&index)
            // With no index, HDF5 1.10 answers truly for the last chunk only.
            && h5d::H5Dget_chunk_info_by_coord(dataset.id(), last.as_ptr(), &mut skipped, &mut offset, &mut size) >= 0
    });
    let count: usize = shape.iter().zip(&chunk).map(|(len, &step)| len.div_ceil(step)).product();
    offset.checked_sub(size.checked_mul(count.saturating_sub(1) as u64)?).filter(|_| is_known && size > 0)
}

fn text(text: &str) -> hdf5::Result<VarLenUnicode> {
    text.parse().map_err(|error: hdf5::types::StringError| error.to_string().into())
}

/// Adds an attribute.
pub fn set_text(object: &Location, name: &str, value: &str) -> hdf5::Result<()> {
    object.new_attr::<VarLenUnicode>().create(name)?.write_scalar(&text(value)?)
}

/// Adds an attribute.
pub fn set_texts(object: &Location, name: &str, values: &[&str]) -> hdf5::Result<()> {
    let values = values.iter().map(|value| text(value)).collect::<hdf5::Result<Vec<_>>>()?;
    object.new_attr_builder().with_data(&values).create(name).map(drop)
}

/// Adds an attribute.
pub fn set_number<T: H5Type>(object: &Location, name: &str, value: T) -> hdf5::Result<()> {
    object.new_attr::<T>().create(name)?.write_scalar(&value)
}

/// Adds a dataset of one string.
pub fn write_text(group: &Group, name: &str, value: &str) -> hdf5::Result<()> {
    group.new_dataset::<VarLenUnicode>().create(name)?.write_scalar(&text(value)?)
}

pub fn nexus_group(parent: &Group, name: &str, class: &str) -> hdf5::Result<Group> {
    let group = parent.create_group(name)?;
    set_text(&group, "NX_class", class).map(|()| group)
}
