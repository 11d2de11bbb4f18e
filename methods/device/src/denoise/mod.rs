//! The device form of [total variation denoising](httomo_kernels::denoise).

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Argument, Buffer, Device, DeviceForm, Launch, Program};
use httomo_kernels::denoise::{Denoising, ROF_SOFTENING, STEP_PER_WEIGHT, Scheme, TotalVariation};
use httomo_kernels::stop::unless_stopping;

const THREADS: usize = 256;
/// The data, the estimate, and the flux along each axis.
const FIELDS: usize = 5;
/// Both forms iterate in single precision, but round differently.
const TOLERANCE: f64 = 1e-4;

/// Holds a volume while it is denoised.
pub struct Denoiser {
    program: Program,
    fields: Vec<Buffer>,
    weights: Buffer,
}

impl Denoiser {
    /// What it needs for slices of this shape, with their margins, and for `margin` more slices.
    pub fn form([rows, columns]: [usize; 2], margin: usize) -> DeviceForm {
        let per_slice = (FIELDS * rows * columns + 1) * size_of::<f32>();
        DeviceForm { fixed: margin * per_slice, per_slice, tolerance: TOLERANCE, ..DeviceForm::PLAIN }
    }

    /// For volumes of up to this shape, with their margins.
    pub fn new(device: &Device, [slices, rows, columns]: [usize; 3]) -> Result<Self> {
        let field = |_| device.buffer(slices * rows * columns * size_of::<f32>());
        Ok(Self {
            program: device.program(&[include_str!("denoise.cl")], &[("THREADS", THREADS)])?,
            fields: (0..FIELDS).map(field).collect::<Result<_>>()?,
            weights: device.buffer(slices * size_of::<f32>())?,
        })
    }

    /// Denoises the volume of this `shape` in `input`, and puts the slices `kept` at the start of `output`, which may
    /// be the same buffer. What is not finite counts as 0.
    pub fn run(
        &self,
        denoising: &Denoising<'_>,
        (input, shape): (&Buffer, [usize; 3]),
        kept: Range<usize>,
        output: &Buffer,
    ) -> Result<()> {
        let ([slices, rows, columns], [[front, back], [top, bottom]]) = (shape, denoising.margins);
        let padded = [front + slices + back, top + rows + bottom, columns];
        // `accesses` counts the values that a voxel reads and writes.
        let launch = |kernel, accesses: usize, own: &[&dyn Argument]| {
            let groups = [padded[0] * (padded[1] * columns).div_ceil(THREADS), 1, 1];
            let bytes = accesses * padded.iter().product::<usize>() * size_of::<f32>();
            let fields = self.fields.iter().map(|field| field as &dyn Argument);
            let shared = fields.chain(padded.iter().map(|side| side as &dyn Argument));
            let arguments: Vec<_> = shared.chain(own.iter().copied()).collect();
            self.program.run(Launch { kernel, groups, threads: THREADS, bytes }, &arguments)
        };
        if !denoising.resumes {
            self.weights.write(0, &(0..padded[0]).map(|slice| denoising.weight(slice)).collect::<Vec<_>>())?;
        }
        launch("load_volume", 6, &[input, &front, &top, &slices, &rows, &denoising.resumes])?;
        let TotalVariation { iterations, scheme, .. } = denoising.variation;
        for _ in unless_stopping(0..iterations) {
            match scheme {
                Scheme::Rof { time_step } => {
                    launch("rof_flux", 4, &[&ROF_SOFTENING])?;
                    launch("rof_update", 6, &[&self.weights, &time_step])?;
                }
                Scheme::PrimalDual { lipschitz, isotropic, nonnegative } => {
                    let floor = if nonnegative { 0.0 } else { f32::NEG_INFINITY };
                    launch("primal_dual_flux", 7, &[&self.weights, &STEP_PER_WEIGHT, &lipschitz.recip(), &isotropic])?;
                    launch("primal_dual_update", 6, &[&STEP_PER_WEIGHT, &floor])?;
                }
            }
        }
        launch("store_volume", 2, &[output, &(front + kept.start), &top, &kept.len(), &rows])
    }
}
