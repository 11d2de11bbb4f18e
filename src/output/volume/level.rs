//! One array of a Zarr volume. The ranks share its shards, and make the next level's bricks on the way.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use httomo_api::DataType;
use httomo_kernels::workspaces::Workspaces;
use rayon::prelude::*;
use zarrs::array::codec::ZstdCodec;
use zarrs::array::{BytesToBytesCodecTraits, CodecOptions};

use super::shards::{self, Shard};
use super::{Chunking, Volume, pyramid};
use crate::base::chunks::chunk;
use crate::base::error::{FileResult, Result};
use crate::base::size::MIB;
use crate::cluster::Cluster;
use crate::output::bricks::grid::{Grid, Triple, members, position};
use crate::output::bricks::{Bricks, Placement};

/// Twice this before compression, which is taken to halve it.
const SHARD_BYTES: usize = if cfg!(test) { 2 * MIB } else { 128 * MIB };
/// Higher levels gain little on noisy data.
const ZSTANDARD_LEVEL: i32 = 1;
const COMPRESSOR_BYTES: usize = 2 * MIB;

pub struct Level {
    /// Its path in the Zarr folder.
    pub name: String,
    pub shards: Placement,
    /// Where its bricks go first: to the shards, unless they are to be compressed.
    pub bricks: Placement,
    pub compressor: Option<Arc<dyn BytesToBytesCodecTraits>>,
    /// The type to take means in, if there is a coarser level.
    means: Option<DataType>,
}

impl Level {
    /// Those of a volume in `folder`, finest first.
    pub fn all(volume: &Volume, folder: &Path) -> Vec<Self> {
        let means = volume.number.data_type().filter(|_| volume.legend.is_volume && volume.chunking == Chunking::Cubes);
        let grids: Vec<Grid> = match means {
            Some(_) => pyramid::levels(volume.grid(), volume.format.cube_side()),
            None => vec![volume.grid()],
        };
        let level = |(index, &grid): (usize, &Grid)| {
            let name = if volume.legend.is_volume { index.to_string() } else { String::new() };
            let means = means.filter(|_| index + 1 < grids.len());
            let group = shards::shape(&grid, SHARD_BYTES << usize::from(volume.compress), family(means));
            let shards =
                Placement::in_groups(grid, group, |[z, y, x]| folder.join(&name).join(format!("c/{z}/{y}/{x}")));
            let spool = || Placement::in_one_file(&folder.join(format!("bricks-{index}")), grid);
            let bricks = if volume.compress { spool() } else { shards.clone() };
            let with_checksum = true;
            let compressor = volume.compress.then(|| Arc::new(ZstdCodec::new(ZSTANDARD_LEVEL, with_checksum)) as _);
            Self { name, shards, bricks, compressor, means }
        };
        grids.iter().enumerate().map(level).collect()
    }

    /// A brick and its parent, and with compression all the parent's bricks.
    pub fn thread_bytes(&self) -> usize {
        let brick_bytes = self.shards.grid.brick_bytes();
        let encoded =
            self.compressor.as_ref().map_or(0, |_| family(self.means).pow(3) * brick_bytes + COMPRESSOR_BYTES);
        family(self.means) * brick_bytes + encoded
    }

    /// Finishes this rank's shards.
    pub fn write(&self, bricks: &Bricks, coarser: Option<&Bricks>, cluster: &dyn Cluster) -> Result<()> {
        let (Placement { grid, group, paths, .. }, family) = (&self.shards, family(self.means));
        let [parents, parents_in_shard] =
            [grid.counts(), *group].map(|counts| counts.map(|count| count.div_ceil(family)));
        let (own, in_place) = (chunk(paths.len(), cluster.rank(), cluster.size()), self.compressor.is_none());
        let (mut shards, mut work) = (Vec::new(), Vec::new());
        for index in own.clone() {
            let place = position(index, self.shards.groups());
            let mut shard = Shard::open(&paths[index], *group, in_place)?;
            for brick in members(place, *group, grid.counts()).filter(|_| in_place) {
                shard.enter(brick, self.shards.locate(brick).1, grid.brick_bytes());
            }
            shards.push(shard);
            if !in_place || coarser.is_some() {
                work.extend(members(place, parents_in_shard, parents).map(|parent| (index, parent)));
            }
        }
        // Compressed bricks wait in memory until they are appended in their order.
        let at_once = if in_place { work.len().max(1) } else { rayon::current_num_threads() };
        let scratch = Workspaces::default();
        for batch in work.chunks(at_once) {
            let encode = |&(index, parent): &(usize, Triple)| {
                scratch.with(Default::default, |scratch| self.encode(parent, bricks, coarser, &paths[index], scratch))
            };
            let encoded: Vec<_> = batch.par_iter().with_max_len(1).map(encode).collect::<Result<_>>()?;
            for (&(index, _), family) in batch.iter().zip(encoded) {
                family.into_iter().try_for_each(|(brick, bytes)| shards[index - own.start].append(brick, &bytes))?;
            }
        }
        shards.into_par_iter().try_for_each(Shard::finish)
    }

    /// Writes a parent to the coarser level, and compresses its bricks for `shard`, as far as either is wanted.
    fn encode(
        &self,
        parent: Triple,
        bricks: &Bricks,
        coarser: Option<&Bricks>,
        shard: &Path,
        [values, means]: &mut [Vec<u8>; 2],
    ) -> Result<Vec<(Triple, Vec<u8>)>> {
        let (grid, coarse) = (&self.shards.grid, coarser.map(|coarser| &coarser.placement.grid));
        let mut encoded = Vec::new();
        means.clear();
        means.resize(coarse.map_or(0, Grid::brick_bytes), 0);
        for brick in members(parent, [family(self.means); 3], grid.counts()) {
            bricks.read(brick, values)?;
            if let Some((dtype, coarse)) = self.means.zip(coarse) {
                pyramid::shrink(dtype, [grid, coarse], brick, values, means);
            }
            if let Some(compressor) = &self.compressor {
                let compressed = compressor.encode(Cow::Borrowed(values), &CodecOptions::default());
                encoded.push((brick, compressed.cannot("write", shard)?.into_owned()));
            }
        }
        coarser.map_or(Ok(()), |coarser| coarser.write(parent, means))?;
        Ok(encoded)
    }
}

/// How many bricks along each axis make one parent: a brick of the coarser level, if there is one.
fn family(means: Option<DataType>) -> usize {
    if means.is_some() { 2 } else { 1 }
}
