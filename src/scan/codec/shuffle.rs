//! Undoes the regrouping of values by byte or by bit. `from` and `to` are equally long.

/// From planes that each hold one byte of every value of `size` bytes. What fills no value is copied.
pub fn bytes(from: &[u8], to: &mut [u8], size: usize) {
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
pub fn bits(from: &[u8], to: &mut [u8], size: usize) {
    const BATCH: usize = 16 << 10;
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
            gather(std::array::from_fn(|bit| &bit_planes[bit * groups + first..][..len]), byte_plane);
        }
        bytes(by_byte, values, size);
    }
}

/// Makes bytes of eight planes of bits.
fn gather(planes: [&[u8]; 8], to: &mut [u8]) {
    let (whole, rest) = to.as_chunks_mut::<64>();
    let words = planes.map(|plane| &plane.as_chunks::<8>().0[..whole.len()]);
    for (index, to) in whole.iter_mut().enumerate() {
        let words = transpose(std::array::from_fn(|bit| u64::from_le_bytes(words[bit][index])));
        *to = bytemuck::cast(words.map(u64::to_le));
    }
    let last = |plane: &[u8]| plane[8 * whole.len()..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    rest.copy_from_slice(&bytemuck::cast::<_, [u8; 64]>(transpose(planes.map(last)).map(u64::to_le))[..rest.len()]);
}

/// Takes bit `k` of byte `j` of word `i` to bit `i` of byte `k` of word `j`.
#[inline(always)]
fn transpose(mut words: [u64; 8]) -> [u64; 8] {
    exchange::<1>(&mut words, 1, 0x5555_5555_5555_5555);
    exchange::<2>(&mut words, 2, 0x3333_3333_3333_3333);
    exchange::<4>(&mut words, 4, 0x0f0f_0f0f_0f0f_0f0f);
    exchange::<1>(&mut words, 8, 0x00ff_00ff_00ff_00ff);
    exchange::<2>(&mut words, 16, 0x0000_ffff_0000_ffff);
    exchange::<4>(&mut words, 32, 0x0000_0000_ffff_ffff);
    words
}

/// Swaps one bit of the words' index with one bit of the position within a word.
#[inline(always)]
fn exchange<const APART: usize>(words: &mut [u64; 8], shift: u32, mask: u64) {
    for pair in 0..4 {
        let low = pair / APART * 2 * APART + pair % APART;
        let difference = (words[low] >> shift ^ words[low + APART]) & mask;
        words[low] ^= difference << shift;
        words[low + APART] ^= difference;
    }
}
