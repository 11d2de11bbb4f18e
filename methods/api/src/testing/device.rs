//! Trying a device form, and comparing it with the CPU form.

use serde_json::Value;

use super::Outcome;
use crate::device::{Buffer, Device, DeviceBlock};
use crate::{Block, BlockMut, Place, Result};

/// The buffers of a trial's blocks on the device.
pub(super) struct DeviceBuffers {
    device: Device,
    input: Buffer,
    output: Buffer,
    /// What the device held before the method was prepared.
    held: usize,
}

impl DeviceBuffers {
    pub fn new(device: &Device, input: &Place, output: &Place, slices: usize) -> Result<Self> {
        let (input, output) =
            (device.buffer(slices * input.slice_bytes())?, device.buffer(slices * output.slice_bytes())?);
        // The first call forgets the peak of earlier trials.
        device.take_peak();
        Ok(Self { device: device.clone(), input, output, held: device.take_peak() })
    }

    pub fn upload(&self, block: &Block<'_>) -> Result<DeviceBlock<'_>> {
        self.input.write(0, block.bytes())?;
        Ok(DeviceBlock { place: block.place.clone(), buffer: &self.input })
    }

    /// Has `apply` fill the output on the device, and brings it down.
    pub fn fill(&self, output: BlockMut<'_>, apply: impl FnOnce(DeviceBlock<'_>) -> Result<()>) -> Result<()> {
        let (place, bytes) = (output.place.clone(), output.bytes());
        // What the output held before goes up too, which exposes values left unwritten.
        self.output.write(0, bytes)?;
        apply(DeviceBlock { place, buffer: &self.output })?;
        self.output.read(0, bytes)
    }

    /// The most that the method has allocated.
    pub fn method_peak(&self) -> usize {
        self.device.take_peak() - self.held
    }
}

impl Outcome {
    /// How far its data, dark, flat and side outputs lie from those of `expected`: the largest relative L2 error.
    /// It is infinite if only one of them has a finite value in some place.
    #[doc(hidden)]
    pub fn distance(&self, expected: &Self) -> f64 {
        let frames = |outcome: &Self| -> Vec<f64> {
            let fields = &outcome.fields;
            [&fields.dark, &fields.flat]
                .into_iter()
                .chain(&fields.series)
                .flatten()
                .map(|&value| value.into())
                .collect()
        };
        let found = |outcome: &Self| -> Vec<f64> { outcome.side_outputs.values().flat_map(numbers).collect() };
        let (own_numbers, expected_numbers) = (found(self), found(expected));
        if self.data.shape() != expected.data.shape() || own_numbers.len() != expected_numbers.len() {
            return f64::INFINITY;
        }
        let data = relative_error(self.data.iter().copied().zip(expected.data.iter().copied()));
        let fields = relative_error(frames(self).into_iter().zip(frames(expected)));
        let side_outputs = own_numbers.into_iter().zip(expected_numbers).map(|pair| relative_error([pair]));
        side_outputs.fold(data.max(fields), f64::max)
    }
}

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(values) => values.iter().flat_map(numbers).collect(),
        Value::Object(values) => values.values().flat_map(numbers).collect(),
        _ => value.as_f64().into_iter().collect(),
    }
}

fn relative_error(pairs: impl IntoIterator<Item = (f64, f64)>) -> f64 {
    let (mut error, mut norm) = (0.0, 0.0);
    for (got, expected) in pairs {
        match (got.is_finite(), expected.is_finite()) {
            (true, true) => (error, norm) = (error + (got - expected).powi(2), norm + expected.powi(2)),
            (false, false) => {}
            _ => return f64::INFINITY,
        }
    }
    if error == 0.0 { 0.0 } else { (error / norm).sqrt() }
}
