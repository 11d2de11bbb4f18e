//! A dataset that holds its own values, as a stack of frames.

use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use hdf5::dataset::Layout;
use hdf5::{Dataset, Datatype};
use hdf5_sys::h5t::{H5T_FLOAT, H5T_INTEGER};
use httomo_api::{Error, Result};

use super::file::explain;
use super::raw::{self, Extent};
use super::{Node, flatten, misshapen};
use crate::base::h5::first_chunk_offset;
use crate::scan::codec::{self, Filter};
use crate::scan::stack::plain::{self, STAGING};
use crate::scan::stack::{Cost, Form, Gap, Number, Sample, Scratch, Selection, Stack, Storage, Target, room};

const UNWRITTEN: &str = "it was never written";
/// The most that HDF5 keeps of one chunk index, and about what it keeps for each chunk.
const INDEX_BYTES: [usize; 2] = [8 << 20, 256];
/// What HDF5 keeps for an open dataset.
const HANDLE_BYTES: usize = 24 << 10;
/// HDF5's chunk cache and conversion buffer.
const LIBRARY_BYTES: usize = 2 << 20;

/// How the values of a tile are got at.
enum Route {
    /// They follow each other from this offset, unless they were never written.
    Contiguous(Option<u64>),
    /// They are read from their HDF5 chunk's address, which is looked up when first needed.
    Located(Vec<OnceLock<Extent>>),
    /// Their HDF5 chunks are unfiltered, and follow each other from this offset.
    InOrder(u64),
    /// HDF5 reads their chunk, and we decode it.
    Fetched,
    /// HDF5 decodes them too, to this type.
    Library(Datatype),
}

/// A dataset whose last two axes are rows and columns.
pub struct Frames {
    node: Node,
    dataset: Dataset,
    form: Form,
    /// The dataset's own shape.
    extent: Vec<usize>,
    /// An HDF5 chunk, or else a frame: on the dataset's own axes, and as `[frames, rows, columns]`.
    tile: (Vec<usize>, [usize; 3]),
    filters: Vec<Filter>,
    route: Route,
}

