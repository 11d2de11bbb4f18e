//! The arrays of a solver on the device, and the kernels that work on their values one by one.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Argument, Buffer, Device, Launch, Program};
use httomo_kernels::iterative::{Crop, Problem, Rule, Stack, Sum};

use crate::gridding::mask_table;

const THREADS: usize = 256;
/// The values that a group adds up. The host joins the groups in double precision.
const PIECE: usize = 64 * THREADS;
const FLOAT: usize = size_of::<f32>();

/// The constants of arrays.cl, which stand for their places here. The rules up to `RULE_COPY` do not read their target.
const RULES: [&str; 11] = [
    "RULE_FILL",
    "RULE_NOISE",
    "RULE_COPY",
    "RULE_COMBINE",
    "RULE_ADD_PRODUCT",
    "RULE_WEIGH_RESIDUAL",
    "RULE_INVERT",
    "RULE_RATIO",
    "RULE_MULTIPLY_BY_RATIO",
    "RULE_TRANSMITTED_RESIDUAL",
    "RULE_RELATIVE_RESIDUAL",
];
const SUMS: [&str; 4] = ["SUM_PRODUCT", "SUM_SQUARED_DIFFERENCE", "SUM_POSITIVE", "SUM_ROUGHNESS"];

pub(super) struct Arrays {
    program: Program,
    buffers: Vec<Buffer>,
    /// The sum of each piece.
    pieces: Buffer,
    order: Buffer,
    /// The masks of the start and of the result.
    masks: [Buffer; 2],
}

/// The most pieces in a slice.
fn most_pieces(problem: &Problem) -> usize {
    problem.geometry.size.pow(2).max(problem.views() * problem.geometry.columns).div_ceil(PIECE)
}

impl Arrays {
    /// What it allocates once, and for each slice.
    pub fn bytes(problem: &Problem) -> [usize; 2] {
        let tables = problem.views() + 2 * (problem.geometry.size + problem.crop.shape[0]);
        let arrays = problem.arrays().into_iter();
        arrays
            .fold([tables, most_pieces(problem)], |sum, more| [sum[0] + more[0], sum[1] + more[1]])
            .map(|len| len * FLOAT)
    }

    pub fn new(device: &Device, problem: &Problem, slices: usize) -> Result<Self> {
        let names = RULES.into_iter().zip(0..).chain(SUMS.into_iter().zip(0..));
        let constants: Vec<_> = names.chain([("THREADS", THREADS), ("PIECE", PIECE)]).collect();
        let buffers = problem.arrays().into_iter().map(|[once, each]| device.buffer((once + slices * each) * FLOAT));
        Ok(Self {
            program: device.program(&[include_str!("arrays.cl")], &constants)?,
            buffers: buffers.collect::<Result<_>>()?,
            pieces: device.buffer(slices * most_pieces(problem) * FLOAT)?,
            order: device.table(&problem.subsets.order.iter().map(|&view| view as u32).collect::<Vec<_>>())?,
            masks: [
                mask_table(device, problem.start_mask, [problem.geometry.size; 2])?,
                mask_table(device, problem.crop.mask, problem.crop.shape)?,
            ],
        })
    }

    /// The buffer that holds a stack.
    pub fn of(&self, stack: Stack) -> &Buffer {
        &self.buffers[stack.array]
    }

    /// Launches a work-item for each value of `[slices, len]`, each of which moves `accesses` values.
    fn run(
        &self,
        kernel: &'static str,
        [slices, len]: [usize; 2],
        accesses: usize,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let (groups, bytes) = ([slices * len.div_ceil(THREADS), 1, 1], accesses * slices * len * FLOAT);
        self.program.run(Launch { kernel, groups, threads: THREADS, bytes }, arguments)
    }

    fn arguments<'a>(&'a self, stacks: &'a [Stack]) -> Vec<&'a dyn Argument> {
        let of =
            |stack: &'a Stack| -> [&dyn Argument; 4] { [self.of(*stack), &stack.first, &stack.step, &stack.offset] };
        stacks.iter().flat_map(of).collect()
    }

