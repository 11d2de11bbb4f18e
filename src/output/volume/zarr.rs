//! Sharded Zarr: an OME-Zarr image for a volume, and a bare array for anything else. The ranks
//! share each level's shards, and make the next level's bricks on the way.

use std::array::from_fn;
use std::borrow::Cow;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_api::DataType;
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use zarrs::array::codec::ZstdCodec;
use zarrs::array::{Array, ArrayBuilder, BytesToBytesCodecTraits, CodecOptions, FillValue};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::GroupBuilder;

use super::bricks::BrickFile;
use super::grid::{Grid, Triple, members, position};
use super::shards::{self, Shard};
use super::{Chunking, Volume, pyramid};
use crate::cluster::Cluster;
use crate::error::{FileResult, Result};
use crate::output::Provenance;
use crate::plan::chunk;
use crate::scan::{Sample, ZARR_ATTRIBUTE};
use crate::size::MIB;

/// Before compression, which is taken to halve it.
const SHARD_BYTES: usize = if cfg!(test) { 2 * MIB } else { 128 * MIB };
/// Higher levels gain little on noisy data.
const ZSTANDARD_LEVEL: i32 = 1;
const COMPRESSOR_BYTES: usize = 2 * MIB;
const AXES: [&str; 3] = ["z", "y", "x"];

/// The bricks of one parent, with the one that is being encoded and the parent itself.
pub fn thread_bytes(volume: &Volume) -> usize {
    let bricks = if levels(volume).len() > 1 { 8 + 2 } else { 1 + usize::from(volume.compress) };
    bricks * volume.grid().brick_bytes() + if volume.compress { COMPRESSOR_BYTES } else { 0 }
}

/// The type to take means in, if the array gets a pyramid.
fn pyramid_type(volume: &Volume) -> Option<DataType> {
    volume.number.data_type().filter(|_| volume.legend.is_volume && volume.chunking == Chunking::Cubes)
}

fn levels(volume: &Volume) -> Vec<Grid> {
    match pyramid_type(volume) {
        Some(_) => pyramid::levels(volume.grid(), volume.format.cube_side()),
        None => vec![volume.grid()],
    }
}

/// Fills the empty `folder` from the volume's bricks. All ranks call this.
pub fn fill(
    folder: &Path,
    volume: &Volume,
    provenance: &Provenance,
    mut bricks: BrickFile,
    cluster: &dyn Cluster,
) -> Result<()> {
    let store = Arc::new(FilesystemStore::new(folder).cannot("write", folder)?);
    let (levels, mut attributes) = (levels(volume), Map::new());
    attributes.insert(ZARR_ATTRIBUTE.into(), provenance.document(&volume.legend));
    attributes.extend(volume.views.iter().map(|views| ("views".into(), json!(views))));
    if volume.legend.is_volume && cluster.is_root() {
        attributes.insert("ome".into(), multiscales(volume, &levels));
        let group = GroupBuilder::new().attributes(attributes.clone()).build(store.clone(), "/");
        group.cannot("write", folder)?.store_metadata().cannot("write", folder)?;
    }
    let spool = |level: usize| folder.join(format!("bricks-{level}"));
    for index in 0..levels.len() {
        let path = if volume.legend.is_volume { format!("/{index}") } else { "/".to_owned() };
        let family = if index + 1 < levels.len() { 2 } else { 1 };
        let shard = shards::shape(&bricks.grid, SHARD_BYTES << usize::from(volume.compress), family);
        let mut builder = describe_array(volume, &bricks.grid, shard);
        match volume.legend.is_volume {
            true => builder.dimension_names(Some(AXES)),
            false => builder.attributes(attributes.clone()),
        };
        let array = builder.build(store.clone(), &path).cannot("write", folder)?;
        let next = levels.get(index + 1).map(|grid| (spool(index + 1), *grid));
        cluster.on_root(|| {
            array.store_metadata().cannot("write", folder)?;
            next.iter().try_for_each(|(path, grid)| BrickFile::create(path, grid))
        })?;
        let open_next = || next.as_ref().map(|(path, grid)| BrickFile::open(path, 0, *grid)).transpose();
        Level { volume, folder, array, family, shard, bricks, coarser: open_next()? }.write(cluster)?;
        // The files are closed by now, which is when NFS shows one node what another wrote.
        cluster.barrier();
        if index > 0 && cluster.is_root() {
            fs::remove_file(spool(index)).cannot("remove", &spool(index))?;
        }
        let Some(coarser) = open_next()? else { break };
        bricks = coarser;
    }
    cluster.on_root(|| sync_tree(folder).cannot("write", folder))
}

fn compressor(volume: &Volume) -> Option<Arc<dyn BytesToBytesCodecTraits>> {
    let with_checksum = true;
    volume.compress.then(|| Arc::new(ZstdCodec::new(ZSTANDARD_LEVEL, with_checksum)) as _)
}

