//! Sharded Zarr: an OME-Zarr image for a volume, and a bare array for anything else.

use std::array::from_fn;
use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use zarrs::array::{ArrayBuilder, FillValue};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::GroupBuilder;

use super::level::Level;
use super::{AXES, Volume, pyramid};
use crate::base::error::{FileResult, Result};
use crate::base::paths::sync_folder;
use crate::cluster::Cluster;
use crate::output::Provenance;
use crate::output::bricks::grid::Triple;
use crate::output::bricks::{Bricks, Placement};
use crate::scan::{Sample, ZARR_ATTRIBUTE};

/// Completes `folder` from the `bricks` of its first level. All ranks call this.
pub fn fill(
    folder: &Path,
    volume: &Volume,
    provenance: &Provenance,
    mut bricks: Bricks,
    cluster: &dyn Cluster,
    scratch: &Path,
) -> Result<()> {
    let levels = Level::all(volume, folder);
    for (index, level) in levels.iter().enumerate() {
        let next = levels.get(index + 1).map(|next| &next.bricks);
        cluster.on_root(|| next.map_or(Ok(()), Placement::create))?;
        let coarser = next.map(|next| Bricks::open(next.clone(), cluster, scratch)).transpose()?;
        level.write(&bricks, coarser.as_ref(), cluster)?;
        if !volume.compress {
            bricks.sync()?;
        }
        let Some(mut coarser) = coarser else { break };
        bricks = coarser.shared(cluster)?;
    }
    cluster.barrier();
    cluster.on_root(|| {
        write_metadata(folder, volume, provenance, &levels).cannot("write", folder)?;
        let mut spools = levels.iter().filter(|_| volume.compress).flat_map(|level| &level.bricks.paths);
        spools.try_for_each(fs::remove_file).and_then(|()| sync_tree(folder)).cannot("write", folder)
    })
}

fn write_metadata(
    folder: &Path,
    volume: &Volume,
    provenance: &Provenance,
    levels: &[Level],
) -> Result<(), Box<dyn Error>> {
    let store = Arc::new(FilesystemStore::new(folder)?);
    let mut attributes = Map::from_iter([(ZARR_ATTRIBUTE.into(), provenance.document(&volume.legend))]);
    attributes.extend(volume.views.iter().map(|views| ("views".into(), json!(views))));
    if volume.legend.is_volume {
        attributes.insert("ome".into(), multiscales(volume, levels.len()));
        GroupBuilder::new().attributes(attributes.clone()).build(store.clone(), "/")?.store_metadata()?;
    }
    let wide = |triple: Triple| triple.map(|length| length as u64).to_vec();
    let type_name = Sample::native(volume.number).to_string();
    for Level { name, shards: Placement { grid, group, .. }, compressor, .. } in levels {
        let zero = FillValue::new(vec![0; grid.value_bytes]);
        let mut array = ArrayBuilder::new(wide(grid.shape), wide(grid.origin(*group)), type_name.as_str(), zero);
        array.subchunk_shape(wide(grid.brick)).bytes_to_bytes_codecs(compressor.iter().cloned().collect());
        match volume.legend.is_volume {
            true => array.dimension_names(Some(AXES)),
            false => array.attributes(attributes.clone()),
        };
        array.build(store.clone(), &format!("/{name}"))?.store_metadata()?;
    }
    Ok(())
}

/// The metadata of OME-Zarr 0.5. Coordinates are those of the voxels' middles.
fn multiscales(volume: &Volume, levels: usize) -> Value {
    let placing = volume.legend.placing();
    let axes = AXES.map(|name| match placing.is_physical {
        true => json!({ "name": name, "type": "space", "unit": "micrometer" }),
        false => json!({ "name": name, "type": "space" }),
    });
    let dataset = |level: usize| {
        let scale: [f64; 3] = from_fn(|axis| placing.step[axis] * pyramid::span(volume.shape, level)[axis] as f64);
        let shift: [f64; 3] = from_fn(|axis| placing.origin[axis] + (scale[axis] - placing.step[axis]) / 2.0);
        let moves = json!([{ "type": "scale", "scale": scale }, { "type": "translation", "translation": shift }]);
        json!({ "path": level.to_string(), "coordinateTransformations": moves })
    };
    let datasets: Vec<Value> = (0..levels).map(dataset).collect();
    json!({
        "version": "0.5",
        "multiscales": [{ "name": volume.name, "axes": axes, "datasets": datasets, "type": "mean" }],
    })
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
    sync_folder(folder);
    Ok(())
}
