use std::ops::Add;

use crate::{DataType, Pattern, Region, Scan, SideOutputs};

/// The most that a method allocates, in bytes, from `prepare` to its last block. The blocks
/// themselves belong to the host and do not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Memory {
    /// Tables, and scratch that threads share.
    pub fixed: usize,
    /// For each thread.
    pub per_thread: usize,
    /// For each slice of the input, halo included, up to the [`batch`](Description::batch).
    pub per_slice: usize,
}

impl Memory {
    /// Only a fixed part.
    pub const fn fixed(fixed: usize) -> Self {
        Self { fixed, per_thread: 0, per_slice: 0 }
    }

    /// Only a part per thread.
    pub const fn per_thread(per_thread: usize) -> Self {
        Self { fixed: 0, per_thread, per_slice: 0 }
    }

    /// Only a part per slice.
    pub const fn per_slice(per_slice: usize) -> Self {
        Self { fixed: 0, per_thread: 0, per_slice }
    }

    /// The sum of the parts.
    pub const fn bytes(self, slices: usize, threads: usize) -> usize {
        self.fixed
            .saturating_add(self.per_thread.saturating_mul(threads))
            .saturating_add(self.per_slice.saturating_mul(slices))
    }
}

impl Add for Memory {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            fixed: self.fixed.saturating_add(other.fixed),
            per_thread: self.per_thread.saturating_add(other.per_thread),
            per_slice: self.per_slice.saturating_add(other.per_slice),
        }
    }
}

/// What it takes to run a method in one pattern.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cut {
    /// The neighbours that a map reads on each side. At the ends of the dataset there are fewer.
    pub halo: usize,
    /// Its estimate.
    pub memory: Memory,
}

impl From<Memory> for Cut {
    fn from(memory: Memory) -> Self {
        Self { halo: 0, memory }
    }
}

/// Which [`Role`](crate::Role) a step will take.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// Leaves the blocks alone.
    Pass,
    /// Turns a block into a block.
    Map,
    /// Publishes side outputs.
    Measure {
        /// What it reads, or none for everything.
        region: Option<Region>,
        /// Values to plan later steps with: valid, and the dearest that it can give.
        stand_ins: SideOutputs,
    },
    /// Writes blocks.
    Sink,
}

/// A warning for when half or more of a step's whole output holds certain values.
#[derive(Debug, Clone, PartialEq)]
pub struct Watch {
    /// The values.
    pub values: [f32; 2],
    /// Completes "Half or more of the values …".
    pub meaning: String,
}

/// All that the planner knows of a step.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// Its role.
    pub kind: Kind,
    /// The type that it wants: its input's own, or float32, which the host converts to.
    pub takes: DataType,
    /// The data after it.
    pub output: Scan,
    /// By axis, the patterns that it works in. Each must give the same result.
    pub cuts: [Option<Cut>; 2],
    /// How many slices it works on at once, if it has such a number. Blocks are multiples of it
    /// where memory allows.
    pub batch: Option<usize>,
    /// For a map that needs whole projections: the rows on each side that noticeably affect a
    /// row, so that a sweep can read just those. None stands for all of them.
    pub row_reach: Option<usize>,
    /// Whether its true reach exceeds its halo, so that splits agree only to 1e-3.
    pub unbounded: bool,
    /// Whether the host zeroes NaN and infinity in a map's output.
    pub checked: bool,
    /// Values to warn of in a map's output.
    pub watch: Option<Watch>,
    /// The folder of the run that it fills with files. It gets this name once it is complete.
    pub folder: Option<String>,
    /// Said once before the run, for instance that a parameter has no effect.
    pub notices: Vec<String>,
}

impl Description {
    fn new(kind: Kind, input: &Scan, takes: DataType) -> Self {
        Self {
            checked: kind == Kind::Map,
            kind,
            takes,
            output: input.clone(),
            cuts: [None; 2],
            batch: None,
            row_reach: None,
            unbounded: false,
            watch: None,
            folder: None,
            notices: Vec::new(),
        }
    }

