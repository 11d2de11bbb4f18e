//! The timings of single blocks. There is no bound on their number, so they wait in a scratch file.

use std::io::{self, BufRead};
use std::path::Path;

use super::spool::{Spool, Spooled};
use crate::base::error::{Error, Result};
use crate::base::timing::Timing;
use crate::cluster::Cluster;

/// One rank's timings so far, as a line of JSON each.
pub struct TimingSpool {
    /// A failure is kept for the end of the run, so that it does not cost the results.
    spool: Result<Spool>,
    start: f64,
}

/// All the timings of one rank.
pub struct Timeline {
    lines: Spooled,
    /// When the earliest of them started, in seconds since 1970.
    pub start: f64,
    /// How long the rank's run took.
    pub seconds: f64,
}

impl TimingSpool {
    pub fn new(folder: &Path) -> Self {
        Self { spool: Spool::new(folder), start: f64::MAX }
    }

    pub fn add(&mut self, timing: &Timing) {
        let Ok(spool) = &self.spool else { return };
        self.start = self.start.min(timing.start);
        let line = serde_json::to_string(timing).map_err(|error| Error::new(error.to_string()));
        if let Err(error) = line.and_then(|line| spool.append((line + "\n").as_bytes())) {
            self.spool = Err(error);
        }
    }

    /// On rank 0, the timelines of all ranks. All ranks call this.
    pub fn gather(&self, seconds: f64, cluster: &dyn Cluster) -> Result<Vec<Timeline>> {
        let spool = cluster.agree(self.spool.clone())?;
        let lines = spool.gather(vec![spool.part(0..spool.len())], cluster)?;
        let times = cluster.collect(&(self.start, seconds))?;
        Ok(lines.into_iter().zip(times).map(|(lines, (start, seconds))| Timeline { lines, start, seconds }).collect())
    }
}

impl Timeline {
    pub fn timings(&self) -> impl Iterator<Item = io::Result<Timing>> {
        self.lines.reader().lines().map(|line| Ok(serde_json::from_str(&line?)?))
    }
}

#[cfg(test)]
mod tests {
    use httomo_api::{DataType, Pattern, Place};

    use super::*;
    use crate::base::timing::{Activity, Track};
    use crate::cluster::threads;

    #[test]
    fn rank_0_gets_every_timing_of_every_rank_in_order() {
        let (folder, counts) = (tempfile::tempdir().unwrap(), [3, 0, 2000]);
        let place = Place { whole: [2000, 1, 1], dtype: DataType::U8, pattern: Pattern::Projection, slices: 0..0 };
        threads::launch(counts.len(), |cluster| {
            let mut spool = TimingSpool::new(folder.path());
            for slice in 0..counts[cluster.rank()] {
                let activity = Activity::Source { section: 0 };
                spool.add(&Timing::new(activity, Track::Reading, &place.at(slice..slice + 1), 0, 0.5));
            }
            let timelines = spool.gather(cluster.rank() as f64, cluster).unwrap();
            assert_eq!(timelines.len(), if cluster.is_root() { counts.len() } else { 0 });
            for (rank, timeline) in timelines.iter().enumerate() {
                assert!(timeline.timings().map(|timing| timing.unwrap().offset).eq(0..counts[rank]));
                assert_eq!(timeline.seconds, rank as f64);
            }
        });
    }
}
