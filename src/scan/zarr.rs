//! A Zarr array as a stack of frames.

use std::path::Path;
use std::sync::Arc;

use httomo_api::{Error, Result};
use serde_json::{Map, Value};
use zarrs::array::{Array, ArrayBytes, ArrayShardedExt, ArrayShardedReadableExt, ArrayShardedReadableExtCache};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::Group;
use zarrs::plugin::ExtensionName;

use super::stack::{Cost, Form, Gap, Number, Sample, Selection, Stack, Storage, Target};
use crate::base::size::MIB;

const LONGEST_AXIS: u64 = 1 << 24;
/// A chunk as stored, decoded, and twice more on its way through `zarrs`.
const COPIES: usize = 4;
/// A chunk's entry in the index of its shard, with room for the shard's own bookkeeping.
const INDEX_BYTES: usize = 24;

/// Whether a path is the folder of a Zarr array or group.
pub fn is_zarr(path: &Path) -> bool {
    ["zarr.json", ".zarray", ".zgroup"].iter().any(|name| path.join(name).is_file())
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read {}: {cause}", path.display()))
}

fn store(folder: &Path) -> Result<Arc<FilesystemStore>> {
    FilesystemStore::new(folder).map(Arc::new).map_err(|error| unreadable(folder, error))
}

/// None if the folder is not a group.
pub fn group_attributes(folder: &Path) -> Option<Map<String, Value>> {
    Some(Group::open(store(folder).ok()?, "/").ok()?.attributes().clone())
}

pub struct ZarrArray {
    array: Array<FilesystemStore>,
    indexes: ArrayShardedReadableExtCache,
    /// A chunk, within its shard if there are shards.
    tile: [usize; 3],
    form: Form,
}

impl ZarrArray {
    /// Axes of length 1 may stand in front of its three.
    pub fn open(folder: &Path) -> Result<Self> {
        if !is_zarr(folder) {
            return Err(unreadable(folder, "there is no Zarr array"));
        }
        let array = Array::open(store(folder)?, "/").map_err(|error| unreadable(folder, error))?;
        let three = |lengths: &[u64]| {
            let (leading, last) = lengths.split_last_chunk::<3>()?;
            let fits = leading.iter().all(|&len| len == 1) && last.iter().all(|len| (1..=LONGEST_AXIS).contains(len));
            fits.then(|| last.map(|len| len as usize))
        };
        let misshapen = || unreadable(folder, format!("it has the shape {:?}, not three axes", array.shape()));
        let shape = three(array.shape()).ok_or_else(misshapen)?;
        let chunk = array.effective_subchunk_shape().or(array.chunk_shape(&vec![0; array.dimensionality()]).ok());
        let tile = chunk
            .filter(|_| array.chunk_grid().metadata().name() == "regular")
            .and_then(|chunk| three(&chunk.iter().map(|len| len.get()).collect::<Vec<_>>()))
            .ok_or_else(|| unreadable(folder, "its chunks are not a regular grid on three axes"))?;
        let type_name = array.data_type().name_v3().unwrap_or_default();
        let sample = Number::ALL.map(Sample::native).into_iter().find(|sample| sample.to_string() == type_name);
        let sample =
            sample.ok_or_else(|| unreadable(folder, format!("values of type {type_name} cannot be loaded")))?;
        let count = (0..3).fold(1usize, |count, axis| count.saturating_mul(shape[axis].div_ceil(tile[axis])));
        let tile_bytes = tile.iter().fold(sample.size(), |bytes, &len| bytes.saturating_mul(len));
        let kind = if array.is_sharded() { "sharded Zarr" } else { "Zarr" };
        let form = Form {
            name: folder.display().to_string(),
            shape,
            sample,
            unit: [tile[0], tile[1]],
            is_decoded: false,
            cost: Cost {
                fixed: count.saturating_mul(INDEX_BYTES).saturating_add(MIB),
                per_thread: tile_bytes.saturating_mul(COPIES).saturating_add(MIB),
                per_value: 0,
            },
            storage: Storage { kind: kind.into(), chunks: Some(tile.to_vec()), filters: filters(&array) },
            files: ["zarr.json", ".zarray"]
                .iter()
                .map(|name| folder.join(name))
                .filter(|path| path.is_file())
                .collect(),
        };
        Ok(Self { indexes: ArrayShardedReadableExtCache::new(&array), array, tile, form })
    }

    pub fn attributes(&self) -> &Map<String, Value> {
        self.array.attributes()
    }

    fn chunk_at(&self, origin: [usize; 3]) -> Vec<u64> {
        let leading = std::iter::repeat_n(0, self.array.dimensionality() - 3);
        leading.chain((0..3).map(|axis| (origin[axis] / self.tile[axis]) as u64)).collect()
    }

    /// Zarr reads a chunk that is absent as the fill value.
    fn is_stored(&self, origin: [usize; 3]) -> Result<bool> {
        let chunk = self.chunk_at(origin);
        if !self.array.is_sharded() {
            return Ok(Path::new(&self.form.name).join(self.array.chunk_key(&chunk).as_str()).is_file());
        }
        let range =
            self.array.subchunk_byte_range(&self.indexes, &chunk).map_err(|error| self.failure(origin, error))?;
        Ok(range.is_some_and(|range| range.start(u64::MAX) != u64::MAX))
    }

    fn failure(&self, origin: [usize; 3], cause: impl std::fmt::Display) -> Error {
        Error::new(format!("cannot read the chunk at {origin:?} of {}: {cause}", self.form.name))
    }
}

/// The names of the codecs that do more than arrange bytes.
fn filters(array: &Array<FilesystemStore>) -> Vec<String> {
    let metadata = serde_json::to_value(array.codecs().create_metadatas(&Default::default())).unwrap_or_default();
    let inner = metadata[0]["configuration"]["codecs"].as_array();
    let names = inner.or(metadata.as_array()).into_iter().flatten().filter_map(|codec| codec["name"].as_str());
    names.filter(|&name| name != "bytes").map(str::to_owned).collect()
}

impl Stack for ZarrArray {
    fn form(&self) -> &Form {
        &self.form
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let (count, origin) = selection.boxes(self.tile);
        let (mut frames, mut last_layer) = (Vec::new(), None);
        for origin in (0..count).map(origin) {
            if last_layer != Some(origin[0]) && !self.is_stored(origin)? {
                frames.extend(selection.within(0, origin[0]..origin[0] + self.tile[0]).iter().map(|pick| pick.to));
                last_layer = Some(origin[0]);
            }
        }
        let reason = format!("chunks are absent from {}", self.form.name);
        Ok(Vec::from_iter((!frames.is_empty()).then_some(Gap { frames, reason })))
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let ((count, origin), sample) = (selection.boxes(self.tile), self.form.sample);
        target.share(count, &|job, _| {
            let origin = origin(job);
            if !self.is_stored(origin)? {
                return Err(self.failure(origin, "it is absent"));
            }
            let chunk = self.array.retrieve_subchunk_opt(&self.indexes, &self.chunk_at(origin), &Default::default());
            let chunk: ArrayBytes<'_> = chunk.map_err(|error| self.failure(origin, error))?;
            let values = chunk.into_fixed().map_err(|error| self.failure(origin, error))?;
            if values.len() != self.tile.iter().product::<usize>() * sample.size() {
                return Err(self.failure(origin, "its data are corrupt"));
            }
            for segment in selection.segments(origin, self.tile) {
                target.put(segment, sample, &values[segment.start * sample.size()..]);
            }
            Ok(())
        })
    }
}
