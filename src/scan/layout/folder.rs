//! Scans that are files of images: a folder, a pattern, or one file of many frames.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use httomo_api::{Error, Result};
use rayon::prelude::*;

use super::likeness::{Outline, confirmed};
use super::names::{self, Roles};
use super::{AngleList, Kind, Notes, Parts, counters, log, saved};
use crate::base::h5::HDF5_ENDINGS;
use crate::scan::images::Format;
use crate::scan::stack::{Mosaic, Stack};

/// Whether a path stands for the files that fit it.
pub fn is_pattern(path: &Path) -> bool {
    !path.exists() && path.file_name().is_some_and(|name| name.to_string_lossy().contains(['*', '?']))
}

/// Whether a path names files of images rather than an HDF5 file.
pub fn is_images(path: &Path) -> bool {
    path.is_dir() || is_pattern(path) || Format::of(&path.to_string_lossy()).is_some()
}

/// Whether a path is named like an HDF5 file or Zarr, or is a folder with files of images in it or one level down.
pub fn may_be_scan(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_images = |folder: &Path| list(folder).iter().flatten().any(|name| Format::of(name).is_some());
    match path.is_dir() {
        true => {
            ending == "zarr" || has_images(path) || list(path).iter().flatten().any(|name| has_images(&path.join(name)))
        }
        false => HDF5_ENDINGS.contains(&ending.as_str()),
    }
}

/// The folder that a path is or lies in, and the pattern that the rest of it is.
fn divide(path: &Path) -> (&Path, Option<String>) {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if path.is_dir() {
        (path, None)
    } else {
        (parent, path.file_name().map(|name| name.to_string_lossy().into_owned()))
    }
}

fn list(folder: &Path) -> Result<Vec<String>> {
    let entries =
        fs::read_dir(folder).map_err(|error| Error::new(format!("cannot open {}: {error}", folder.display())))?;
    let names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    Ok(counters::in_order(names.filter(|name| !name.starts_with('.')).collect()))
}

fn series(folder: &Path, names: &[String]) -> Result<Arc<dyn Stack>> {
    let open = |name: &String| match folder.join(name) {
        path if !path.exists() => Err(Error::new(format!("the file {} is missing", path.display()))),
        path => Format::of(name).unwrap_or(Format::Tiff).open(&path),
    };
    match names {
        [] => Err(Error::new(format!("{} holds no such file of images", folder.display()))),
        [only] => open(only),
        [first, .., last] => {
            let sources = names.par_iter().map(|name| open(name).map_err(|error| error.message)).collect();
            Ok(Arc::new(Mosaic::series(format!("{first} to {last} in {}", folder.display()), sources)?))
        }
    }
}

/// Keeps the names of one format: that of the files which fit `pattern`, or else the one that most files have. TIFF goes
/// first unless it is only a few pictures, since the others are also the formats of reconstructions.
fn keep_one_format(folder: &Path, names: &mut Vec<String>, pattern: Option<&str>) -> Format {
    const MOST_PICTURES: usize = 8;
    let fits =
        |name: &&String| pattern.map_or_else(|| !names::is_derived(name, 0), |pattern| names::matches(pattern, name));
    let of_format = |format: Format| names.iter().filter(move |name| Format::of(name) == Some(format)).filter(fits);
    let has_frames = |name: &String| Format::Tiff.open(&folder.join(name)).is_ok_and(|stack| stack.form().shape[0] > 1);
    let is_present = |format: Format| names.iter().any(|name| Format::of(name) == Some(format));
    let commonest = Format::ALL.into_iter().rev().max_by_key(|&format| (of_format(format).count(), is_present(format)));
    let is_scan = || of_format(Format::Tiff).count() > MOST_PICTURES || of_format(Format::Tiff).any(has_frames);
    let format = commonest.filter(|&format| format != Format::Tiff && !is_scan()).unwrap_or(Format::Tiff);
    names.retain(|name| Format::of(name) == Some(format));
    format
}

