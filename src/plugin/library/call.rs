//! One call into a library, and the services that it may use meanwhile.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use httomo_api::abi::{Call, Function, IMPORTANCES, Job, RawMethod, RawScan, c_text, fields, items};
use httomo_api::{Error, Fields, Importance, Reader, Report, Result, Scan};
use ndarray::ArrayView2;
use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;
use serde_json::Value;

use super::text;

/// A method's parameters, in both forms that a library may ask for.
pub struct Parameters {
    values: Value,
    json: CString,
}

impl Parameters {
    pub fn new(values: Value) -> Self {
        Self { json: c_text(&values.to_string()), values }
    }
}

/// What a function left with the host.
#[derive(Default)]
pub struct Answer {
    pub reply: Vec<u8>,
    /// For later steps, if it replaces them.
    pub fields: Option<Fields>,
    pub state: AtomicPtr<c_void>,
    failure: Option<Error>,
    /// Kept until the function returns.
    lent_texts: Vec<CString>,
}

/// What a function may talk to.
#[derive(Clone, Copy, Default)]
pub struct Services<'a> {
    /// Without one, it speaks to the log.
    pub report: Option<&'a dyn Report>,
    pub input: Option<&'a dyn Reader>,
}

struct Host<'a> {
    parameters: &'a Value,
    report: &'a dyn Report,
    input: Option<&'a dyn Reader>,
    answer: Mutex<Answer>,
}

/// # Safety
/// `fill` sets what the header promises to `function`, with pointers that outlive this call.
pub unsafe fn invoke(
    function: Function,
    parameters: &Parameters,
    scan: &Scan,
    report: &dyn Report,
    input: Option<&dyn Reader>,
    fill: impl FnOnce(&mut Call),
) -> Result<Answer> {
    let host = Host { parameters: &parameters.values, report, input, answer: Mutex::default() };
    let mut call = Call {
        size: size_of::<Call>(),
        host: (&raw const host).cast_mut().cast(),
        data: null(),
        state: null_mut(),
        parameters: parameters.json.as_ptr(),
        scan: null(),
        pattern: 0,
        threads: 0,
        folder: null(),
        fields: null(),
        field_count: 0,
        input: null(),
        output: null(),
        partials: null(),
        partial_count: 0,
        reply,
        fail,
        number,
        text: text_parameter,
        say,
        picture,
        curve,
        set_fields,
        parallel,
        method_size: size_of::<RawMethod>(),
        read_input: Some(read_input),
    };
    fill(&mut call);
    let status = RawScan::lend(scan, |scan| {
        call.scan = scan;
        // SAFETY: the call is complete, as the caller vouches.
        unsafe { function(&mut call) }
    });
    let mut answer = host.answer.into_inner();
    answer.state = call.state.into();
    match answer.failure.take() {
        Some(failure) => Err(failure),
        None if status != 0 => Err(Error::new(format!("it returned {status}, and gave no reason"))),
        None => Ok(answer),
    }
}

impl Host<'_> {
    /// # Safety
    /// `call` is under way.
    unsafe fn of<'a>(call: *const Call) -> &'a Host<'a> {
        // SAFETY: `invoke` set the pointer, and holds the host until the function returns.
        unsafe { &*(*call).host.cast() }
    }

    fn answer(&self) -> MutexGuard<'_, Answer> {
        self.answer.lock()
    }

    /// The first failure is the cause of any others.
    fn fail(&self, error: Error) -> c_int {
        self.answer().failure.get_or_insert(error);
        1
    }

    fn parameter(&self, name: Option<String>) -> Option<&Value> {
        self.parameters.pointer(&format!("/{}", name?))
    }
}

/// # Safety
/// `values` is null, or holds an image of that shape for `'a`.
unsafe fn image<'a>(values: *const f32, rows: usize, columns: usize) -> Result<ArrayView2<'a, f32>> {
    // SAFETY: the caller vouches for it.
    let values = unsafe { items(values, rows.checked_mul(columns).unwrap_or_default()) };
    let image = ArrayView2::from_shape([rows, columns], values).ok().filter(|image| !image.is_empty());
    image.ok_or_else(|| Error::new("it passed an image with no values"))
}

unsafe extern "C" fn reply(call: *const Call, data: *const c_void, length: usize) {
    // SAFETY: the plugin passes its call, and that many bytes.
    let (host, bytes) = unsafe { (Host::of(call), items(data.cast::<u8>(), length)) };
    host.answer().reply.extend_from_slice(bytes);
}

