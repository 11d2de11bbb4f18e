//! What a file of ours says of its array, so that it means the same when it is loaded again.

use std::array::from_fn;
use std::path::Path;

use httomo_api::{Error, Result, Scan};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tiff::tags::Tag;

use crate::base::h5::{nexus_group, set_text, write_text};

/// Of the attributes in result files and volumes.
pub const FORMAT_VERSION: u32 = 1;
/// In Zarr, all of them are members of this one.
pub const ZARR_ATTRIBUTE: &str = "httomo_rs";
/// In a TIFF file, all of them are the JSON in this private tag of the first page.
pub const TIFF_TAG: Tag = Tag::Unknown(65121);

pub(super) const MICROMETRES_PER_METRE: f64 = 1e6;

/// Lengths are in metres, and the energy is in keV.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Legend {
    /// Whether it is stored as `[z, y, x]`, which pipelines hold as `[y, z, x]`.
    pub is_volume: bool,
    /// Whether it is the result of a pipeline, which needs no flats.
    pub is_processed: bool,
    /// The width of a pixel.
    pub pixel_size: Option<f64>,
    /// The height of a pixel over its width, if they differ.
    pub pixel_aspect: Option<f64>,
    /// By stored axis, the distance between neighbours in pixels.
    pub spacing: [Option<f64>; 3],
    /// Where its first row lies on the detector, in pixels.
    pub first_row: Option<f64>,
    /// Where its first voxel lies along y and x, in pixels.
    pub corner: [f64; 2],
    /// The slope and the offset of integers that were floats.
    pub scale: Option<[f64; 2]>,
    pub value_units: Option<String>,
    pub energy: Option<f64>,
    pub distance: Option<f64>,
    /// How far the scan's stage had raised the sample. A volume's z is counted from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage_height: Option<f64>,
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
            pixel_aspect: physics.pixel_aspect,
            spacing: calibration.spacing,
            first_row: calibration.spacing[1].map(|_| scan.origin[0] as f64 + calibration.row_shift),
            corner: [scan.shifts[0], scan.origin[1] as f64 + scan.shifts[1]],
            scale: calibration.scale,
            value_units: scan.value_units.as_deref().map(str::to_owned),
            energy: physics.energy,
            distance: physics.distance,
            stage_height: physics.stage[0],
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

    /// From all the attributes of the file at `path`, as one JSON object.
    pub(super) fn in_document(document: &Value, path: &Path) -> Result<Self> {
        Self::read(document["format_version"].as_f64(), document["legend"].clone(), &path.display().to_string())
    }

    /// From the attributes of the file `name`.
    pub(super) fn read(version: Option<f64>, legend: Value, name: &str) -> Result<Self> {
        if version.is_some_and(|version| version > FORMAT_VERSION.into()) {
            return Err(Error::new(format!("{name} was written by a later version of httomo-rs, in a newer format")));
        }
        let legend: Self = serde_json::from_value(legend)
            .map_err(|error| Error::new(format!("the attribute `legend` of {name} is damaged: {error}")))?;
        let sizes = [legend.pixel_size, legend.pixel_aspect, legend.energy, legend.distance];
        if sizes.into_iter().chain(legend.spacing).flatten().any(|size| size <= 0.0) {
            return Err(Error::new(format!("the attribute `legend` of {name} holds a size that is not above 0")));
        }
        Ok(legend)
    }

    /// For a volume.
    pub fn voxel_size(&self) -> Option<[f64; 3]> {
        let pixel = self.pixel_size?;
        Some(self.known_spacing()?.map(|spacing| spacing * pixel))
    }

    /// For data in the order in which a pipeline holds it: by axis, the distance between neighbours if it is known.
    pub fn sides_in_micrometres(&self) -> [Option<f64>; 3] {
        let aspects = [1.0, self.pixel_aspect.unwrap_or(1.0), 1.0];
        from_fn(|axis| Some(tidy(self.pixel_size? * self.spacing[axis]? * aspects[axis] * MICROMETRES_PER_METRE)))
    }

    /// Whether it has been reconstructed, in whichever order it is stored. Only then do its lines have a spacing.
    pub(super) fn is_reconstructed(&self) -> bool {
        self.is_volume || self.spacing[0].is_some()
    }

    /// For a volume, in pixel widths.
    fn known_spacing(&self) -> Option<[f64; 3]> {
        Some([self.spacing[0]? * self.pixel_aspect.unwrap_or(1.0), self.spacing[1]?, self.spacing[2]?])
    }

    /// For a volume. Rows keep their spacing in pixels, since `first_row` is counted in those.
    pub fn set_voxel_size(&mut self, sides: [f64; 3]) {
        let (pixel, first) = (sides[0] / self.spacing[0].unwrap_or(1.0), self.first_voxel());
        (self.pixel_size, self.pixel_aspect) = (Some(pixel), None);
        self.spacing = sides.map(|side| Some(side / pixel));
        self.corner = [1, 2].map(|axis| first[axis] * sides[axis] / pixel);
    }

    /// For a volume: where its first voxel lies, in voxels. It is 0 along an axis whose spacing is not known.
    fn first_voxel(&self) -> [f64; 3] {
        let first = [self.first_row.unwrap_or(0.0), self.corner[0], self.corner[1]];
        from_fn(|axis| self.spacing[axis].map_or(0.0, |spacing| first[axis] / spacing))
    }

    /// For a volume of another program's, from its coordinates.
    pub(super) fn place(&mut self, Placing { is_physical, origin, step }: Placing) {
        let pixel = if is_physical { step[0] } else { 1.0 };
        self.pixel_size = is_physical.then_some(pixel / MICROMETRES_PER_METRE);
        self.spacing = step.map(|side| Some(side / pixel));
        (self.first_row, self.corner) = (Some(origin[0] / pixel), [origin[1] / pixel, origin[2] / pixel]);
    }

    /// For a volume.
    pub fn placing(&self) -> Placing {
        let physical = self.voxel_size().map(|sides| sides.map(|side| tidy(side * MICROMETRES_PER_METRE)));
        let step = physical.or(self.known_spacing()).unwrap_or([1.0; 3]);
        let (first, height) = (self.first_voxel(), physical.and(self.stage_height).unwrap_or(0.0));
        let start = [height * MICROMETRES_PER_METRE, 0.0, 0.0];
        Placing {
            is_physical: physical.is_some(),
            origin: from_fn(|axis| tidy(start[axis] + first[axis] * step[axis])),
            step,
        }
    }

    /// Calibrates a scan that was loaded from its array, in squares of `bin` and from `scan.origin` on.
    /// `frames` are the loaded indices of axis 0.
    pub(super) fn restore(&self, scan: &mut Scan, bin: usize, frames: &[usize]) {
        let ([first, second, columns], bin) = (self.spacing, bin as f64);
        let [lines, rows] = if self.is_volume { [second, first] } else { [first, second] };
        // Skipped frames leave no even spacing.
        let lines = lines.filter(|_| frames.windows(2).all(|pair| pair[0] + 1 == pair[1]));
        // A loaded pixel is as wide as a loaded column.
        let pixel = columns.unwrap_or(1.0) * bin;
        scan.physics.pixel_size = self.pixel_size.zip(columns).map(|(size, _)| size * pixel);
        scan.physics.pixel_aspect = self.pixel_aspect;
        (scan.physics.energy, scan.physics.distance) = (self.energy, self.distance);
        scan.calibration.spacing =
            [lines.map(|lines| lines / pixel), rows.map(|rows| rows * bin / pixel), columns.map(|_| 1.0)];
        scan.calibration.scale = self.scale;
        scan.value_units = self.value_units.as_deref().map(Into::into);
        let shift = |first: f64, spacing: f64, skipped: usize| {
            (first + spacing * (skipped as f64 * bin + (bin - 1.0) / 2.0)) / pixel - skipped as f64
        };
        if let Some((first_row, rows)) = self.first_row.zip(rows) {
            scan.calibration.row_shift = shift(first_row, rows, scan.origin[0]);
        }
        let first_line = lines.zip(frames.first()).map(|(lines, &frame)| self.corner[0] + lines * frame as f64);
        scan.shifts = [
            first_line.map_or(0.0, |line| line / pixel),
            columns.map_or(0.0, |columns| shift(self.corner[1], columns, scan.origin[1])),
        ];
    }
}

/// Changing units leaves noise in the last digits.
fn tidy(length: f64) -> f64 {
    format!("{length:.11e}").parse().unwrap_or(length)
}
