//! The names of the run folders of a batch.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Each scan's name without its extension, after as many of its folders as tell it from the others.
pub fn folder_names(scans: &[PathBuf]) -> Vec<String> {
    let name = |scan: &Path, depth: usize| {
        // A path such as `..` has no name of its own.
        let whole =
            if scan.file_name().is_none() { scan.canonicalize().unwrap_or(scan.to_owned()) } else { scan.to_owned() };
        let path = if depth == 1 && !whole.is_dir() { whole.with_extension("") } else { whole };
        let mut parts: Vec<_> = path.iter().rev().take(depth).map(|part| part.to_string_lossy()).collect();
        parts.reverse();
        let plain = |letter: char| if letter.is_alphanumeric() || "-.+".contains(letter) { letter } else { '_' };
        parts.join("_").chars().map(plain).collect::<String>().trim_start_matches(['_', '.']).to_owned() + "_output"
    };
    let deepest = |scan: &PathBuf| scan.iter().count().max(1) + 1;
    let mut chosen: Vec<Option<String>> = vec![None; scans.len()];
    for depth in 1..=scans.iter().map(deepest).max().unwrap_or(0) {
        let names: Vec<String> = scans.iter().map(|scan| name(scan, depth)).collect();
        // By name, the only scan that has it.
        let mut owners: HashMap<&str, Option<&PathBuf>> = HashMap::new();
        for (name, scan) in names.iter().zip(scans) {
            owners.entry(name).or_insert(Some(scan)).take_if(|owner| *owner != scan);
        }
        for ((chosen, name), scan) in chosen.iter_mut().zip(&names).zip(scans) {
            if chosen.is_none() && depth <= deepest(scan) && owners[name.as_str()].is_some() {
                *chosen = Some(name.clone());
            }
        }
    }
    let hashed = |scan: &Path| format!("{:08x}_{}", crc32c::crc32c(scan.as_os_str().as_encoded_bytes()), name(scan, 1));
    chosen.into_iter().zip(scans).map(|(chosen, scan)| chosen.unwrap_or_else(|| hashed(scan))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn scans_of_one_name_get_different_folders() {
        let scans = ["a/1.nxs", "b/1.nxs", "b/2.nxs", "b/2.h5", "x y.h5", "x_y.h5"].map(Into::into);
        let names = super::folder_names(&scans);
        assert_eq!(names[..4], ["a_1.nxs_output", "b_1.nxs_output", "b_2.nxs_output", "b_2.h5_output"]);
        assert!(names[4] != names[5] && names[4].ends_with("x_y_output"));
        assert_eq!(super::folder_names(&scans[..1]), ["1_output"]);
    }

    /// Comparing each with each would take hours.
    #[test]
    fn very_many_scans_are_named_at_once() {
        let scans: Vec<_> = (0..30_000).map(|number| format!("{}/{}.nxs", number % 2, number / 2).into()).collect();
        assert_eq!(super::folder_names(&scans)[29_999], "1_14999.nxs_output");
    }
}
