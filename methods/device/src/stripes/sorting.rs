//! The stripe removal of Vo, Atwood and Drakopoulos (2018).

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, DeviceBlock, DeviceContext, DeviceForm, DeviceMap};
use httomo_kernels::stripes::rules::kept_ranks;
use httomo_kernels::stripes::{LargeStripes, Repair, SortingStages, Window};

use super::faults::Faults;
use super::{batch, for_each_batch, form};
use crate::rank::{ColumnSorter, MedianFilter, Sinograms, SlidingMedian};

/// A gain may differ from the CPU's in its last bit, and so swap two values of its column that are nearly equal.
const DETECTING_TOLERANCE: f64 = 1e-5;

/// The median of sorted columns over a [`Window`].
enum TableMedian {
    Sliding(SlidingMedian),
    General(MedianFilter),
}

impl TableMedian {
    fn new(device: &Device, window: Window) -> Result<Self> {
        match window {
            Window::Line(size) if size <= SlidingMedian::WIDEST => SlidingMedian::new(device, size).map(Self::Sliding),
            Window::Line(size) => MedianFilter::plain(device, [1, size, 1]).map(Self::General),
            Window::Square(size) => MedianFilter::plain(device, [1, size, size]).map(Self::General),
        }
    }

    /// The shape is that of the sinograms.
    fn apply(&self, sorted: &Buffer, [slices, views, columns]: [usize; 3], medians: &Buffer) -> Result<()> {
        match self {
            Self::Sliding(median) => median.apply(sorted, [slices, columns, views], medians),
            Self::General(median) => median.apply_f32(sorted, [slices, columns, views], medians),
        }
    }
}

/// The device form of [`SortingStages`].
pub struct StripeSorter {
    dead: Option<(f64, MedianFilter)>,
    large: Option<(LargeStripes, TableMedian)>,
    small: Option<TableMedian>,
    /// For the dead and the large stripes.
    faults: Option<Faults>,
    /// For the large and the small stripes.
    sorter: Option<ColumnSorter>,
    /// The medians of the sorted columns. Before there are any, it holds the partial sums of the roughness.
    medians: Buffer,
}

impl StripeSorter {
    /// What it takes for sinograms of `[views, columns]`, unless they are too large.
    pub fn form(stages: &SortingStages, shape @ [views, columns]: [usize; 2]) -> Option<DeviceForm> {
        if views > ColumnSorter::MOST_VIEWS || columns > ColumnSorter::MOST_COLUMNS {
            return None;
        }
        let sorter = if stages.sorts() { ColumnSorter::bytes_per_slice(shape) } else { 0 };
        let (faults, tolerance) =
            if detects(stages) { (Faults::bytes_per_slice(columns), DETECTING_TOLERANCE) } else { (0, 0.0) };
        Some(form(shape, sorter + faults + medians_bytes_per_slice(stages, shape), tolerance))
    }

    /// Compiles the kernels and allocates the scratch, for a shape that has a [`form`](Self::form).
    pub fn new(
        target: DeviceContext<'_>,
        stages: &SortingStages,
        shape @ [views, columns]: [usize; 2],
    ) -> Result<Self> {
        let (device, slices) = (target.device, target.slices.min(batch(shape)));
        let dead = |(snr, size)| MedianFilter::plain(device, [1, 1, size]).map(|median| (snr, median));
        let large =
            |large: LargeStripes| TableMedian::new(device, Window::Line(large.size)).map(|median| (large, median));
        Ok(Self {
            dead: stages.dead.map(dead).transpose()?,
            large: stages.large.map(large).transpose()?,
            small: stages.small.map(|window| TableMedian::new(device, window)).transpose()?,
            faults: detects(stages).then(|| Faults::new(device, [slices, views, columns])).transpose()?,
            sorter: stages.sorts().then(|| ColumnSorter::new(device, [slices, views, columns])).transpose()?,
            medians: device.buffer(slices * medians_bytes_per_slice(stages, shape))?,
        })
    }

    fn clean(&self, input: Sinograms<'_>, output: Sinograms<'_>) -> Result<()> {
        // The last stage sorts these sinograms, or only those of their columns that have changed since the last sort.
        let (mut source, mut changed) = (input, None);
        if let Some(faults) = &self.faults {
            faults.copy(input, output.buffer)?;
            source = output;
            if let Some((snr, median)) = &self.dead {
                faults.measure_roughness(output, median, &self.medians)?;
                faults.flag(output.shape, *snr)?;
                faults.interpolate(output)?;
            }
            if let (Some((large, median)), Some(sorter)) = (&self.large, &self.sorter) {
                self.mend_large(large, median, faults, sorter, output)?;
                changed = (!large.normalise).then(|| faults.flagged());
            }
        }
        if let (Some(median), Some(sorter)) = (&self.small, &self.sorter) {
            sorter.sort(source, changed)?;
            median.apply(sorter.sorted(), source.shape, &self.medians)?;
            sorter.unsort(&self.medians, output, None)?;
        }
        Ok(())
    }

    fn mend_large(
        &self,
        large: &LargeStripes,
        median: &TableMedian,
        faults: &Faults,
        sorter: &ColumnSorter,
        sinograms: Sinograms<'_>,
    ) -> Result<()> {
        let shape @ [_, views, _] = sinograms.shape;
        sorter.sort(sinograms, None)?;
        median.apply(sorter.sorted(), shape, &self.medians)?;
        faults.measure_gains(sorter.sorted(), &self.medians, shape, kept_ranks(large.dropped, views))?;
        faults.flag(shape, large.snr)?;
        if large.normalise {
            faults.divide(sinograms)?;
        }
        if large.repair == Repair::Interpolation {
            return faults.interpolate(sinograms);
        }
        // Dividing can make values tie, or reverse their order.
        if large.normalise {
            sorter.sort(sinograms, Some(faults.flagged()))?;
        }
        sorter.unsort(&self.medians, sinograms, Some(faults.flagged()))
    }
}

impl DeviceMap for StripeSorter {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        for_each_batch(&input, output.buffer, |input, output| self.clean(input, output))
    }
}

fn detects(stages: &SortingStages) -> bool {
    stages.dead.is_some() || stages.large.is_some()
}

fn medians_bytes_per_slice(stages: &SortingStages, shape @ [views, columns]: [usize; 2]) -> usize {
    if stages.sorts() { views * columns * size_of::<f32>() } else { Faults::sums_bytes_per_slice(shape) }
}
