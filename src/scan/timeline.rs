//! The series of flats in a scan, and when each frame was taken.

use httomo_api::{Exposure, Timeline};

/// What a file logs, with a value for each stored frame.
#[derive(Debug, Default)]
pub struct Readings {
    pub times: Option<Vec<f64>>,
    pub durations: Option<Vec<f64>>,
    pub monitor: Option<Vec<f64>>,
    /// The exposure times of all the projections and of all the flats, if the flats are stored apart.
    pub exposures: Option<[f64; 2]>,
}

/// The flats of a scan, in the runs that projections interrupt.
pub struct Series {
    frames: Vec<Vec<usize>>,
    timeline: Timeline,
    is_kept: bool,
}

impl Series {
    /// For `flats` that are stored among all the projections `views`, of which some are `loaded`.
    pub fn among(readings: &Readings, views: &[usize], loaded: &[usize], flats: &[usize]) -> Self {
        let views_before = |frame: &usize| views.partition_point(|view| view < frame);
        let runs = flats.chunk_by(|a, b| views_before(a) == views_before(b));
        Self::new(readings, loaded, runs.map(<[usize]>::to_vec).collect())
    }

    /// For `flats` of which it is not known when they were taken.
    pub fn apart(readings: &Readings, loaded: &[usize], flats: &[usize]) -> Self {
        let mut series = Self::among(&Readings::default(), &[], loaded, flats);
        if let Some([of_views, of_flats]) = readings.exposures {
            series.timeline.projections.iter_mut().for_each(|view| view.duration = Some(of_views));
            series.timeline.flats.iter_mut().for_each(|flat| flat.duration = Some(of_flats));
        }
        series
    }

    fn new(readings: &Readings, loaded: &[usize], frames: Vec<Vec<usize>>) -> Self {
        // A clock that stands still or jumps back says less than the order of the frames.
        let times = readings.times.as_deref().filter(|times| times.is_sorted_by(|a, b| a < b));
        let exposure = |frames: &[usize]| {
            let mean = |values: Option<&[f64]>| {
                let sum: Option<f64> = frames.iter().map(|&frame| values?.get(frame)).sum();
                Some(sum? / frames.len() as f64).filter(|mean| mean.is_finite())
            };
            let mut exposure = Exposure::default();
            exposure.time = mean(times).unwrap_or(frames.iter().sum::<usize>() as f64 / frames.len() as f64);
            (exposure.duration, exposure.monitor) =
                (mean(readings.durations.as_deref()), mean(readings.monitor.as_deref()));
            exposure
        };
        let mut timeline = Timeline::default();
        timeline.projections = loaded.chunks(1).map(exposure).collect();
        timeline.flats = frames.iter().map(|frames| exposure(frames)).collect();
        Self { frames, timeline, is_kept: false }
    }

    /// Asks for each series to be averaged on its own. None if there are no flats.
    pub fn keep(&mut self) -> Option<Timeline> {
        self.is_kept = true;
        (!self.frames.is_empty()).then(|| self.timeline.clone())
    }

    /// The frames of each series to average. A lone one is the mean flat already.
    pub fn kept(&self) -> &[Vec<usize>] {
        if self.is_kept && self.frames.len() > 1 { &self.frames } else { &[] }
    }
}
