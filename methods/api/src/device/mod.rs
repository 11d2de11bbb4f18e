//! The contract for a method's device form, and the interface to a driver.
//!
//! A method offers a device form with [`Description::on_device`](crate::Description::on_device), and builds it in
//! [`Method::prepare_device`](crate::Method::prepare_device). This module belongs to the host, and may change.

mod driver;
mod form;
mod memory;
mod program;

pub use driver::{BufferId, Driver, Launch, PinnedMemory, ProgramId, Queue, Value};
pub use form::{DeviceAssemble, DeviceBlock, DeviceContext, DeviceForm, DeviceMap, DeviceMeasure, MAX_BLOCK_VALUES};
pub use memory::{Buffer, Device};
pub use program::{Argument, Program};
