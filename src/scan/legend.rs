//! What a file of ours says of its array, so that it means the same when it is loaded again.

use httomo_api::{Error, Result, Scan};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::h5::{nexus_group, set_text, write_text};

/// Of the attributes in result files and volumes.
pub const FORMAT_VERSION: u32 = 1;
/// In Zarr, all of them are members of this one.
pub const ZARR_ATTRIBUTE: &str = "httomo_rs";

const MICROMETRES_PER_METRE: f64 = 1e6;

/// Lengths are in metres, and the energy is in keV.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Legend {
    /// Whether it is stored as `[z, y, x]`, which pipelines hold as `[y, z, x]`.
    pub is_volume: bool,
    /// Whether it is the result of a pipeline, which needs no flats.
    pub is_processed: bool,
    pub pixel_size: Option<f64>,
    /// By stored axis, the distance between neighbours in pixels.
    pub spacing: [Option<f64>; 3],
    /// Where its first row lies on the detector, in pixels.
    pub first_row: Option<f64>,
    /// The slope and the offset of integers that were floats.
    pub scale: Option<[f64; 2]>,
    pub value_units: Option<String>,
    pub energy: Option<f64>,
    pub distance: Option<f64>,
}

/// Where the middles of a volume's voxels lie, by stored axis.
pub struct Placing {
    /// Whether lengths are in micrometres, or else in pixels.
    pub is_physical: bool,
    pub origin: [f64; 3],
    pub step: [f64; 3],
}

/// What the frames of a scan show, and from where.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Views {
    /// NXtomo's image keys.
    pub keys: Vec<i32>,
    pub angles: Vec<f64>,
    pub units: Option<String>,
}

impl Views {
    /// Makes an NXtomo of an `entry` that has its frames in `data/data`.
    pub fn write_nxtomo(&self, entry: &hdf5::Group) -> hdf5::Result<()> {
        write_text(entry, "definition", "NXtomo")?;
        let detector = nexus_group(&nexus_group(entry, "instrument", "NXinstrument")?, "detector", "NXdetector")?;
        detector.new_dataset_builder().with_data(&self.keys).create("image_key")?;
        let sample = nexus_group(entry, "sample", "NXsample")?;
        let angles = sample.new_dataset_builder().with_data(&self.angles).create("rotation_angle")?;
        self.units.as_ref().map_or(Ok(()), |units| set_text(&angles, "units", units))?;
        entry.link_hard("data/data", "instrument/detector/data")?;
        entry.link_hard("instrument/detector/image_key", "data/image_key")?;
        entry.link_hard("sample/rotation_angle", "data/rotation_angle")
    }
}

impl Legend {
    /// For data in the order in which a pipeline holds it.
    pub fn of(scan: &Scan) -> Self {
        let (calibration, physics) = (scan.calibration, scan.physics);
        Self {
            is_volume: false,
            is_processed: true,
            pixel_size: physics.pixel_size,
            spacing: calibration.spacing,
            first_row: calibration.spacing[1].map(|_| scan.origin[0] as f64 + calibration.row_shift),
            scale: calibration.scale,
            value_units: None,
            energy: physics.energy,
            distance: physics.distance,
        }
    }

    /// For a volume of another program's, whose voxels are taken to be cubes.
    pub(super) fn of_other_volume() -> Self {
        Self { is_volume: true, is_processed: true, spacing: [Some(1.0); 3], first_row: Some(0.0), ..Self::default() }
    }

    /// For the same data with its rows first.
    pub fn into_volume(self) -> Self {
        let [lines, rows, columns] = self.spacing;
        Self { is_volume: true, spacing: [rows, lines, columns], ..self }
    }

    /// From the attributes of the file `name`.
    pub(super) fn read(version: Option<f64>, legend: Value, name: &str) -> Result<Self> {
        if version.is_some_and(|version| version > FORMAT_VERSION.into()) {
            return Err(Error::new(format!("{name} was written by a later version of httomo-rs, in a newer format")));
        }
        let legend: Self = serde_json::from_value(legend)
            .map_err(|error| Error::new(format!("the attribute `legend` of {name} is damaged: {error}")))?;
        let mut sizes = [legend.pixel_size, legend.energy, legend.distance].into_iter().chain(legend.spacing).flatten();
        if sizes.any(|size| size <= 0.0) {
            return Err(Error::new(format!("the attribute `legend` of {name} holds a size that is not above 0")));
        }
        Ok(legend)
    }

    /// By stored axis.
    pub fn voxel_size(&self) -> Option<[f64; 3]> {
        let pixel = self.pixel_size?;
        Some(self.known_spacing()?.map(|spacing| spacing * pixel))
    }

    fn known_spacing(&self) -> Option<[f64; 3]> {
        Some([self.spacing[0]?, self.spacing[1]?, self.spacing[2]?])
    }

    /// For a volume. Rows keep their spacing in pixels, since `first_row` is counted in those.
    pub fn set_voxel_size(&mut self, sides: [f64; 3]) {
        let pixel = sides[0] / self.spacing[0].unwrap_or(1.0);
        (self.pixel_size, self.spacing) = (Some(pixel), sides.map(|side| Some(side / pixel)));
    }

    /// For a volume.
    pub fn placing(&self) -> Placing {
        // Changing units leaves noise in the last digits.
        let tidy = |length: f64| format!("{length:.11e}").parse().unwrap_or(length);
        let physical = self.voxel_size().map(|sides| sides.map(|side| tidy(side * MICROMETRES_PER_METRE)));
        let step = physical.or(self.known_spacing()).unwrap_or([1.0; 3]);
        let top = self.first_row.zip(self.spacing[0]).map_or(0.0, |(row, spacing)| tidy(row / spacing * step[0]));
        Placing { is_physical: physical.is_some(), origin: [top, 0.0, 0.0], step }
    }

    /// Calibrates a scan that was loaded from its array, in squares of `bin` and from `scan.origin` on.
    pub(super) fn restore(&self, scan: &mut Scan, bin: usize) {
        let ([first, second, columns], bin) = (self.spacing, bin as f64);
        let [lines, rows] = if self.is_volume { [second, first] } else { [first, second] };
        // A loaded pixel is as wide as a loaded column.
        let pixel = columns.unwrap_or(1.0) * bin;
        scan.physics.pixel_size = self.pixel_size.zip(columns).map(|(size, _)| size * pixel);
        (scan.physics.energy, scan.physics.distance) = (self.energy, self.distance);
        scan.calibration.spacing =
            [lines.map(|lines| lines / pixel), rows.map(|rows| rows * bin / pixel), columns.map(|_| 1.0)];
        scan.calibration.scale = self.scale;
        if let Some((first_row, rows)) = self.first_row.zip(rows) {
            let skipped = scan.origin[0] as f64;
            scan.calibration.row_shift = (first_row + rows * (skipped * bin + (bin - 1.0) / 2.0)) / pixel - skipped;
        }
    }
}
