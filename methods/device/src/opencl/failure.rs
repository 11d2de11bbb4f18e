//! OpenCL's error codes in plain words.

use httomo_api::{Error, Result};
use opencl3::error_codes::{self as codes, ClError};

/// Says what the device was asked to do when it failed.
pub(super) trait DeviceResult<T> {
    fn cannot(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T> DeviceResult<T> for Result<T, ClError> {
    fn cannot(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| Error::new(format!("the OpenCL device cannot {action}: {} ({error})", cause(error.0))))
    }
}

/// Drivers allocate on first use and run kernels later, so any call can report a failure of an earlier one.
fn cause(code: i32) -> &'static str {
    match code {
        codes::CL_INVALID_BUFFER_SIZE => {
            "that is more than it allows in one buffer; crop the scan, or use --device cpu"
        }
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE => {
            "its memory is full, perhaps because another program uses it; set a lower --max-device-memory"
        }
        codes::CL_OUT_OF_HOST_MEMORY => "its driver has run out of the host's memory",
        codes::CL_OUT_OF_RESOURCES => "it is out of memory or has been lost; try a lower --max-device-memory",
        codes::CL_DEVICE_NOT_AVAILABLE | codes::CL_INVALID_DEVICE => {
            "it is lost, or another program has sole use of it"
        }
        codes::CL_INVALID_COMMAND_QUEUE
        | codes::CL_INVALID_CONTEXT
        | codes::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => "it has been lost or reset",
        _ => "its driver refuses",
    }
}
