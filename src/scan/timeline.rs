//! The series of flats in a scan, and when each frame was taken.

use httomo_api::{Exposure, Timeline};

/// What a file logs, with a value for each stored frame.
#[derive(Debug, Default)]
pub struct Readings {
    pub times: Option<Vec<f64>>,
    pub durations: Option<Vec<f64>>,
    pub monitor: Option<Vec<f64>>,
    /// The sample's vertical and horizontal translations in metres, if either changes among the projections. One that
    /// does not is 0, and so are both for other frames.
    pub translations: Option<Vec<[f64; 2]>>,
    /// The exposure times of all the projections and of all the flats, if the flats are stored apart.
    pub exposures: Option<[f64; 2]>,
}

/// The flats of a scan, in the runs that projections interrupt.
#[derive(Clone)]
pub struct Series {
    /// Each series, with the frame and the exposure of each of its flats. None is empty.
    pub flats: Vec<Vec<(usize, Exposure)>>,
    /// One for each loaded projection.
    pub projections: Vec<Exposure>,
    is_kept: bool,
}

impl Series {
    /// For `flats` that are stored among all the projections `views`, of which some are `loaded`.
    pub fn among(readings: &Readings, views: &[usize], loaded: &[usize], flats: &[usize]) -> Self {
        // A clock that stands still or jumps back says less than the order of the frames.
        let times = readings.times.as_deref().filter(|times| times.is_sorted_by(|a, b| a < b));
        let exposure = |frame: usize| {
            let read = |values: Option<&[f64]>| values?.get(frame).copied().filter(|value| value.is_finite());
            let mut exposure = Exposure::default();
            exposure.time = read(times).unwrap_or(frame as f64);
            (exposure.duration, exposure.monitor) =
                (read(readings.durations.as_deref()), read(readings.monitor.as_deref()));
            exposure
        };
        let views_before = |frame: &usize| views.partition_point(|view| view < frame);
        let runs = flats.chunk_by(|a, b| views_before(a) == views_before(b));
        Self {
            flats: runs.map(|run| run.iter().map(|&frame| (frame, exposure(frame))).collect()).collect(),
            projections: loaded.iter().map(|&frame| exposure(frame)).collect(),
            is_kept: false,
        }
    }

    /// For `flats` of which it is not known when they were taken.
    pub fn apart(readings: &Readings, loaded: &[usize], flats: &[usize]) -> Self {
        let mut series = Self::among(&Readings::default(), &[], loaded, flats);
        if let Some([of_views, of_flats]) = readings.exposures {
            series.projections.iter_mut().for_each(|view| view.duration = Some(of_views));
            series.flats.iter_mut().flatten().for_each(|(_, flat)| flat.duration = Some(of_flats));
        }
        series
    }

    pub fn leave_out_flats(&mut self, frames: &[usize]) {
        self.flats.iter_mut().for_each(|series| series.retain(|(frame, _)| !frames.contains(frame)));
        self.flats.retain(|series| !series.is_empty());
    }

    /// Asks for each series to be averaged on its own. None if there are no flats.
    pub fn keep(&mut self) -> Option<Timeline> {
        self.is_kept = true;
        let mut timeline = Timeline::default();
        timeline.projections = self.projections.clone();
        timeline.flats = self.flats.iter().map(|series| mean_exposure(series)).collect();
        (!self.flats.is_empty()).then_some(timeline)
    }

    /// The frames of each series to average. A lone one is the mean flat already.
    pub fn kept(&self) -> Vec<Vec<usize>> {
        let kept = self.flats.iter().filter(|_| self.is_kept && self.flats.len() > 1);
        kept.map(|series| series.iter().map(|&(frame, _)| frame).collect()).collect()
    }
}

/// A reading that any of the flats lacks is unknown.
pub fn mean_exposure(flats: &[(usize, Exposure)]) -> Exposure {
    let mean = |read: fn(&Exposure) -> Option<f64>| {
        // Summing the differences keeps equal readings exact.
        let first = read(&flats.first()?.1)?;
        Some(first + flats.iter().map(|(_, flat)| Some(read(flat)? - first)).sum::<Option<f64>>()? / flats.len() as f64)
    };
    let mut exposure = Exposure::default();
    exposure.time = mean(|flat| Some(flat.time)).unwrap_or_default();
    (exposure.duration, exposure.monitor) = (mean(|flat| flat.duration), mean(|flat| flat.monitor));
    exposure
}
