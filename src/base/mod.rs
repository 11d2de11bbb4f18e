//! What every other layer uses: errors, events, cancelling, sizes, paths and the split of a range.

pub mod cancel;
pub mod checksum;
pub mod chunks;
pub mod diagnosis;
pub mod error;
pub mod events;
pub mod h5;
pub mod paths;
pub mod quantile;
pub mod size;
pub mod stamp;
pub mod timing;
pub mod vectored;
