//! OpenCL 1.2. The library is loaded by the first call of [`devices`], and not before.

mod cache;
mod driver;
mod failure;
mod list;
mod pinned;
mod timing;

use std::sync::{Arc, OnceLock};

use httomo_api::device::Device;

pub use self::cache::Cache;
pub use self::driver::OpenCl;
pub use self::list::{DeviceInfo, DeviceKind, devices};
pub use self::timing::KernelTime;

/// The first device of any kind, for tests. Each call counts its memory apart. It keeps no programs, since PoCL
/// would compile each a second time for that.
///
/// # Panics
/// If there is none. `scripts/test` installs PoCL, which runs on a CPU.
pub fn test_device() -> Device {
    static DRIVER: OnceLock<Arc<OpenCl>> = OnceLock::new();
    let open =
        || OpenCl::open(&devices().expect("the tests need an OpenCL device")[0], None).expect("the device opens");
    Device::new(DRIVER.get_or_init(|| Arc::new(open())).clone())
}