unsafe extern "C" fn fail(call: *const Call, parameter: *const c_char, message: *const c_char) -> c_int {
    // SAFETY: the plugin passes its call, and text or null.
    let (host, parameter, message) = unsafe { (Host::of(call), text(parameter), text(message)) };
    let mut error = Error::new(message.unwrap_or_else(|| "it failed, and gave no reason".to_owned()));
    error.parameter = parameter;
    host.fail(error)
}

unsafe extern "C" fn number(call: *const Call, name: *const c_char) -> f64 {
    // SAFETY: the plugin passes its call, and text.
    let value = unsafe { Host::of(call).parameter(text(name)) };
    value.and_then(|value| value.as_f64().or(value.as_bool().map(f64::from))).unwrap_or(f64::NAN)
}

unsafe extern "C" fn text_parameter(call: *const Call, name: *const c_char) -> *const c_char {
    // SAFETY: the plugin passes its call, and text.
    let (host, name) = unsafe { (Host::of(call), text(name)) };
    let Some(value) = host.parameter(name).and_then(Value::as_str) else { return null() };
    host.answer().lent_texts.push_mut(c_text(value)).as_ptr()
}

unsafe extern "C" fn say(call: *const Call, importance: u32, line: *const c_char) {
    // SAFETY: the plugin passes its call, and text.
    let (host, line) = unsafe { (Host::of(call), text(line)) };
    let importance = IMPORTANCES.get(importance as usize).copied().unwrap_or(Importance::Warning);
    host.report.say(importance, &line.unwrap_or_default());
}

unsafe extern "C" fn picture(
    call: *const Call,
    name: *const c_char,
    values: *const f32,
    rows: usize,
    columns: usize,
) -> c_int {
    // SAFETY: the plugin passes its call, text, and an image of that shape.
    let (host, name, image) = unsafe { (Host::of(call), text(name), image(values, rows, columns)) };
    let saved = image.and_then(|image| host.report.picture(&name.unwrap_or_default(), image));
    saved.map_or_else(|error| host.fail(error), |()| 0)
}

unsafe extern "C" fn curve(
    call: *const Call,
    x_name: *const c_char,
    y_name: *const c_char,
    points: *const f64,
    count: usize,
    chosen: f64,
) {
    // SAFETY: the plugin passes its call, two texts, and that many pairs.
    let (host, x, y, points) = unsafe { (Host::of(call), text(x_name), text(y_name), items(points.cast(), count)) };
    host.report.curve([&x.unwrap_or_default(), &y.unwrap_or_default()], points, chosen);
}

unsafe extern "C" fn set_fields(call: *const Call, frames: *const *const f32, rows: usize, columns: usize) {
    // SAFETY: the plugin passes its call, and as many images of that shape as the call has.
    let (host, frames) = unsafe {
        let copy = |&frame| Ok(image(frame, rows, columns)?.to_shared());
        (Host::of(call), items(frames, (*call).field_count).iter().map(copy).collect::<Result<Vec<_>>>())
    };
    match frames {
        Ok(frames) if frames.is_empty() => _ = host.fail(Error::new("it can set the fields only in `prepare`")),
        Ok(frames) => host.answer().fields = Some(fields(frames)),
        Err(error) => _ = host.fail(error),
    }
}

unsafe extern "C" fn read_input(
    call: *const Call,
    first_slice: usize,
    slices: usize,
    first_line: usize,
    lines: usize,
    values: *mut c_void,
    length: usize,
) -> c_int {
    // SAFETY: the plugin passes its call.
    let host = unsafe { Host::of(call) };
    let Some(input) = host.input.filter(|_| !values.is_null()) else {
        return host.fail(Error::new("it can read its input only in `assemble`, and into memory of its own"));
    };
    // SAFETY: the plugin passes that many bytes, which nothing else touches meanwhile.
    let values = unsafe { std::slice::from_raw_parts_mut(values.cast(), length) };
    let [slices, lines] =
        [(first_slice, slices), (first_line, lines)].map(|(first, count)| first..first.saturating_add(count));
    input.read(slices, lines, values).map_or_else(|error| host.fail(error), |()| 0)
}

unsafe extern "C" fn parallel(_: *const Call, count: usize, job: Job, data: *mut c_void) {
    let data = AtomicPtr::new(data);
    // SAFETY: the plugin asks for its job to run on several threads with this data.
    (0..count).into_par_iter().for_each(|index| unsafe { job(data.load(Relaxed), index) });
}
