//! A scan that needs no file.

mod detector;
mod nxtomo;
mod phantom;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use httomo_api::{DataType, Error, Physics, Result, Scan};
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields::{Field, FieldPair};
use super::stack::{Crop, Stack};
use super::timeline::Series;
use super::{Loader, Notes, Opened, Request};
use detector::Detector;

const LONGEST_AXIS: usize = 1 << 20;
/// The pixel size at the sample of a cone beam and a helix, which cannot do without one.
const PIXEL_METRES: f64 = 1e-5;

/// Simulates a 16-bit scan of a seed head, from exact line integrals.
///
/// The rotation axis is on column `(columns - 1) / 2 + axis_offset`. The flesh attenuates by
/// `1 / columns` per pixel and the rind by twice that. In every slice there is only flesh within
/// `0.05 * columns` of the axis, and only air beyond `0.42 * columns`. The same parameters always
/// give the same counts.
#[derive(Debug, Clone, Deserialize, JsonSchema, clap::Args)]
#[serde(default)]
#[command(about = None, long_about = None)]
pub struct Simulation {
    /// The number of projections.
    #[arg(long, default_value_t = Self::default().angles)]
    #[schemars(range(min = 1, max = LONGEST_AXIS))]
    pub angles: usize,
    /// The detector's height in pixels.
    #[arg(long, default_value_t = Self::default().rows)]
    #[schemars(range(min = 1, max = LONGEST_AXIS))]
    pub rows: usize,
    /// The detector's width in pixels.
    #[arg(long, default_value_t = Self::default().columns)]
    #[schemars(range(min = 1, max = LONGEST_AXIS))]
    pub columns: usize,
    /// The angle of the last projection, in degrees. The first is at 0.
    #[arg(long, default_value_t = Self::default().angular_range, allow_negative_numbers = true)]
    #[schemars(extend("x-unit" = "degrees"))]
    pub angular_range: f64,
    /// How many pixels the rotation axis lies to the right of the detector's middle.
    #[arg(long, default_value_t = Self::default().axis_offset, allow_negative_numbers = true)]
    #[schemars(extend("x-unit" = "pixels"))]
    pub axis_offset: f64,
    /// The noise as a multiple of the shot noise of a beam of 20000 counts; 0 for none.
    #[arg(long, default_value_t = Self::default().noise)]
    #[schemars(range(min = 0))]
    pub noise: f64,
    /// The fraction of pixels whose gain drifts by about 3% after the flats, which leaves rings.
    #[arg(long, default_value_t = Self::default().stripes)]
    #[schemars(range(min = 0, max = 1))]
    pub stripes: f64,
    /// The fraction of the projections' values that a stray photon turns bright.
    #[arg(long, default_value_t = Self::default().zingers)]
    #[schemars(range(min = 0, max = 1))]
    pub zingers: f64,
    /// The number of dark frames.
    #[arg(long, default_value_t = Self::default().darks)]
    #[schemars(range(max = LONGEST_AXIS))]
    pub darks: usize,
    /// The number of flat frames.
    #[arg(long, default_value_t = Self::default().flats)]
    #[schemars(range(max = LONGEST_AXIS))]
    pub flats: usize,
    /// Picks the noise, the stripes and the zingers.
    #[arg(long, default_value_t = Self::default().seed)]
    pub seed: u64,
    /// For laminography, over a full turn: the angle as `reconstruct` takes it. The seed head is then pressed flat.
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    #[schemars(extend("x-unit" = "degrees"))]
    pub laminography_angle: f64,
    /// For a cone beam: from the source to the axis, in widths of the detector, from 1 on. 0 is a parallel beam.
    #[arg(long, default_value_t = 0.0)]
    pub source_distance: f64,
    /// For a helix: the rows that the sample rises by during the scan.
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    #[schemars(extend("x-unit" = "pixels"))]
    pub travel: f64,
    /// The most that each projection is shaken by, in both directions.
    #[arg(long, default_value_t = 0.0)]
    #[schemars(extend("x-unit" = "pixels"))]
    pub jitter: f64,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            angles: 721,
            rows: 32,
            columns: 512,
            angular_range: 180.0,
            axis_offset: 3.5,
            noise: 1.0,
            stripes: 0.01,
            zingers: 2e-5,
            darks: 10,
            flats: 20,
            seed: 0,
            laminography_angle: 0.0,
            source_distance: 0.0,
            travel: 0.0,
            jitter: 0.0,
        }
    }
}

