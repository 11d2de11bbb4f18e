//! The memory of this process, as the system tells it.

use std::fs;
use std::path::PathBuf;

use crate::base::size::MIB;

/// Measured: what is resident of the shared libraries, the main thread and the open files.
const LIBRARY_BYTES: usize = 14 * MIB;
/// For a system that does not list a process's mappings.
const USUAL_IMAGE_BYTES: usize = 20 * MIB;

/// A figure of this process's memory, in bytes.
pub fn process_memory(field: &str) -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()? << 10)
}

/// What the program takes before it has any data. Its own code counts in full, since how much of that is resident
/// varies from run to run, and a budget that one run asks for has to be enough for the next.
pub fn program_bytes() -> usize {
    LIBRARY_BYTES + own_image().map_or(USUAL_IMAGE_BYTES, |(bytes, _)| bytes)
}

/// The file that this code comes from, which is a library if Python has imported it.
pub fn program_file() -> Option<PathBuf> {
    own_image().map(|(_, path)| path).or_else(|| std::env::current_exe().ok())
}

fn own_image() -> Option<(usize, PathBuf)> {
    mapped_with(&String::from_utf8_lossy(&fs::read("/proc/self/maps").ok()?), own_image as *const () as usize)
}

/// The size of all the mappings of the file that `address` lies in, and its path.
fn mapped_with(maps: &str, address: usize) -> Option<(usize, PathBuf)> {
    let mappings = maps.lines().filter_map(|line| {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let device_and_inode = (fields.nth(2)?, fields.next()?);
        Some((range, device_and_inode, fields.next()?.trim_start()))
    });
    let (_, own, path) = mappings.clone().find(|(range, (_, inode), _)| range.contains(&address) && *inode != "0")?;
    Some((mappings.filter(|(_, file, _)| *file == own).map(|(range, ..)| range.len()).sum(), path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_image_is_every_mapping_of_the_program_s_file() {
        let maps = "1000-3000 r--p 00000000 fe:00 77    /opt/a program\n\
                    3000-8000 r-xp 00002000 fe:00 77    /opt/a program\n\
                    8000-f000 rw-p 00000000 00:00 0     [heap]\n\
                    f000-ff00 r-xp 00000000 fe:00 78    /lib/libc.so\n";
        let found = [0x4000, 0x9000, 0x10].map(|address| mapped_with(maps, address));
        assert_eq!(found, [Some((0x7000, "/opt/a program".into())), None, None]);
    }
}
