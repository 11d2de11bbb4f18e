use std::ops::Range;

use super::journal::{self, Journal};
use super::past::journal_name;
use super::*;

fn block(slices: Range<usize>) -> Entry {
    Entry::Block { section: 0, block: FinishedBlock { slices, ..Default::default() } }
}

fn write(folder: &Path, attempt: usize, entries: &[Entry]) -> PathBuf {
    let path = folder.join(journal_name(attempt, 0));
    let mut journal = Journal::create(&path).unwrap();
    let opened = Entry::Opened { ranks: 1, boot: Some("first".into()), scratch: folder.to_owned() };
    [opened].iter().chain(entries).for_each(|entry| journal.append(entry, b"attached").unwrap());
    path
}

/// Where each block that counts starts.
fn starts(folder: &Path, boot: Option<&str>) -> Vec<usize> {
    let attempts = Past::read(folder, boot).0.sections.remove(&0).unwrap_or_default().attempts;
    attempts.iter().flat_map(|earlier| &earlier.blocks[0]).map(|block| block.slices.start).collect()
}

#[test]
fn work_that_was_not_synced_counts_only_until_the_machine_restarts() {
    let folder = tempfile::tempdir().unwrap();
    // The second block was noted while the first was being synced.
    write(folder.path(), 0, &[block(0..2), block(2..4), Entry::Synced { entries: 2 }, block(4..6)]);
    assert_eq!(starts(folder.path(), Some("first")), [0, 2, 4]);
    assert_eq!(starts(folder.path(), Some("second")), [0]);
    assert_eq!(starts(folder.path(), None), [0]);
}

#[test]
fn a_restart_voids_earlier_attempts_and_a_release_this_one_too() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), 0, &[block(0..2)]);
    write(folder.path(), 1, &[Entry::Restarted { section: 0 }, block(4..6)]);
    write(folder.path(), 2, &[block(6..8)]);
    assert_eq!(starts(folder.path(), Some("first")), [4, 6]);
    write(folder.path(), 3, &[block(8..9), Entry::Released { section: 0 }]);
    assert!(starts(folder.path(), Some("first")).is_empty());
}

#[test]
fn a_journal_that_is_cut_or_damaged_anywhere_gives_only_entries_from_before_that_place() {
    let folder = tempfile::tempdir().unwrap();
    let path = write(folder.path(), 0, &[block(0..2), block(2..4)]);
    let (bytes, whole) = (std::fs::read(&path).unwrap(), journal::read(&path));
    assert_eq!(whole.len(), 3);
    for place in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[place] ^= 4;
        for damaged in [&bytes[..place], &flipped] {
            std::fs::write(&path, damaged).unwrap();
            let entries = journal::read(&path);
            assert!(entries.len() < 3 && whole.starts_with(&entries), "byte {place}");
        }
    }
}
