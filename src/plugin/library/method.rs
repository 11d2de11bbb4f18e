//! A library's table of functions as a [`Method`].

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use httomo_api::abi::{Call, Function, RawBlock, RawBytes, RawMethod, WireDescription, frames};
use httomo_api::{
    Assemble, Block, BlockMut, Context, DataType, Description, Error, Factory, Importance, Info, Kind, Map, Measure,
    Method, Pattern, Reader, Report, Result, Role, Scan, SideOutputs, Sink,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::call::{Answer, Parameters, Services, invoke};
use crate::plugin::in_plugin;
use crate::plugin::log::{MethodLog, PluginLog};

/// One method of a library.
pub struct Exported {
    pub raw: RawMethod,
    pub info: Info,
    pub schema: Value,
    pub path: String,
    pub log: PluginLog,
}

impl Exported {
    fn log(&self) -> MethodLog<'_> {
        MethodLog { method: self.info.name, log: &self.log }
    }
}

impl Factory for Exported {
    fn schema(&self) -> Value {
        self.schema.clone()
    }

    fn make(&'static self, parameters: serde_json::Map<String, Value>) -> Result<Box<dyn Method>> {
        Ok(Box::new(Configured { exported: self, parameters: Arc::new(Parameters::new(parameters.into())) }))
    }
}

#[derive(Clone)]
struct Configured {
    exported: &'static Exported,
    parameters: Arc<Parameters>,
}

impl Configured {
    fn fault(&self, message: impl Into<String>) -> Error {
        in_plugin(Error::new(message), &self.exported.path)
    }

    /// # Safety
    /// As for [`invoke`].
    unsafe fn call(
        &self,
        (name, function): (&str, Option<Function>),
        scan: &Scan,
        services: Services<'_>,
        fill: impl FnOnce(&mut Call),
    ) -> Result<Answer> {
        let function = function.ok_or_else(|| self.fault(format!("it has no `{name}` function")))?;
        let log = self.exported.log();
        let fill = |call: &mut Call| {
            call.data = self.exported.raw.data;
            fill(call);
        };
        // SAFETY: the caller vouches for `fill`.
        let answer =
            unsafe { invoke(function, &self.parameters, scan, services.report.unwrap_or(&log), services.input, fill) };
        answer.map_err(|error| in_plugin(error, &self.exported.path))
    }

    fn read<T: DeserializeOwned>(&self, answer: &Answer, what: &str) -> Result<T> {
        serde_json::from_slice(&answer.reply).map_err(|error| self.fault(format!("its {what} cannot be read: {error}")))
    }
}

impl Method for Configured {
    fn info() -> Info {
        Info::new("plugin", &[])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        // SAFETY: this function needs only what every call has.
        let answer =
            unsafe { self.call(("describe", self.exported.raw.describe), input, Services::default(), |_| {}) }?;
        let wire: WireDescription = self.read(&answer, "description")?;
        let description = wire.description(input).map_err(|error| self.fault(error.message))?;
        match contradiction(&description, input, self.exported) {
            Some(fault) => Err(self.fault(fault)),
            None => Ok(description),
        }
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let Description { kind, needs, .. } = self.describe(context.scan)?;
        let mut prepared = Prepared {
            method: self.clone(),
            scan: context.scan.clone(),
            pattern: context.pattern,
            threads: rayon::current_num_threads(),
            folder: context.folder.and_then(|folder| CString::new(folder.as_os_str().as_bytes()).ok()),
            state: None,
        };
        if let prepare @ Some(_) = self.exported.raw.prepare {
            let frames = frames(context.fields);
            if frames.iter().any(|frame| frame.shape() != context.scan.field_shape) {
                return Err(Error::new("an earlier step left a dark or a flat of another shape than it described"));
            }
            let pointers: Vec<_> = frames.iter().map(|frame| frame.as_ptr()).collect();
            let fill = |call: &mut Call| (call.fields, call.field_count) = (pointers.as_ptr(), pointers.len());
            // SAFETY: the frames are contiguous, and have the scan's field shape.
            let answer = unsafe { prepared.call(("prepare", prepare), Services::default(), fill) }?;
            prepared.state = Some(answer.state);
            drop(frames);
            if let Some(fields) = answer.fields {
                *context.fields = fields;
            }
        }
        Ok(match kind {
            Kind::Map if needs.is_some() => Role::Assemble(Box::new(prepared)),
            Kind::Map => Role::Map(Box::new(prepared)),
            Kind::Measure { .. } => Role::Measure(Box::new(prepared)),
            Kind::Sink => Role::Sink(Box::new(prepared)),
            _ => Role::Pass,
        })
    }
}

