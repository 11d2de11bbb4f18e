//! What the journals of earlier attempts list as done.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::{self, Entry};
use super::{Partials, Tally};
use crate::base::checksum::Checksum;
use crate::pipeline::Findings;

pub const JOURNAL_PREFIX: &str = "journal-";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Past {
    /// How many attempts there have been.
    pub attempts: usize,
    /// Where they kept their stores.
    pub scratches: BTreeSet<PathBuf>,
    pub sections: BTreeMap<usize, SectionProgress>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SectionProgress {
    /// If the section is finished, the side outputs that were known by then.
    pub findings: Option<Findings>,
    pub attempts: Vec<SectionAttempt>,
}

/// What one attempt did in a section.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SectionAttempt {
    pub attempt: usize,
    pub scratch: PathBuf,
    /// By rank, in the order of the rounds.
    pub blocks: Vec<Vec<FinishedBlock>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FinishedBlock {
    pub slices: Range<usize>,
    pub tallies: BTreeMap<usize, Tally>,
    /// The sum of the checksums that the section's outputs gave for it.
    pub written: Checksum,
    /// The checksum of its rank's part of the store, up to the end of its round.
    pub stored: Checksum,
}

pub fn journal_name(attempt: usize, rank: usize) -> String {
    format!("{JOURNAL_PREFIX}{attempt}-{rank}")
}

impl Past {
    /// `boot` is given if all ranks are now on one machine. Work that was not synced counts only
    /// if it was all done on that machine since it last started, because its page cache still has it.
    pub fn read(folder: &Path, boot: Option<&str>) -> (Self, Partials) {
        let numbers = |name: &str| {
            let (attempt, rank) = name.strip_prefix(JOURNAL_PREFIX)?.split_once('-')?;
            Some((attempt.parse::<usize>().ok()?, rank.parse::<usize>().ok()?))
        };
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let journals: BTreeSet<_> = files.filter_map(|file| numbers(file.file_name().to_str()?)).collect();
        let (mut past, mut partials, mut released) = (Self::default(), Partials::new(), BTreeMap::new());
        for (attempt, rank) in journals {
            past.attempts = attempt + 1;
            let entries = journal::read(&folder.join(journal_name(attempt, rank)));
            let Some((Entry::Opened { ranks, boot: then, scratch }, _)) = entries.first().cloned() else { continue };
            let trusted = if boot.is_some() && boot == then.as_deref() { usize::MAX } else { synced_entries(&entries) };
            past.scratches.insert(scratch.clone());
            for (index, (entry, attachment)) in entries.into_iter().enumerate() {
                match entry {
                    Entry::Restarted { section } => drop(past.sections.remove(&section)),
                    Entry::Block { section, block } if index < trusted && rank < ranks => {
                        let attempts = &mut past.sections.entry(section).or_default().attempts;
                        if attempts.last().is_none_or(|last| last.attempt != attempt) {
                            attempts.push(SectionAttempt {
                                attempt,
                                scratch: scratch.clone(),
                                blocks: vec![Vec::new(); ranks],
                            });
                        }
                        if let Some(blocks) = attempts.last_mut().and_then(|last| last.blocks.get_mut(rank)) {
                            blocks.push(block);
                        }
                    }
                    Entry::Partial { stage, slice } => {
                        drop(partials.entry(stage).or_default().insert(slice, attachment))
                    }
                    Entry::Finished { section, findings } => {
                        past.sections.entry(section).or_default().findings = Some(findings);
                    }
                    Entry::Released { section } => drop(released.insert(section, attempt)),
                    _ => {}
                }
            }
        }
        for (section, last) in released {
            past.sections.entry(section).or_default().attempts.retain(|earlier| earlier.attempt > last);
        }
        (past, partials)
    }
}

fn synced_entries(entries: &[(Entry, Vec<u8>)]) -> usize {
    let counts = entries.iter().filter_map(|(entry, _)| match entry {
        Entry::Synced { entries } => Some(*entries),
        _ => None,
    });
    counts.max().unwrap_or(0)
}
