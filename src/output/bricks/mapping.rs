//! Writing one file from many threads.
//!
//! ext4 and XFS lock a whole file for each write, so that threads take turns to fill its pages. Through a mapping they
//! fill them at once.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::base::size::MIB;

/// Fewer threads rarely wait for the lock, and a mapping may cost them more.
const FEWEST_THREADS: usize = 8;
/// What a thread fills of its mapping at once, which is a huge page.
const WINDOW_BYTES: usize = if cfg!(test) { 64 << 10 } else { 2 * MIB };

/// The memory that the mappings of so many threads count for.
pub fn mapped_bytes(threads: usize) -> usize {
    if threads >= FEWEST_THREADS { threads * WINDOW_BYTES } else { 0 }
}

/// Whether a file has that lock, and has room set aside for all its bytes. Mappings would use up a limited address space.
#[cfg(target_os = "linux")]
pub fn suits(file: &File) -> bool {
    use std::os::unix::fs::MetadataExt;
    const EXT4_AND_XFS: [rustix::fs::FsWord; 2] = [0xEF53, 0x5846_5342];
    rustix::fs::fstatfs(file).is_ok_and(|system| EXT4_AND_XFS.contains(&system.f_type))
        && file.metadata().is_ok_and(|metadata| metadata.blocks() * 512 >= metadata.len())
        && crate::cluster::address_space_limit().is_none()
}

#[cfg(not(target_os = "linux"))]
pub fn suits(_: &File) -> bool {
    false
}

/// Writes to a file that [`suits`].
pub fn write(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let pays = rayon::current_num_threads() >= FEWEST_THREADS && bytes.len() >= WINDOW_BYTES / 4;
    if pays && offset + bytes.len() as u64 <= file.metadata()?.len() && copy(file, offset, bytes).is_ok() {
        return Ok(());
    }
    // An ordinary write names the cause of a failure.
    file.write_all_at(bytes, offset)
}

/// Maps all the bytes at once, since making a mapping holds up all other threads, and fills them window by window.
#[cfg(target_os = "linux")]
fn copy(file: &File, offset: u64, bytes: &[u8]) -> rustix::io::Result<()> {
    use std::sync::atomic::{AtomicPtr, Ordering};

    use rayon::prelude::*;
    use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

    let skipped = (offset % WINDOW_BYTES as u64) as usize;
    let (end, access) = (skipped + bytes.len(), ProtFlags::READ | ProtFlags::WRITE);
    let len = end.next_multiple_of(WINDOW_BYTES);
    // SAFETY: the mapping is new, and the advice changes no contents.
    let mapping = unsafe {
        let mapping = mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, file, offset - skipped as u64)?;
        madvise(mapping, len, Advice::LinuxHugepage).ok();
        madvise(mapping, len, Advice::Random).ok();
        AtomicPtr::new(mapping)
    };
    let fill = |window: usize| {
        let (part, base) = (skipped.max(window)..end.min(window + WINDOW_BYTES), mapping.load(Ordering::Relaxed));
        // SAFETY: the part lies in the mapping, and no other thread writes it. Its room in the file is set aside, so
        // only a failing disk, or another program that shortens the file meanwhile, can end the process by SIGBUS.
        unsafe {
            base.add(part.start)
                .cast::<u8>()
                .copy_from_nonoverlapping(bytes[part.start - skipped..].as_ptr(), part.len());
            madvise(base.add(window), WINDOW_BYTES, Advice::LinuxDontNeed)
        }
    };
    // A thread that waited for others could take another of the small pieces, and hold two in memory.
    let filled = match bytes.len() <= WINDOW_BYTES {
        true => (0..len).step_by(WINDOW_BYTES).try_for_each(fill),
        false => (0..len).into_par_iter().step_by(WINDOW_BYTES).try_for_each(fill),
    };
    // SAFETY: nothing uses the mapping any more.
    unsafe { munmap(mapping.into_inner(), len) }.and(filled)
}

#[cfg(not(target_os = "linux"))]
fn copy(_: &File, _: u64, _: &[u8]) -> rustix::io::Result<()> {
    Err(rustix::io::Errno::NOSYS)
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn neighbouring_runs_of_any_length_reach_their_places() {
        let bytes: Vec<u8> = (0..9 * WINDOW_BYTES + 77).map(|index| (index % 251) as u8).collect();
        let file = tempfile::tempfile().unwrap();
        // The last run goes past the end of the file, where a mapping would lose it.
        file.set_len(bytes.len() as u64 - 50).unwrap();
        let cuts = [0, 5, WINDOW_BYTES / 2, WINDOW_BYTES + 4097, 2 * WINDOW_BYTES, 6 * WINDOW_BYTES - 1, bytes.len()];
        let pool = rayon::ThreadPoolBuilder::new().num_threads(FEWEST_THREADS).build().unwrap();
        pool.install(|| {
            cuts.par_windows(2).for_each(|cut| write(&file, cut[0] as u64, &bytes[cut[0]..cut[1]]).unwrap())
        });
        let mut found = vec![0; bytes.len()];
        file.read_exact_at(&mut found, 0).unwrap();
        assert!(found == bytes && file.metadata().unwrap().len() == bytes.len() as u64);
    }
}
