//! Finding the devices of this machine.

use std::fmt;

use httomo_api::{Error, Result};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;

/// What a device is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceKind {
    /// A graphics card, or graphics built into a processor.
    Gpu,
    /// A processor, behind a driver such as PoCL.
    Cpu,
    /// Any other accelerator.
    Other,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
            Self::Other => "accelerator",
        })
    }
}

/// A device that has not been opened.
#[derive(Debug, Clone)]
pub struct DeviceInfo {
    /// The name that its driver gives.
    pub name: String,
    /// The versions of the driver and of OpenCL.
    pub driver: String,
    /// What tells it from the other devices of its machine, if the driver says.
    pub address: Option<String>,
    /// What it is.
    pub kind: DeviceKind,
    /// The bytes of its memory.
    pub memory: usize,
    /// The most bytes in one buffer.
    pub largest_buffer: usize,
    /// Whether its buffers take the host's memory.
    pub shares_host_memory: bool,
    pub(super) device: Device,
}

/// Every device: cards first, and then graphics that are built in. It is an error that there is none, and the error says why.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    const DRIVERS: &str = "install the driver of your card, or pocl-opencl-icd to try the kernels on a CPU";
    let platforms = match get_platforms() {
        Ok(platforms) => platforms,
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(Error::new(format!("OpenCL is not installed (there is no libOpenCL.so.1); {DRIVERS}")));
        }
        Err(error) => return Err(Error::new(format!("OpenCL cannot list its drivers: {error}"))),
    };
    if platforms.is_empty() {
        return Err(Error::new(format!("OpenCL has no driver (none that /etc/OpenCL/vendors names loads); {DRIVERS}")));
    }
    // A driver whose card is missing gives an error, which must not hide the devices of the others.
    let ids = platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut found: Vec<DeviceInfo> = ids.filter_map(|id| describe(Device::new(id)).ok()).collect();
    if found.is_empty() {
        return Err(Error::new("OpenCL's drivers find no device; see that this user or job may use the card"));
    }
    found.sort_by_key(|info| (info.kind != DeviceKind::Gpu, info.shares_host_memory));
    Ok(found)
}

fn describe(device: Device) -> Result<DeviceInfo, ClError> {
    let kind = match device.dev_type()? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Other,
    };
    Ok(DeviceInfo {
        name: device.name()?.trim().to_owned(),
        driver: format!("{}, {}", device.driver_version()?.trim(), device.version()?.trim()),
        address: address(&device),
        kind,
        memory: device.global_mem_size()? as usize,
        largest_buffer: device.max_mem_alloc_size()? as usize,
        shares_host_memory: kind == DeviceKind::Cpu || device.host_unified_memory().unwrap_or(false),
        device,
    })
}

fn address(device: &Device) -> Option<String> {
    let extensions = device.extensions().ok()?;
    if extensions.contains("cl_khr_device_uuid") {
        Some(format!("{:x?}", device.uuid_khr().ok()?))
    } else if extensions.contains("cl_amd_device_attribute_query") {
        Some(device.pci_bus_id_amd().ok()?.to_string())
    } else {
        None
    }
}
