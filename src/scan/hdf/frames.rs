//! A dataset that holds its own values, as a stack of frames.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use hdf5::Datatype;
use hdf5::dataset::Layout;
use hdf5_sys::h5t::{H5T_FLOAT, H5T_INTEGER};
use httomo_api::{Error, Pattern, Result};
use httomo_kernels::workspaces::Workspaces;

use super::external::External;
use super::raw::{self, Creation, Extent};
use super::{Node, flatten, misshapen, size, written};
use crate::base::h5::first_chunk_offset;
use crate::scan::codec::{self, Filter};
use crate::scan::stack::plain::{self, STAGING};
use crate::scan::stack::{
    Cost, Form, Gap, Lines, Number, Sample, Scratch, Segment, Selection, Stack, Storage, Target, room,
};

const UNWRITTEN: &str = "it was never written";
/// The most that HDF5 keeps of one chunk index, and about what it keeps for each chunk.
const INDEX_BYTES: [usize; 2] = [10 << 20, 400];
/// What HDF5 keeps for an open dataset.
const HANDLE_BYTES: usize = 24 << 10;
/// About what is kept for a file of external storage.
const EXTERNAL_BYTES: usize = 1 << 10;
/// HDF5's chunk cache and conversion buffer.
const LIBRARY_BYTES: usize = 2 << 20;
/// HDF5 writes no larger chunk.
const LARGEST_CHUNK: usize = u32::MAX as usize;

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
    /// They lie in other files. Those of an unusual type are converted by HDF5, from the first type to the second.
    External(External, Option<[Datatype; 2]>),
}

/// A dataset whose last two axes are rows and columns.
pub struct Frames {
    node: Node,
    form: Form,
    /// The dataset's own shape.
    extent: Vec<usize>,
    /// The bytes of a stored value.
    value_bytes: usize,
    /// An HDF5 chunk, or else a frame: on the dataset's own axes, and as `[frames, rows, columns]`.
    tile: (Vec<usize>, [usize; 3]),
    filters: Vec<Filter>,
    route: Route,
    /// Without HDF5 chunks, the frames that are not stored in full, with the reasons.
    missing: Vec<(Range<usize>, String)>,
    /// Zero, and the dataset's own fill value.
    fills: [f32; 2],
}

/// How a dataset is stored.
pub fn storage(creation: &Creation) -> Storage {
    let kind =
        if creation.external.is_empty() { format!("{:?}", creation.layout).to_lowercase() } else { "external".into() };
    Storage { kind, chunks: creation.chunk.clone(), filters: creation.filters.iter().map(Filter::to_string).collect() }
}

/// `[frames, rows, columns]`, where a list is one row.
fn as_frames(shape: &[usize]) -> Option<[usize; 3]> {
    flatten(&[&[1, 1], shape].concat())
}

impl Frames {
    /// Reads in the fastest way that the dataset allows.
    pub fn new(node: &Node) -> Result<Self> {
        // Looking up every HDF5 chunk takes quadratic time, which only large ones repay.
        Self::of_frames(node, |count, bytes| count <= 4096.max(bytes / 16))
    }

    /// Never reads more than it is asked for, if the dataset is unfiltered.
    pub fn in_place(node: &Node) -> Result<Self> {
        Self::of_frames(node, |_, _| true)
    }

    fn of_frames(node: &Node, worth_locating: fn(usize, usize) -> bool) -> Result<Self> {
        flatten(&node.creation()?.shape).ok_or_else(|| misshapen(node))?;
        Self::open(node, Number::F32, worth_locating)
    }

    /// All values of a dataset of any shape that are `stored`.
    pub(super) fn read_list(node: &Node, stored: &[bool]) -> Result<Vec<Option<f64>>> {
        let list = Self::open(node, Number::F64, |_, _| false)?;
        let ([frames, rows, columns], mut values) = (list.form.shape, vec![0f64; stored.len()]);
        let lines = Lines::new([bytemuck::cast_slice_mut(&mut values)], columns * size_of::<f64>());
        let target = Target { lines, number: Number::F64, scratch: &Workspaces::default() };
        let all = Selection::new(&Vec::from_iter(0..frames), 0..rows, 0..columns, Pattern::Projection);
        let ((count, origin), mut scratch) = (all.boxes(list.tile.1), Scratch::default());
        for origin in (0..count).map(origin) {
            // A truncated file may hold only the start of a line.
            let stored_part = |segment: Segment| {
                let stored = &stored[segment.line * columns + segment.indent..][..segment.len];
                Some(Segment { len: stored.iter().rposition(|&is_stored| is_stored)? + 1, ..segment })
            };
            let mut segments = all.segments(origin, list.tile.1).filter_map(stored_part).peekable();
            if segments.peek().is_some() {
                let read = list.read_tile(origin, segments, &target, &mut scratch);
                read.map_err(|cause| Error::new(format!("cannot read {node}: {cause}")))?;
            }
        }
        drop(target);
        if list.form.storage.chunks.is_some() {
            node.files.note_index(&node.input, count * INDEX_BYTES[1], INDEX_BYTES[0]);
        }
        Ok(values.into_iter().zip(stored).map(|(value, is_stored)| is_stored.then_some(value)).collect())
    }

