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

pub use folder::{RunFolder, is_inside_folder, is_plain_name, sync_folder};
pub use images::{Images, SaveToImages};
pub use picture::{ImageFormat, percentile_range, to_grey, write_image, write_jpeg};
pub use provenance::Provenance;
pub use result::{Contents, ResultFile, ResultFormat};
pub use snapshot::Snapshot;
pub use volume::{Chunking, SaveVolume, Volume, VolumeFormat, VolumeWriter};
