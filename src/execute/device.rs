//! What the executor does to a section's blocks on the device: transfers, conversion and the check after a map.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use httomo_api::device::{Device, DeviceBlock, Queue};
use httomo_api::{Block, BlockMut, DataType, Element, Pattern, Place, Result, with_element};
use httomo_device::blocks::{BlockKernels, CellMeans, SliceCells, Watched};

use super::values::{ValueCheck, to_float};
use crate::base::events::DeviceUsage;
use crate::record::Tally;

/// Each function returns when the device has finished, so that a buffer is idle when it goes back to its pool.
pub struct SectionDevice<'a> {
    pub device: &'a Device,
    kernels: BlockKernels,
    uploaded: AtomicUsize,
    downloaded: AtomicUsize,
}

impl<'a> SectionDevice<'a> {
    pub fn new(device: &'a Device) -> Result<Self> {
        // The peak is counted from here.
        device.take_peak();
        Ok(Self { device, kernels: BlockKernels::new(device)?, uploaded: 0.into(), downloaded: 0.into() })
    }

    /// `from` may have a wider halo than `to`.
    pub fn upload(&self, from: &Block<'_>, to: &DeviceBlock<'_>) -> Result<()> {
        let bytes = from.part(to.place.slices.clone())?.bytes();
        self.uploaded.fetch_add(bytes.len(), Relaxed);
        self.device.driver().write(Queue::Uploads, to.buffer.id(), 0, bytes)
    }

    /// `from` may have a wider halo than `to`.
    pub fn download(&self, from: &DeviceBlock<'_>, to: BlockMut<'_>) -> Result<()> {
        let offset = (to.place.slices.start - from.place.slices.start) * to.place.slice_bytes();
        self.downloaded.fetch_add(to.place.bytes(), Relaxed);
        self.device.driver().read(Queue::Downloads, from.buffer.id(), offset, to.bytes())
    }

    pub fn to_float(&self, from: &DeviceBlock<'_>, to: &DeviceBlock<'_>) -> Result<()> {
        self.kernels.to_float(from, to.buffer)?;
        self.device.driver().finish()
    }

    /// The device form of [`ValueCheck::apply`].
    pub fn check(&self, check: ValueCheck, block: &DeviceBlock<'_>, owned: &Range<usize>) -> Result<Tally> {
        let [zeroed, watched] = match check.is_needed() {
            true => self.kernels.check(block, owned, check.zeroes, Watched::Equal(check.watched_values()))?,
            false => [0, 0],
        };
        self.device.driver().finish()?;
        Ok(Tally { zeroed, watched })
    }

    /// The device form of [`count_clipped`](super::values::count_clipped).
    pub fn count_clipped(&self, block: &DeviceBlock<'_>, owned: &Range<usize>, range: [f32; 2]) -> Result<Tally> {
        Ok(Tally { zeroed: 0, watched: self.kernels.check(block, owned, false, Watched::Outside(range))?[1] })
    }

    pub fn usage(&self) -> DeviceUsage {
        DeviceUsage {
            device_peak_bytes: self.device.take_peak(),
            uploaded_bytes: self.uploaded.load(Relaxed),
            downloaded_bytes: self.downloaded.load(Relaxed),
        }
    }
}

/// Converts, checks and samples a block of each type on both sides. Returns whether they agree, and the times of the CPU
/// and of the device.
pub fn compare_block_kernels(device: &Device) -> Result<(bool, [Duration; 2])> {
    const VALUES: [f32; 7] = [0.0, 3.0, f32::NAN, 200.0, f32::INFINITY, 1e9, -f32::INFINITY];
    let section = SectionDevice::new(device)?;
    let (mut agree, mut times) = (true, [Duration::ZERO; 2]);
    for dtype in [DataType::U8, DataType::U16, DataType::U32, DataType::F32] {
        // The check has to go round more than once for this many values.
        let place = Place { whole: [5, 701, 801], dtype, pattern: Pattern::Projection, slices: 1..5 };
        let (floats, owned) = (Place { dtype: DataType::F32, ..place.clone() }, 2..4);
        let check = ValueCheck { zeroes: true, watched: Some([0.0, 200.0]) };
        let [mut input, mut expected, mut found] = [(); 3].map(|()| vec![0u32; floats.bytes() / size_of::<u32>()]);
        let values = BlockMut::new(place.clone(), bytemuck::cast_slice_mut(&mut input))?;
        with_element!(dtype, T => {
            values.values::<T>()?.iter_mut().zip(VALUES.iter().cycle()).for_each(|(to, &from)| *to = T::from_f32(from));
        });
        let input = Block::new(place.clone(), bytemuck::cast_slice(&input))?;

        let started = Instant::now();
        to_float(&input, BlockMut::new(floats.clone(), bytemuck::cast_slice_mut(&mut expected))?)?;
        let tally = check.apply(BlockMut::new(floats.clone(), bytemuck::cast_slice_mut(&mut expected))?, &owned)?;
        times[0] += started.elapsed();

        let started = Instant::now();
        let (before, after) = (device.buffer(place.bytes())?, device.buffer(floats.bytes())?);
        let (before, after) =
            (DeviceBlock { place, buffer: &before }, DeviceBlock { place: floats.clone(), buffer: &after });
        section.upload(&input, &before)?;
        section.to_float(&before, &after)?;
        agree &= section.check(check, &after, &owned)? == tally;
        section.download(&after, BlockMut::new(floats, bytemuck::cast_slice_mut(&mut found))?)?;
        agree &= found == expected;
        let (lines, columns) = ([0..1, 1..2], [1..2, 3..4]);
        let cells = CellMeans::new(device, &[SliceCells { lines: &lines, columns: &columns }])?;
        let [height, width] = after.place.slice_shape();
        let corners = [1, 3, width + 1, width + 3].map(|at| expected[height * width + at]);
        agree &= cells.of_slice(&after, 2, 0..1)? == bytemuck::cast_slice::<u32, u8>(&corners);
        times[1] += started.elapsed();
    }
    Ok((agree, times))
}
