//! What might be the scan in a file of no known layout.

use httomo_api::Error;

use super::{Keys, Parts};
use crate::scan::hdf::{Node, walk};

const MOST_LISTED: usize = 6;

/// A dataset: its path, its shape, and what it is the same as.
type Found = (String, Vec<usize>, String);

/// Every part is an error that lists the parameters to choose from.
pub fn unknown(root: &Node, data_path: Option<&str>) -> Parts {
    let chosen = data_path.and_then(|path| root.get(path));
    let problem = format!("{} has no NXtomo entry or other layout that `auto` knows", root.input.path.display());
    let error = Error::new(advice(root, &problem, chosen.as_ref().and_then(|node| node.shape()?.first().copied())));
    let beside = data_path.and_then(|path| root.get(&format!("{}/image_key", path.rsplit_once('/')?.0)));
    let keys = beside.map_or(Err(error.clone()), |node| Keys::read(&node).map(Some));
    Parts { keys, ..Parts::new(super::UNKNOWN, Err(error.clone()), Err(error)) }
}

/// Follows a `problem` with the parameters that would fit a scan of that many `frames`.
pub fn advice(root: &Node, problem: &str, frames: Option<usize>) -> String {
    let (mut found, mut dead): (Vec<Found>, Vec<String>) = (Vec::new(), Vec::new());
    walk(root, |path, _, node| match node {
        Ok(node) => found.extend(
            node.shape().filter(|shape| !shape.is_empty()).map(|shape| (path.to_owned(), shape, node.identity())),
        ),
        Err(error) => dead.push(error.message.clone()),
    });
    found.sort_by_key(|(path, shape, _)| {
        (std::cmp::Reverse(shape.iter().fold(1usize, |size, &len| size.saturating_mul(len))), path.len())
    });
    let list = |key: &str, fits: &dyn Fn(&str, &[usize]) -> bool| {
        let mut listed: Vec<&Found> = Vec::new();
        for candidate in found.iter().filter(|(path, shape, _)| fits(&path.to_lowercase(), shape)) {
            if listed.len() < MOST_LISTED && listed.iter().all(|other| other.2 != candidate.2) {
                listed.push(candidate);
            }
        }
        let line = |(index, (path, shape, _)): (usize, &&Found)| {
            format!("\n  {}{}  # {shape:?}", if index == 0 { "" } else { "# " }, key.replace('*', path))
        };
        (listed.first().map(|(_, shape, _)| shape[0]), listed.iter().enumerate().map(line).collect::<String>())
    };
    let file = root.input.path.display();
    let (count, stacks) = list("data_path: *", &|_, shape| shape.len() == 3 && shape[1] * shape[2] > 1);
    let Some(count) = frames.or(count) else {
        let why = dead
            .first()
            .map_or(String::new(), |first| format!(". It has {} dead links, the first: {first}", dead.len()));
        return format!("{file} holds no scan: it has no dataset of three axes{why}");
    };
    let named =
        |path: &str, words: &[&str]| path.rsplit('/').take(2).any(|name| words.iter().any(|word| name.contains(word)));
    let (_, mut keys) = list("image_key_path: *", &|path, shape| shape == [count] && named(path, &["key"]));
    if keys.is_empty() {
        keys = "\n  image_key_path: null".into();
    }
    let is_angle = |path: &str, shape: &[usize]| {
        shape.len() == 1 && (count / 2..=count).contains(&shape[0]) && named(path, &["angle", "theta", "rot", "omega"])
    };
    let (_, mut angles) = list("rotation_angles: {data_path: *}", &is_angle);
    if angles.is_empty() {
        angles = format!(
            "\n  rotation_angles: {{user_defined: {{start_angle: 0, stop_angle: 180, angles_total: {count}}}}}"
        );
    }
    format!("{problem}. These parameters may fit:{stacks}{keys}{angles}")
}
