//! The memory of this process, as the system tells it.

use std::fs;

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
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let image = mapped_with(&String::from_utf8_lossy(&maps), program_bytes as *const () as usize);
    LIBRARY_BYTES + image.unwrap_or(USUAL_IMAGE_BYTES)
}

/// The size of all the mappings of the file that `address` lies in.
fn mapped_with(maps: &str, address: usize) -> Option<usize> {
    let mappings = maps.lines().filter_map(|line| {
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let device_and_inode = (fields.nth(2)?, fields.next()?);
        Some((range, device_and_inode))
    });
    let (_, own) = mappings.clone().find(|(range, (_, inode))| range.contains(&address) && *inode != "0")?;
    Some(mappings.filter(|(_, file)| *file == own).map(|(range, _)| range.len()).sum())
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
        assert_eq!([0x4000, 0x9000, 0x10].map(|address| mapped_with(maps, address)), [Some(0x7000), None, None]);
    }
}
