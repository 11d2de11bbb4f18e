//! What a virtual dataset is made of.

use std::ffi::c_char;
use std::ops::Range;
use std::path::PathBuf;
use std::ptr::null_mut;

use hdf5::plist::DatasetCreate;
use hdf5::sync::sync;
use hdf5::{Dataspace, h5check};
use hdf5_sys::{h5p, h5s};

use super::{decode, file_name};

/// HDF5 takes about 2 GiB to open a virtual dataset of this many.
pub const MOST_MAPPINGS: usize = 100_000;

/// Why a virtual dataset is refused.
pub fn too_many_mappings() -> String {
    format!(
        "it has more than {MOST_MAPPINGS} virtual mappings. Map ranges of frames, or copy the frames into one dataset"
    )
}

/// Evenly spaced blocks of indices on one axis. An unlimited count or block is `u64::MAX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Strided {
    pub start: u64,
    pub stride: u64,
    pub count: u64,
    pub block: u64,
}

impl Strided {
    /// The selected indices below `len`.
    fn ranges(self, len: usize) -> impl Iterator<Item = Range<usize>> {
        let Self { start, stride, count, block } = self;
        let (count, block) = if stride == block { (1, block.saturating_mul(count)) } else { (count, block) };
        let starts = (start as usize..len).step_by(stride.max(1) as usize).take(count as usize);
        starts.map(move |start| start..len.min(start.saturating_add(block as usize)))
    }

    /// How many indices below `len` an unlimited selection has.
    pub fn count_below(self, len: u64) -> u64 {
        let (span, stride) = (len.saturating_sub(self.start), self.stride.max(self.block).max(1));
        span / stride * self.block + self.block.min(span % stride)
    }

    /// The shortest axis that holds its first `count` indices.
    pub fn end_of(self, count: u64) -> usize {
        let (Some(last), block) = (count.checked_sub(1), self.block.max(1)) else { return 0 };
        (last / block).saturating_mul(self.stride).saturating_add(self.start).saturating_add(last % block + 1) as usize
    }

    fn is_unlimited(self) -> bool {
        self.count == u64::MAX || self.block == u64::MAX
    }
}

/// A selection of a dataset.
#[derive(Debug, Clone)]
pub enum Slab {
    All,
    /// Every combination of these indices of each axis, which are in ascending order.
    Product(Vec<Vec<Strided>>),
    Irregular,
}

impl Slab {
    /// The axis on which it goes on without end, if there is one.
    pub fn unlimited(&self) -> Option<(usize, Strided)> {
        let Self::Product(axes) = self else { return None };
        axes.iter()
            .enumerate()
            .find_map(|(axis, blocks)| Some((axis, *blocks.first().filter(|first| first.is_unlimited())?)))
    }

    /// The length that it needs of an axis which now has `len`, or 0 if it fits itself to any.
    pub fn limited_end(&self, axis: usize, len: usize) -> usize {
        let Self::Product(axes) = self else { return len };
        let last = axes.get(axis).and_then(|blocks| blocks.last()).filter(|last| !last.is_unlimited());
        last.map_or(0, |last| last.end_of(last.count.saturating_mul(last.block)))
    }

    /// The indices that it selects on each axis, as far as they lie within `shape`.
    pub fn ranges(&self, shape: &[usize]) -> Option<Vec<Vec<Range<usize>>>> {
        let within =
            |(blocks, &len): (&Vec<Strided>, &usize)| blocks.iter().flat_map(|blocks| blocks.ranges(len)).collect();
        match self {
            Self::All => Some(shape.iter().map(|&len| std::iter::once(0..len).collect()).collect()),
            Self::Product(axes) if axes.len() == shape.len() => Some(axes.iter().zip(shape).map(within).collect()),
            _ => None,
        }
    }
}

/// Indices of the first axes of `shape`, as indices of one axis that runs through them all.
pub fn run_together(axes: &[Vec<Range<usize>>], shape: &[usize]) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = std::iter::once(0..1).collect();
    for (ranges, len) in axes.iter().zip(shape) {
        let inner = |outer: usize| ranges.iter().map(move |range| outer * len + range.start..outer * len + range.end);
        joined = joined.into_iter().flatten().flat_map(inner).collect();
    }
    joined
}

