//! `httomo_rs._engine`: the runner as Python sees it. `_engine.pyi` gives its types, and the package checks what users pass.

mod arrays;
mod waiting;

use std::os::fd::{IntoRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use clap::ValueEnum;
use httomo_rs::engine::{
    self, DeviceChoice, Format, Limits, OwnFunctions, PlanOptions, PluginOptions, Resume, Reuse, RunRequest, Text,
};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use self::arrays::{Frames, GivenScan, Values};
use self::waiting::{in_pool, wait_for};

pyo3::create_exception!(httomo_rs, Error, PyException, "A mistake in the input, or a failure of the work.");

static REUSE: LazyLock<Reuse> = LazyLock::new(Reuse::default);

/// The command's text for an error. Lines are named only in a pipeline that is a file.
fn raised(error: &engine::Error, text: Option<&Text>) -> PyErr {
    let lines = error.0.iter().flat_map(|problem| {
        let has_place = |text: &&Text| {
            let is_setting = |span| matches!(text.origin(span), engine::Origin::Setting(_));
            text.path.is_some() || problem.span.as_ref().is_some_and(is_setting)
        };
        let headline = text.filter(has_place).map_or(problem.message.clone(), |text| text.headline(problem));
        [headline].into_iter().chain(problem.help.clone())
    });
    Error::new_err(lines.collect::<Vec<_>>().join("\n"))
}

/// JSON is YAML too.
fn text_of(steps: &str) -> PyResult<Text> {
    Text::new(steps.as_bytes(), Format::Yaml).map_err(|error| raised(&error, None))
}

fn options(threads: Option<i64>, device: Option<&str>) -> PyResult<PlanOptions> {
    let mut options = PlanOptions::default();
    if let Some(threads) = threads.filter(|threads| !(1..=Limits::MOST_THREADS.cast_signed()).contains(threads)) {
        return Err(Error::new_err(format!("`threads` must be from 1 to {}, not {threads}", Limits::MOST_THREADS)));
    }
    options.limits.threads = threads.map(|threads| threads as usize);
    let unknown = |name: &str| Error::new_err(format!("`device` must be cpu, gpu, auto or opencl, not `{name}`"));
    options.device.choice =
        device.map(|name| DeviceChoice::from_str(name, true).map_err(|_| unknown(name))).transpose()?;
    Ok(options)
}

/// What `httomo-rs methods --json` prints.
#[pyfunction]
fn declarations() -> String {
    engine::declarations().to_string()
}

/// Gives the result of a map, and the side outputs as JSON.
#[pyfunction]
fn call<'py>(
    steps: &str,
    scan: GivenScan<'py>,
    threads: Option<i64>,
    device: Option<&str>,
    listener: &Bound<'py, PyAny>,
) -> PyResult<(Option<Values<'py>>, String)> {
    let (text, arrays, options) = (text_of(steps)?, scan.arrays()?, options(threads, device)?);
    let returned = wait_for(listener, None, move |runner| runner.call(&text, &arrays, &options, &REUSE))?;
    let values = returned.array.map(|(place, values)| Values::new(listener.py(), &place, values)).transpose()?;
    Ok((values, serde_json::json!(returned.side_outputs).to_string()))
}

/// The keywords of `run`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request<'py> {
    /// The pipeline is the file at this path, or else `steps`.
    path: Option<PathBuf>,
    steps: String,
    settings: Vec<String>,
    input: Option<PathBuf>,
    scan: Option<GivenScan<'py>>,
    output: PathBuf,
    name: Option<PathBuf>,
    threads: Option<i64>,
    device: Option<String>,
    max_memory: String,
    quick: bool,
    resume: bool,
    plugins: Vec<PathBuf>,
    python: PathBuf,
    /// Takes the descriptors of a socket and of shared memory, and starts the thread that runs the caller's functions.
    serve: Option<Py<PyAny>>,
}

/// Gives the run folder.
#[pyfunction]
fn run<'py>(request: Request<'py>, listener: &Bound<'py, PyAny>) -> PyResult<PathBuf> {
    let text = match &request.path {
        Some(path) => Text::read(path).map_err(|error| raised(&error, None))?,
        None => text_of(&request.steps)?,
    };
    let text = Text { settings: request.settings, ..text };
    let mut options = options(request.threads, request.device.as_deref())?;
    let memory =
        engine::parse_size(&request.max_memory).map_err(|why| Error::new_err(format!("`max_memory`: {why}")))?;
    options.limits.memory = Some(memory).filter(|&bytes| bytes > 0);
    (options.saving.quick, options.saving.last) = (request.quick, request.path.is_none());
    options.plugins = PluginOptions {
        own_functions: request.serve.map(own_functions),
        caller_bytes: engine::process_memory("VmRSS:").unwrap_or(0),
        ..PluginOptions::with_listed(&request.plugins, &request.python)
    };
    let request = RunRequest {
        input: request.input,
        arrays: request.scan.map(|scan| scan.arrays()).transpose()?,
        output: request.output,
        folder_name: request.name,
        resume: if request.resume { Resume::Strictly } else { Resume::Never },
        options,
        ..RunRequest::new(text.clone())
    };
    let threads = request.options.limits.threads;
    Ok(wait_for(listener, Some(&text), move |runner| in_pool(threads, || runner.run(&request)))?.folder)
}

fn own_functions(serve: Py<PyAny>) -> OwnFunctions {
    OwnFunctions(Arc::new(move |socket: OwnedFd, memory: OwnedFd| {
        let started = Python::attach(|py| serve.call1(py, (socket.into_raw_fd(), memory.into_raw_fd())).map(drop));
        started.map_err(|error| httomo_api::Error::new(format!("cannot start a thread for the functions: {error}")))
    }))
}

/// What `open` gives. Lengths are in metres.
#[derive(IntoPyObject)]
struct OpenedScan {
    projections: Frames,
    darks: Option<Frames>,
    flats: Option<Frames>,
    angles: Option<Vec<f64>>,
    pixel_size: Option<f64>,
    energy: Option<f64>,
    distance: Option<f64>,
}

#[pyfunction]
fn open(loader: &str, path: PathBuf, listener: &Bound<'_, PyAny>) -> PyResult<OpenedScan> {
    let text = text_of(loader)?;
    wait_for(listener, None, move |runner| {
        let opened = in_pool(None, || runner.open(&text, &path))?;
        let ([darks, flats], scan) = (opened.darks_and_flats().map(|frames| frames.map(Frames::from)), &opened.scan);
        let has_angles = !scan.is_volume() && scan.angles.len() == scan.shape[0];
        Ok(OpenedScan {
            projections: opened.projections().into(),
            darks,
            flats,
            angles: has_angles.then(|| scan.angles.to_vec()),
            pixel_size: scan.physics.pixel_size,
            energy: scan.physics.energy,
            distance: scan.physics.distance,
        })
    })
}

#[pymodule]
fn _engine(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("Error", module.py().get_type::<Error>())?;
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Frames>()?;
    module.add_function(wrap_pyfunction!(declarations, module)?)?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(open, module)?)
}
