//! The run folder and the files in it.

mod bricks;
mod compressed;
mod files;
mod folder;
mod images;
mod interface;
mod inventory;
pub mod label;
mod picture;
mod provenance;
mod result;
mod sink;
mod volume;

pub use bricks::mapped_bytes;
pub use folder::RunFolder;
pub use interface::{
    Output, OutputContext, OutputDeclaration, OutputMethod, OutputWriter, ReadBack, SyncTracker, Untracked,
};
pub use inventory::RECORD_FOLDER;
pub use picture::{ImageFormat, percentile_range, to_grey, write_image, write_jpeg};
pub use provenance::Provenance;
pub use result::{ResultFile, ResultFormat};
pub use sink::SinkFolder;
pub use volume::{Chunking, Volume, VolumeFormat};

/// The methods that write through an [`Output`] of their own.
pub fn methods() -> [OutputDeclaration; 2] {
    [OutputDeclaration::of::<images::SaveToImages>(), OutputDeclaration::of::<volume::SaveVolume>()]
}
