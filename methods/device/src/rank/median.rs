//! Median and outlier filters over a box.

use std::ops::Range;

use httomo_api::device::{Argument, Buffer, Device, Launch, Program};
use httomo_api::{DataType, Result};
use httomo_kernels::rank::{Ends, Replace};

use super::KEYS;

const THREADS: usize = 256;
/// A driver ends a kernel that runs for seconds, so bisection takes a block in pieces, which still fill a card.
const WINDOW_VALUES_PER_LAUNCH: usize = 1 << 28;
const LEAST_ITEMS_PER_LAUNCH: usize = 1 << 17;
/// The lines that a work-item of the 3 x 3 x 3 kernel filters. It is even.
const RUN: usize = 16;
const REPLACE_ALL: usize = 0;
const REPLACE_ABOVE: usize = 1;
const REPLACE_APART: usize = 2;

/// Consecutive slices of a volume: those to filter, and every neighbour within half a window.
#[derive(Clone)]
pub struct Slab<'a> {
    /// The values, from its start.
    pub buffer: &'a Buffer,
    /// Their type, which is uint16 or float32.
    pub dtype: DataType,
    /// `[slices, lines, columns]`
    pub shape: [usize; 3],
    /// The slices to filter.
    pub filtered: Range<usize>,
}

/// The kernel that suits a window.
#[derive(Clone, Copy)]
enum Algorithm {
    Cube,
    Square { flat_axis: usize },
    Bisection,
}

/// The device form of [`httomo_kernels::rank::MedianFilter`]. It needs no scratch.
pub struct MedianFilter {
    program: Program,
    algorithm: Algorithm,
    window: [usize; 3],
    ends: [Ends; 3],
    replace: Replace,
}

impl MedianFilter {
    /// A filter with a window of `[slices, lines, columns]`.
    pub fn new(device: &Device, window: [usize; 3], ends: [Ends; 3], replace: Replace) -> Result<Self> {
        let (algorithm, values) = match window {
            [3, 3, 3] => (Algorithm::Cube, 27),
            [1, 3, 3] => (Algorithm::Square { flat_axis: 0 }, 9),
            [3, 1, 3] => (Algorithm::Square { flat_axis: 1 }, 9),
            [3, 3, 1] => (Algorithm::Square { flat_axis: 2 }, 9),
            _ => (Algorithm::Bisection, 0),
        };
        let constants = [
            ("WINDOW_VALUES", values),
            ("THREADS", THREADS),
            ("RUN", RUN),
            ("REPLACE_ALL", REPLACE_ALL),
            ("REPLACE_ABOVE", REPLACE_ABOVE),
            ("ENDS_EDGE", Ends::Edge as usize),
            ("ENDS_CENTRE", Ends::Centre as usize),
        ];
        let program = device.program(&[KEYS, include_str!("median.cl")], &constants)?;
        Ok(Self { program, algorithm, window, ends, replace })
    }

    /// A filter that replaces every value, and mirrors the ends.
    pub(crate) fn plain(device: &Device, window: [usize; 3]) -> Result<Self> {
        Self::new(device, window, [Ends::Symmetric; 3], Replace::All)
    }

    /// Puts the filtered slices at the start of `output`. It `gives` float32, or the input's type.
    pub fn apply(&self, input: Slab<'_>, output: &Buffer, gives: DataType) -> Result<()> {
        let Slab { buffer, dtype, shape: [slices, lines, columns], filtered } = input;
        let (takes_counts, gives_counts, count) = (dtype == DataType::U16, gives == DataType::U16, filtered.len());
        let (rule, least) = match self.replace {
            Replace::All => (REPLACE_ALL, 0.0),
            Replace::Above(least) => (REPLACE_ABOVE, least),
            Replace::Apart(least) => (REPLACE_APART, least),
        };
        let ([depth, height, width], ends) = (&self.window, self.ends.map(|ends| ends as usize));
        let (kernel, items_per_column, own): (_, _, &[&dyn Argument]) = match &self.algorithm {
            Algorithm::Cube => ("median_of_27", lines.div_ceil(RUN), &[]),
            Algorithm::Square { flat_axis } => ("median_of_9", lines, &[flat_axis]),
            Algorithm::Bisection => {
                ("median_by_bisection", lines, &[depth, height, width, &ends[0], &ends[1], &ends[2]])
            }
        };
        let types: &[&dyn Argument] = &[buffer, output, &takes_counts, &gives_counts];
        let sizes: &[&dyn Argument] = &[&slices, &lines, &columns, &filtered.start, &count];
        let (items, bytes) =
            (count * items_per_column * columns, (slices * dtype.size() + count * gives.size()) * lines * columns);
        let arguments = [types, sizes, &[&rule, &least], own].concat();
        let launch = |share: usize| Launch {
            kernel,
            groups: [share.div_ceil(THREADS), 1, 1],
            threads: THREADS,
            bytes: (bytes as f64 * share as f64 / items as f64) as usize,
        };
        if !matches!(self.algorithm, Algorithm::Bisection) {
            return self.program.run(launch(items), &arguments);
        }
        let piece =
            (WINDOW_VALUES_PER_LAUNCH / (depth * height * width)).max(LEAST_ITEMS_PER_LAUNCH).next_multiple_of(THREADS);
        (0..items).step_by(piece).try_for_each(|skipped| {
            self.program.run(launch(piece.min(items - skipped)), &[&arguments[..], &[&skipped]].concat())
        })
    }

    /// Filters a whole volume of floats.
    pub fn apply_f32(&self, input: &Buffer, shape: [usize; 3], output: &Buffer) -> Result<()> {
        self.apply(Slab { buffer: input, dtype: DataType::F32, shape, filtered: 0..shape[0] }, output, DataType::F32)
    }
}