    /// A step that does nothing to the blocks, in either pattern.
    pub fn pass(input: &Scan) -> Self {
        Self::new(Kind::Pass, input, input.dtype).any_cut(|_| Cut::default())
    }

    /// A map from float32 to float32 of the same shape.
    pub fn map(input: &Scan) -> Self {
        let mut description = Self::new(Kind::Map, input, DataType::F32).dtype(DataType::F32);
        description.output.calibration.scale = None;
        description
    }

    /// A measure of `region`, or of everything, in the input's own type.
    pub fn measure(input: &Scan, region: Option<Region>, stand_ins: SideOutputs) -> Self {
        Self::new(Kind::Measure { region, stand_ins }, input, input.dtype)
    }

    /// A sink of the input's own type, which fills `folder`.
    pub fn sink(input: &Scan, folder: String) -> Self {
        Self::new(Kind::Sink, input, input.dtype).folder(folder)
    }

    /// Makes a map take and give `dtype`, which is its input's own or float32.
    pub fn keeping(self, dtype: DataType) -> Self {
        Self { takes: dtype, ..self.dtype(dtype) }
    }

    /// Sets the type that a map gives.
    pub fn dtype(mut self, dtype: DataType) -> Self {
        self.output.dtype = dtype;
        self
    }

    /// Sets the shape that a map gives. It cannot be cut along an axis that it changes.
    pub fn shape(mut self, shape: [usize; 3]) -> Self {
        for axis in (0..3).filter(|&axis| shape[axis] != self.output.shape[axis]) {
            self.output.calibration.spacing[axis] = None;
        }
        self.output.shape = shape;
        self
    }

    /// Sets the angles that later steps see.
    pub fn angles(mut self, angles: Vec<f64>) -> Self {
        self.output.angles = angles.into();
        self
    }

    /// Allows a pattern.
    pub fn cut(mut self, pattern: Pattern, cut: impl Into<Cut>) -> Self {
        self.cuts[pattern.axis()] = Some(cut.into());
        self
    }

    /// Allows both patterns.
    pub fn any_cut<C: Into<Cut>>(self, cut: impl Fn(Pattern) -> C) -> Self {
        Self { cuts: Pattern::ALL.map(|pattern| Some(cut(pattern).into())), ..self }
    }

    /// Sets [`batch`](Self::batch).
    pub fn batch(self, slices: usize) -> Self {
        Self { batch: Some(slices.max(1)), ..self }
    }

    /// Sets [`row_reach`](Self::row_reach).
    pub fn row_reach(self, rows: usize) -> Self {
        Self { row_reach: Some(rows), ..self }
    }

    /// Sets [`unbounded`](Self::unbounded).
    pub fn unbounded(self) -> Self {
        Self { unbounded: true, ..self }
    }

    /// Clears [`checked`](Self::checked).
    pub fn unchecked(self) -> Self {
        Self { checked: false, ..self }
    }

    /// Sets [`watch`](Self::watch).
    pub fn watch(self, values: [f32; 2], meaning: impl Into<String>) -> Self {
        Self { watch: Some(Watch { values, meaning: meaning.into() }), ..self }
    }

    /// Sets [`folder`](Self::folder).
    pub fn folder(self, name: String) -> Self {
        Self { folder: Some(name), ..self }
    }

    /// Adds to [`notices`](Self::notices).
    pub fn notice(mut self, text: impl Into<String>) -> Self {
        self.notices.push(text.into());
        self
    }

    /// The estimate for input blocks of up to `slices`, halo included.
    pub fn bytes(&self, pattern: Pattern, slices: usize, threads: usize) -> usize {
        let memory = self.cuts[pattern.axis()].unwrap_or_default().memory;
        memory.bytes(self.batch.map_or(slices, |batch| batch.min(slices)), threads)
    }

    /// What a measure reads, if that is a few slices.
    pub fn region(&self) -> Option<&Region> {
        match &self.kind {
            Kind::Measure { region, .. } => region.as_ref(),
            _ => None,
        }
    }

    /// The halo in a pattern.
    pub fn halo(&self, pattern: Pattern) -> usize {
        self.cuts[pattern.axis()].map_or(0, |cut| cut.halo)
    }
}