/// What the Rust API makes hard to get wrong, and JSON does not.
fn contradiction(description: &Description, input: &Scan, Exported { raw, info, .. }: &Exported) -> Option<String> {
    let Description { kind, takes, output, .. } = description;
    let has_halo = Pattern::ALL.into_iter().any(|pattern| description.halo(pattern) > 0);
    let beyond = |region: &httomo_api::Region| {
        region.slices.last().is_none_or(|&last| last >= input.shape[region.pattern.axis()])
    };
    let has_functions = match kind {
        Kind::Map if description.needs.is_some() => raw.assemble.is_some(),
        Kind::Map => raw.map.is_some(),
        Kind::Measure { .. } => raw.partial.is_some() && raw.finish.is_some(),
        Kind::Sink => raw.write.is_some(),
        _ => true,
    };
    let lacks = |name: &&&str| !matches!(kind, Kind::Measure { stand_ins, .. } if stand_ins.contains_key(**name));
    if !has_functions {
        Some("it lacks a function of the role that it describes".to_owned())
    } else if ![input.dtype, DataType::F32].contains(takes) {
        Some(format!("it takes {takes}, but can only have float32 or the {} that reaches it", input.dtype))
    } else if *kind != Kind::Map && (output.shape != input.shape || output.dtype != *takes || has_halo) {
        Some("only a map can have a halo, or change the shape or type of the data".to_owned())
    } else if description.region().is_some_and(beyond) {
        Some("the region to measure does not lie within the data".to_owned())
    } else {
        let name = info.side_outputs.iter().find(lacks).filter(|_| *kind != Kind::Pass)?;
        Some(format!("it describes no stand-in for its side output `{name}`"))
    }
}

struct Prepared {
    method: Configured,
    scan: Scan,
    pattern: Pattern,
    threads: usize,
    folder: Option<CString>,
    /// What `prepare` left, once it has succeeded.
    state: Option<AtomicPtr<c_void>>,
}

impl Prepared {
    fn raw(&self) -> &'static RawMethod {
        &self.method.exported.raw
    }

    /// # Safety
    /// As for [`invoke`], except for what all calls have from `prepare` on.
    unsafe fn call(
        &self,
        function: (&str, Option<Function>),
        services: Services<'_>,
        fill: impl FnOnce(&mut Call),
    ) -> Result<Answer> {
        let fill = |call: &mut Call| {
            call.state = self.state.as_ref().map(|state| state.load(Relaxed)).unwrap_or_default();
            (call.pattern, call.threads) = (self.pattern.axis() as u32, self.threads);
            call.folder = self.folder.as_ref().map_or(null(), |folder| folder.as_ptr());
            fill(call);
        };
        // SAFETY: the caller vouches for `fill`, and the folder outlives the call.
        unsafe { self.method.call(function, &self.scan, services, fill) }
    }

    /// Calls a function that reads a block.
    fn give(&self, function: (&str, Option<Function>), block: &Block<'_>) -> Result<Answer> {
        let input = lent(block);
        // SAFETY: the block outlives the call.
        unsafe { self.call(function, Services::default(), |call| call.input = &input) }
    }
}

fn lent(block: &Block<'_>) -> RawBlock {
    RawBlock::of(&block.place, block.bytes().as_ptr().cast_mut())
}

impl Map for Prepared {
    fn apply(&self, input: Block<'_>, output: BlockMut<'_>) -> Result<()> {
        let (input, output) = (lent(&input), RawBlock::of(&output.place.clone(), output.bytes().as_mut_ptr()));
        let fill = |call: &mut Call| (call.input, call.output) = (&input, &output);
        // SAFETY: both blocks outlive the call, and the output is ours alone.
        unsafe { self.call(("map", self.raw().map), Services::default(), fill) }.map(drop)
    }
}

impl Assemble for Prepared {
    fn apply(&self, input: &dyn Reader, output: BlockMut<'_>) -> Result<()> {
        let output = RawBlock::of(&output.place.clone(), output.bytes().as_mut_ptr());
        let services = Services { report: None, input: Some(input) };
        // SAFETY: the block outlives the call, and is ours alone.
        unsafe { self.call(("assemble", self.raw().assemble), services, |call| call.output = &output) }.map(drop)
    }
}

impl Measure for Prepared {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let mut bytes = self.give(("partial", self.raw().partial), &slice)?.reply;
        bytes.shrink_to_fit();
        Ok(bytes)
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        let lent: Vec<RawBytes> =
            partials.iter().map(|bytes| RawBytes { data: bytes.as_ptr().cast(), length: bytes.len() }).collect();
        let fill = |call: &mut Call| (call.partials, call.partial_count) = (lent.as_ptr(), lent.len());
        // SAFETY: the partials outlive the call.
        let answer =
            unsafe { self.call(("finish", self.raw().finish), Services { report: Some(report), input: None }, fill) }?;
        self.method.read(&answer, "side outputs")
    }
}

impl Sink for Prepared {
    fn write(&self, block: Block<'_>) -> Result<()> {
        self.give(("write", self.raw().write), &block).map(drop)
    }

    fn close(&self) -> Result<()> {
        let close @ Some(_) = self.raw().close else { return Ok(()) };
        // SAFETY: this function needs only the state.
        unsafe { self.call(("close", close), Services::default(), |_| {}) }.map(drop)
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        if let (Some(_), release @ Some(_)) = (&self.state, self.raw().release) {
            // SAFETY: this function needs only the state, which is not used again.
            if let Err(error) = unsafe { self.call(("release", release), Services::default(), |_| {}) } {
                self.method.exported.log().say(Importance::Warning, &error.to_string());
            }
        }
    }
}