    /// Numbers of an unusual type are read as `float`.
    fn open(node: &Node, float: Number, worth_locating: fn(usize, usize) -> bool) -> Result<Self> {
        let creation = node.creation()?;
        let (extent, filters, value_bytes) = (creation.shape.clone(), creation.filters.clone(), creation.value_bytes);
        let shape = as_frames(&extent).ok_or_else(|| misshapen(node))?;
        let (dtype, stored, class, float_type) = node.dataset(|dataset| {
            let dtype = dataset.dtype()?;
            let float_type =
                if float == Number::F64 { Datatype::from_type::<f64>() } else { Datatype::from_type::<f32>() };
            Ok((dtype.clone(), raw::sample(&dtype), raw::class(&dtype), float_type?))
        })?;
        if stored.is_none() && !([H5T_INTEGER, H5T_FLOAT].contains(&class) && (1..=16).contains(&value_bytes)) {
            return Err(Error::new(format!("{node} holds neither integers nor floats")));
        }
        let sample = stored.unwrap_or(Sample::native(float));
        let mut frame = extent.clone();
        frame[..extent.len().saturating_sub(2)].fill(1);
        let own_tile = creation.chunk.clone().unwrap_or_else(|| frame.clone());
        let chunk_bytes = size(&own_tile).saturating_mul(value_bytes);
        let mut tile = match as_frames(&own_tile) {
            Some(tile) if chunk_bytes <= LARGEST_CHUNK => (own_tile, tile),
            _ => return Err(Error::new(format!("{node} is stored in pieces of {own_tile:?}, which are too large"))),
        };
        // With more than one axis of frames, an HDF5 chunk's frames need not be consecutive.
        let scattered = extent.len() > 3 && tile.1[0] > 1;
        if scattered {
            tile = (frame, [1, shape[1], shape[2]]);
        }
        let count = (0..3).fold(1usize, |count, axis| count.saturating_mul(shape[axis].div_ceil(tile.1[axis])));
        let bytes = tile.1.iter().product::<usize>() * sample.size();
        let external = External::of(node)?;
        let mut missing =
            if creation.chunk.is_none() { written::missing(node, external.as_ref())? } else { Vec::new() };
        for (values, _) in &mut missing {
            *values = values.start / (shape[1] * shape[2])..values.end.div_ceil(shape[1] * shape[2]);
        }
        let decodable = filters.iter().all(Filter::is_built_in) && !creation.has_plain_edges;
        // HDF5 1.10 gives wrong addresses behind a user block, and when another axis than the first can grow.
        let has_user_block = node.input.hdf.with(|file| file.userblock() != 0);
        let locatable = !creation.has_unlimited_frames && !has_user_block && worth_locating(count, bytes);
        let route = match (external, creation.layout) {
            (Some(external), _) => Route::External(external, stored.is_none().then_some([dtype, float_type])),
            _ if stored.is_none() => Route::Library(float_type),
            (_, Layout::Contiguous) => Route::Contiguous(node.dataset(|dataset| Ok(dataset.offset()))?),
            (_, Layout::Chunked) if scattered || !decodable => Route::Library(dtype),
            (_, Layout::Chunked)
                if filters.is_empty()
                    && !has_user_block
                    && let Some(start) = node.dataset(|dataset| Ok(first_chunk_offset(dataset)))? =>
            {
                Route::InOrder(start)
            }
            (_, Layout::Chunked) if locatable => Route::Located(vec![OnceLock::new(); count]),
            (_, Layout::Chunked) => {
                if filters.is_empty() {
                    written::check_chunk_sizes(node, count, bytes)?;
                }
                Route::Fetched
            }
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
            Route::Library(_) => (true, index + LIBRARY_BYTES + 4 * chunk_bytes, bytes),
            Route::External(..) => (false, creation.external.len() * EXTERNAL_BYTES, bytes.max(chunk_bytes)),
        };
        let form = Form {
            name: node.to_string(),
            shape,
            sample,
            unit: if whole { [tile.1[0], tile.1[1]] } else { [1, 1] },
            is_decoded: false,
            cost: Cost { fixed: fixed + HANDLE_BYTES, per_thread, per_value: 0 },
            storage: storage(creation),
            files: [node.input.path.clone()].into(),
        };
        let fills = [0.0, creation.fill as f32];
        Ok(Self { node: node.clone(), form, extent, value_bytes, tile, filters, route, missing, fills })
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
        coordinates.truncate(self.extent.len());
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
        let extent = self.node.decoding(0, |dataset| raw::chunk_extent(dataset, &self.coordinates(origin)))?;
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
        segments: impl Iterator<Item = Segment>,
        target: &Target<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), String> {
        let (sample, bytes, file) = (self.form.sample, self.tile_bytes(), &self.node.input.plain);
        let values = match &self.route {
            Route::Contiguous(start) => {
                let offset = start.ok_or(UNWRITTEN)?.saturating_add((origin[0] * bytes) as u64);
                return plain::read((file, offset), sample, segments, target, &mut scratch[0]).map_err(plain::cause);
            }
            Route::InOrder(start) => {
                let offset = start.saturating_add((self.number(origin) * bytes) as u64);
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
                let size = self.node.decoding(0, |dataset| Ok(raw::chunk_size(dataset, &origin)))?;
                let memory = self.room_for(size, scratch)?;
                let skipped = self.node.decoding(size, |dataset| raw::read_chunk(dataset, &origin, memory))?;
                codec::decode(&self.filters, skipped, [size, bytes], scratch)?
            }
            Route::Library(dtype) => {
                let (values, origin) = (room(&mut scratch[0], bytes), self.coordinates(origin));
                let chunk_bytes = self.form.storage.chunks.as_ref().map_or(0, |chunk| size(chunk) * self.value_bytes);
                let read = |dataset: &_| raw::read_box(dataset, &origin, &self.tile.0, dtype, values);
                self.node.decoding(bytes.max(chunk_bytes), read)?;
                values
            }
            Route::External(external, conversion) => {
                let segments: Vec<Segment> = segments.collect();
                let (Some(first), Some(last)) = (segments.first(), segments.last()) else { return Ok(()) };
                let (start, count) =
                    (origin[0] * size(&self.tile.1) + first.start, last.start + last.len - first.start);
                let values = room(&mut scratch[0], count * self.value_bytes.max(sample.size()));
                external.read(start * self.value_bytes, &mut values[..count * self.value_bytes])?;
                if let Some([from, to]) = conversion {
                    self.node.decoding(bytes, |_| raw::convert(from, to, count, values))?;
                }
                for segment in &segments {
                    target.put(*segment, sample, &values[(segment.start - first.start) * sample.size()..]);
                }
                return Ok(());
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
            let corner = || self.coordinates(origin).into_iter().zip(chunk).map(|(at, &len)| at - at % len as u64);
            if layers.last() != Some(&origin[0]) && !written::has_chunk(&self.node, &corner().collect::<Vec<_>>()) {
                layers.push(origin[0]);
            }
        }
        layers
    }
}

impl Stack for Frames {
    fn form(&self) -> &Form {
        &self.form
    }

