//! The time that kernels take on the device, by its own clock.

use httomo_api::Result;
use httomo_api::device::Launch;
use opencl3::event::Event;

use super::failure::DeviceResult;

/// The launches of one kernel, added up.
#[derive(Debug, Clone, PartialEq)]
pub struct KernelTime {
    /// Its name.
    pub kernel: &'static str,
    /// How often it ran.
    pub launches: usize,
    /// Its time on the device.
    pub seconds: f64,
    /// See [`Launch::bytes`].
    pub bytes: usize,
}

/// Adds a launch that has ended to `times`, which are in the order of their first launches. It fails if the launch did.
pub(super) fn add(times: &mut Vec<KernelTime>, Launch { kernel, bytes, .. }: Launch, event: &Event) -> Result<()> {
    let span = event.wait().and_then(|()| Ok((event.profiling_command_start()?, event.profiling_command_end()?)));
    let (start, end) = span.cannot(format_args!("finish the kernel {kernel}"))?;
    let index = times.iter().position(|time| time.kernel == kernel).unwrap_or(times.len());
    if index == times.len() {
        times.push(KernelTime { kernel, launches: 0, seconds: 0.0, bytes: 0 });
    }
    times[index].launches += 1;
    times[index].seconds += end.saturating_sub(start) as f64 * 1e-9;
    times[index].bytes += bytes;
    Ok(())
}
