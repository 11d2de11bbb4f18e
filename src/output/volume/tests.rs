use std::path::{Path, PathBuf};

use httomo_api::{Block, BlockMut, DataType, Place};
use ndarray::{Array3, s};

use super::*;
use crate::base::chunks::chunk;
use crate::cluster::threads::launch;
use crate::output::{OutputContext, Provenance, RunFolder, Untracked};
use crate::scan::Verbatim;

/// Several bricks along each axis, with a last one of odd length.
const SHAPE: Triple = [131, 67, 133];

fn values() -> Array3<u16> {
    Array3::from_shape_fn(SHAPE, |(z, y, x)| (z * 401 + y * y * 7 + x * 13 % 97) as u16)
}

fn volume(format: VolumeFormat, compress: bool) -> Volume {
    let legend = Legend { is_volume: true, ..Legend::default() };
    let (name, chunking) = (format!("a.{}", format.extension()), Chunking::Cubes);
    Volume { name, format, chunking, compress, shape: SHAPE, number: Number::U16, legend, views: None }
}

fn write(parent: &Path, volume: &Volume, ranks: usize, length: usize) -> PathBuf {
    let (name, values) = (PathBuf::from(format!("{ranks}-{length}")), values());
    let whole = Pattern::Sinogram.arrange(SHAPE);
    let place = Place { whole, dtype: DataType::U16, pattern: Pattern::Sinogram, slices: 0..SHAPE[0] };
    let all = Block::new(place, bytemuck::cast_slice(values.as_slice().unwrap())).unwrap();
    launch(ranks, |cluster| {
        let folder = RunFolder::create(parent, Some(&name), cluster).unwrap();
        let (provenance, tracker) = (Provenance::default(), &Untracked);
        let context = OutputContext {
            cluster,
            folder: &folder,
            scratch: parent,
            provenance,
            resumes: false,
            tracker,
            sink: None,
        };
        let mut writer = volume.open(context).unwrap();
        let own = chunk(SHAPE[0], cluster.rank(), ranks);
        for start in own.clone().step_by(length).rev() {
            writer.write(&all.part(start..own.end.min(start + length)).unwrap()).unwrap();
        }
        writer.finish().unwrap();
        cluster.barrier();
        cluster.on_root(|| folder.complete(&volume.name)).unwrap();
    });
    assert_eq!(parent.join(&name).read_dir().unwrap().count(), 2, "only the volume and the record are left");
    parent.join(name).join(&volume.name)
}

fn read(path: &Path, dataset: &str) -> httomo_api::Result<Array3<u16>> {
    let stored = Verbatim::open(path, Some(dataset))?;
    let mut values = Array3::zeros(stored.shape);
    let memory = bytemuck::cast_slice_mut(values.as_slice_mut().unwrap());
    stored.source.read(BlockMut::new(stored.scan.place(Pattern::Projection), memory)?)?;
    Ok(values)
}

fn halved(fine: &Array3<u16>) -> Array3<u16> {
    let (planes, lines, columns) = fine.dim();
    Array3::from_shape_fn((planes.div_ceil(2), lines.div_ceil(2), columns.div_ceil(2)), |(z, y, x)| {
        let cell =
            fine.slice(s![2 * z..planes.min(2 * z + 2), 2 * y..lines.min(2 * y + 2), 2 * x..columns.min(2 * x + 2)]);
        cell.mapv(f64::from).mean().unwrap().round() as u16
    })
}

#[test]
fn hdf5_holds_the_same_values_however_blocks_and_ranks_cut_the_bricks() {
    for compress in [false, true] {
        let (folder, volume) = (tempfile::tempdir().unwrap(), volume(VolumeFormat::Hdf5, compress));
        for (ranks, length) in [(1, 1000), (3, 7), (5, 1)] {
            let path = write(folder.path(), &volume, ranks, length);
            let dataset = hdf5::File::open(&path).unwrap().dataset(nexus::DATA).unwrap();
            assert_eq!(dataset.chunk().unwrap(), [32; 3]);
            assert!(dataset.read::<u16, _>().unwrap() == values(), "through HDF5, on {ranks} ranks");
            drop(dataset);
            assert!(read(&path, nexus::DATA).unwrap() == values(), "through the loader, on {ranks} ranks");
        }
    }
}

#[test]
fn each_level_of_zarr_is_the_mean_of_the_one_before_and_shards_ignore_the_split() {
    for compress in [false, true] {
        let (folder, volume) = (tempfile::tempdir().unwrap(), volume(VolumeFormat::Zarr, compress));
        let [alone, split] = [(1, 1000), (3, 7)].map(|(ranks, length)| write(folder.path(), &volume, ranks, length));
        let mut expected = values();
        for level in ["0", "1", "2"] {
            assert!(read(&split, level).unwrap() == expected, "level {level}");
            expected = halved(&expected);
        }
        assert!(!split.join("3").exists());
        for shard in ["0/c/0/0/0", "0/c/1/0/1", "1/c/0/0/0"] {
            assert!(std::fs::read(alone.join(shard)).unwrap() == std::fs::read(split.join(shard)).unwrap());
        }
    }
}

#[test]
fn a_shard_that_is_absent_cut_short_or_corrupt_is_never_read_as_zeros() {
    let folder = tempfile::tempdir().unwrap();
    let path = write(folder.path(), &volume(VolumeFormat::Zarr, true), 1, 1000);
    let shard = path.join("0/c/1/0/0");
    let whole = std::fs::read(&shard).unwrap();
    let mut flipped = whole.clone();
    flipped[100] ^= 1;
    for damaged in [&whole[..whole.len() / 2], &flipped, &[]] {
        std::fs::write(&shard, damaged).unwrap();
        assert!(read(&path, "0").unwrap_err().message.contains("the chunk at [128, 0, 0]"));
    }
    std::fs::remove_file(&shard).unwrap();
    assert!(read(&path, "0").unwrap_err().message.contains("frames 128 to 130: chunks are absent"));
}

#[test]
fn shards_of_a_full_size_volume_are_near_cubes_of_the_size_asked_for() {
    let grid = Grid::new([2160, 2560, 2560], [64; 3], 4);
    assert_eq!(shards::shape(&grid, 128 * MIB, 2), [4, 4, 8]);
    assert_eq!(shards::shape(&Grid::new([10, 2560, 2560], [64; 3], 1), 128 * MIB, 2), [1, 40, 40]);
}
