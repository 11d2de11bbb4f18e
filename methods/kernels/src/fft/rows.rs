//! Moving the real rows of an image into and out of the lanes.
//!
//! A *band* is twice as many rows as there are lanes: the first half are the real parts of one
//! transform, and the rest its imaginary parts. A *strip* is as many columns of the image's half
//! spectrum as there are lanes, with an element for each row. Where the two cross lies a *tile*.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Fft, Lanes, MAX_LANES};
use crate::simd::{prefetch, transpose};

/// Joining this many tiles takes as long as fetching one from memory.
const TILES_AHEAD: usize = 3;

/// Puts `row(0)`, `row(1)`, … into the lanes, from the element `first` on and around the period.
pub fn load<'a>(fft: &Fft, row: impl Fn(usize) -> &'a [f32], first: usize, data: &mut [f32]) {
    let lanes = fft.element / 2;
    for part in [0, lanes] {
        let rows: [&[f32]; MAX_LANES] = std::array::from_fn(|lane| row(part + lane % lanes));
        dispatch!(fft.level, simd => load_part(simd, &rows, first, fft.len, &mut data[part..]));
    }
}

/// Repeats the ends of the `width` samples from `first` on, and zeroes the rest of the period.
pub fn pad(fft: &Fft, first: usize, width: usize, edges: [usize; 2], data: &mut [f32]) {
    dispatch!(fft.level, simd => pad_period(simd, first, width, edges, fft.len, data));
}

/// Fills up to a band of `rows` from the element `first` on, with a gain for each column.
pub fn store(fft: &Fft, data: &[f32], first: usize, gains: &[f32], rows: &mut [f32]) {
    let lanes = fft.element / 2;
    for (part, rows) in [0, lanes].into_iter().zip(rows.chunks_mut(lanes * gains.len())) {
        dispatch!(fft.level, simd => store_part(simd, &data[part..], first, fft.len, gains, rows));
    }
}

/// Writes twice the spectrum of each row of a transformed band to the band's tiles, from the bin `first` on.
pub fn split<'a>(fft: &Fft, data: &[f32], first: isize, tiles: impl Iterator<Item = &'a mut [f32]>) {
    let mut turned = Tile([0.0; _]);
    let mut tiles = tiles.enumerate().peekable();
    while let Some((strip, tile)) = tiles.next() {
        tiles.peek().into_iter().for_each(|(_, next)| fetch(next));
        dispatch!(fft.level, simd => split_tile(simd, fft, data, first_bin(fft, first, strip), &mut turned, tile));
    }
}

/// Makes the band whose inverse transform is twice the real part of that of the tiles' rows.
/// Their columns are the bins from `first` on.
pub fn join<'a>(fft: &Fft, tiles: impl Iterator<Item = &'a [f32]> + Clone, first: isize, data: &mut [f32]) {
    data[..fft.len * fft.element].fill(0.0);
    let mut turned = Tile([0.0; _]);
    let mut later = tiles.clone().skip(TILES_AHEAD);
    for (strip, tile) in tiles.enumerate() {
        later.next().into_iter().for_each(fetch);
        dispatch!(fft.level, simd => join_tile(simd, fft, tile, first_bin(fft, first, strip), &mut turned, data));
    }
}

fn first_bin(fft: &Fft, first: isize, strip: usize) -> usize {
    (first + (strip * fft.element / 2) as isize).rem_euclid(fft.len as isize) as usize
}

/// Adds a bin of both halves of a band, and its mirror, so that the inverse transform gains twice its real wave.
#[inline(always)]
pub fn add_bin<S: Simd>(simd: S, fft: &Fft, bin: usize, [upper, lower]: [Lanes<S>; 2], data: &mut [f32]) {
    let (slot, mirror) = (fft.slot(bin as isize), fft.slot(-(bin as isize)));
    let direct = Lanes { re: upper.re - lower.im, im: upper.im + lower.re };
    (Lanes::load(simd, data, slot) + direct).store(data, slot);
    let conjugate = Lanes { re: upper.re + lower.im, im: lower.re - upper.im };
    (Lanes::load(simd, data, mirror) + conjugate).store(data, mirror);
}

/// A band's tiles lie far apart, and each is too short for the processor to fetch ahead by itself.
fn fetch(tile: &[f32]) {
    const CACHE_LINE_FLOATS: usize = 16;
    tile.chunks(CACHE_LINE_FLOATS).for_each(|line| prefetch(line.as_ptr()));
}

/// As many of these vectors count as there are lanes.
type Square<S> = [<S as Simd>::f32s; MAX_LANES];

#[inline(always)]
fn zeros<S: Simd>(simd: S) -> Square<S> {
    [S::f32s::splat(simd, 0.0); MAX_LANES]
}

