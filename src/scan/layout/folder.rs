//! Scans that are TIFF files: a folder, a pattern, or one file of many pages.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use httomo_api::{Error, Result};
use rayon::prelude::*;

use super::names::{self, Roles};
use super::{AngleList, Parts, log};
use crate::scan::stack::{Mosaic, Stack};
use crate::scan::tiff::Tiff;

/// Whether a path stands for the files that fit it.
pub fn is_pattern(path: &Path) -> bool {
    !path.exists() && path.file_name().is_some_and(|name| name.to_string_lossy().contains(['*', '?']))
}

/// Whether a path names TIFF files rather than an HDF5 file.
pub fn is_tiff(path: &Path) -> bool {
    path.is_dir() || is_pattern(path) || names::is_tiff_name(&path.to_string_lossy())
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
    Ok(names::in_order(names.filter(|name| !name.starts_with('.')).collect()))
}

fn series(folder: &Path, names: &[String]) -> Result<Arc<dyn Stack>> {
    let open = |name: &String| match folder.join(name) {
        path if !path.exists() => Err(Error::new(format!("the file {} is missing", path.display()))),
        path => Tiff::new(&path).map(|tiff| Arc::new(tiff) as Arc<dyn Stack>),
    };
    match names {
        [] => Err(Error::new(format!("{} holds no such TIFF file", folder.display()))),
        [only] => open(only),
        [first, .., last] => {
            let sources = names.par_iter().map(|name| open(name).map_err(|error| error.message)).collect();
            Ok(Arc::new(Mosaic::series(format!("{first} to {last} in {}", folder.display()), sources)?))
        }
    }
}

/// Every page of the TIFF files that a path names.
pub fn tiff_series(path: &Path) -> Result<Arc<dyn Stack>> {
    let (folder, pattern) = divide(path);
    let mut names = list(folder)?;
    names.retain(|name| {
        pattern.as_ref().map_or_else(|| names::is_tiff_name(name), |pattern| names::matches(pattern, name))
    });
    series(folder, &names)
}

/// The scan at a path. Its flats and darks may lie beside it, or one folder down.
pub fn recognise_tiffs(path: &Path) -> Result<Parts> {
    let (folder, pattern) = divide(path);
    let own = list(folder)?;
    let below = |name: &String| {
        list(&folder.join(name))
            .unwrap_or_default()
            .into_iter()
            .map(|file| format!("{name}/{file}"))
            .collect::<Vec<_>>()
    };
    let all = own.iter().cloned().chain(own.iter().filter(|name| !names::is_tiff_name(name)).flat_map(below));
    let names: Vec<String> = all.filter(|name| names::is_tiff_name(name)).collect();
    let Roles { projections, fields } = names::sort(&names, pattern.as_deref()).map_err(|series| {
        let choices: String =
            series.iter().take(12).map(|series| format!("\n  input: {}", folder.join(series).display())).collect();
        Error::new(match choices.as_str() {
            "" => format!("there are no TIFF files of projections at {}", path.display()),
            _ => format!("{} is not one series of TIFF files. Name one of these as the scan:{choices}", path.display()),
        })
    })?;
    let is_list = |name: &&String| {
        name.ends_with(".txt") && ["angle", "theta"].iter().any(|word| name.to_lowercase().contains(word))
    };
    let angles = match own.iter().filter(is_list).collect::<Vec<_>>()[..] {
        [name] => AngleList::read_text(&folder.join(name)),
        _ => Err(Error::new("TIFF files hold no angles. Give them as `user_defined`, or as a text `file`")),
    };
    let mut parts = Parts::new("TIFF", series(folder, &projections), angles);
    parts.fields = fields.map(|names| (!names.is_empty()).then(|| series(folder, &names)).transpose());
    if parts.fields.iter().all(|field| matches!(field, Ok(None))) {
        log::follow(own.iter().filter(|name| name.ends_with(".log")).map(|name| folder.join(name)), &mut parts);
    }
    Ok(parts)
}
