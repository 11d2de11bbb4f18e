//! A TIFF file as a stack of frames.
//!
//! The `tiff` crate reads the tags. Strips and tiles are decoded here, since that crate ignores
//! `FillOrder` and refuses some intact LZW data.

mod description;
mod encoding;
mod orientation;
mod page;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use httomo_api::{Error, Result};
use parking_lot::Mutex;
use tiff::decoder::Decoder;
use tiff::{TiffError, TiffResult};

use self::description::Series;
use self::page::Page;
use super::stack::plain::{self, STAGING};
use super::stack::{Cost, Form, Gap, Pick, Sample, Scratch, Selection, Stack, Storage, Target};

type Pages = Decoder<BufReader<File>>;

const MOST_FRAMES: usize = 1 << 24;
/// Finding a page takes a walk through those before it. With more than this, the readers are kept, and remember the way.
const MOST_PAGES_WALKED: usize = 256;
/// What such a reader remembers of each page.
const PAGE_BYTES: usize = 96;

/// Unless it has many pages, a file is only open while it is read, since a scan may have thousands.
pub struct Tiff {
    path: PathBuf,
    form: Form,
    /// Those of the frames that come before any that the file ends in.
    places: Vec<Place>,
    /// Whether all frames are stored as they are.
    is_plain: bool,
    /// The readers that no thread is using.
    readers: Mutex<Vec<Pages>>,
}

/// Where a frame is.
struct Place {
    page: usize,
    /// Its first byte. A page may describe a series of frames that follow its own.
    start: u64,
    /// What its page takes in the file.
    bytes: u64,
}

fn failure(why: &str) -> TiffError {
    std::io::Error::other(why).into()
}

fn unreadable(path: &Path, error: TiffError) -> Error {
    let cause = match error {
        TiffError::IoError(error) => plain::cause(error),
        other => other.to_string(),
    };
    Error::new(format!("cannot read {}: {cause}", path.display()))
}

fn open(path: &Path) -> TiffResult<Pages> {
    Decoder::new(BufReader::new(File::open(path)?))
}

/// How many frames the current page stands for. ImageJ and tifffile may describe only the first of a series.
fn frames_of(page: &Page, pages: &mut Pages, is_only_page: bool, length: u64) -> TiffResult<usize> {
    let has_room_for_more = page.is_contiguous && page.end().saturating_add(page.bytes() as u64) <= length;
    let count = match Series::declared(pages, page.pixels()) {
        Some(Series::OnOnePage(count)) => count,
        // A page that was taken from a stack and compressed may have kept its description.
        Some(Series::OfImageJ(count)) if is_only_page && page.is_contiguous => count,
        // The other pages are written last, so a writer that was stopped leaves none.
        Some(Series::OnPages(count)) if is_only_page && has_room_for_more => count,
        _ => 1,
    };
    if count > 1 && !page.is_contiguous {
        return Err(failure(&format!("it declares {count} images, but says where only one of them is")));
    }
    Ok(count.max(1))
}

/// What a file of ours says of itself, as [`Legend::in_document`](super::Legend::in_document) takes it.
pub fn document(path: &Path) -> Option<serde_json::Value> {
    let bytes = open(path).ok()?.get_tag_u8_vec(super::TIFF_TAG).ok()?;
    serde_json::from_slice(&bytes).ok().filter(|found: &serde_json::Value| found["program"] == env!("CARGO_PKG_NAME"))
}

impl Tiff {
    /// Reads the description of every page.
    pub fn new(path: &Path) -> Result<Self> {
        Self::survey(path).map_err(|error| unreadable(path, error))
    }