fn describe_array(volume: &Volume, grid: &Grid, shard: Triple) -> ArrayBuilder {
    let wide = |triple: Triple| triple.map(|length| length as u64).to_vec();
    let (type_name, zero) = (Sample::native(volume.number).to_string(), FillValue::new(vec![0; grid.value_bytes]));
    let mut builder = ArrayBuilder::new(wide(grid.shape), wide(grid.origin(shard)), type_name.as_str(), zero);
    builder.subchunk_shape(wide(grid.brick)).bytes_to_bytes_codecs(compressor(volume).into_iter().collect());
    builder
}

/// The metadata of OME-Zarr 0.5. Coordinates are those of the voxels' middles.
fn multiscales(volume: &Volume, levels: &[Grid]) -> Value {
    let placing = volume.legend.placing();
    let axes = AXES.map(|name| match placing.is_physical {
        true => json!({ "name": name, "type": "space", "unit": "micrometer" }),
        false => json!({ "name": name, "type": "space" }),
    });
    let dataset = |level: usize| {
        let scale: [f64; 3] = from_fn(|axis| placing.step[axis] * pyramid::span(&levels[0], level)[axis] as f64);
        let shift: [f64; 3] = from_fn(|axis| placing.origin[axis] + (scale[axis] - placing.step[axis]) / 2.0);
        let moves = json!([{ "type": "scale", "scale": scale }, { "type": "translation", "translation": shift }]);
        json!({ "path": level.to_string(), "coordinateTransformations": moves })
    };
    let datasets: Vec<Value> = (0..levels.len()).map(dataset).collect();
    json!({
        "version": "0.5",
        "multiscales": [{ "name": volume.name, "axes": axes, "datasets": datasets, "type": "mean" }],
    })
}

struct Level<'a> {
    volume: &'a Volume,
    folder: &'a Path,
    array: Array<FilesystemStore>,
    /// How many bricks along each axis make one of the coarser level, their parent. Else 1.
    family: usize,
    /// In bricks.
    shard: Triple,
    bricks: BrickFile,
    coarser: Option<BrickFile>,
}

impl Level<'_> {
    /// Writes this rank's shards.
    fn write(self, cluster: &dyn Cluster) -> Result<()> {
        let (counts, family) = (self.bricks.grid.counts(), self.family);
        let shards: Triple = from_fn(|axis| counts[axis].div_ceil(self.shard[axis]));
        let [parents, parents_in_shard] = [counts, self.shard].map(|counts| counts.map(|count| count.div_ceil(family)));
        for place in chunk(shards.iter().product(), cluster.rank(), cluster.size()).map(|shard| position(shard, shards))
        {
            let mut shard = Shard::create(&self.path(place), self.shard)?;
            let parents: Vec<Triple> = members(place, parents_in_shard, parents).collect();
            for batch in parents.chunks(rayon::current_num_threads()) {
                let encoded: Result<Vec<_>> = batch.par_iter().map(|&parent| self.encode(parent)).collect();
                encoded?.into_iter().flatten().try_for_each(|(brick, bytes)| shard.append(brick, &bytes))?;
            }
            shard.finish()?;
        }
        Ok(())
    }

    fn path(&self, shard: Triple) -> PathBuf {
        self.folder.join(self.array.chunk_key(&shard.map(|index| index as u64)).as_str())
    }

    /// Encodes the bricks of a parent, and writes the parent.
    fn encode(&self, parent: Triple) -> Result<Vec<(Triple, Vec<u8>)>> {
        let coarser = self.coarser.as_ref().zip(pyramid_type(self.volume));
        let mut means = vec![0; coarser.map_or(0, |(coarser, _)| coarser.grid.brick_bytes())];
        let mut encoded = Vec::new();
        for brick in members(parent, [self.family; 3], self.bricks.grid.counts()) {
            let mut values = self.bricks.read(brick)?;
            if let Some((coarser, dtype)) = coarser {
                pyramid::shrink(dtype, [&self.bricks.grid, &coarser.grid], brick, &values, &mut means);
            }
            if let Some(compressor) = compressor(self.volume) {
                let compressed = compressor.encode(Cow::Owned(values), &CodecOptions::default());
                values = compressed.cannot("write", self.folder)?.into_owned();
            }
            encoded.push((brick, values));
        }
        coarser.map_or(Ok(()), |(coarser, _)| coarser.write(parent, &means))?;
        Ok(encoded)
    }
}

/// For the metadata and the folders: each rank has synced its shards.
fn sync_tree(folder: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => sync_tree(&path)?,
            path if path.extension().is_some() => File::open(path)?.sync_all()?,
            _ => {}
        }
    }
    crate::output::sync_folder(folder);
    Ok(())
}
