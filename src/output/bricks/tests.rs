use std::fs;

use httomo_api::{DataType, Pattern, Place};
use ndarray::Array3;

use super::grid::{Grid, number};
use super::*;
use crate::cluster::threads::launch;

/// No value is this, nor the padding.
const UNTOUCHED: u8 = 255;

/// Bricks, the bricks in a file, and the axis that counts the slices: cubes, shards, whole frames either way, HDF5
/// chunks of several sinograms, and a contiguous dataset.
const CASES: [(Triple, usize, usize); 8] = [
    ([32; 3], usize::MAX, 0),
    ([16; 3], 2, 0),
    ([1, 99, 999], usize::MAX, 0),
    ([1, 99, 999], usize::MAX, 1),
    ([99, 1, 999], usize::MAX, 0),
    ([99, 1, 999], usize::MAX, 1),
    ([99, 4, 999], usize::MAX, 1),
    ([99, 99, 999], usize::MAX, 1),
];

struct Case {
    values: Array3<u8>,
    grid: Grid,
    group: usize,
    along: usize,
}

impl Case {
    fn new((brick, group, along): (Triple, usize, usize)) -> Self {
        let shape = [45, 37, 301];
        let values = Array3::from_shape_fn(shape, |(z, y, x)| ((z * 31 + y * 7 + x) % 253 + 1) as u8);
        Self { values, grid: Grid::new(shape, brick, 1), group, along }
    }

    /// Files in which nothing has been written.
    fn place(&self, folder: &Path) -> Placement {
        let group = self.grid.counts().map(|count| count.min(self.group));
        let placement = Placement::in_groups(self.grid, group, |place| folder.join(format!("{place:?}")));
        fs::create_dir_all(folder).unwrap();
        for (file, path) in placement.paths.iter().enumerate() {
            fs::write(path, vec![UNTOUCHED; placement.end(file) as usize]).unwrap();
        }
        placement
    }

    fn scatter(&self, bricks: &Bricks, slices: Range<usize>) -> Checksum {
        let pattern = Pattern::ALL[self.along];
        let place = Place { whole: self.grid.shape, dtype: DataType::U8, pattern, slices: slices.clone() };
        let by_slice = self.values.view().permuted_axes([self.along, 1 - self.along, 2]);
        let bytes: Vec<u8> = by_slice.slice(ndarray::s![slices, .., ..]).iter().copied().collect();
        bricks.scatter(&Block::new(place, &bytes).unwrap(), self.along).unwrap()
    }
}

/// Each rank has its own copy of the files, as each node has in its cache, which shows the bytes that it wrote.
#[test]
fn every_page_has_one_writer_and_every_value_reaches_its_place() {
    let page = rustix::param::page_size();
    for (case, (ranks, length)) in CASES.into_iter().flat_map(|case| [(2, 100), (5, 3)].map(|split| (case, split))) {
        let (case, folder) = (Case::new(case), tempfile::tempdir().unwrap());
        let copies: Vec<_> = (0..ranks).map(|rank| case.place(&folder.path().join(rank.to_string()))).collect();
        launch(ranks, |cluster| {
            let mut bricks = Bricks::open(copies[cluster.rank()].clone(), cluster, folder.path()).unwrap();
            for slices in blocks(chunk(case.grid.shape[case.along], cluster.rank(), ranks), length) {
                case.scatter(&bricks, slices);
            }
            bricks.finish(cluster).unwrap();
        });
        let merge = |file: usize| -> Vec<u8> {
            let copies: Vec<_> = copies.iter().map(|copy| fs::read(&copy.paths[file]).unwrap()).collect();
            let pages = blocks(0..copies[0].len(), page).flat_map(|bytes| {
                let all = copies.iter().map(|copy| &copy[bytes.clone()]);
                let written: Vec<_> = all.filter(|page| page.iter().any(|&byte| byte != UNTOUCHED)).collect();
                assert!(written.len() <= 1, "{:?} on {ranks} ranks: bytes {bytes:?}", case.grid);
                written.first().map_or(vec![UNTOUCHED; bytes.len()], |page| page.to_vec())
            });
            pages.collect()
        };
        let files: Vec<_> = (0..copies[0].paths.len()).map(merge).collect();
        for ((z, y, x), &value) in case.values.indexed_iter() {
            let (at, brick) = ([z, y, x], case.grid.brick);
            let (file, offset) = copies[0].locate(std::array::from_fn(|axis| at[axis] / brick[axis]));
            let within = number(std::array::from_fn(|axis| at[axis] % brick[axis]), brick);
            assert_eq!(files[file][offset as usize + within], value, "{:?} at {at:?}", case.grid);
        }
    }
}

#[test]
fn a_block_s_checksum_changes_with_its_own_bytes_only() {
    for case in CASES.map(Case::new) {
        let folder = tempfile::tempdir().unwrap();
        let bricks = Bricks::open(case.place(folder.path()), &Alone, folder.path()).unwrap();
        let [first, second] = [0..5, 5..35].map(|slices| case.scatter(&bricks, slices));
        let read = || [0..5, 5..35].map(|slices| bricks.checksum(slices, case.along).unwrap());
        assert_eq!(read(), [first, second]);
        bricks.write_at(0, 3, &[0]).unwrap();
        assert!(read()[0] != first && read()[1] == second);
        bricks.files[0].set_len(bricks.placement.end(0) - 1).unwrap();
        assert!(Bricks::left(bricks.placement).is_none());
    }
}
