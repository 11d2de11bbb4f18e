//! A folder of images, from its first file to its last sync.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use httomo_api::{Block, Element, Pattern, Sink, with_element};
use ndarray::{ArrayView2, Axis, CowArray};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::base::checksum::Checksum;
use crate::base::chunks::blocks;
use crate::base::error::{self, FileResult};
use crate::output::files::start_writeback;
use crate::output::picture::{ImageFormat, TiffCalibration, write_unsynced_image};
use crate::output::{Output, OutputContext, OutputWriter, ReadBack, RunFolder, SyncTracker, label};

/// The handles of the files that wait for their sync.
pub const UNSYNCED_BYTES: usize = 2 * BATCH * 64;
/// The most slices that are written between two syncs.
const BATCH: usize = 128;

#[derive(Clone)]
pub struct Encoding {
    pub format: ImageFormat,
    pub jpeg_quality: u8,
    pub calibration: TiffCalibration,
    /// A text for each slice, or none at all.
    pub watermarks: Vec<String>,
}

pub struct ImageFolder {
    pub name: String,
    pub encoding: Encoding,
    /// The size of the values.
    pub bytes: usize,
}

impl Output for ImageFolder {
    fn name(&self) -> &str {
        &self.name
    }

    fn disk_bytes(&self) -> [usize; 2] {
        let is_uncompressed = self.encoding.format.extension().starts_with("tif");
        [if is_uncompressed { self.bytes } else { 0 }, self.bytes]
    }

    fn can_resume(&self) -> bool {
        true
    }

    fn read_back(&self, folder: &RunFolder, _: Pattern) -> Option<ReadBack> {
        let images = Images::new(folder.partial(&self.name), self.encoding.clone());
        // No writer will open an image that is kept, so it is synced here.
        let read =
            move |slice| File::open(images.path(slice)).and_then(|file| file.sync_all().and(checksum(slice, &file)));
        Some(Box::new(move |slices| slices.into_par_iter().map(|slice| read(slice).ok()).sum()))
    }

    fn open<'a>(&'a self, context: OutputContext<'a>) -> error::Result<Box<dyn OutputWriter + 'a>> {
        let images = Images::new(context.folder.partial(&self.name), self.encoding.clone());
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
    fn write(&mut self, block: &Block<'_>) -> error::Result<Checksum> {
        let mut checksum = Checksum::default();
        for batch in blocks(block.place.slices.clone(), BATCH) {
            checksum += self.images.write_all(&block.part(batch.clone())?)?;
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
        Ok(checksum)
    }

    fn finish(self: Box<Self>) -> error::Result<()> {
        self.tracker.check(self.images.sync_all_but(0))
    }
}

/// One rank's images. Syncing each at once would leave the disk idle while the next is encoded.
pub struct Images {
    folder: PathBuf,
    encoding: Encoding,
    /// By slice, the oldest first. A file stays open until it is synced.
    unsynced: Mutex<Vec<(usize, Arc<File>)>>,
}

impl Sink for Images {
    fn write(&self, block: Block<'_>) -> httomo_api::Result<()> {
        self.write_all(&block).map(drop)
    }
}

impl Images {
    pub fn new(folder: PathBuf, encoding: Encoding) -> Self {
        Self { folder, encoding, unsynced: Mutex::default() }
    }

    fn write_all(&self, block: &Block<'_>) -> httomo_api::Result<Checksum> {
        let write = |slice: usize| {
            let image = block.part(slice..slice + 1)?;
            with_element!(image.place.dtype, T => self.write_one(slice, image.stack::<T>()?.index_axis(Axis(0), 0)))
        };
        block.place.slices.clone().into_par_iter().map(write).sum()
    }

    fn write_one<T: Element>(&self, slice: usize, image: ArrayView2<'_, T>) -> httomo_api::Result<Checksum> {
        let (Encoding { format, jpeg_quality, calibration, watermarks }, path) = (&self.encoding, self.path(slice));
        let mut image = CowArray::from(image);
        if let Some(text) = watermarks.get(slice) {
            draw_watermark(&mut image, text);
        }
        let file = write_unsynced_image(&path, image.view(), *format, *jpeg_quality, calibration)?;
        let checksum = checksum(slice, &file)
            .map_err(|error| httomo_api::Error::new(format!("cannot read back {}: {error}", path.display())))?;
        start_writeback(&file, 0..0);
        self.unsynced.lock().push((slice, Arc::new(file)));
        Ok(checksum)
    }

    fn sync_all_but(&self, newest: usize) -> error::Result<()> {
        let mut unsynced = self.unsynced.lock();
        let older = unsynced.len().saturating_sub(newest);
        unsynced.par_drain(..older).try_for_each(|(slice, file)| file.sync_all().cannot("write", &self.path(slice)))
    }

    fn path(&self, slice: usize) -> PathBuf {
        self.folder.join(format!("{slice:05}.{}", self.encoding.format.extension()))
    }
}

/// Encoders seek in the file, so only reading it back gives its checksum.
fn checksum(slice: usize, file: &File) -> std::io::Result<Checksum> {
    Checksum::read(slice as u64, file, 0..file.metadata()?.len())
}

/// The label has the image's own darkest and brightest values, so that viewers show the same contrast as without it.
fn draw_watermark<T: Element>(image: &mut CowArray<'_, T, ndarray::Ix2>, text: &str) {
    let values = || image.iter().map(|value| value.to_f32());
    let (low, high) = (values().fold(f32::MAX, f32::min), values().fold(f32::MIN, f32::max));
    let (low, high) = if low < high { (low, high) } else { (low - 1.0, high + 1.0) };
    label::draw(image.view_mut(), text, T::from_f32(low), T::from_f32(high));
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
        let encoding = Encoding {
            format: ImageFormat::Png,
            jpeg_quality: 1,
            calibration: Default::default(),
            watermarks: Vec::new(),
        };
        let images = Images::new(folder.path().to_owned(), encoding);
        let tracked = Tracked::default();
        let mut writer = Box::new(ImageWriter { images, tracker: &tracked, _folder: None });
        let open = || tracked.0.lock().iter().filter(|file| file.strong_count() > 0).count();
        for first in (0..count).step_by(3) {
            writer.write(&all.part(first..first + 3).unwrap()).unwrap();
            assert!((3..BATCH).contains(&open()), "{} files are open", open());
        }
        writer.finish().unwrap();
        assert_eq!(open(), 0);
        assert_eq!(tracked.0.lock().len(), count);
        assert_eq!(folder.path().read_dir().unwrap().count(), count);
    }
}