/// Every frame of the files that a path names.
pub fn image_series(path: &Path) -> Result<Arc<dyn Stack>> {
    let (folder, pattern) = divide(path);
    let mut names = list(folder)?;
    match pattern {
        Some(pattern) => names.retain(|name| names::matches(&pattern, name)),
        None => drop(keep_one_format(folder, &mut names, None)),
    }
    series(folder, &names)
}

/// The scan at a path. Its flats and darks may lie beside it, or one folder down.
pub fn recognise_images(path: &Path) -> Result<Parts> {
    if let Some(volume) = saved::ome_tiff(path) {
        return volume;
    }
    let (folder, pattern) = divide(path);
    let own = list(folder)?;
    let below = |name: &String| {
        list(&folder.join(name))
            .unwrap_or_default()
            .into_iter()
            .map(|file| format!("{name}/{file}"))
            .collect::<Vec<_>>()
    };
    let mut names = own.clone();
    names.extend(own.iter().filter(|name| Format::of(name).is_none()).flat_map(below));
    let format = keep_one_format(folder, &mut names, pattern.as_deref()).name();
    let Roles { projections, fields } = names::sort(&names, pattern.as_deref()).map_err(|series| {
        let choices: String =
            series.iter().take(12).map(|series| format!("\n  input: {}", folder.join(series).display())).collect();
        Error::new(match choices.as_str() {
            "" => format!("there are no TIFF, FITS, EDF or MRC files of projections at {}", path.display()),
            _ => format!(
                "{} is not one series of {format} files. Name one of these as the scan:{choices}",
                path.display()
            ),
        })
    })?;
    let mut notes = Notes::default();
    let in_order = counters::in_order(projections.clone());
    let outline = |names: &[String]| Outline::of(&*series(folder, &names[names.len() / 2..][..1])?);
    let [darks, flats] = fields;
    let fields = [(darks, Kind::Dark), (flats, Kind::Flat)].map(|(series, kind)| {
        let series = confirmed(series, kind, &in_order, outline, &mut notes)?;
        Ok(counters::in_order(series.into_iter().flat_map(|series| series.names).collect()))
    });
    let numbers = fields.iter().flatten().flatten().filter_map(|name| counters::last_number(name)).collect();
    let projections = counters::ordered(projections, &numbers, &mut notes);
    let mut parts =
        Parts { notes, ..Parts::new(format, series(folder, &projections), angles(folder, &own, &projections, format)) };
    parts.fields = fields.map(|names: Result<Vec<String>>| {
        names.and_then(|names| (!names.is_empty()).then(|| series(folder, &names)).transpose())
    });
    if parts.fields.iter().all(|field| matches!(field, Ok(None))) {
        log::follow(own.iter().filter(|name| name.ends_with(".log")).map(|name| folder.join(name)), &mut parts);
    }
    Ok(parts)
}

/// The one list of angles among the `names` in a folder. IMOD names its lists for their stacks.
fn angles(folder: &Path, names: &[String], projections: &[String], format: &str) -> Result<AngleList> {
    let stem = projections.first().and_then(|name| name.rsplit_once('.')).map_or("", |(stem, _)| stem);
    for ending in [".txt", ".csv", ".tsv", ".dat", ".tlt", ".rawtlt"] {
        let is_list = |name: &&String| match name.strip_suffix(ending) {
            Some(own) if ending.ends_with("tlt") => own == stem,
            Some(own) => ["angle", "theta"].iter().any(|word| own.to_lowercase().contains(word)),
            None => false,
        };
        match names.iter().filter(is_list).collect::<Vec<_>>()[..] {
            [] => {}
            [name] => return AngleList::read_text(&folder.join(name)),
            [first, second, ..] => {
                return Err(Error::new(format!(
                    "both {first} and {second} might hold the angles. Name one as the `file`"
                )));
            }
        }
    }
    Err(Error::new(format!("{format} files hold no angles. Give them as `user_defined`, or as a text `file`")))
}
