//! What the journals of earlier attempts prove to be done.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::{self, Entry};
use crate::execute::{Partials, Tally};
use crate::pipeline::Findings;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Past {
    /// How many attempts there have been.
    pub attempts: usize,
    /// Where they kept their stores.
    pub scratches: BTreeSet<PathBuf>,
    pub sections: BTreeMap<usize, Progress>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// If the section is finished, all that was known by then.
    pub findings: Option<Findings>,
    pub efforts: Vec<Effort>,
}

/// What one attempt did in a section.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Effort {
    pub attempt: usize,
    pub scratch: PathBuf,
    /// By rank, in the order of the rounds.
    pub blocks: Vec<Vec<Passed>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Passed {
    pub slices: Range<usize>,
    pub tallies: BTreeMap<usize, Tally>,
}

pub fn journal_name(attempt: usize, rank: usize) -> String {
    format!("journal-{attempt}-{rank}")
}

impl Past {
    /// `boot` is given if all ranks are now on one machine. Work that was not synced counts only
    /// if it was all done on that machine since it last started, for its page cache still has it.
    pub fn read(folder: &Path, boot: Option<&str>) -> (Self, Partials) {
        let numbers = |name: &str| {
            let (attempt, rank) = name.strip_prefix("journal-")?.split_once('-')?;
            Some((attempt.parse::<usize>().ok()?, rank.parse::<usize>().ok()?))
        };
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let journals: BTreeSet<_> = files.filter_map(|file| numbers(file.file_name().to_str()?)).collect();
        let (mut past, mut partials, mut released) = (Self::default(), Partials::new(), BTreeMap::new());
        for (attempt, rank) in journals {
            past.attempts = attempt + 1;
            let entries = journal::read(&folder.join(journal_name(attempt, rank)));
            let Some((Entry::Opened { ranks, boot: then, scratch }, _)) = entries.first().cloned() else { continue };
            let trusted = if boot.is_some() && boot == then.as_deref() { usize::MAX } else { synced(&entries) };
            past.scratches.insert(scratch.clone());
            for (index, (entry, attachment)) in entries.into_iter().enumerate() {
                match entry {
                    Entry::Restarted { section } => drop(past.sections.remove(&section)),
                    Entry::Block { section, slices, tallies } if index < trusted && rank < ranks => {
                        let efforts = &mut past.sections.entry(section).or_default().efforts;
                        if efforts.last().is_none_or(|effort| effort.attempt != attempt) {
                            efforts.push(Effort { attempt, scratch: scratch.clone(), blocks: vec![Vec::new(); ranks] });
                        }
                        let own = efforts.last_mut().and_then(|effort| effort.blocks.get_mut(rank));
                        own.into_iter().for_each(|blocks| {
                            blocks.push(Passed { slices: slices.clone(), tallies: tallies.clone() })
                        });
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
            past.sections.entry(section).or_default().efforts.retain(|effort| effort.attempt > last);
        }
        (past, partials)
    }
}

fn synced(entries: &[(Entry, Vec<u8>)]) -> usize {
    let counts = entries.iter().filter_map(|(entry, _)| match entry {
        Entry::Synced { entries } => Some(*entries),
        _ => None,
    });
    counts.max().unwrap_or(0)
}
