//! The method that writes each slice as an image.

use std::any::Any;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_api::{
    AxisChoice, Block, Context, Description, Error, Info, Memory, Method, Pattern, Result, Role, Scan, with_element,
};
use ndarray::Axis;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::start_writeback;
use super::folder::is_inside_folder;
use super::picture::{ImageFormat, write_unsynced_image};
use crate::error::FileResult;

/// The file's buffer, and the lines that a PNG or JPEG encoder holds.
const FILE_BUFFER_BYTES: usize = 8 << 10;
const ENCODER_LINES: usize = 8;

/// Writes each slice as an image, with its values as they are, to
/// `<subfolder_name><bits>bit_<file_format>/00000.<file_format>` and so on. Put `rescale_to_int`
/// before it to get integers.
#[derive(Deserialize, JsonSchema)]
pub struct SaveToImages {
    /// The start of the folder's name.
    #[schemars(extend("default" = "images"))]
    subfolder_name: String,
    /// The axis to number the images along: 0 or 1. After a reconstruction, `auto` gives horizontal slices.
    axis: AxisChoice,
    /// PNG and JPEG need 8-bit data.
    #[schemars(extend("default" = "tif"))]
    file_format: ImageFormat,
    /// Has no effect: writing overlaps with computing whenever the memory budget allows.
    #[schemars(extend("default" = true))]
    asynchronous: bool,
}

impl Method for SaveToImages {
    fn info() -> Info {
        Info::new("save_to_images", &["httomolib.misc.images"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let &pattern = Pattern::ALL
            .get(self.axis.resolve(input))
            .ok_or_else(|| Error::parameter("axis", "images are numbered along axis 0 or 1, not across the columns"))?;
        let (format, extension) = (self.file_format, self.file_format.extension());
        if !format.holds(input.dtype) {
            let message = format!(
                "{extension} holds 8-bit values, and these are {}; put rescale_to_int with `bits: 8` before this step, or write tif",
                input.dtype
            );
            return Err(Error::parameter("file_format", message));
        }
        let [lines, columns] = input.place(pattern).slice_shape();
        if lines.max(columns) > format.longest_side() {
            return Err(Error::parameter(
                "file_format",
                format!("{extension} cannot hold an image of {columns} x {lines} pixels"),
            ));
        }
        let folder = format!("{}{}bit_{extension}", self.subfolder_name, 8 * input.dtype.size());
        if !is_inside_folder(&folder) {
            return Err(Error::parameter("subfolder_name", "it must name a folder inside the run folder"));
        }
        let description = Description::sink(input, folder)
            .cut(pattern, Memory::per_thread(FILE_BUFFER_BYTES + ENCODER_LINES * columns));
        Ok(if self.asynchronous { description } else { description.notice("`asynchronous: false` has no effect") })
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(Role::Pass)
    }
}

/// One rank's images. Syncing each at once would leave the disk idle while the next is encoded.
pub struct ImageWriter<'a> {
    folder: &'a Path,
    format: ImageFormat,
    /// The oldest first.
    unsynced: Vec<(PathBuf, Arc<File>)>,
}

impl<'a> ImageWriter<'a> {
    /// How many slices to [write](Self::write) at a time, since their files stay open.
    pub const BATCH: usize = 128;

    /// For a method that writes images.
    pub fn of(method: &dyn Method, folder: &'a Path) -> Option<Self> {
        let format = (method as &dyn Any).downcast_ref::<SaveToImages>()?.file_format;
        Some(Self { folder, format, unsynced: Vec::new() })
    }

    /// Gives the new files, which stay open until they are synced.
    pub fn write(&mut self, block: &Block<'_>) -> Result<impl Iterator<Item = &Arc<File>>> {
        let write = |slice: usize| {
            let path = self.folder.join(format!("{slice:05}.{}", self.format.extension()));
            let image = block.part(slice..slice + 1)?;
            let file = with_element!(image.place.dtype, T => {
                write_unsynced_image(&path, image.stack::<T>()?.index_axis(Axis(0), 0), self.format)?
            });
            start_writeback(&file, 0..0);
            Ok((path, Arc::new(file)))
        };
        let written = block.place.slices.clone().into_par_iter().map(write).collect::<Result<Vec<_>>>()?;
        let earlier = self.unsynced.len();
        self.unsynced.extend(written);
        Ok(self.unsynced[earlier..].iter().map(|(_, file)| file))
    }

    /// Syncs the older half once a batch is waiting. The disk has probably taken those by then.
    pub fn sync_older(&mut self) -> crate::error::Result<()> {
        if self.unsynced.len() < Self::BATCH { Ok(()) } else { self.sync(self.unsynced.len() / 2) }
    }

    pub fn finish(mut self) -> crate::error::Result<()> {
        self.sync(self.unsynced.len())
    }

    fn sync(&mut self, count: usize) -> crate::error::Result<()> {
        self.unsynced.par_drain(..count).try_for_each(|(path, file)| file.sync_all().cannot("write", &path))
    }
}

#[cfg(test)]
mod tests {
    use httomo_api::{DataType, Place};

    use super::*;

    #[test]
    fn files_stay_open_until_they_are_synced_and_no_more_than_a_batch_waits() {
        let (folder, count) = (tempfile::tempdir().unwrap(), 3 * ImageWriter::BATCH);
        let place = Place { whole: [count, 1, 1], dtype: DataType::U8, pattern: Pattern::Projection, slices: 0..count };
        let values = vec![7; count];
        let all = Block::new(place, &values).unwrap();
        let mut writer = ImageWriter { folder: folder.path(), format: ImageFormat::Png, unsynced: Vec::new() };
        let mut files = Vec::new();
        for first in (0..count).step_by(3) {
            files.extend(writer.write(&all.part(first..first + 3).unwrap()).unwrap().map(Arc::downgrade));
            writer.sync_older().unwrap();
            let open = files.iter().skip_while(|file| file.strong_count() == 0).count();
            assert!((3..ImageWriter::BATCH).contains(&open), "{open} files are open");
        }
        writer.finish().unwrap();
        assert!(files.iter().all(|file| file.strong_count() == 0));
        assert_eq!(folder.path().read_dir().unwrap().count(), count);
    }
}
