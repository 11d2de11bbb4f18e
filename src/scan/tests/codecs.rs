//! Chunks that other encoders made: each line of `chunks.txt` is a filter, its settings, and what
//! h5py and hdf5plugin stored for `values()`.

use crate::scan::codec::{Filter, decode};

fn values() -> Vec<u8> {
    (0..135u16).flat_map(|index| (index / 9 * 257 + u16::from(index % 9 == 0)).to_le_bytes()).collect()
}

fn chunks() -> impl Iterator<Item = (Filter, Vec<u8>)> {
    include_str!("chunks.txt").lines().map(|line| {
        let words: Vec<&str> = line.split(' ').collect();
        let values = words[1].split(',').map(|value| value.parse().unwrap()).collect();
        let byte = |start: usize| u8::from_str_radix(&words[2][start..start + 2], 16).unwrap();
        let filter = Filter { id: words[0].parse().unwrap(), name: String::new(), values };
        (filter, (0..words[2].len()).step_by(2).map(byte).collect())
    })
}

fn decoded(filter: &Filter, skipped: u32, stored: &[u8]) -> Result<Vec<u8>, String> {
    let mut scratch = [stored.to_vec(), Vec::new(), Vec::new()];
    decode(std::slice::from_ref(filter), skipped, [stored.len(), values().len()], &mut scratch).map(<[u8]>::to_vec)
}

#[test]
fn decodes_what_other_encoders_made() {
    for (filter, stored) in chunks() {
        assert_eq!(decoded(&filter, 0, &stored), Ok(values()), "{filter}");
        assert_eq!(decoded(&filter, 1, &values()), Ok(values()), "{filter} when skipped");
    }
}

#[test]
fn damage_never_causes_a_panic() {
    for (filter, stored) in chunks() {
        for index in 0..stored.len() {
            assert!(decoded(&filter, 0, &stored[..index]).ok().is_none_or(|decoded| decoded == values()));
            for byte in [0, 1, 0x7f, 0xff, stored[index] ^ 0x10] {
                let mut damaged = stored.clone();
                damaged[index] = byte;
                decoded(&filter, 0, &damaged).ok();
            }
        }
    }
}