/// How a dataset is stored.
pub fn storage(dataset: &Dataset) -> hdf5::Result<Storage> {
    let filters = raw::filters(dataset)?.iter().map(Filter::to_string).collect();
    Ok(Storage { kind: format!("{:?}", dataset.layout()).to_lowercase(), chunks: dataset.chunk(), filters })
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

    fn open(node: &Node, worth_locating: fn(usize, usize) -> bool) -> Result<Self> {
        let dataset = node.handle()?.clone();
        let failed = |error| node.failure(error);
        let extent = dataset.shape();
        let shape = flatten(&extent).ok_or_else(|| misshapen(node))?;
        let dtype = dataset.dtype().map_err(failed)?;
        let stored = raw::sample(&dtype);
        if stored.is_none() && ![H5T_INTEGER, H5T_FLOAT].contains(&raw::class(&dtype)) {
            return Err(Error::new(format!("{node} holds neither integers nor floats")));
        }
        let sample = stored.unwrap_or(Sample::native(Number::F32));
        let frame = [vec![1; extent.len() - 2], shape[1..].to_vec()].concat();
        let own_tile = dataset.chunk().unwrap_or_else(|| frame.clone());
        let mut tile = (own_tile.clone(), flatten(&own_tile).ok_or_else(|| misshapen(node))?);
        // With more than one axis of frames, an HDF5 chunk's frames need not be consecutive.
        let scattered = extent.len() > 3 && tile.1[0] > 1;
        if scattered {
            tile = (frame, [1, shape[1], shape[2]]);
        }
        let count = (0..3).fold(1usize, |count, axis| count.saturating_mul(shape[axis].div_ceil(tile.1[axis])));
        let bytes = tile.1.iter().product::<usize>() * sample.size();
        let filters = raw::filters(&dataset).map_err(failed)?;
        let creation = dataset.dcpl().map_err(failed)?;
        let decodable =
            filters.iter().all(Filter::is_built_in) && creation.chunk_opts().is_none_or(|opts| opts.is_empty());
        // HDF5 1.10 gives wrong addresses behind a user block, and when another axis than the first can grow.
        let fixed_frames = dataset.space().map_err(failed)?.maxdims()[1..].iter().all(Option::is_some);
        let locatable = fixed_frames && node.input.hdf.userblock() == 0 && worth_locating(count, bytes);
        let route = match dataset.layout() {
            _ if stored.is_none() => Route::Library(Datatype::from_type::<f32>().map_err(failed)?),
            Layout::Contiguous if creation.external().is_empty() => Route::Contiguous(dataset.offset()),
            Layout::Chunked if scattered || !decodable => Route::Library(dtype),
            Layout::Chunked
                if filters.is_empty()
                    && node.input.hdf.userblock() == 0
                    && let Some(start) = first_chunk_offset(&dataset) =>
            {
                Route::InOrder(start)
            }
            Layout::Chunked if locatable => Route::Located(vec![OnceLock::new(); count]),
            Layout::Chunked => Route::Fetched,
            _ => Route::Library(dtype),
        };
        if let Route::Library(_) = route
            && let Some(filter) = filters.iter().find(|filter| !raw::has_filter(filter))
        {
            let advice = "Set HDF5_PLUGIN_PATH to the folder of its HDF5 plugin";
            return Err(Error::new(format!("{node} is stored with {filter}, which is not available. {advice}")));
        }
        let index = INDEX_BYTES[0].min(count.saturating_mul(INDEX_BYTES[1]));
        let (whole, fixed, per_thread) = match &route {
            Route::Contiguous(_) | Route::InOrder(_) => (false, 0, STAGING + shape[2] * sample.size()),
            Route::Located(extents) if filters.is_empty() => {
                (false, index + size_of_val(&extents[..]), STAGING + shape[2] * sample.size())
            }
            Route::Located(extents) => (true, index + size_of_val(&extents[..]), codec::memory(&filters, bytes)),
            Route::Fetched => (true, index, codec::memory(&filters, bytes)),
            Route::Library(_) => {
                let chunk = own_tile.iter().product::<usize>() * dataset.dtype().map_err(failed)?.size();
                (true, index + LIBRARY_BYTES + 4 * chunk, bytes)
            }
        };
        let form = Form {
            name: node.to_string(),
            shape,
            sample,
            unit: if whole { [tile.1[0], tile.1[1]] } else { [1, 1] },
            cost: Cost { fixed: fixed + HANDLE_BYTES, per_thread, per_value: 0 },
            storage: storage(&dataset).map_err(failed)?,
            files: [node.input.path.clone()].into(),
        };
        Ok(Self { node: node.clone(), dataset, form, extent, tile, filters, route })
    }

    fn tile_bytes(&self) -> usize {
        self.tile.1.iter().product::<usize>() * self.form.sample.size()
    }

    /// A position on the dataset's own axes.
    fn coordinates(&self, [mut frame, row, column]: [usize; 3]) -> Vec<u64> {
        let mut coordinates = vec![column as u64, row as u64];
        for &len in self.extent.iter().rev().skip(2) {
            coordinates.push((frame % len) as u64);
            frame /= len;
        }
        coordinates.reverse();
        coordinates
    }

    /// A tile's place in row-major order.
    fn number(&self, origin: [usize; 3]) -> usize {
        let (shape, tile) = (self.form.shape, self.tile.1);
        (0..3).fold(0, |index, axis| index * shape[axis].div_ceil(tile[axis]) + origin[axis] / tile[axis])
    }

    fn locate(&self, extents: &[OnceLock<Extent>], origin: [usize; 3]) -> Result<Extent, String> {
        let slot = &extents[self.number(origin)];
        if let Some(extent) = slot.get() {
            return Ok(*extent);
        }
        let extent = raw::chunk_extent(&self.dataset, &self.coordinates(origin)).map_err(|error| explain(&error))?;
        if extent.size == 0 { Err(UNWRITTEN.into()) } else { Ok(*slot.get_or_init(|| extent)) }
    }

    /// Room for an HDF5 chunk as it is stored.
    fn room_for<'a>(&self, stored: usize, scratch: &'a mut Scratch) -> Result<&'a mut [u8], String> {
        let usual = codec::buffer_size(self.tile_bytes());
        match stored {
            0 => Err(UNWRITTEN.into()),
            _ if stored > 4 * usual => Err(format!("its HDF5 chunk has the impossible size {stored}")),
            _ => Ok(&mut room(&mut scratch[0], usual.max(stored))[..stored]),
        }
    }

    fn read_tile(
        &self,
        origin: [usize; 3],
        selection: &Selection,
        target: &Target<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), String> {
        let (sample, bytes, file) = (self.form.sample, self.tile_bytes(), &self.node.input.plain);
        let segments = selection.segments(origin, self.tile.1);
        let values = match &self.route {
            Route::Contiguous(start) => {
                let offset = start.ok_or(UNWRITTEN)? + (origin[0] * bytes) as u64;
                return plain::read((file, offset), sample, segments, target, &mut scratch[0]).map_err(plain::cause);
            }
            Route::InOrder(start) => {
                let offset = start + (self.number(origin) * bytes) as u64;
                return plain::read((file, offset), sample, segments, target, &mut scratch[0]).map_err(plain::cause);
            }
            Route::Located(extents) => {
                let Extent { offset, size, skipped } = self.locate(extents, origin)?;
                if self.filters.is_empty() {
                    return plain::read((file, offset), sample, segments, target, &mut scratch[0])
                        .map_err(plain::cause);
                }
                file.read_exact_at(self.room_for(size as usize, scratch)?, offset).map_err(plain::cause)?;
                codec::decode(&self.filters, skipped, [size as usize, bytes], scratch)?
            }
            Route::Fetched => {
                let origin = self.coordinates(origin);
                let size = raw::chunk_size(&self.dataset, &origin);
                let skipped = raw::read_chunk(&self.dataset, &origin, self.room_for(size, scratch)?);
                codec::decode(&self.filters, skipped.map_err(|error| explain(&error))?, [size, bytes], scratch)?
            }
            Route::Library(dtype) => {
                let values = room(&mut scratch[0], bytes);
                let read = raw::read_box(&self.dataset, &self.coordinates(origin), &self.tile.0, dtype, values);
                read.map_err(|error| explain(&error))?;
                values
            }
        };
        segments.for_each(|segment| target.put(segment, sample, &values[segment.start * sample.size()..]));
        Ok(())
    }

    /// The first frames of the layers of tiles in which a selected HDF5 chunk was never written.
    fn unwritten_layers(&self, selection: &Selection, chunk: &[usize]) -> Vec<usize> {
        let (count, origin) = selection.boxes(self.tile.1);
        let mut layers = Vec::new();
        for origin in (0..count).map(origin) {
            let corner = self.coordinates(origin).into_iter().zip(chunk).map(|(at, &len)| at - at % len as u64);
            if layers.last() != Some(&origin[0]) && raw::chunk_size(&self.dataset, &corner.collect::<Vec<_>>()) == 0 {
                layers.push(origin[0]);
            }
        }
        layers
    }

    /// How many frames of a dataset without HDF5 chunks are really there. HDF5 reads the others as zeros.
    fn stored_frames(&self) -> usize {
        let size =
            |metadata: std::io::Result<std::fs::Metadata>| metadata.map_or(0, |metadata| metadata.len() as usize);
        let external = self.dataset.dcpl().map(|creation| creation.external()).unwrap_or_default();
        let mut bytes = match self.route {
            Route::Contiguous(Some(start)) => size(self.node.input.plain.metadata()).saturating_sub(start as usize),
            _ if external.is_empty() => self.dataset.storage_size() as usize,
            _ => 0,
        };
        for piece in external {
            let present = size(std::fs::metadata(&piece.name)).saturating_sub(piece.offset);
            let declared = if piece.size == 0 { usize::MAX } else { piece.size };
            bytes += present.min(declared);
            if present < declared {
                break;
            }
        }
        let stored_size = self.dataset.dtype().map_or(1, |dtype| dtype.size());
        bytes / (self.form.shape[1] * self.form.shape[2] * stored_size)
    }
}