#[inline(always)]
fn next(index: usize, period: usize) -> usize {
    if index + 1 == period { 0 } else { index + 1 }
}

#[simd]
fn load_part<S: Simd>(simd: S, rows: &[&[f32]; MAX_LANES], mut at: usize, period: usize, data: &mut [f32]) {
    let (lanes, width) = (Lanes::<S>::COUNT, rows[0].len());
    for column in (0..width / lanes).map(|square| square * lanes) {
        let mut square = zeros(simd);
        for (vector, row) in square[..lanes].iter_mut().zip(rows) {
            *vector = S::f32s::from_slice(simd, &row[column..][..lanes]);
        }
        for vector in &transpose(square)[..lanes] {
            vector.store_slice(&mut data[at * 2 * lanes..][..lanes]);
            at = next(at, period);
        }
    }
    for column in width / lanes * lanes..width {
        for (value, row) in data[at * 2 * lanes..][..lanes].iter_mut().zip(rows) {
            *value = row[column];
        }
        at = next(at, period);
    }
}

#[simd]
fn pad_period<S: Simd>(
    simd: S,
    first: usize,
    width: usize,
    [left, right]: [usize; 2],
    period: usize,
    data: &mut [f32],
) {
    let mut at = (first + width - 1) % period;
    let (start, end, zero) =
        (Lanes::load(simd, data, first), Lanes::load(simd, data, at), Lanes::splat(simd, [0.0; 2]));
    for (value, count) in [(end, right), (zero, period - width - left - right), (start, left)] {
        for _ in 0..count {
            at = next(at, period);
            value.store(data, at);
        }
    }
}

#[simd]
fn store_part<S: Simd>(simd: S, data: &[f32], mut at: usize, period: usize, gains: &[f32], rows: &mut [f32]) {
    let (lanes, width) = (Lanes::<S>::COUNT, gains.len());
    let squares = if rows.len() == lanes * width { width / lanes } else { 0 };
    for column in (0..squares).map(|square| square * lanes) {
        let mut square = zeros(simd);
        for vector in &mut square[..lanes] {
            *vector = S::f32s::from_slice(simd, &data[at * 2 * lanes..][..lanes]);
            at = next(at, period);
        }
        let gain = S::f32s::from_slice(simd, &gains[column..][..lanes]);
        for (row, &vector) in transpose(square)[..lanes].iter().enumerate() {
            (vector * gain).store_slice(&mut rows[row * width + column..][..lanes]);
        }
    }
    for (column, gain) in gains.iter().enumerate().skip(squares * lanes) {
        for (row, value) in rows.chunks_exact_mut(width).zip(&data[at * 2 * lanes..]) {
            row[column] = value * gain;
        }
        at = next(at, period);
    }
}

/// Transposes the four squares of a tile: both parts of both halves of the band.
#[simd]
fn transpose_tile<S: Simd>(simd: S, from: &[f32], to: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    for start in [0, lanes, 2 * lanes * lanes, (2 * lanes + 1) * lanes] {
        let span = start..start + (2 * lanes - 1) * lanes;
        let (from, to) = (&from[span.clone()], &mut to[span]);
        let mut square = zeros(simd);
        for (index, vector) in square[..lanes].iter_mut().enumerate() {
            *vector = S::f32s::from_slice(simd, &from[index * 2 * lanes..][..lanes]);
        }
        for (index, vector) in transpose(square)[..lanes].iter().enumerate() {
            vector.store_slice(&mut to[index * 2 * lanes..][..lanes]);
        }
    }
}

#[repr(align(64))]
struct Tile([f32; 4 * MAX_LANES * MAX_LANES]);

#[simd]
fn split_tile<S: Simd>(simd: S, fft: &Fft, data: &[f32], mut bin: usize, turned: &mut Tile, tile: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    for column in 0..lanes {
        let [upper, lower] =
            Lanes::load(simd, data, fft.slot(bin as isize)).unpack(Lanes::load(simd, data, fft.slot(-(bin as isize))));
        upper.store(&mut turned.0, column);
        lower.store(&mut turned.0, lanes + column);
        bin = next(bin, fft.len);
    }
    transpose_tile(simd, &turned.0, tile);
}

#[simd]
fn join_tile<S: Simd>(simd: S, fft: &Fft, tile: &[f32], mut bin: usize, turned: &mut Tile, data: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    transpose_tile(simd, tile, &mut turned.0);
    for column in 0..lanes {
        let halves = [Lanes::load(simd, &turned.0, column), Lanes::load(simd, &turned.0, lanes + column)];
        add_bin(simd, fft, bin, halves, data);
        bin = next(bin, fft.len);
    }
}
