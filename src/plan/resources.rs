//! What a run may use.

use crate::base::error::Problem;
use crate::base::size;
use crate::output::ResultFormat;

/// What each rank may use.
#[derive(Debug, Clone)]
pub struct Resources {
    pub ranks: usize,
    pub threads: usize,
    /// The bytes that a whole process may have, and what sets that figure.
    pub budget: usize,
    pub budget_origin: String,
    /// Of those, what is taken whatever a section does: the program, MPI, the dark and the flat.
    pub held: usize,
    /// A cap on the block length.
    pub max_slices: Option<usize>,
    pub results: ResultFormat,
    /// Where steps run that have a device form.
    pub device: Option<DeviceBudget>,
}

impl Resources {
    pub fn too_small_for_a_slice(&self, needed: usize) -> Problem {
        self.too_small(needed, "working on one slice at a time")
    }

    pub fn too_small(&self, needed: usize, purpose: &str) -> Problem {
        let message = format!(
            "the memory budget of {} for each rank ({}) is too small: {purpose} needs {}",
            size::show(self.budget),
            self.budget_origin,
            size::show(needed)
        );
        Problem::new(message).help(
            "Allow more memory, run fewer ranks on a node, or crop the scan with the loader's `preview`.".to_owned(),
        )
    }
}

/// What each rank may use of its device.
#[derive(Debug, Clone)]
pub struct DeviceBudget {
    pub name: String,
    /// Each kind of device that a rank has, with its driver. Results depend on both.
    pub models: Vec<String>,
    /// The bytes that its buffers may take, and what sets that figure.
    pub bytes: usize,
    pub origin: String,
    /// The most bytes in one buffer.
    pub largest_buffer: usize,
    /// Whether its buffers count against the host's budget too.
    pub shares_host_memory: bool,
    /// What its driver takes on the host.
    pub driver_bytes: usize,
}

impl DeviceBudget {
    pub fn too_small(&self, needed: usize) -> Problem {
        let message = if needed > self.bytes {
            format!(
                "the device memory budget of {} for each rank ({}) is too small: working on one slice at a time needs {}",
                size::show(self.bytes),
                self.origin,
                size::show(needed)
            )
        } else {
            format!(
                "one slice with its halo does not fit the largest buffer of {}, which holds {}",
                self.name,
                size::show(self.largest_buffer)
            )
        };
        let help = "Allow more of its memory, run fewer ranks on a device, crop the scan with the loader's `preview`, or use --device cpu.";
        Problem::new(message).help(help.to_owned())
    }
}