/// One source of a virtual dataset.
#[derive(Debug, Clone)]
pub struct Mapping {
    /// The source's file, or `.` for the same one.
    pub file: PathBuf,
    /// Its path there.
    pub path: String,
    /// The values that it gives.
    pub from: Slab,
    /// Where they go.
    pub to: Slab,
}

/// The mappings of a virtual dataset.
pub fn mappings(list: &DatasetCreate) -> hdf5::Result<Vec<Mapping>> {
    let (id, mut count) = (list.id(), 0);
    // SAFETY: the id is live, each name is given the room that HDF5 asked for, and the new ids are ours.
    sync(|| unsafe {
        let name = |get: &dyn Fn(*mut c_char, usize) -> isize| {
            let mut name = vec![0u8; h5check(get(null_mut(), 0))? as usize + 1];
            h5check(get(name.as_mut_ptr().cast(), name.len())).map(|_| name)
        };
        let mapping = |index| {
            Ok(Mapping {
                file: file_name(&name(&|name, len| h5p::H5Pget_virtual_filename(id, index, name, len))?),
                path: decode(&name(&|name, len| h5p::H5Pget_virtual_dsetname(id, index, name, len))?),
                from: slab(&hdf5::from_id(h5check(h5p::H5Pget_virtual_srcspace(id, index))?)?)?,
                to: slab(&virtual_space(list, index)?)?,
            })
        };
        h5check(h5p::H5Pget_virtual_count(id, &mut count))?;
        if count > MOST_MAPPINGS {
            return Err(too_many_mappings().into());
        }
        (0..count).map(mapping).collect()
    })
}

/// The shape of a virtual dataset, with the part selected that one mapping fills.
pub fn virtual_space(list: &DatasetCreate, index: usize) -> hdf5::Result<Dataspace> {
    // SAFETY: the id is live, and the new one is ours.
    sync(|| unsafe { hdf5::from_id(h5check(h5p::H5Pget_virtual_vspace(list.id(), index))?) })
}

fn slab(space: &Dataspace) -> hdf5::Result<Slab> {
    let (id, axes) = (space.id(), space.ndim());
    // SAFETY: the id is live, and the lists have an entry for each axis, or two for each axis and block.
    sync(|| unsafe {
        match h5s::H5Sget_select_type(id) {
            h5s::H5S_SEL_ALL => return Ok(Slab::All),
            h5s::H5S_SEL_HYPERSLABS => {}
            _ => return Ok(Slab::Irregular),
        }
        if h5check(h5s::H5Sis_regular_hyperslab(id))? > 0 {
            let mut lists = [(); 4].map(|()| vec![0; axes]);
            let [start, stride, count, block] = lists.each_mut().map(|list| list.as_mut_ptr());
            h5check(h5s::H5Sget_regular_hyperslab(id, start, stride, count, block))?;
            let strided = |axis: usize| {
                let [start, stride, count, block] = lists.each_ref().map(|list| list[axis]);
                vec![Strided { start, stride, count, block }]
            };
            return Ok(Slab::Product((0..axes).map(strided).collect()));
        }
        let blocks = h5check(h5s::H5Sget_select_hyper_nblocks(id))? as usize;
        let mut corners = vec![0; 2 * axes * blocks];
        h5check(h5s::H5Sget_select_hyper_blocklist(id, 0, blocks as u64, corners.as_mut_ptr()))?;
        Ok(product_of(&corners, axes))
    })
}

/// From the first and last corner of each block.
fn product_of(corners: &[u64], axes: usize) -> Slab {
    let spans = |axis: usize| {
        let span = |block: &[u64]| Strided {
            start: block[axis],
            stride: 1,
            count: 1,
            block: block[axes + axis] + 1 - block[axis],
        };
        let mut spans: Vec<Strided> = corners.chunks_exact(2 * axes).map(span).collect();
        spans.sort_unstable();
        spans.dedup();
        spans
    };
    let spans: Vec<_> = (0..axes).map(spans).collect();
    let combinations = spans.iter().fold(2 * axes, |count, spans| count.saturating_mul(spans.len()));
    if combinations == corners.len() { Slab::Product(spans) } else { Slab::Irregular }
}