    fn fill_values(&self) -> &[f32] {
        &self.fills
    }

    fn stored_bytes(&self, at: [usize; 3]) -> Option<u64> {
        let chunk = self.form.storage.chunks.as_ref().filter(|_| !self.filters.is_empty())?;
        let corner: Vec<u64> =
            self.coordinates(at).into_iter().zip(chunk).map(|(at, &len)| at - at % len as u64).collect();
        self.node.decoding(0, |dataset| Ok(raw::chunk_size(dataset, &corner) as u64)).ok()
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let picked = |frames: Range<usize>| selection.within(0, frames).iter().map(|pick| pick.to);
        let gap = |frames: Vec<Range<usize>>, reason: &str| Gap {
            frames: frames.into_iter().flat_map(picked).collect(),
            reason: format!("{reason} {}", self.node),
        };
        let gaps = match &self.form.storage.chunks {
            None => {
                let gap = |(frames, reason): &(Range<usize>, String)| Gap {
                    frames: picked(frames.clone()).collect(),
                    reason: reason.clone(),
                };
                self.missing.iter().map(gap).collect()
            }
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
            self.read_tile(origin, selection.segments(origin, self.tile.1), target, scratch).map_err(|cause| {
                let (first, last) = (origin[0], self.form.shape[0].min(origin[0] + self.tile.1[0]) - 1);
                let frames = if first == last { format!("frame {first}") } else { format!("frames {first} to {last}") };
                Error::new(format!("cannot read {frames} of {}: {cause}", self.node))
            })
        })
    }
}
