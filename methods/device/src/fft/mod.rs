//! Fourier transforms that a kernel runs between its own loads and stores, so that padding, filtering and cropping
//! cost no trip through the device's memory.
//!
//! [`Fft::new`] plans one length. That builds no table, so `describe` may call it. [`Fft::compile`] puts the text
//! of the transform before the caller's kernels, and [`FftKernels::run`] launches one of them with a work-group for
//! each line. The table of twiddles is always a kernel's first argument:
//!
//! ```c
//! KERNEL(THREADS) blur(__global const float2* restrict twiddles, __global float2* restrict lines,
//!                      __global const float* restrict gains) {
//!     __local float2 room[ROOM];
//!     float2 x[SLOTS];
//!     lines += get_group_id(0) * LEN;
//!     EACH_INPUT x[slot] = lines[index];
//!     barrier(CLK_GLOBAL_MEM_FENCE);  // Only a kernel that works in place needs this.
//!     fft(x, room, twiddles);
//!     EACH_OUTPUT x[slot] = conjugate(gains[index] * x[slot]);
//!     output_to_input(x, room);
//!     fft(x, room, twiddles);
//!     EACH_OUTPUT lines[index] = conjugate(x[slot]) / LEN;
//! }
//! ```
//!
//! | Name | Meaning |
//! |---|---|
//! | `LEN` | The length. One program has one length, so pass every other size as an argument. |
//! | `EACH_INPUT`, `EACH_OUTPUT` | Run a statement for this work-item's values before and after a transform. `x[slot]` is number `index` of the line, in natural order. Neighbouring work-items have neighbouring indices. |
//! | `fft` | The forward transform, not normalised. The inverse is the conjugate of the transform of the conjugate. |
//! | `output_to_input` | Goes between two transforms. It is free for most lengths. |
//! | `separate(x, y, room)` | After `fft` of two real lines as `pair(first, second)`: their spectra are `x[slot]` and `y[slot]` where `IN_HALF`, that is for `index` up to `LEN / 2`. `y` is another `float2[SLOTS]`. |
//! | `combine(x, y, room)` | Before `fft`, from two such spectra: their inverses come out as `x[slot].x` and `-x[slot].y`. |
//! | `times`, `conjugate` | Complex arithmetic. |
//!
//! All work-items of a group must reach these functions, which hold barriers. The loops hide any variable named `lap`,
//! `butterfly`, `leg`, `slot` or `index`. Two real lines that share a transform must belong to the same slice. To
//! transform rows and then columns, keep the values between them as `[row / 4][column][row % 4]`: both kernels then
//! move whole 32-byte pieces, and none has to transpose.
//!
//! A length with a prime factor above 7 takes two transforms of about twice its length (Bluestein's algorithm).
//! Values stay in registers up to about 10000 points. Longer transforms are right, but slower for each point.

mod passes;

use httomo_api::Result;
use httomo_api::device::{Argument, Buffer, Device, Launch, Program};
use httomo_kernels::fft::Chirp;

use self::passes::Passes;

/// Beyond this, the private memory that drivers set aside for all work-items would take gigabytes.
const LONGEST_SPAN: usize = 1 << 16;
/// The complex values in 32 KiB of local memory.
const MOST_ROOM: usize = 4096;
/// For each point of Bluestein's convolution: its transform in double precision, with that transform's own tables.
const CHIRP_PLANNING_BYTES: usize = 56;

/// The plan for transforms of one length.
#[derive(Debug, Clone)]
pub struct Fft {
    len: usize,
    passes: Passes,
}

impl Fft {
    /// There is a plan for every length from 1 to 32768, and up to 65536 for those with no prime factor above 7.
    pub fn new(len: usize) -> Option<Self> {
        if !(1..=LONGEST_SPAN).contains(&len) {
            return None;
        }
        let passes = Passes::new(len).or_else(|| Passes::new(Chirp::span(len)))?;
        (passes.span() <= LONGEST_SPAN).then_some(Self { len, passes })
    }

    /// What [`Self::compile`] allocates on the device.
    pub fn device_bytes(&self) -> usize {
        let span = self.passes.span();
        size_of::<[f32; 2]>() * if span == self.len { span } else { 2 * span + self.len }
    }

    /// The most that [`Self::compile`] allocates on the host for its table. It frees that before it returns.
    pub fn host_bytes(&self) -> usize {
        let span = self.passes.span();
        if span == self.len { self.device_bytes() } else { span * CHIRP_PLANNING_BYTES }
    }

    /// Compiles kernels that use the transform. `sources` and `constants` are as for [`Device::program`].
    pub fn compile(&self, device: &Device, sources: &[&str], constants: &[(&str, usize)]) -> Result<FftKernels> {
        let (passes, span, threads) = (&self.passes, self.passes.span(), self.passes.threads());
        let own_constants = [
            ("LEN", self.len),
            ("SPAN", span),
            ("FIRST", passes.first()),
            ("LAST", passes.last()),
            ("THREADS", threads),
            ("SLOTS", passes.slots()),
            ("ROOM", span.next_multiple_of(32).min(MOST_ROOM)),
        ];
        let own_sources = [&passes.definition(), include_str!("butterflies.cl"), include_str!("fft.cl")];
        let program = device.program(&[&own_sources, sources].concat(), &[&own_constants, constants].concat())?;
        let twiddles = device.buffer(self.device_bytes())?;
        twiddles.write(0, &passes.twiddles())?;
        if span != self.len {
            let Chirp { chirp, response } = Chirp::new(self.len);
            twiddles.write(span, &response)?;
            twiddles.write(2 * span, &chirp)?;
        }
        Ok(FftKernels { program, twiddles, threads })
    }
}

/// Kernels that were compiled with a transform, and its table.
pub struct FftKernels {
    program: Program,
    twiddles: Buffer,
    threads: usize,
}

impl FftKernels {
    /// Launches `kernel` with `lines` groups along the first axis. It gets the twiddles, and then `arguments`.
    /// `bytes` is as in [`Launch`].
    pub fn run(&self, kernel: &'static str, lines: usize, bytes: usize, arguments: &[&dyn Argument]) -> Result<()> {
        let launch = Launch { kernel, groups: [lines, 1, 1], threads: self.threads, bytes };
        self.program.run(launch, &[&[&self.twiddles as &dyn Argument], arguments].concat())
    }
}
