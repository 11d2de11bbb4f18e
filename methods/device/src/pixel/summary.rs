//! The extremes and the mean of each slice.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, DeviceBlock, DeviceContext, DeviceForm, Launch, Program};
use httomo_kernels::pixel::Summary;

use super::values::{THREADS, type_code};
use super::{VALUES, program};

/// How often a work-item loads its values.
const ROUNDS: usize = 8;
/// The values that a group summarises. The host joins the groups in double precision.
const PIECE: usize = ROUNDS * VALUES * THREADS;
/// Keeps a piece's sum finite. It is a power of two, so it rounds nothing.
const SCALE: f32 = 0.5 / PIECE as f32;
/// The most slices whose pieces are on the host at once.
const SLICES_PER_READ: usize = 64;

/// The least value, the greatest, and the two parts of a sum.
type Piece = [f32; 4];

/// Finds the [`Summary`] of each slice, for values of any type.
pub struct Summariser {
    program: Program,
    /// The values in a slice.
    count: usize,
    pieces: Buffer,
}

impl Summariser {
    /// What it needs for slices of this shape.
    pub fn form([lines, columns]: [usize; 2]) -> DeviceForm {
        let per_slice = (lines * columns).div_ceil(PIECE) * size_of::<Piece>();
        DeviceForm { per_slice, host: SLICES_PER_READ * per_slice, tolerance: 1e-9, ..DeviceForm::PLAIN }
    }

    /// For slices of this shape.
    pub fn new(target: DeviceContext<'_>, shape: [usize; 2]) -> Result<Self> {
        let pieces = target.device.buffer(Self::form(shape).bytes(target.slices))?;
        Ok(Self { program: program(target.device)?, count: shape[0] * shape[1], pieces })
    }

    /// Summarises each of `slices`, which are counted in the whole dataset. It waits for the device.
    pub fn apply(&self, block: &DeviceBlock<'_>, slices: Range<usize>) -> Result<Vec<Summary>> {
        let (place, per_slice) = (&block.place, self.count.div_ceil(PIECE));
        let (groups, bytes) = ([slices.len() * per_slice, 1, 1], slices.len() * place.slice_bytes());
        let (dtype, first_slice) = (type_code(place.dtype), slices.start - place.slices.start);
        self.program.run(
            Launch { kernel: "summarise", groups, threads: THREADS, bytes },
            &[block.buffer, &self.pieces, &dtype, &first_slice, &self.count, &per_slice, &ROUNDS, &SCALE],
        )?;
        let (mut summaries, mut pieces) = (Vec::with_capacity(slices.len()), Vec::new());
        for first in (0..slices.len()).step_by(SLICES_PER_READ) {
            pieces.resize(SLICES_PER_READ.min(slices.len() - first) * per_slice, Piece::default());
            self.pieces.read(first * per_slice, &mut pieces)?;
            summaries.extend(pieces.chunks(per_slice).map(|pieces| self.join(pieces)));
        }
        Ok(summaries)
    }

    fn join(&self, pieces: &[Piece]) -> Summary {
        let summaries = pieces.iter().map(|&[min, max, sum, lost]| {
            let sum = (f64::from(sum) + f64::from(lost)) / f64::from(SCALE);
            Summary { min, max, sum, count: 0 }
        });
        Summary { count: self.count as u64, ..summaries.fold(Summary::EMPTY, Summary::merge) }
    }
}
