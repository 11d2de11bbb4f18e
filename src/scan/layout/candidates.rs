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

/// The datasets that may be the parts of a scan, the likeliest first, each with its shape.
#[derive(Default)]
pub struct Candidates {
    pub frames: Vec<(String, Vec<usize>)>,
    pub keys: Vec<(String, Vec<usize>)>,
    pub angles: Vec<(String, Vec<usize>)>,
    /// The frames that the lists were chosen for.
    count: Option<usize>,
    dead_links: Vec<String>,
}

impl Candidates {
    /// For a scan of that many `frames`, or else as many as the largest stack has.
    pub fn find(root: &Node, frames: Option<usize>) -> Self {
        let (mut found, mut dead_links): (Vec<Found>, Vec<String>) = (Vec::new(), Vec::new());
        walk(root, |path, _, node| match node {
            Ok(node) => found.extend(
                node.shape().filter(|shape| !shape.is_empty()).map(|shape| (path.to_owned(), shape, node.identity())),
            ),
            Err(error) => dead_links.push(error.message.clone()),
        });
        found.sort_by_key(|(path, shape, _)| {
            (std::cmp::Reverse(shape.iter().fold(1usize, |size, &len| size.saturating_mul(len))), path.len())
        });
        let list = |fits: &dyn Fn(&str, &[usize]) -> bool| {
            let mut listed: Vec<&Found> = Vec::new();
            for candidate in found.iter().filter(|(path, shape, _)| fits(&path.to_lowercase(), shape)) {
                if listed.len() < MOST_LISTED && listed.iter().all(|other| other.2 != candidate.2) {
                    listed.push(candidate);
                }
            }
            listed.into_iter().map(|(path, shape, _)| (path.clone(), shape.clone())).collect::<Vec<_>>()
        };
        let stacks = list(&|_, shape| shape.len() == 3 && shape[1] * shape[2] > 1);
        let Some(count) = frames.or(stacks.first().map(|(_, shape)| shape[0])) else {
            return Self { dead_links, ..Self::default() };
        };
        let named = |path: &str, words: &[&str]| {
            path.rsplit('/').take(2).any(|name| words.iter().any(|word| name.contains(word)))
        };
        let keys = list(&|path, shape| shape == [count] && named(path, &["key"]));
        let angles = list(&|path, shape| {
            shape.len() == 1
                && (count / 2..=count).contains(&shape[0])
                && named(path, &["angle", "theta", "rot", "omega"])
        });
        Self { frames: stacks, keys, angles, count: Some(count), dead_links }
    }
}

/// Follows a `problem` with the parameters that would fit a scan of that many `frames`.
pub fn advice(root: &Node, problem: &str, frames: Option<usize>) -> String {
    let Candidates { frames, keys, angles, count, dead_links } = Candidates::find(root, frames);
    let Some(count) = count else {
        let why = |first| format!(". It has {} dead links, the first: {first}", dead_links.len());
        let (file, why) = (root.input.path.display(), dead_links.first().map(why).unwrap_or_default());
        return format!("{file} holds no scan: it has no dataset of three axes{why}");
    };
    let lines = |key: &str, listed: &[(String, Vec<usize>)], otherwise: &str| {
        let line = |(index, (path, shape)): (usize, &(String, Vec<usize>))| {
            format!("\n  {}{}  # {shape:?}", if index == 0 { "" } else { "# " }, key.replace('*', path))
        };
        if listed.is_empty() { otherwise.to_owned() } else { listed.iter().enumerate().map(line).collect() }
    };
    let even =
        format!("\n  rotation_angles: {{user_defined: {{start_angle: 0, stop_angle: 180, angles_total: {count}}}}}");
    format!(
        "{problem}. These parameters may fit:{}{}{}",
        lines("data_path: *", &frames, ""),
        lines("image_key_path: *", &keys, "\n  image_key_path: null"),
        lines("rotation_angles: {data_path: *}", &angles, &even)
    )
}
