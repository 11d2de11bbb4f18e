//! A dataset as a stack of frames.

use std::io;
use std::sync::OnceLock;

use hdf5::Datatype;
use hdf5::dataset::Layout;
use hdf5_sys::h5t::{H5T_FLOAT, H5T_INTEGER};
use httomo_api::{Error, Result};

use super::file::explain;
use super::raw::{self, Extent};
use super::{Node, STAGING, plain};
use crate::scan::stack::{Form, Gap, Number, Sample, Scratch, Selection, Stack, Target, room};

/// How the values of a tile are got at.
enum Route {
    /// They follow each other from this offset, if there is one.
    Contiguous(Option<u64>),
    /// They lie in unfiltered HDF5 chunks, each looked up when first needed.
    InPlace(Vec<OnceLock<Extent>>),
    /// HDF5 decodes them, to this type.
    Library(Datatype),
}

/// A dataset of two or three axes.
pub struct Frames {
    node: Node,
    form: Form,
    /// The shape of an HDF5 chunk, or else of a frame.
    tile: [usize; 3],
    route: Route,
}

impl Frames {
    /// Reads in the fastest way that the dataset allows.
    pub fn new(node: &Node) -> Result<Self> {
        // Looking up every HDF5 chunk takes quadratic time, which only large ones repay.
        Self::open(node, |count, bytes| count <= 4096.max(bytes / 16))
    }

    /// Never reads more than it is asked for, if the dataset is unfiltered.
    pub fn in_place(node: &Node) -> Result<Self> {
        Self::open(node, |_, _| true)
    }

    fn open(node: &Node, look_up: fn(usize, usize) -> bool) -> Result<Self> {
        let dataset = node.handle()?;
        let failed = |error| node.failure(error);
        let shape = lift(&dataset.shape()).filter(|shape| shape[1] * shape[2] > 0).ok_or_else(|| {
            Error::new(format!("{node} has the shape {:?}, not [frames, rows, columns]", dataset.shape()))
        })?;
        let dtype = dataset.dtype().map_err(failed)?;
        let stored = raw::sample(&dtype);
        if stored.is_none() && ![H5T_INTEGER, H5T_FLOAT].contains(&raw::class(&dtype)) {
            return Err(Error::new(format!("{node} holds neither integers nor floats")));
        }
        let sample = stored.unwrap_or(Sample::native(Number::F32));
        let tile = dataset.chunk().and_then(|chunk| lift(&chunk)).unwrap_or([1, shape[1], shape[2]]);
        let count = (0..3).map(|axis| shape[axis].div_ceil(tile[axis])).product();
        let bytes = tile.iter().product::<usize>() * sample.size();
        let unfiltered = raw::filters(dataset).map_err(failed)?.iter().all(|filter| filter.id == 0);
        let route = match dataset.layout() {
            _ if stored.is_none() => Route::Library(Datatype::from_type::<f32>().map_err(failed)?),
            Layout::Contiguous => Route::Contiguous(dataset.offset()),
            Layout::Chunked if unfiltered && look_up(count, bytes) && node.input.hdf.userblock() == 0 => {
                Route::InPlace(vec![OnceLock::new(); count])
            }
            _ => Route::Library(dtype),
        };
        let (unit, scratch) = match route {
            Route::Library(_) => ([tile[0], tile[1]], 4 * bytes),
            _ => ([1, 1], STAGING),
        };
        Ok(Self {
            node: node.clone(),
            form: Form { name: node.to_string(), shape, sample, unit, scratch },
            tile,
            route,
        })
    }

    fn read_tile(
        &self,
        origin: [usize; 3],
        selection: &Selection,
        target: &Target<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), String> {
        let Form { shape, sample, .. } = self.form;
        let dataset = self.node.handle().map_err(|error| error.message)?;
        let segments = selection.segments(origin, self.tile);
        let bytes = self.tile.iter().product::<usize>() * sample.size();
        let offset = match &self.route {
            Route::Contiguous(start) => start.ok_or("it was never written")? + (origin[0] * bytes) as u64,
            Route::InPlace(extents) => {
                let index = (0..3).fold(0, |index, axis| {
                    index * shape[axis].div_ceil(self.tile[axis]) + origin[axis] / self.tile[axis]
                });
                let extent = match extents[index].get() {
                    Some(extent) => *extent,
                    None => raw::chunk_extent(dataset, origin).map_err(|error| explain(&error))?,
                };
                extents[index].get_or_init(|| extent);
                (extent.size > 0).then_some(extent.offset).ok_or("it was never written")?
            }
            Route::Library(dtype) => {
                let values = room(&mut scratch[0], bytes);
                raw::read_box(dataset, [origin, self.tile], dtype, values).map_err(|error| explain(&error))?;
                segments.for_each(|segment| target.put(segment, sample, &values[segment.start * sample.size()..]));
                return Ok(());
            }
        };
        plain::read((&self.node.input.plain, offset), sample, segments, target, &mut scratch[0]).map_err(describe)
    }
}

fn describe(error: io::Error) -> String {
    if error.kind() == io::ErrorKind::UnexpectedEof { "the file is truncated".into() } else { error.to_string() }
}

/// One frame is a stack too.
fn lift(shape: &[usize]) -> Option<[usize; 3]> {
    match *shape {
        [rows, columns] => Some([1, rows, columns]),
        _ => shape.try_into().ok(),
    }
}

impl Stack for Frames {
    fn form(&self) -> &Form {
        &self.form
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let dataset = self.node.handle()?;
        let (count, origin) = selection.boxes(self.tile);
        let mut frames = Vec::new();
        for origin in (0..if dataset.is_chunked() { count } else { 0 }).map(origin) {
            if raw::chunk_size(dataset, origin).map_err(|error| self.node.failure(error))? == 0 {
                frames.extend(selection.within(0, origin[0]..origin[0] + self.tile[0]).iter().map(|pick| pick.to));
            }
        }
        let gap = Gap { frames, reason: format!("they were never written to {}", self.node) };
        Ok(if gap.frames.is_empty() { Vec::new() } else { vec![gap] })
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let (count, origin) = selection.boxes(self.tile);
        target.share(count, &|job, scratch| {
            let origin = origin(job);
            self.read_tile(origin, selection, target, scratch)
                .map_err(|cause| Error::new(format!("cannot read frame {} of {}: {cause}", origin[0], self.node)))
        })
    }
}
