//! Undoes the regrouping of values by byte or by bit. `from` and `to` are equally long.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

/// The bytes that are taken from bit planes to byte planes at once, while they stay in cache.
const BATCH: usize = 8 << 10;

/// From planes that each hold one byte of every value of `size` bytes. What fills no value is copied.
pub fn bytes(level: Level, from: &[u8], to: &mut [u8], size: usize) {
    dispatch!(level, simd => join_bytes(simd, from, to, size));
}

#[simd]
fn join_bytes<S: Simd>(_simd: S, from: &[u8], to: &mut [u8], size: usize) {
    let count = from.len().checked_div(size).unwrap_or(0);
    let (planes, tail) = from.split_at(count * size);
    let (values, rest) = to.split_at_mut(planes.len());
    rest.copy_from_slice(tail);
    match size {
        _ if count == 0 => {}
        1 => values.copy_from_slice(planes),
        2 => {
            let (low, high) = planes.split_at(count);
            for ((value, &low), &high) in values.as_chunks_mut().0.iter_mut().zip(low).zip(high) {
                *value = (u16::from(low) | u16::from(high) << 8).to_le_bytes();
            }
        }
        4 => {
            let [a, b, c, d] = [0, 1, 2, 3].map(|plane| &planes[plane * count..][..count]);
            for (index, value) in values.as_chunks_mut().0[..count].iter_mut().enumerate() {
                let [a, b, c, d] = [a[index], b[index], c[index], d[index]].map(u32::from);
                *value = (a | b << 8 | c << 16 | d << 24).to_le_bytes();
            }
        }
        _ => {
            for (byte, plane) in planes.chunks_exact(count).enumerate() {
                values.chunks_exact_mut(size).zip(plane).for_each(|(value, part)| value[byte] = *part);
            }
        }
    }
}

/// From planes that each hold one bit of every value. What fills no group of eight values is copied.
pub fn bits(level: Level, from: &[u8], to: &mut [u8], size: usize) {
    let groups = from.len().checked_div(8 * size).unwrap_or(0);
    let (planes, tail) = from.split_at(groups * 8 * size);
    let (values, rest) = to.split_at_mut(planes.len());
    rest.copy_from_slice(tail);
    if groups == 0 {
        return;
    }
    let mut by_byte = vec![0; BATCH.max(8 * size).min(planes.len())];
    let step = by_byte.len() / (8 * size);
    for (first, values) in (0..).step_by(step).zip(values.chunks_mut(step * 8 * size)) {
        let by_byte = &mut by_byte[..values.len()];
        let len = values.len() / (8 * size);
        for (byte_plane, bit_planes) in by_byte.chunks_exact_mut(8 * len).zip(planes.chunks_exact(8 * groups)) {
            let planes = std::array::from_fn(|bit| &bit_planes[bit * groups + first..][..len]);
            dispatch!(level, simd => join_bits(simd, planes, byte_plane));
        }
        bytes(level, by_byte, values, size);
    }
}

/// Makes bytes of eight planes of bits.
#[simd]
fn join_bits<S: Simd>(simd: S, planes: [&[u8]; 8], to: &mut [u8]) {
    let lanes = S::u8s::LEN;
    let whole = planes[0].len() / lanes * lanes;
    for (first, to) in (0..).step_by(lanes).zip(to.chunks_exact_mut(8 * lanes)) {
        let mut rows = [S::u8s::splat(simd, 0); 8];
        for (row, plane) in rows.iter_mut().zip(planes) {
            *row = S::u8s::from_slice(simd, &plane[first..first + lanes]);
        }
        // Bit `k` of row `i` goes to bit `i` of row `k`, whose byte `j` is then value `8 j + k`.
        exchange::<S, 1>(simd, &mut rows, 0x5555);
        exchange::<S, 2>(simd, &mut rows, 0x3333);
        exchange::<S, 4>(simd, &mut rows, 0x0f0f);
        for (row, to) in weave::<S>(weave::<S>(weave::<S>(rows))).into_iter().zip(to.chunks_exact_mut(lanes)) {
            row.store_slice(to);
        }
    }
    for (index, value) in to.iter_mut().enumerate().skip(8 * whole) {
        *value = planes.iter().rev().fold(0, |value, plane| value << 1 | plane[index / 8] >> (index % 8) & 1);
    }
}

/// Swaps one bit of the rows' index with the same bit of the position within a byte.
#[inline(always)]
fn exchange<S: Simd, const APART: usize>(simd: S, rows: &mut [S::u8s; 8], mask: u16) {
    for pair in 0..4 {
        let index = pair / APART * 2 * APART + pair % APART;
        // Few processors shift single bytes.
        let (low, high) = (S::u16s::from_bytes(rows[index]), S::u16s::from_bytes(rows[index + APART]));
        let difference = (low >> APART as u32 ^ high) & S::u16s::splat(simd, mask);
        (rows[index], rows[index + APART]) =
            ((low ^ difference << APART as u32).to_bytes(), (high ^ difference).to_bytes());
    }
}

#[inline(always)]
fn weave<S: Simd>(rows: [S::u8s; 8]) -> [S::u8s; 8] {
    let mut woven = rows;
    for index in 0..4 {
        (woven[2 * index], woven[2 * index + 1]) = rows[index].interleave(rows[index + 4]);
    }
    woven
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    use super::*;
    use crate::simd::levels;

    #[test]
    fn every_level_undoes_plain_shuffles() {
        let mut random = SmallRng::seed_from_u64(1);
        for (size, len) in [(1, 700), (2, 20_011), (3, 1000), (4, 9000), (8, 63), (8, 4100)] {
            let values: Vec<u8> = (0..len).map(|_| random.random()).collect();
            let (count, grouped) = (len / size, len / size / 8 * 8);
            let (mut by_byte, mut by_bit) = (values.clone(), values.clone());
            by_bit[..grouped * size].fill(0);
            for (value, byte) in (0..count * size).map(|index| (index / size, index % size)) {
                by_byte[byte * count + value] = values[value * size + byte];
                for bit in (0..8).filter(|_| value < grouped) {
                    let place = (8 * byte + bit) * grouped + value;
                    by_bit[place / 8] |= (values[value * size + byte] >> bit & 1) << (place % 8);
                }
            }
            for level in levels() {
                let mut found = [vec![0; len], vec![0; len]];
                bytes(level, &by_byte, &mut found[0], size);
                bits(level, &by_bit, &mut found[1], size);
                assert!(found.iter().all(|found| *found == values), "{len} bytes of size {size} at {level:?}");
            }
        }
    }
}