    fn survey(path: &Path) -> TiffResult<Self> {
        let (mut pages, length) = (open(path)?, path.metadata()?.len());
        let first = Page::current(&mut pages)?;
        let (mut places, mut frames, mut is_plain, mut per_thread) = (Vec::new(), 0usize, true, 0);
        for index in 0.. {
            let page = Page::current(&mut pages)?;
            if (page.shape(), page.number) != (first.shape(), first.number) {
                return Err(failure(&format!("page {index} differs from the first in shape or type")));
            }
            let is_last = !pages.more_images();
            let count = frames_of(&page, &mut pages, index == 0 && is_last, length)?;
            if count > MOST_FRAMES - frames {
                return Err(failure(&format!("it declares more than {MOST_FRAMES} images")));
            }
            if places.len() == frames {
                let skips = (0..count as u64).map(|frame| frame.saturating_mul(page.bytes() as u64));
                let stored = skips.take_while(|skip| page.end().saturating_add(*skip) <= length);
                let bytes = page.end().saturating_sub(page.start());
                places.extend(stored.map(|skip| Place { page: index, start: page.start() + skip, bytes }));
            }
            frames += count;
            is_plain &= page.is_plain();
            per_thread = per_thread.max(page.memory(length));
            if is_last {
                break;
            }
            pages.next_image()?;
        }
        let [rows, columns] = first.shape();
        let form = Form {
            name: path.display().to_string(),
            shape: [frames, rows, columns],
            sample: Sample { number: first.number, swapped: first.encoding.is_swapped && is_plain },
            // Each read of a compressed page parses its tags again, so sinograms are not read directly.
            unit: [1, if is_plain { 1 } else { rows }],
            is_decoded: false,
            cost: Cost {
                fixed: places.capacity() * size_of::<Place>(),
                per_thread: if is_plain {
                    STAGING + first.bytes() / rows
                } else {
                    per_thread + places.len() * PAGE_BYTES
                },
                per_value: 0,
            },
            storage: Storage {
                kind: format!("TIFF{}", first.orientation.remark()),
                chunks: None,
                filters: first.encoding.compression_name().into_iter().map(str::to_owned).collect(),
            },
            files: [path.to_owned()].into(),
        };
        Ok(Self { path: path.to_owned(), form, places, is_plain, readers: Mutex::default() })
    }

    fn read_frames(
        &self,
        wanted: &[Pick],
        selection: &Selection,
        target: &Target<'_>,
        scratch: &mut Scratch,
    ) -> TiffResult<()> {
        let Form { shape: [_, rows, columns], sample, .. } = self.form;
        let place = |frame: &Pick| self.places.get(frame.from).ok_or_else(|| failure("the file is truncated"));
        let file = File::open(&self.path)?;
        if self.is_plain {
            for frame in wanted {
                let segments = selection.segments([frame.from, 0, 0], [1, rows, columns]);
                plain::read((&file, place(frame)?.start), sample, segments, target, &mut scratch[0])?;
            }
            return Ok(());
        }
        let kept = self.readers.lock().pop();
        let mut pages = kept.map_or_else(|| open(&self.path), Ok)?;
        for frame in wanted {
            let place = place(frame)?;
            pages.seek_to_image(place.page)?;
            let page = Page::current(&mut pages)?;
            if (page.shape(), page.number) != ([rows, columns], sample.number) {
                return Err(failure("it has changed since it was opened"));
            }
            page.read((&file, place.start), frame.from, selection, target, scratch)?;
        }
        if self.places.len() > MOST_PAGES_WALKED {
            self.readers.lock().push(pages);
        }
        Ok(())
    }
}

impl Stack for Tiff {
    fn form(&self) -> &Form {
        &self.form
    }

    fn stored_bytes(&self, [frame, ..]: [usize; 3]) -> Option<u64> {
        self.places.get(frame).filter(|_| !self.form.storage.filters.is_empty()).map(|place| place.bytes)
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let lost = selection.within(0, self.places.len()..usize::MAX);
        let frames: Vec<usize> = lost.iter().map(|pick| pick.to).collect();
        Ok(Vec::from_iter(
            (!frames.is_empty()).then(|| Gap { frames, reason: format!("{} is truncated", self.form.name) }),
        ))
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        // Finding a page takes a walk through those before it, so each thread gets one run of them.
        let frames = &selection.picks[0];
        let runs: Vec<&[Pick]> = frames.chunks(frames.len().div_ceil(rayon::current_num_threads()).max(1)).collect();
        target.share(runs.len(), &|run, scratch| {
            self.read_frames(runs[run], selection, target, scratch).map_err(|error| unreadable(&self.path, error))
        })
    }
}
