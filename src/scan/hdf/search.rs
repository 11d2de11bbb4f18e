//! Finding the file that a link, a virtual dataset or external storage names.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use httomo_api::{Error, Result};

/// The ways in which one HDF5 file names another file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    Link,
    VirtualSource,
    ExternalStorage,
}

impl Reference {
    /// The environment variable that lists folders to look in.
    fn variable(self) -> &'static str {
        match self {
            Self::Link => "HDF5_EXT_PREFIX",
            Self::VirtualSource => "HDF5_VDS_PREFIX",
            Self::ExternalStorage => "HDF5_EXTFILE_PREFIX",
        }
    }
}

/// A file that another one names.
#[derive(Debug, Clone)]
pub struct Found {
    /// The file that names it.
    pub referrer: PathBuf,
    /// What that one calls it.
    pub name: PathBuf,
    /// Where it is.
    pub path: PathBuf,
    /// Whether it only has the same name as the file that was meant, and might be another scan's.
    pub is_namesake: bool,
}

/// Looks where HDF5 does, in its order. Scans get moved, so after that a file of the same name near the referrer will do.
pub fn find(reference: Reference, referrer: &Path, name: &Path) -> Result<Found> {
    let prefixes = std::env::var_os(reference.variable()).unwrap_or_default();
    let found = candidates(reference, referrer, name, &prefixes).into_iter().find(|(path, _)| path.is_file());
    let Some((path, is_namesake)) = found else {
        let (name, referrer, variable) = (name.display(), referrer.display(), reference.variable());
        return Err(Error::new(format!(
            "the file {name} is missing. Put it beside {referrer}, or name its folder in {variable}"
        )));
    };
    Ok(Found { referrer: referrer.to_owned(), name: name.to_owned(), path, is_namesake })
}

/// The paths to try, each with whether a file there is only a namesake.
fn candidates(reference: Reference, referrer: &Path, name: &Path, prefixes: &OsStr) -> Vec<(PathBuf, bool)> {
    let real = referrer.canonicalize().unwrap_or_else(|_| referrer.to_owned());
    let [folder, real_folder] = [referrer, &real].map(|path| path.parent().unwrap_or(Path::new("")));
    let is_lost = name.is_absolute();
    let relative = if is_lost { Path::new(name.file_name().unwrap_or_default()) } else { name };
    let mut paths = Vec::new();
    if is_lost {
        paths.push((name.to_owned(), false));
    }
    // HDF5 drops all folders of a lost path, which would take `a/data.h5` and `b/data.h5` for one file.
    let parts: Vec<_> = name.components().collect();
    for prefix in std::env::split_paths(prefixes).filter(|prefix| !prefix.as_os_str().is_empty()) {
        let below = |skipped| with_origin(&prefix, folder).join(parts[skipped..].iter().collect::<PathBuf>());
        paths.extend(if is_lost { 1..parts.len() } else { 0..1 }.map(|skipped| (below(skipped), false)));
    }
    let near = |folder: &Path| -> Vec<_> {
        let path = |skipped| (folder.join(parts[skipped..].iter().collect::<PathBuf>()), skipped > 0);
        (0..parts.len()).map(path).collect()
    };
    match reference {
        // To HDF5, external storage is relative to the current folder and not to the referrer.
        Reference::ExternalStorage if prefixes.is_empty() => paths.push((name.to_owned(), false)),
        Reference::ExternalStorage => {}
        _ if is_lost => paths.extend(near(folder).into_iter().chain([(relative.to_owned(), true)])),
        _ => paths.extend([(folder.join(name), false), (name.to_owned(), true), (real_folder.join(name), false)]),
    }
    paths.extend([folder, real_folder].into_iter().flat_map(near));
    paths
}

/// `${ORIGIN}` at the start of a prefix stands for the referrer's folder.
fn with_origin(prefix: &Path, folder: &Path) -> PathBuf {
    let Some(rest) = prefix.as_os_str().as_bytes().strip_prefix(b"${ORIGIN}") else { return prefix.to_owned() };
    let mut path = OsString::from(if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    path.push(Path::new("/").join(OsStr::from_bytes(rest)));
    path.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(reference: Reference, name: &str, prefixes: &str) -> Vec<String> {
        let mut shown: Vec<String> = Vec::new();
        for (path, is_namesake) in candidates(reference, "/a/scan.h5".as_ref(), name.as_ref(), prefixes.as_ref()) {
            let path = path.display().to_string();
            if !shown.iter().any(|earlier| earlier.trim_end_matches('?') == path) {
                shown.push(path + if is_namesake { "?" } else { "" });
            }
        }
        shown
    }

    #[test]
    fn looks_in_the_order_of_hdf5_and_then_near_the_referrer() {
        assert_eq!(
            tried(Reference::Link, "raw/f.h5", "/p::${ORIGIN}/../q"),
            ["/p/raw/f.h5", "/a/../q/raw/f.h5", "/a/raw/f.h5", "raw/f.h5?", "/a/f.h5?"]
        );
        assert_eq!(
            tried(Reference::VirtualSource, "/raw/f.h5", "${ORIGIN}x"),
            ["/raw/f.h5", "/a/x/raw/f.h5", "/a/x/f.h5", "/a/raw/f.h5?", "/a/f.h5?", "f.h5?"]
        );
        assert_eq!(tried(Reference::ExternalStorage, "f.raw", ""), ["f.raw", "/a/f.raw"]);
        assert_eq!(tried(Reference::ExternalStorage, "f.raw", "/p"), ["/p/f.raw", "/a/f.raw"]);
    }
}
