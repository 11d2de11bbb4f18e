//! Files of images, in any format but HDF5 and Zarr.

mod edf;
mod fits;
mod mrc;
mod plain_file;

use std::path::Path;
use std::sync::Arc;

use httomo_api::Result;

use self::plain_file::PlainFile;
use super::stack::Stack;
use super::tiff::Tiff;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Tiff,
    Fits,
    Edf,
    Mrc,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Tiff, Self::Fits, Self::Edf, Self::Mrc];

    /// The format that a file's ending stands for.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name.rsplit_once('.')?.1.to_lowercase().as_str() {
            "tif" | "tiff" => Self::Tiff,
            "fits" | "fit" | "fts" => Self::Fits,
            "edf" => Self::Edf,
            "mrc" | "mrcs" | "st" | "ali" => Self::Mrc,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tiff => "TIFF",
            Self::Fits => "FITS",
            Self::Edf => "EDF",
            Self::Mrc => "MRC",
        }
    }

    /// The frames in a file of this format.
    pub fn open(self, path: &Path) -> Result<Arc<dyn Stack>> {
        let read_headers = match self {
            Self::Tiff => return Ok(Arc::new(Tiff::new(path)?)),
            Self::Fits => fits::contents,
            Self::Edf => edf::contents,
            Self::Mrc => mrc::contents,
        };
        Ok(Arc::new(PlainFile::new(path, self.name(), read_headers)?))
    }
}
