//! LZF, and BloscLZ, which is LZF with longer matches that may lie further back.

/// Short copies move this many bytes whatever their length, which saves a branch and a call.
const STRIDE: usize = 32;

/// Returns how much of `to` it filled, or nothing if the data are corrupt.
pub fn expand<const BLOSC: bool>(mut from: &[u8], to: &mut [u8]) -> Option<usize> {
    let next = |from: &mut &[u8]| from.split_off_first().map(|&byte| usize::from(byte));
    let mut filled = 0;
    while let Some(control) = next(&mut from) {
        // BloscLZ keeps its version in the top bits of the first byte.
        let (kind, low) = (if BLOSC && filled == 0 { 0 } else { control >> 5 }, control & 31);
        if kind == 0 {
            match (from.first_chunk::<STRIDE>(), to[filled..].first_chunk_mut()) {
                (Some(literals), Some(place)) => *place = *literals,
                _ => to.get_mut(filled..=filled + low)?.copy_from_slice(from.get(..=low)?),
            }
            from = &from[low + 1..];
            filled += low + 1;
            continue;
        }
        let (mut len, mut goes_on) = (kind + 2, kind == 7);
        while goes_on {
            let more = next(&mut from)?;
            len += more;
            goes_on = BLOSC && more == 255;
        }
        let mut distance = (low << 8 | next(&mut from)?) + 1;
        if BLOSC && distance == 8192 {
            distance += next(&mut from)? << 8 | next(&mut from)?;
        }
        let (start, end) = (filled.checked_sub(distance)?, filled + len);
        if len <= distance.min(8) && filled + 8 <= to.len() {
            to.copy_within(start..start + 8, filled);
            filled = end;
        } else if end > to.len() {
            return None;
        }
        // A match may overlap its own output, and then the part that can be copied doubles.
        while filled < end {
            let step = (filled - start).min(end - filled);
            to.copy_within(start..start + step, filled);
            filled += step;
        }
    }
    Some(filled)
}
