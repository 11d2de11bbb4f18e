//! The method that writes each slice as an image.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use httomo_api::{
    AxisChoice, Block, Context, Description, Error, Info, Memory, Method, Pattern, Result, Role, Scan, Sink,
    with_element,
};
use ndarray::Axis;
use parking_lot::Mutex;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::start_writeback;
use super::picture::{ImageFormat, write_unsynced_image};
use super::{Output, OutputContext, OutputMethod, OutputWriter, RunFolder, SyncTracker};
use crate::base::chunks::blocks;
use crate::base::error::{self, FileResult};
use crate::base::paths::is_inside_folder;

/// The file's buffer, and the lines that a PNG or JPEG encoder holds.
const FILE_BUFFER_BYTES: usize = 8 << 10;
const ENCODER_LINES: usize = 8;
/// The handles of the files that wait for their sync.
const UNSYNCED_BYTES: usize = 2 * BATCH * 64;
/// The most slices that are written between two syncs.
const BATCH: usize = 128;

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

impl SaveToImages {
    fn folder(&self, input: &Scan) -> String {
        format!("{}{}bit_{}", self.subfolder_name, 8 * input.dtype.size(), self.file_format.extension())
    }
}

impl Method for SaveToImages {
    fn info() -> Info {
        Info::new("save_to_images", &["httomolib.misc.images"]).exports().unsaveable().axis_sets_pattern()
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
        let folder = self.folder(input);
        if !is_inside_folder(&folder) {
            return Err(Error::parameter("subfolder_name", "it must name a folder inside the run folder"));
        }
        let description = Description::sink(input, folder).cut(
            pattern,
            Memory { fixed: UNSYNCED_BYTES, ..Memory::per_thread(FILE_BUFFER_BYTES + ENCODER_LINES * columns) },
        );
        Ok(if self.asynchronous { description } else { description.notice("`asynchronous: false` has no effect") })
    }

    /// This is the part of [`ImageWriter`] that the contract test can run, since it needs no run folder.
    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let folder = context.folder.ok_or_else(|| Error::new("there is no folder to write to"))?.to_owned();
        Ok(Role::Sink(Box::new(Images { folder, format: self.file_format, unsynced: Mutex::default() })))
    }
}

impl OutputMethod for SaveToImages {
    fn output(&self, input: &Scan) -> Result<Arc<dyn Output>> {
        let bytes = input.place(Pattern::Projection).bytes();
        Ok(Arc::new(ImageFolder { name: self.folder(input), format: self.file_format, bytes }))
    }
}

struct ImageFolder {
    name: String,
    format: ImageFormat,
    /// The size of the values.
    bytes: usize,
}

impl Output for ImageFolder {
    fn name(&self) -> &str {
        &self.name
    }

    fn disk_bytes(&self) -> [usize; 2] {
        let is_uncompressed = self.format.extension().starts_with("tif");
        [if is_uncompressed { self.bytes } else { 0 }, self.bytes]
    }

    fn can_resume(&self) -> bool {
        true
    }

    fn has_partial(&self, folder: &RunFolder, slices: usize) -> bool {
        folder.partial(&self.name).read_dir().is_ok_and(|files| files.count() >= slices)
    }

    fn open<'a>(&'a self, context: OutputContext<'a>) -> error::Result<Box<dyn OutputWriter + 'a>> {
        let images =
            Images { folder: context.folder.partial(&self.name), format: self.format, unsynced: Mutex::default() };
        let folder = File::open(&images.folder).ok().map(Arc::new).inspect(|folder| context.tracker.track(folder));
        Ok(Box::new(ImageWriter { images, tracker: context.tracker, _folder: folder }))
    }
}

struct ImageWriter<'a> {
    images: Images,
    tracker: &'a dyn SyncTracker,
    /// It is held open so that the record's syncs include the names of the images.
    _folder: Option<Arc<File>>,
}

impl OutputWriter for ImageWriter<'_> {
    fn write(&mut self, block: &Block<'_>) -> error::Result<()> {
        for batch in blocks(block.place.slices.clone(), BATCH) {
            self.images.write(block.part(batch.clone())?)?;
            let waiting = {
                let unsynced = self.images.unsynced.lock();
                unsynced.iter().rev().take(batch.len()).for_each(|(_, file)| self.tracker.track(file));
                unsynced.len()
            };
            // The disk has probably taken the older half by now.
            if waiting >= BATCH {
                self.tracker.check(self.images.sync_all_but(BATCH / 2))?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> error::Result<()> {
        self.tracker.check(self.images.sync_all_but(0))
    }
}

/// One rank's images. Syncing each at once would leave the disk idle while the next is encoded.
struct Images {
    folder: PathBuf,
    format: ImageFormat,
    /// By slice, the oldest first. A file stays open until it is synced.
    unsynced: Mutex<Vec<(usize, Arc<File>)>>,
}

impl Sink for Images {
    fn write(&self, block: Block<'_>) -> Result<()> {
        block.place.slices.clone().into_par_iter().try_for_each(|slice| {
            let image = block.part(slice..slice + 1)?;
            let file = with_element!(image.place.dtype, T => {
                write_unsynced_image(&self.path(slice), image.stack::<T>()?.index_axis(Axis(0), 0), self.format)?
            });
            start_writeback(&file, 0..0);
            self.unsynced.lock().push((slice, Arc::new(file)));
            Ok(())
        })
    }
}

impl Images {
    fn sync_all_but(&self, newest: usize) -> error::Result<()> {
        let mut unsynced = self.unsynced.lock();
        let older = unsynced.len().saturating_sub(newest);
        unsynced.par_drain(..older).try_for_each(|(slice, file)| file.sync_all().cannot("write", &self.path(slice)))
    }

    fn path(&self, slice: usize) -> PathBuf {
        self.folder.join(format!("{slice:05}.{}", self.format.extension()))
    }
}

#[cfg(test)]
mod tests {
    use httomo_api::{DataType, Place};

    use super::*;

    #[derive(Default)]
    struct Tracked(Mutex<Vec<std::sync::Weak<File>>>);

    impl SyncTracker for Tracked {
        fn track(&self, file: &Arc<File>) {
            self.0.lock().push(Arc::downgrade(file));
        }

        fn discard(&self) {
            panic!("a sync failed");
        }
    }

    #[test]
    fn files_stay_open_until_they_are_synced_and_no_more_than_a_batch_waits() {
        let (folder, count) = (tempfile::tempdir().unwrap(), 3 * BATCH);
        let place = Place { whole: [count, 1, 1], dtype: DataType::U8, pattern: Pattern::Projection, slices: 0..count };
        let values = vec![7; count];
        let all = Block::new(place, &values).unwrap();
        let images = Images { folder: folder.path().to_owned(), format: ImageFormat::Png, unsynced: Mutex::default() };
        let tracked = Tracked::default();
        let mut writer = Box::new(ImageWriter { images, tracker: &tracked, _folder: None });
        let open = || tracked.0.lock().iter().filter(|file| file.strong_count() > 0).count();
        for first in (0..count).step_by(3) {
            writer.write(&all.part(first..first + 3).unwrap()).unwrap();
            assert!((3..BATCH).contains(&open()), "{} files are open", open());
        }
        writer.finish().unwrap();
        assert_eq!((tracked.0.lock().len(), open()), (count, 0));
        assert_eq!(folder.path().read_dir().unwrap().count(), count);
    }
}
