//! `inspect`: what a run would see in a file, or everything that it holds.

use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::print;
use crate::base::error::{Problem, Result};
use crate::scan::{self, Entry, Inspection, Storage};

/// Say what a run would see in a scan, or list an HDF5 file
#[derive(clap::Args)]
pub struct Inspect {
    /// An HDF5 file, a Zarr folder, or a folder or pattern of TIFF files
    file: PathBuf,
    /// List every group, dataset, attribute and link of any HDF5 file
    #[arg(long)]
    tree: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(&self) -> Result<()> {
        if self.tree {
            let entries = scan::tree(&self.file)?;
            self.show(&entries, || entries.iter().flat_map(lines).collect());
            return Ok(());
        }
        let inspection = scan::inspect(&self.file)?;
        self.show(&inspection, || summary(&inspection));
        inspection.error.map_or(Ok(()), |error| Err(Problem::new(format!("a run would stop: {error}")).into()))
    }

    fn show(&self, report: &impl Serialize, lines: impl FnOnce() -> Vec<String>) {
        print(if self.json { format!("{:#}", serde_json::json!(report)) } else { as_text(&lines()) });
    }
}

/// Names in a file must not steer the terminal.
fn as_text(lines: &[String]) -> String {
    lines.join("\n").replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}")
}

fn dimensions(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}

fn stored(Storage { kind, chunks, filters }: &Storage) -> String {
    let noun = if kind.ends_with("Zarr") { "chunks" } else { "HDF5 chunks" };
    let chunks = chunks.iter().map(|chunks| format!("{noun} of {}", dimensions(chunks)));
    let kind = (kind != "chunked").then(|| kind.clone());
    kind.into_iter().chain(chunks).chain(filters.iter().cloned()).collect::<Vec<_>>().join(", ")
}

fn summary(scan: &Inspection) -> Vec<String> {
    let frames = &scan.frames;
    let mut counts = format!("{} projections, {} flats, {} darks", frames.projections, frames.flats, frames.darks);
    for (count, kind) in [(frames.invalid, "invalid"), (frames.alignment, "alignment")] {
        if count > 0 {
            write!(counts, ", {count} {kind}").ok();
        }
    }
    let angles = scan.angles.as_ref().map(|angles| {
        format!("{:.3} to {:.3} degrees in steps of {:.4}, {}", angles.least, angles.most, angles.step, angles.order)
    });
    let quantity =
        |value: Option<f64>, scale: f64, unit: &str| value.map(|value| format!("{} {unit}", (value * scale) as f32));
    let [lines, slices, columns] = scan.shape;
    let contents = match scan.is_volume {
        true => vec![("Volume", Some(format!("{slices} slices of {lines} x {columns} {}", scan.r#type)))],
        false => vec![
            ("Shape", Some(format!("{} {}", dimensions(&scan.shape), scan.r#type))),
            ("Frames", Some(counts)),
            ("Angles", angles),
        ],
    };
    let file = [
        ("Layout", Some(scan.layout.clone())),
        ("Data", Some(scan.data.clone())),
        ("Storage", Some(stored(&scan.storage))),
    ];
    let physics = [
        ("Pixel size", quantity(scan.pixel_size, 1e6, "µm")),
        ("Energy", quantity(scan.energy, 1.0, "keV")),
        ("Distance", quantity(scan.distance, 1e3, "mm")),
    ];
    let notes = scan.notes.iter().map(|note| ("Note", Some(note.clone())));
    let warnings = scan.warnings.iter().map(|warning| ("Warning", Some(warning.clone())));
    let line = |(name, value): (&str, Option<String>)| format!("{name:<12}{}", value.as_deref().unwrap_or("unknown"));
    file.into_iter().chain(contents).chain(physics).chain(notes).chain(warnings).map(line).collect()
}

/// An entry and its attributes, indented by their depth.
fn lines(entry: &Entry) -> Vec<String> {
    let (parent, name) = entry.path.rsplit_once('/').unwrap_or_default();
    let indent = "  ".repeat(parent.matches('/').count() + usize::from(!name.is_empty()));
    let own = format!("{indent}{name}{}{}", if entry.kind == "group" { "/" } else { "" }, details(entry));
    let attributes =
        entry.attributes.iter().map(|attribute| format!("{indent}  @{}{}", attribute.path, details(attribute)));
    [own].into_iter().chain(attributes).collect()
}

fn details(entry: &Entry) -> String {
    let details = [
        entry.link.as_ref().map(|link| format!("-> {link}")),
        entry.shape.as_ref().filter(|shape| !shape.is_empty()).map(|shape| format!("[{}]", dimensions(shape))),
        entry.r#type.as_ref().map(ToString::to_string),
        entry
            .storage
            .as_ref()
            .filter(|storage| storage.kind != "contiguous")
            .map(|storage| format!("({})", stored(storage))),
        entry.value.as_ref().map(|value| format!("= {value}")),
        entry.problem.as_ref().map(|problem| format!("! {problem}")),
    ];
    details.into_iter().flatten().fold(String::new(), |line, detail| line + "  " + &detail)
}