    pub fn update(&self, target: Stack, rule: Rule, others: &[Stack]) -> Result<()> {
        let (code, number): (u32, f32) = match rule {
            Rule::Fill(value) => (0, value),
            Rule::Noise => (1, 0.0),
            Rule::Copy => (2, 0.0),
            Rule::Combine(_, floor) => (3, floor),
            Rule::AddProduct(floor) => (4, floor),
            Rule::WeighResidual => (5, 0.0),
            Rule::Invert(least) => (6, least),
            Rule::Ratio(least) => (7, least),
            Rule::MultiplyByRatio(floor) => (8, floor),
            Rule::TransmittedResidual => (9, 0.0),
            Rule::RelativeResidual(knee) => (10, knee),
        };
        let [a, b, c, d] = if let Rule::Combine(factors, _) = rule { factors } else { [0.0; 4] };
        let other = |index: usize| others.get(index).copied().unwrap_or(target);
        let (stacks, used) = ([target, other(0), other(1), other(2)], others.len());
        let arguments = [&self.arguments(&stacks)[..], &[&target.len, &used, &code, &number, &a, &b, &c, &d]].concat();
        self.run("update_values", [target.count, target.len], used + 2, &arguments)
    }

    /// It waits for the device.
    pub fn sums(&self, sum: Sum, stacks: [Stack; 2]) -> Result<Vec<f64>> {
        let (code, columns): (u32, usize) = match sum {
            Sum::Product => (0, 1),
            Sum::SquaredDifference => (1, 1),
            Sum::Positive => (2, 1),
            Sum::Roughness(columns) => (3, columns),
        };
        let Stack { count, len, .. } = stacks[0];
        let mut pieces = vec![0.0_f32; count * len.div_ceil(PIECE)];
        self.program.run(
            Launch { kernel: "sum_values", groups: [pieces.len(), 1, 1], threads: THREADS, bytes: count * len * FLOAT },
            &[&self.arguments(&stacks)[..], &[&self.pieces, &len, &code, &columns]].concat(),
        )?;
        self.pieces.read(0, &mut pieces)?;
        Ok(pieces.chunks(len.div_ceil(PIECE)).map(|slice| slice.iter().copied().map(f64::from).sum()).collect())
    }

    /// Takes these `slices` of `sinograms` as the data.
    pub fn load(&self, problem: &Problem, sinograms: &Buffer, slices: Range<usize>) -> Result<()> {
        let (views, columns, [left, right]) = (problem.views(), problem.geometry.columns, problem.padding);
        let (data, width) = (&self.buffers[Problem::DATA], columns - left - right);
        let arguments: [&dyn Argument; _] =
            [sinograms, data, &self.order, &slices.start, &views, &width, &columns, &left];
        self.run("load_sinograms", [slices.len(), views * columns], 2, &arguments)
    }

    pub fn mask(&self, size: usize, images: Stack) -> Result<()> {
        let buffer = self.of(images);
        let arguments: [&dyn Argument; _] = [buffer, buffer, &self.masks[0], &0, &0, &size, &size, &size, &1.0_f32];
        self.run("crop_images", [images.count, images.len], 2, &arguments)
    }

    /// Fills these `slices` of `output` from those of `images` that start at `first`.
    pub fn crop(
        &self,
        problem: &Problem,
        (images, first): (Stack, usize),
        output: &Buffer,
        slices: Range<usize>,
    ) -> Result<()> {
        let (Crop { shape: [height, width], scale, .. }, size) = (problem.crop, problem.geometry.size);
        let arguments: [&dyn Argument; _] =
            [self.of(images), output, &self.masks[1], &first, &slices.start, &size, &height, &width, &scale];
        self.run("crop_images", [slices.len(), height * width], 2, &arguments)
    }
}
