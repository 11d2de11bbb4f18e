//! What a virtual dataset is made of.

use std::ffi::c_char;
use std::ptr::null_mut;

use hdf5::sync::sync;
use hdf5::{Dataset, Dataspace, h5check};
use hdf5_sys::{h5p, h5s};

use super::decode;

/// Evenly spaced blocks of indices on one axis. An unlimited count or block is `u64::MAX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Strided {
    pub start: u64,
    pub stride: u64,
    pub count: u64,
    pub block: u64,
}

/// A selection of a dataset.
#[derive(Debug, Clone)]
pub enum Slab {
    All,
    /// Every combination of these indices of each axis, which are in ascending order.
    Product(Vec<Vec<Strided>>),
    Irregular,
}

/// One source of a virtual dataset.
#[derive(Debug, Clone)]
pub struct Mapping {
    /// The source's file, or `.` for the same one.
    pub file: String,
    /// Its path there.
    pub path: String,
    /// The values that it gives.
    pub from: Slab,
    /// Where they go.
    pub to: Slab,
}

/// The mappings of a virtual dataset.
pub fn mappings(dataset: &Dataset) -> hdf5::Result<Vec<Mapping>> {
    let list = dataset.dcpl()?;
    let (id, mut count) = (list.id(), 0);
    // SAFETY: the id is live, each name is given the room that HDF5 asked for, and the new ids are ours.
    sync(|| unsafe {
        let name = |get: &dyn Fn(*mut c_char, usize) -> isize| {
            let mut name = vec![0u8; h5check(get(null_mut(), 0))? as usize + 1];
            h5check(get(name.as_mut_ptr().cast(), name.len())).map(|_| decode(&name))
        };
        let mapping = |index| {
            Ok(Mapping {
                file: name(&|name, len| h5p::H5Pget_virtual_filename(id, index, name, len))?,
                path: name(&|name, len| h5p::H5Pget_virtual_dsetname(id, index, name, len))?,
                from: slab(&hdf5::from_id(h5check(h5p::H5Pget_virtual_srcspace(id, index))?)?)?,
                to: slab(&hdf5::from_id(h5check(h5p::H5Pget_virtual_vspace(id, index))?)?)?,
            })
        };
        h5check(h5p::H5Pget_virtual_count(id, &mut count))?;
        (0..count).map(mapping).collect()
    })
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
