//! The record of a run, from which `--resume` finishes it.
//!
//! It is a hidden folder in the run folder: a lock, the run's [`Identity`], the inventory of results, and a journal for
//! each rank of each attempt. Entries are appended as blocks are written and marked when their data has
//! been synced, which happens at intervals on another thread.

mod folder;
mod identity;
mod journal;
mod past;
mod tally;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use self::folder::{RecordFolder, RunState};
pub use self::identity::{FORMAT, Identity};
pub use self::journal::Entry;
use self::journal::Journal;
pub use self::past::{FinishedBlock, Past, SectionAttempt};
pub use self::tally::{Partials, Tally};
use crate::base::error::{FileResult, Result};
use crate::base::paths::sync_folder;
use crate::cluster::Cluster;
use crate::output::SyncTracker;

/// One rank's part of one attempt at a run.
pub struct Record {
    pub past: Past,
    /// On rank 0, what the slices of earlier attempts have contributed to measures.
    pub partials: Mutex<Partials>,
    folder: RecordFolder,
    scratch: PathBuf,
    path: PathBuf,
    journal: Mutex<Journal>,
    /// The files that hold the data of the entries. One that is closed has been synced or released.
    tracked: Mutex<Vec<Weak<File>>>,
    /// How many entries the last sync covered, its own mark included.
    synced: Mutex<usize>,
    has_progress: AtomicBool,
}

impl Record {
    /// Goes on from the earlier attempts if `resumes`, and otherwise clears them away. All ranks call this.
    pub fn open(
        folder: RecordFolder,
        identity: &Identity,
        resumes: bool,
        scratch: &Path,
        cluster: &dyn Cluster,
    ) -> Result<Self> {
        let scratch = cluster.agree(std::path::absolute(scratch).cannot("find", scratch))?;
        let boots = cluster.share(&boot())?;
        let boot = if boots.iter().all(|boot| *boot == boots[0]) { boots[0].clone() } else { None };
        let mut partials = Partials::new();
        let mut past = cluster.on_root(|| {
            let past;
            (past, partials) = Past::read(folder.path(), boot.as_deref());
            Ok(past)
        })?;
        if !resumes {
            cluster.on_root(|| folder.clear())?;
            past.scratches.iter().for_each(|scratch| folder.remove_stores(scratch, ""));
            cluster.on_root(|| folder.set_state(identity, RunState::Unfinished))?;
            (past, partials) = Default::default();
        }
        let path = folder.path().join(past::journal_name(past.attempts, cluster.rank()));
        let opened = Entry::Opened { ranks: cluster.size(), boot, scratch: scratch.clone() };
        let journal = Journal::create(&path).and_then(|mut journal| journal.append(&opened, &[]).map(|()| journal));
        Ok(Self {
            journal: Mutex::new(cluster.agree(journal.cannot("write", &path))?),
            has_progress: (!past.sections.is_empty()).into(),
            partials: Mutex::new(partials),
            tracked: Mutex::default(),
            synced: Mutex::default(),
            past,
            folder,
            scratch,
            path,
        })
    }

    /// Appends an entry to the journal.
    pub fn note(&self, entry: &Entry, attachment: &[u8]) -> Result<()> {
        self.journal.lock().append(entry, attachment).cannot("write", &self.path)?;
        if matches!(entry, Entry::Block { .. }) {
            self.count_as_progress();
        }
        Ok(())
    }

    /// From now on, a failure keeps the unfinished files.
    pub fn count_as_progress(&self) {
        self.has_progress.store(true, Ordering::SeqCst);
    }

    /// Notes an entry that must survive a crash from now on.
    pub fn note_and_sync(&self, entry: &Entry) -> Result<()> {
        self.note(entry, &[])?;
        self.sync_journal()
    }

    /// Makes all that has been noted so far survive a crash of the node.
    pub fn sync(&self) -> Result<()> {
        let mut synced = self.synced.lock();
        let entries = self.journal.lock().entries();
        if entries == *synced {
            return Ok(());
        }
        let files: Vec<Arc<File>> = self.tracked.lock().iter().filter_map(Weak::upgrade).collect();
        for file in files {
            let is_folder = || file.metadata().is_ok_and(|found| found.is_dir());
            if let Err(error) = file.sync_all()
                && !is_folder()
            {
                // The system reports a lost write once, so a later sync that succeeds proves nothing.
                self.discard();
                return Err(error).cannot("sync the files of", self.folder.run_folder());
            }
        }
        [self.folder.run_folder(), &self.scratch].into_iter().for_each(sync_folder);
        self.note(&Entry::Synced { entries }, &[])?;
        *synced = entries + 1;
        self.sync_journal()
    }

    fn sync_journal(&self) -> Result<()> {
        let file = self.journal.lock().handle();
        file.and_then(|file| file.sync_data()).cannot("write", &self.path)?;
        sync_folder(self.folder.path());
        Ok(())
    }

    /// Where a rank keeps its part of a section's store, in this attempt or in an earlier one.
    pub fn store_path(&self, section: usize, earlier: Option<&SectionAttempt>, rank: usize) -> PathBuf {
        let (scratch, attempt) = earlier.map_or((&self.scratch, self.past.attempts), |it| (&it.scratch, it.attempt));
        scratch.join(format!("{}{section}-{attempt}-{rank}", self.folder.store_prefix()))
    }

    /// Removes a section's store, which no rank needs any more.
    pub fn release(&self, section: usize, rank: usize) -> Result<()> {
        self.note(&Entry::Released { section }, &[])?;
        std::fs::remove_file(self.store_path(section, None, rank)).ok();
        (0..self.past.attempts).for_each(|attempt| self.remove_stores(&format!("{section}-{attempt}-")));
        Ok(())
    }

    fn remove_stores(&self, which: &str) {
        self.past.scratches.iter().chain([&self.scratch]).for_each(|scratch| self.folder.remove_stores(scratch, which));
    }

    /// Whether this rank knows of any work that a resume would not have to repeat.
    pub fn has_progress(&self) -> bool {
        self.has_progress.load(Ordering::SeqCst)
    }

    /// Makes the run one that cannot be resumed, and removes the stores that this rank sees.
    pub fn discard(&self) {
        self.has_progress.store(false, Ordering::SeqCst);
        self.folder.clear().ok();
        self.remove_stores("");
    }

    /// Marks the run as finished, with the names of its `results`, and removes its journals and stores. All ranks call this.
    pub fn close(&self, identity: &Identity, results: Vec<String>, cluster: &dyn Cluster) -> Result<()> {
        cluster.barrier();
        self.remove_stores("");
        // An attempt that was killed may have left them.
        std::fs::remove_file(self.folder.decoded_frames()).ok();
        cluster.on_root(|| self.folder.set_state(identity, RunState::Finished { results }))
    }
}

impl SyncTracker for Record {
    fn track(&self, file: &Arc<File>) {
        let mut tracked = self.tracked.lock();
        tracked.retain(|file| file.strong_count() > 0);
        tracked.push(Arc::downgrade(file));
    }

    fn discard(&self) {
        Record::discard(self);
    }
}

/// Differs between machines, and each time that one starts.
fn boot() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}
