//! The options that shape a plan, which `run`, `check`, `plan` and `memory-check` share.

use std::path::Path;

use clap::builder::TypedValueParser;
use clap::{Args, ValueEnum};

use super::failure::Failure;
use super::plugins::Plugins;
use crate::base::error::Result;
use crate::base::paths::is_plain_name;
use crate::base::size;
use crate::cluster::Cluster;
use crate::output::ResultFormat;
use crate::pipeline::{Format, Text};
use crate::run::{DeviceChoice, DeviceRequest, Limits, PlanOptions, Saving};

pub const MAX_RANKS: u64 = 1 << 16;

#[derive(Clone, Copy, ValueEnum)]
enum IntermediateFormat {
    Hdf5,
}

// What a rank may use. A doc comment would become the help of the commands that have these.
#[derive(Args)]
pub struct LimitArguments {
    /// The most memory for each rank's whole process, such as 512M or 1.5G; 0 leaves it to what is free
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = size::parse, help_heading = "Resources")]
    max_memory: usize,
    /// A cap on the slices in a block [default: memory decides]
    #[arg(long, value_name = "N", value_parser = count(u32::MAX.into()), help_heading = "Resources")]
    max_cpu_slices: Option<usize>,
    /// Threads for each rank [default: the rank's share of the cores]
    #[arg(long, value_name = "N", value_parser = count(Limits::MOST_THREADS), help_heading = "Resources")]
    threads: Option<usize>,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    limits: LimitArguments,

    /// Where the methods run that have a device form [default: cpu, or auto with --gpu-id]
    #[arg(long, value_name = "KIND", ignore_case = true, help_heading = "Devices")]
    device: Option<DeviceChoice>,
    /// The index of the GPU in the list of `devices`; -1 lets a node's ranks take its GPUs in turn
    #[arg(long, value_name = "ID", allow_negative_numbers = true, help_heading = "Devices")]
    gpu_id: Option<i64>,
    /// The most memory on the device for each rank; 0 leaves it to the rank's share
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = size::parse, help_heading = "Devices")]
    max_device_memory: usize,

    /// Make only three slices, near the top, in the middle and near the bottom, as images
    #[arg(long, help_heading = "Results")]
    quick: bool,
    /// Save the result of every step
    #[arg(long, help_heading = "Results")]
    save_all: bool,
    /// Save a JPEG of the middle slice after each of HTTomo's sections
    #[arg(long, help_heading = "Results")]
    save_snapshots: bool,
    /// Compress HDF5 results with Blosc
    #[arg(long, help_heading = "Results")]
    compress_intermediate: bool,
    /// The format of saved results
    #[arg(long, value_name = "FORMAT", default_value = "hdf5", ignore_case = true, help_heading = "Results")]
    intermediate_format: IntermediateFormat,
    /// Slices in each HDF5 chunk of a result: 0 for a contiguous dataset, -1 for one slice
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..), help_heading = "Results")]
    frames_per_chunk: i64,
    /// The name of the reconstruction's file, without `.h5`
    #[arg(long, value_name = "STEM", value_parser = stem, help_heading = "Results")]
    recon_filename_stem: Option<String>,
    /// Bits per pixel in a sweep's images; 32 keeps the values as floats [default: 32]
    #[arg(long, value_name = "BITS", value_parser = clap::builder::PossibleValuesParser::new(["8", "16", "32"]).try_map(|bits| bits.parse::<usize>()), help_heading = "Results")]
    bits_sweep_images: Option<usize>,

    /// Change a parameter, such as reconstruct.center=81.5; STEP is an id or a method, and VALUE is YAML; may be repeated
    #[arg(long = "set", value_name = "STEP.PARAMETER=VALUE")]
    settings: Vec<String>,
    /// Whether PIPELINE is the path of a file or JSON text
    #[arg(long, value_name = "FORMAT", default_value = "yaml", ignore_case = true)]
    pipeline_format: Format,
    /// Use only these frames of a continuous scan; replaces the loader's parameter
    #[arg(long, num_args = 2, value_names = ["START", "STOP"])]
    continuous_scan_subset: Option<Vec<u64>>,
    #[command(flatten)]
    plugins: Plugins,
}

pub fn count(most: u64) -> clap::builder::RangedU64ValueParser<usize> {
    clap::builder::RangedU64ValueParser::new().range(1..=most)
}

fn stem(text: &str) -> Result<String, &'static str> {
    if is_plain_name(text) { Ok(text.to_owned()) } else { Err("it must be a short file name, with no `/`") }
}

impl LimitArguments {
    pub fn resolve(&self) -> Limits {
        let memory = (self.max_memory > 0).then_some(self.max_memory);
        Limits { memory, slices: self.max_cpu_slices, threads: self.threads }
    }
}

impl Options {
    pub fn text(&self, pipeline: &Path) -> Result<Text> {
        let text = match self.pipeline_format {
            Format::Yaml => Text::read(pipeline)?,
            Format::Json => Text::new(pipeline.as_os_str().as_encoded_bytes(), Format::Json)?,
        };
        Ok(Text { settings: self.settings.clone(), ..text })
    }

    /// Fails on all ranks or on none.
    pub fn text_on_all_ranks(&self, pipeline: &Path, cluster: &dyn Cluster) -> Result<Text, Failure> {
        cluster.agree(self.text(pipeline)).map_err(|error| {
            if cluster.is_root() {
                Failure::from(error).show();
            }
            Failure::after_showing(cluster)
        })
    }

    pub fn resolve(&self) -> PlanOptions {
        PlanOptions {
            shared_outputs: Default::default(),
            limits: self.limits.resolve(),
            device: DeviceRequest {
                choice: self.device,
                gpu_id: self.gpu_id,
                max_memory: (self.max_device_memory > 0).then_some(self.max_device_memory),
                turn: None,
            },
            saving: Saving {
                quick: self.quick,
                all: self.save_all,
                last: false,
                snapshots: self.save_snapshots,
                reconstruction_stem: self.recon_filename_stem.clone(),
                sweep_bits: self.bits_sweep_images,
            },
            results: self.result_format(),
            frames: self.continuous_scan_subset.as_deref().and_then(|ends| ends.try_into().ok()),
            plugins: self.plugins.resolve(),
        }
    }

    fn result_format(&self) -> ResultFormat {
        let IntermediateFormat::Hdf5 = self.intermediate_format;
        match self.frames_per_chunk {
            _ if self.compress_intermediate => ResultFormat::Compressed,
            0 => ResultFormat::Contiguous,
            slices => ResultFormat::Chunked(slices.max(1) as usize),
        }
    }

    pub fn warning(&self) -> Option<&'static str> {
        let is_overruled = self.compress_intermediate && self.frames_per_chunk.abs() != 1;
        is_overruled.then_some("--frames-per-chunk has no effect: a compressed result has one slice in each HDF5 chunk")
    }
}

/// Parses a time of up to a year.
pub fn seconds(text: &str) -> Result<std::time::Duration, String> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.0..=3.2e7).contains(seconds));
    seconds
        .map(std::time::Duration::from_secs_f64)
        .ok_or_else(|| "it must be a number of seconds, from 0 on".to_owned())
}