impl Stack for Frames {
    fn form(&self) -> &Form {
        &self.form
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let gap = |frames: Vec<std::ops::Range<usize>>, reason: &str| Gap {
            frames: frames.into_iter().flat_map(|frames| selection.within(0, frames)).map(|pick| pick.to).collect(),
            reason: format!("{reason} {}", self.node),
        };
        let gaps = match &self.form.storage.chunks {
            None => vec![gap(std::iter::once(self.stored_frames()..usize::MAX).collect(), "missing or truncated in")],
            Some(chunk) => {
                let (layers, depth) = (self.unwritten_layers(selection, chunk), self.tile.1[0]);
                // The writer may have stopped anywhere in the layer before.
                let doubtful = layers
                    .iter()
                    .filter(|&&layer| depth > 1 && layer > 0 && layers.binary_search(&(layer - depth)).is_err());
                let doubtful =
                    gap(doubtful.map(|&layer| layer - depth..layer).collect(), "perhaps only partly written to");
                vec![gap(layers.iter().map(|&layer| layer..layer + depth).collect(), "never written to"), doubtful]
            }
        };
        Ok(gaps.into_iter().filter(|gap| !gap.frames.is_empty()).collect())
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let (count, origin) = selection.boxes(self.tile.1);
        target.share(count, &|job, scratch| {
            let origin = origin(job);
            self.read_tile(origin, selection, target, scratch).map_err(|cause| {
                let (first, last) = (origin[0], self.form.shape[0].min(origin[0] + self.tile.1[0]) - 1);
                let frames = if first == last { format!("frame {first}") } else { format!("frames {first} to {last}") };
                Error::new(format!("cannot read {frames} of {}: {cause}", self.node))
            })
        })
    }
}