impl Simulation {
    fn axis_column(&self) -> f64 {
        (self.columns - 1) as f64 / 2.0 + self.axis_offset
    }

    fn degrees(&self, view: usize) -> f64 {
        self.angular_range * view as f64 / (self.angles - 1).max(1) as f64
    }

    /// In rows, from the middle of the travel.
    fn lift(&self, view: usize) -> f64 {
        self.travel * (self.degrees(view) / self.angular_range - 0.5)
    }

    /// In metres, for each projection of a helix.
    fn translations(&self) -> Option<Vec<f64>> {
        (self.travel != 0.0).then(|| (0..self.angles).map(|view| self.lift(view) * PIXEL_METRES).collect())
    }

    fn physics(&self) -> Physics {
        let mut physics = Physics::default();
        physics.source_distance =
            Some(self.source_distance * self.columns as f64 * PIXEL_METRES).filter(|&metres| metres > 0.0);
        physics.pixel_size = (self.travel != 0.0 || physics.source_distance.is_some()).then_some(PIXEL_METRES);
        physics
    }

    /// The command line does not go through the schema.
    fn check(&self) -> Result<()> {
        let (longest, half) = (LONGEST_AXIS as f64, self.columns as f64 / 2.0);
        let limits = [
            ("angles", self.angles as f64, 1.0, longest),
            ("rows", self.rows as f64, 1.0, longest),
            ("columns", self.columns as f64, 1.0, longest),
            ("angular_range", self.angular_range, -36_000.0, 36_000.0),
            ("axis_offset", self.axis_offset, -half.max(8.0), half.max(8.0)),
            ("noise", self.noise, 0.0, 1000.0),
            ("stripes", self.stripes, 0.0, 1.0),
            ("zingers", self.zingers, 0.0, 1.0),
            ("darks", self.darks as f64, 0.0, longest),
            ("flats", self.flats as f64, 0.0, longest),
            ("laminography_angle", self.laminography_angle, -80.0, 80.0),
            ("source_distance", self.source_distance, if self.source_distance == 0.0 { 0.0 } else { 1.0 }, 1e4),
            ("travel", self.travel, -longest, longest),
            ("jitter", self.jitter, 0.0, half),
        ];
        for (name, value, least, most) in limits {
            if !(least..=most).contains(&value) {
                return Err(Error::parameter(name, format!("{value} is not between {least} and {most}")));
            }
        }
        if self.angular_range == 0.0 {
            return Err(Error::parameter("angular_range", "a scan has to turn; 180 and 360 are usual"));
        }
        Ok(())
    }
}

impl Loader for Simulation {
    fn open(&self, request: &Request<'_>) -> Result<Opened> {
        self.check()?;
        let mut notes = Notes::default();
        let Self { angles, rows, columns, darks, flats, .. } = *self;
        let axis = self.axis_column();
        notes.tell(format!("Simulating {angles} projections of {rows} x {columns} with the axis on column {axis}"));
        if let Some(input) = request.arrays.map(|_| Path::new("The input")).or(request.input) {
            notes.warn(format!("{} is not read, because the pipeline simulates its scan", input.display()));
        }
        let stack: Arc<dyn Stack> = Arc::new(Detector::new(self));
        let radians = (0..angles).map(|view| self.degrees(view).to_radians()).collect();
        let mut scan = Scan::new([angles, rows, columns], DataType::U16, radians);
        (scan.physics, scan.translations) = (
            self.physics(),
            self.translations().map(|heights| heights.into_iter().map(|height| [height, 0.0]).collect()),
        );
        let field =
            |frames: Range<usize>, otherwise| Field { stack: stack.clone(), frames: frames.collect(), otherwise };
        let (dark, flat) = (field(0..darks, 0.0), field(darks..darks + flats, 1.0));
        let frames: Vec<usize> = (darks + flats..darks + flats + angles).collect();
        let fields = FieldPair {
            series: Series::apart(&Default::default(), &frames, &flat.frames),
            dark,
            flat,
            crop: Crop { rows: 0..rows, columns: 0..columns },
            filling: None,
        };
        Ok(Opened { notes: notes.0, is_simulated: true, ..Opened::new(scan, stack, frames, fields) })
    }

    fn needs_input(&self) -> bool {
        false
    }
}
