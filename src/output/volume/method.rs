//! The method that saves a volume.

use std::sync::Arc;

use httomo_api::{Context, DataType, Description, Error, Info, Method, Result, Role, Scan};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Chunking, Volume, VolumeFormat};
use crate::base::paths::is_plain_name;
use crate::output::{Output, OutputMethod};
use crate::scan::Legend;

const METRES_PER_MICROMETRE: f64 = 1e-6;

/// Saves the data as a (z, y, x) volume that describes itself and reads fast in every plane, where
/// z counts the detector's rows.
///
/// The file holds the voxel size, the place of the first voxel, the slope and offset of integers
/// from `rescale_to_int`, and how it was made.
#[derive(Deserialize, JsonSchema)]
pub struct SaveVolume {
    /// The file's name without its ending, which is `.nxs`, `.zarr` or `.ome.tif`.
    #[schemars(extend("default" = "volume"))]
    name: String,
    /// NeXus HDF5 (NXtomoproc), OME-Zarr with a resolution pyramid, or one OME-TIFF (BigTIFF) with a page for each slice.
    #[schemars(extend("default" = "hdf5"))]
    format: VolumeFormat,
    /// Compresses without loss: HDF5 with shuffle and gzip, and Zarr with Zstandard. It has no effect on TIFF.
    #[schemars(extend("default" = false))]
    compress: bool,
    /// The side of a saved voxel, or a list of z, y and x. Null works it out from the scan's pixel size.
    #[schemars(extend("x-unit" = "µm"))]
    voxel_size: Option<VoxelSize>,
    /// What the values are in, such as `1/cm`. It is only recorded. Null keeps what earlier steps have said.
    value_units: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
enum VoxelSize {
    Side(f64),
    Sides([f64; 3]),
}

impl SaveVolume {
    pub(super) fn volume(&self, scan: &Scan) -> Result<Volume> {
        if !is_plain_name(&self.name) {
            return Err(Error::parameter("name", "it must be a short file name, with no `/`"));
        }
        if self.value_units.as_ref().is_some_and(|units| units.contains(char::is_control)) {
            return Err(Error::parameter("value_units", "it must be one line of text"));
        }
        let mut legend = Legend::of(scan).into_volume();
        legend.value_units = self.value_units.clone().or(legend.value_units);
        if let Some(size) = self.voxel_size {
            let sides = match size {
                VoxelSize::Side(side) => [side; 3],
                VoxelSize::Sides(sides) => sides,
            };
            if !sides.iter().all(|side| (1e-9..=1e9).contains(side)) {
                return Err(Error::parameter("voxel_size", "it must be a length in micrometres, above 0"));
            }
            legend.set_voxel_size(sides.map(|side| side * METRES_PER_MICROMETRE));
        }
        let ([lines, rows, columns], is_tiff) = (scan.shape, self.format == VolumeFormat::Tiff);
        Ok(Volume {
            name: format!("{}.{}", self.name, self.format.extension()),
            format: self.format,
            chunking: if is_tiff { Chunking::Projections } else { Chunking::Cubes },
            compress: self.compress && !is_tiff,
            shape: [rows, lines, columns],
            number: scan.dtype.into(),
            legend,
            views: None,
        })
    }
}

impl Method for SaveVolume {
    fn info() -> Info {
        Info::new("save_volume", &["httomo_rs"]).exports().unsaveable().saves_volume()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let volume = self.volume(input)?;
        let mut description = volume.describe(input)?;
        if volume.legend.voxel_size().is_none() {
            description = description.notice("the voxel size is not known, so lengths are in pixels; set `voxel_size`");
        }
        if self.compress && !volume.compress {
            description = description.notice("`compress` has no effect on a TIFF; HDF5 and Zarr can be compressed");
        }
        if input.dtype != DataType::F32 && volume.legend.scale.is_none() {
            description =
                description.notice("the integers get no slope and offset, since they are not from `rescale_to_int`");
        }
        Ok(description)
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(Role::Pass)
    }
}

impl OutputMethod for SaveVolume {
    fn output(&self, input: &Scan) -> Result<Arc<dyn Output>> {
        Ok(Arc::new(self.volume(input)?))
    }
}
