//! What a Python function tells the planner.

use httomo_api::{
    Context, Cut, DataType, Description, Error, Factory, Info, Memory, Method, Pattern, Region, Result, Role, Scan,
    SideOutputs,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Function;
use super::keys::Keys;
use super::transfer::Caller;
use crate::plugin::in_plugin;

/// Enough for a result and a few temporary arrays, some of them in double precision.
const DEFAULT_MEMORY_FACTOR: f64 = 8.0;

/// A function with the keys of one step.
pub struct Handled {
    pub function: &'static Function,
    pub keys: Keys,
}

impl Factory for Handled {
    fn schema(&self) -> Value {
        let mut schema = self.function.signature.schema.clone();
        if self.keys.pattern.is_none() {
            schema["x-needs-pattern"] = true.into();
        }
        schema
    }

    fn make(&'static self, parameters: Map<String, Value>) -> Result<Box<dyn Method>> {
        Ok(Box::new(Configured { function: self.function, keys: self.keys, parameters }))
    }
}

struct Configured {
    function: &'static Function,
    keys: Keys,
    parameters: Map<String, Value>,
}

/// What the decorator gives for these parameters and this scan.
#[derive(Deserialize)]
struct Evaluated {
    keys: Keys,
    shape: Option<[usize; 3]>,
    angles: Option<Vec<f64>>,
    slices: Option<Vec<usize>>,
    stand_ins: SideOutputs,
}

impl Configured {
    /// Which function to call, and with what.
    fn request(&self, scan: &Scan) -> Value {
        let signature = self.function.signature;
        let mut request = json!({ "module": signature.module, "name": signature.name, "parameters": self.parameters });
        if self.has_auto_axis() {
            request["parameters"]["axis"] = scan.auto_axis.axis().into();
        }
        request
    }

    fn has_auto_axis(&self) -> bool {
        self.parameters.get("axis").is_some_and(|axis| axis == "auto")
    }

    fn is_slicewise(&self) -> bool {
        self.keys.slicewise == Some(true)
    }

    fn plan(&self, input: &Scan) -> Result<Description> {
        let mut request = self.request(input);
        (request["input_shape"], request["angles"]) = (json!(input.shape), json!(*input.angles));
        let mut evaluated: Evaluated = self.function.python.worker()?.ask("describe", request, None)?;
        evaluated.keys = self.keys.or(evaluated.keys);
        let factor = evaluated.keys.memory_factor.unwrap_or(DEFAULT_MEMORY_FACTOR);
        if factor < 0.0 {
            return Err(Error::new("its `memory_factor` is negative"));
        }
        let for_fields = Memory::fixed(self.field_bytes(input)?);
        if self.function.info.side_outputs.is_empty() {
            self.as_map(input, evaluated, factor, for_fields)
        } else {
            self.as_measure(input, evaluated, factor, for_fields)
        }
    }

    /// Checks that the scan still has what the function asks for.
    fn field_bytes(&self, input: &Scan) -> Result<usize> {
        let ([views, rows, columns], asks_for) = (input.shape, |what| self.function.asks_for(what));
        if asks_for("angles") && input.angles.len() != views {
            let count = input.angles.len();
            return Err(Error::new(format!("it takes angles, but there are {count} for {views} projections here")));
        }
        let frames = ["darks", "flats"].into_iter().filter(|what| asks_for(what)).count();
        if frames > 0 && input.field_shape != [rows, columns] {
            return Err(Error::new("it takes darks or flats, but an earlier step has changed the shape of the frames"));
        }
        // Each is kept for the section, and copied for the worker.
        Ok(2 * frames * rows * columns * size_of::<f32>())
    }

    fn as_map(&self, input: &Scan, evaluated: Evaluated, factor: f64, for_fields: Memory) -> Result<Description> {
        let Evaluated { keys, shape, angles, slices, .. } = evaluated;
        let (halo, shape) = (keys.halo.unwrap_or(0), shape.unwrap_or(input.shape));
        if slices.is_some() {
            return Err(Error::new("`slices` is for a measure, which also declares `side_outputs`"));
        }
        if self.is_slicewise() && halo > 0 {
            return Err(Error::new("a `slicewise` function sees no neighbours, so it can have no `halo`"));
        }
        let dtype = keys.dtype.unwrap_or(input.dtype);
        let takes = if dtype == DataType::F32 { dtype } else { input.dtype };
        let mut description = Description::map(input).keeping(takes).dtype(dtype).shape(shape);
        description.output.quantity = None;
        if let Some(angles) = angles {
            description = description.angles(angles);
        }
        // A function that knows which way the data is cut must not have that changed by the planner.
        let knows_axis = self.is_slicewise() || self.has_auto_axis();
        let only = keys.pattern.and_then(|choice| choice.only()).or(knows_axis.then_some(input.auto_axis));
        for pattern in Pattern::ALL.into_iter().filter(|&pattern| only.is_none_or(|only| only == pattern)) {
            let axis = pattern.axis();
            if shape[axis] != input.shape[axis] {
                match only {
                    Some(_) => return Err(Error::new(format!("its `shape` changes axis {axis}, which is cut"))),
                    None => continue,
                }
            }
            let slice_values = |shape| pattern.arrange(shape)[1..].iter().map(|&length| length as f64).product::<f64>();
            // Integers count as float32, which is what arithmetic on them soon gives.
            let slice = slice_values(input.shape).max(slice_values(shape)) * size_of::<f32>() as f64;
            let (shared, scratch) = (Memory::per_slice(slice as usize), (slice * factor).ceil() as usize);
            let scratch = if self.is_slicewise() { Memory::fixed(scratch) } else { Memory::per_slice(scratch) };
            description = description.cut(pattern, Cut { halo, memory: shared + scratch + for_fields });
        }
        Ok(description)
    }

    fn as_measure(&self, input: &Scan, evaluated: Evaluated, factor: f64, for_fields: Memory) -> Result<Description> {
        let Evaluated { keys, shape, angles, slices, stand_ins } = evaluated;
        if self.is_slicewise() || keys.halo.is_some() || keys.dtype.is_some() || shape.is_some() || angles.is_some() {
            return Err(Error::new("a measure has no `halo`, `slicewise`, `dtype`, `shape` or `angles`"));
        }
        let pattern = keys.pattern.and_then(|choice| choice.only()).unwrap_or(input.auto_axis);
        let count = input.shape[pattern.axis()];
        let region = Region::new(pattern, slices.unwrap_or_else(|| vec![(count - 1) / 2]));
        if region.slices.last().is_none_or(|&last| last >= count) {
            return Err(Error::new(format!("its `slices` must be some of the {count} {pattern}s")));
        }
        let memory = Memory::fixed((region.gathered_bytes(input) as f64 * (2.0 + factor)) as usize) + for_fields;
        Ok(Description::measure(input, Some(region), stand_ins).any_cut(|_| memory))
    }
}

impl Method for Configured {
    fn info() -> Info {
        Info::new("function", &[])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.plan(input).map_err(|error| in_plugin(error, &self.function.path))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let caller = Caller::new(self.function, self.request(context.scan), &context)?;
        let (path, is_slicewise) = (&self.function.path, self.is_slicewise());
        Ok(match self.describe(context.scan)?.region().cloned() {
            Some(region) => Role::gather(&context, region.clone(), move |values, _| {
                caller.measure(&region, &values).map_err(|error| in_plugin(error, path))
            }),
            None => Role::map(move |input, output| {
                caller.map(&input, output, is_slicewise).map_err(|error| in_plugin(error, path))
            }),
        })
    }
}
