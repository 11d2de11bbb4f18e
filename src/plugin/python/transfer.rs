//! A block's way to the worker and back: one copy each way, which also puts its axes in order.

use std::sync::Arc;

use httomo_api::{Block, BlockMut, Context, DataType, Error, Pattern, Place, Region, Result, SideOutputs};
use httomo_kernels::copy::{AHEAD, copy_and_prefetch};
use ndarray::{ArcArray2, Array3};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::Function;
use super::worker::Worker;

const ALIGNMENT: usize = 64;
/// What a thread copies at once.
const COPY_BYTES: usize = 1 << 20;

/// A function that is prepared for a section.
pub struct Caller {
    function: &'static Function,
    request: Value,
    /// The frames that it asks for, by name.
    fields: Vec<(&'static str, ArcArray2<f32>)>,
    angles: Option<Arc<[f64]>>,
}

impl Caller {
    pub fn new(function: &'static Function, request: Value, context: &Context<'_>) -> Result<Self> {
        let all = [("darks", &context.fields.dark), ("flats", &context.fields.flat)];
        let asked = all.into_iter().filter(|(name, _)| function.asks_for(name));
        let fields: Vec<_> = asked.map(|(name, frame)| (name, frame.clone())).collect();
        if fields.iter().any(|(_, frame)| frame.shape() != &context.scan.shape[1..]) {
            return Err(Error::new("the darks and flats do not have the shape of the frames"));
        }
        Ok(Self { function, request, fields, angles: function.asks_for("angles").then(|| context.scan.angles.clone()) })
    }

    pub fn map(&self, input: &Block<'_>, output: BlockMut<'_>, is_slicewise: bool) -> Result<()> {
        let (place, owned) = (&input.place, output.place.slices.clone());
        // The function also gives a result for the halo.
        let result = output.place.at(place.slices.clone());
        let is_turned = place.pattern == Pattern::Sinogram && !is_slicewise;
        let array = |place: &Place| {
            let ([lines, columns], slices) = (place.slice_shape(), place.slices.len());
            array(0, if is_turned { [lines, slices, columns] } else { [slices, lines, columns] }, place.dtype)
        };
        let mut worker = self.function.python.worker()?;
        let slices: Vec<usize> = place.slices.clone().collect();
        let (mut request, memory) =
            self.supply(&mut worker, place.bytes().max(result.bytes()), place.pattern, &slices)?;
        if is_turned {
            turn(input.bytes(), place.slice_shape()[0], line_bytes(place), 0, &mut memory[..place.bytes()]);
        } else {
            copy(input.bytes(), memory);
        }
        (request["arrays"]["input"], request["arrays"]["output"]) = (array(place), array(&result));
        request["slice_axis"] = json!(is_slicewise.then_some(place.pattern.axis()));
        worker.ask::<()>("map", request, Some(self.function.python.budget))?;

        let (memory, halo) = (&reserve(&mut worker, 0)?[..result.bytes()], owned.start - place.slices.start);
        if is_turned {
            turn(memory, slices.len(), line_bytes(&result), halo, output.bytes());
        } else {
            copy(&memory[halo * result.slice_bytes()..][..output.place.bytes()], output.bytes());
        }
        Ok(())
    }

    pub fn measure(&self, region: &Region, values: &Array3<f32>) -> Result<SideOutputs> {
        let mut worker = self.function.python.worker()?;
        let (mut request, memory) =
            self.supply(&mut worker, values.len() * size_of::<f32>(), region.pattern, &region.slices)?;
        write_floats(values.iter(), memory);
        request["arrays"]["input"] = array(0, values.dim().into(), DataType::F32);
        worker.ask("measure", request, Some(self.function.python.budget))
    }

    /// Sets aside `bytes` for the data, and adds the angles, dark and flat that go with `slices`.
    fn supply<'a>(
        &self,
        worker: &'a mut Worker,
        bytes: usize,
        pattern: Pattern,
        slices: &[usize],
    ) -> Result<(Value, &'a mut [u8])> {
        let indices =
            |along: Pattern, count: usize| if pattern == along { slices.to_vec() } else { (0..count).collect() };
        let mut request = self.request.clone();
        let angles = self.angles.iter().flat_map(|all| {
            indices(Pattern::Projection, all.len()).into_iter().filter_map(|index| all.get(index).copied())
        });
        request["angles"] = angles.collect();

        let (rows, columns) = self.fields.first().map_or((0, 0), |(_, frame)| frame.dim());
        let rows = indices(Pattern::Sinogram, rows);
        let (start, frame_bytes) = (bytes.next_multiple_of(ALIGNMENT), rows.len() * columns * size_of::<f32>());
        let memory = reserve(worker, start + self.fields.len() * frame_bytes)?;
        for (index, (name, frame)) in self.fields.iter().enumerate() {
            let offset = start + index * frame_bytes;
            write_floats(rows.iter().flat_map(|&row| frame.row(row)), &mut memory[offset..]);
            request["arrays"][name] = array(offset, [1, rows.len(), columns], DataType::F32);
        }
        Ok((request, memory))
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Ok(mut worker) = self.function.python.worker() {
            worker.shared.release();
        }
    }
}

fn reserve(worker: &mut Worker, bytes: usize) -> Result<&mut [u8]> {
    worker.shared.at_least(bytes).map_err(|error| Error::new(format!("cannot share memory with Python: {error}")))
}

/// The arguments of `numpy.ndarray`.
fn array(offset: usize, shape: [usize; 3], dtype: DataType) -> Value {
    json!({ "offset": offset, "shape": shape, "dtype": dtype })
}

fn line_bytes(place: &Place) -> usize {
    place.slice_shape()[1] * place.dtype.size()
}

fn write_floats<'a>(values: impl Iterator<Item = &'a f32>, memory: &mut [u8]) {
    memory.as_chunks_mut().0.iter_mut().zip(values).for_each(|(bytes, value)| *bytes = value.to_ne_bytes());
}

/// To the start of `to`.
fn copy(from: &[u8], to: &mut [u8]) {
    let pieces = to[..from.len()].par_chunks_mut(COPY_BYTES).zip(from.par_chunks(COPY_BYTES));
    pieces.for_each(|(to, from)| copy_and_prefetch(from, to, [AHEAD; 2]));
}

/// Sets line `[i, j]` of `to` to line `[j, first + i]` of `from`, whose second axis has `width` lines.
fn turn(from: &[u8], width: usize, line_bytes: usize, first: usize, to: &mut [u8]) {
    let stride = width * line_bytes;
    to.par_chunks_mut(from.len() / stride * line_bytes).enumerate().for_each(|(i, lines)| {
        for (line, source) in lines.chunks_exact_mut(line_bytes).zip(from.chunks_exact(stride)) {
            copy_and_prefetch(&source[(first + i) * line_bytes..][..line_bytes], line, [stride, AHEAD]);
        }
    });
}
