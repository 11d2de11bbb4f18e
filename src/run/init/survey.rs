//! What `init` finds out about a scan.

use httomo_api::Scan;
use httomo_builtin::{is_full_turn, is_half_acquisition, is_harmful_tilt, is_sure, slice_noise};

use crate::base::diagnosis::{Diagnosis, Fault, Values};
use crate::base::error::{Error, Result};
use crate::run::Job;
use crate::scan::Treatment;

/// With fewer views in a half turn than this share of the columns, filtered back-projection has streaks.
const FEW_VIEWS: f64 = 0.35;
/// With more noise than this share of the sample's attenuation, it shows little but noise.
const HIGH_NOISE: f64 = 0.6;
/// A helix travels more than this share of the rows.
const LEAST_TRAVEL: f64 = 0.25;
/// A source that is further away than this many widths of the detector is that of a synchrotron.
const FURTHEST_SOURCE: f64 = 100.0;
/// From this correlation on, the sample follows a motor to higher columns.
const CLEAR_CORRELATION: f64 = 0.5;
/// Jitter of this many pixels blurs a slice.
const HARMFUL_JITTER: f64 = 0.7;

#[derive(Clone, Copy, PartialEq)]
pub enum Geometry {
    Parallel,
    /// A parallel beam, once the moves of the scan's motors are undone.
    Moved {
        reverse_x: bool,
    },
    Helix,
    Cone,
    Laminography,
}

pub struct Survey {
    pub(super) scan: Scan,
    pub(super) health: Diagnosis,
    /// Whether the beam was logged with each frame.
    pub(super) has_monitor: bool,
    /// The centre, the tilt and the confidence, if the angles allow a search.
    pub axis: Option<[f64; 3]>,
    pub geometry: Geometry,
}

impl Survey {
    pub fn of(Job { mut opened, diagnosis, .. }: Job) -> Result<Self> {
        // A run does not check a saved result, but its pipeline depends on what the values are.
        let health = match diagnosis {
            None if opened.is_processed => opened.diagnose(&Treatment::default(), 1)?,
            diagnosis => diagnosis,
        };
        let health = health.ok_or_else(|| Error::new("the frames cannot be read"))?;
        opened.keep_timeline();
        let has_monitor = opened.scan.timeline.as_ref().is_some_and(|timeline| {
            timeline.projections.iter().chain(&timeline.flats).all(|frame| frame.monitor.is_some_and(|it| it > 0.0))
        });
        Ok(Self { scan: opened.scan, health, has_monitor, axis: None, geometry: Geometry::Parallel })
    }

    /// The columns of air that have to set the beam, since no flats do.
    pub(super) fn air(&self) -> Option<[usize; 2]> {
        let Diagnosis { values, has_flats, air_columns, .. } = self.health;
        let lacks_flats = values == Values::Counts && !has_flats;
        match air_columns {
            // The edges are then the best guess, and the health check warns of it.
            [0, 0] => lacks_flats.then(|| [self.scan.shape[2].div_ceil(20); 2]),
            air => {
                (lacks_flats || self.health.has(Fault::AirLevel) || self.health.has(Fault::UnsteadyBeam)).then_some(air)
            }
        }
    }

    /// One line on the kind of scan and its axis.
    pub fn summary(&self) -> String {
        let Some([centre, _, confidence]) = self.axis else {
            return "The axis cannot be searched for in this scan".to_owned();
        };
        let angles = || self.scan.angles.iter().copied();
        let span = (angles().fold(f64::MIN, f64::max) - angles().fold(f64::MAX, f64::min)).to_degrees();
        let kind = match (self.geometry, is_full_turn(&self.scan.angles)) {
            (Geometry::Helix, _) => "helix",
            (Geometry::Cone, _) => "cone-beam scan",
            (Geometry::Laminography, _) => "laminography scan",
            (_, true) if is_half_acquisition(&self.scan, centre) => "half acquisition",
            (_, true) => "full turn",
            (_, false) => "half turn",
        };
        let doubt = if is_sure(confidence) { "" } else { ", though that is unsure" };
        format!("A {kind} over {span:.0}°, with the axis near column {centre:.1}{doubt}")
    }

    /// Why `tv` would give a far better volume than filtered back-projection, if it would.
    pub fn case_for_tv(&self) -> Option<String> {
        if !self.is_parallel() {
            return None;
        }
        let [views, _, columns] = self.scan.shape;
        let half_turns = if is_full_turn(&self.scan.angles) { 2.0 } else { 1.0 };
        if (views as f64) < FEW_VIEWS * half_turns * columns as f64 {
            return Some(format!("{views} views are few for {columns} columns"));
        }
        let noise = slice_noise(&self.scan, self.health.noise?);
        (noise > HIGH_NOISE)
            .then(|| format!("the noise of a slice will be about {:.0}% of the sample's attenuation", 100.0 * noise))
    }

    /// The geometries that the scan may have, with the likeliest first.
    pub fn geometries(&self) -> Vec<Geometry> {
        if self.is_helical() {
            return vec![Geometry::Helix];
        }
        let Scan { translations, physics, shape: [.., columns], angles, .. } = &self.scan;
        let reverse_x = self.health.shaking.is_some_and(|shaking| shaking.with_motor > CLEAR_CORRELATION);
        let widths = physics.source_distance.zip(physics.pixel_size).map(|(far, pixel)| far / pixel / *columns as f64);
        let possible = [
            (Geometry::Cone, widths.is_some_and(|widths| widths < FURTHEST_SOURCE)),
            (Geometry::Moved { reverse_x }, translations.is_some()),
            (Geometry::Parallel, true),
            (Geometry::Laminography, is_full_turn(angles)),
        ];
        possible.into_iter().filter_map(|(geometry, is_possible)| is_possible.then_some(geometry)).collect()
    }

    /// Whether each slice comes from one sinogram.
    pub(super) fn is_parallel(&self) -> bool {
        matches!(self.geometry, Geometry::Parallel | Geometry::Moved { .. })
    }

    /// Whether `align` may help.
    pub(super) fn may_have_shaken(&self) -> bool {
        let shakes = self.health.shaking.is_some_and(|shaking| shaking.pixels > HARMFUL_JITTER);
        let has_moved = self.geometry == Geometry::Parallel && (shakes || self.health.has(Fault::SampleJumped));
        has_moved || (self.is_parallel() && self.is_unsure())
    }

    pub(super) fn is_unsure(&self) -> bool {
        self.axis.is_some_and(|[.., confidence]| !is_sure(confidence))
    }

    /// Whether the sample travels further than a drift would take it.
    fn is_helical(&self) -> bool {
        let Some((places, pixel)) = self.scan.translations.as_ref().zip(self.scan.physics.pixel_size) else {
            return false;
        };
        let ends = places.first().zip(places.last());
        ends.is_some_and(|(first, last)| (last[0] - first[0]).abs() / pixel > LEAST_TRAVEL * self.scan.shape[1] as f64)
    }

    pub(super) fn is_tilted(&self) -> bool {
        self.axis.is_some_and(|[_, tilt, confidence]| is_sure(confidence) && is_harmful_tilt(&self.scan, tilt))
    }
}
