//! The run folder and the files in it.

mod compressed;
mod files;
mod folder;
mod images;
mod picture;
mod provenance;
mod result;
mod snapshot;
mod volume;

pub use folder::RunFolder;
pub use images::{Images, SaveToImages};
pub use picture::{ImageFormat, percentile_range, to_grey, write_image, write_jpeg};
pub use provenance::Provenance;
pub use result::{Contents, ResultFile, ResultFormat};
pub use snapshot::Snapshot;
pub use volume::{Chunking, SaveVolume, Volume, VolumeFormat, VolumeWriter};
