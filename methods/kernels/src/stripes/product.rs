//! Weighted sums of the rows of an image: a matrix product with a constant left factor.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::Scratch;
use crate::buffer::Buffer;
use crate::workspaces::Workspaces;

/// The rows of the result that are summed at once, in registers.
const GROUP: usize = 6;
/// The columns that a thread takes at a time.
const STRIP: usize = 64;
/// Smaller weights add nothing, and would make slow subnormal products.
const NEGLIGIBLE: f32 = 1e-20;

/// A matrix of `[outputs, inputs]`, stored in the order that the product reads it.
#[derive(Debug)]
pub(super) struct Weights {
    level: Level,
    shape: [usize; 2],
    groups: Vec<[f32; GROUP]>,
    strips: Workspaces<Buffer<[f32; STRIP]>>,
}

impl Weights {
    pub fn zeros(level: Level, shape: [usize; 2]) -> Self {
        let groups = vec![[0.0; GROUP]; shape[0].div_ceil(GROUP) * shape[1]];
        Self { level, shape, groups, strips: Workspaces::default() }
    }

    pub fn scratch([outputs, inputs]: [usize; 2], columns: usize) -> Scratch {
        let strip = inputs * size_of::<[f32; STRIP]>();
        let matrix = outputs.next_multiple_of(GROUP) * inputs * size_of::<f32>();
        if columns > STRIP {
            Scratch { shared: matrix, per_thread: strip }
        } else {
            Scratch { shared: matrix + strip, per_thread: 0 }
        }
    }

    pub fn set(&mut self, output: usize, input: usize, weight: f32) {
        self.groups[output / GROUP * self.shape[1] + input][output % GROUP] =
            if weight.abs() < NEGLIGIBLE { 0.0 } else { weight };
    }

    /// `output = base + self · image`, all three of the same width.
    pub fn multiply(&self, image: &[f32], base: Option<&[f32]>, output: &mut [f32]) {
        let [outputs, inputs] = self.shape;
        let columns = image.len() / inputs;
        let output = ArrayViewMut2::from_shape((outputs, columns), output).expect("one row per output");
        let image = ArrayView2::from_shape((inputs, columns), image).expect("one row per input");
        self.strips.for_each(
            image.axis_chunks_iter(Axis(1), STRIP).zip(output.into_axis_chunks_iter_mut(Axis(1), STRIP)).enumerate(),
            || Buffer::zeroed(inputs),
            |strip, (index, (image, mut output))| {
                for (copy, row) in strip.iter_mut().zip(image.outer_iter()) {
                    copy[..row.len()].copy_from_slice(row.to_slice().expect("rows are contiguous"));
                }
                let mut sums = [[0.0; STRIP]; GROUP];
                for (row, target) in output.outer_iter_mut().enumerate() {
                    if row % GROUP == 0 {
                        let weights = &self.groups[row / GROUP * inputs..][..inputs];
                        dispatch!(self.level, simd => sum_group(simd, weights, strip, &mut sums));
                    }
                    let (target, sums) = (target.into_slice().expect("rows are contiguous"), &sums[row % GROUP]);
                    match base {
                        Some(base) => {
                            let terms = base[row * columns + index * STRIP..].iter().zip(sums);
                            target.iter_mut().zip(terms).for_each(|(target, (base, sum))| *target = base + sum);
                        }
                        None => target.copy_from_slice(&sums[..target.len()]),
                    }
                }
            },
        );
    }
}

#[simd]
fn sum_group<S: Simd>(simd: S, weights: &[[f32; GROUP]], strip: &[[f32; STRIP]], output: &mut [[f32; STRIP]; GROUP]) {
    let lanes = S::f32s::LEN;
    // Only the widest instruction set is sure to have registers for four vectors per row.
    let vectors = if lanes == 16 { 4 } else { 2 };
    for start in (0..STRIP).step_by(vectors * lanes) {
        let mut sums = [[S::f32s::splat(simd, 0.0); 4]; GROUP];
        for (weights, row) in weights.iter().zip(strip) {
            let row = &row[start..][..vectors * lanes];
            for member in 0..GROUP {
                for vector in 0..vectors {
                    let values = S::f32s::from_slice(simd, &row[vector * lanes..][..lanes]);
                    sums[member][vector] = values.mul_add(weights[member], sums[member][vector]);
                }
            }
        }
        for member in 0..GROUP {
            for vector in 0..vectors {
                sums[member][vector].store_slice(&mut output[member][start + vector * lanes..][..lanes]);
            }
        }
    }
}
