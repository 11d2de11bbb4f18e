//! Parameters for a scan that does not load by itself.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::StandardTomo;
use crate::scan::hdf::{Files, OpeningScan};
use crate::scan::layout::{Candidates, Kind};
use crate::scan::{Notes, Request};

/// The likeliest values of the loader's parameters that `auto` cannot find. Missing angles are taken for a half turn.
pub fn guess_parameters(path: &Path) -> Map<String, Value> {
    let _opening = OpeningScan::begin();
    let survey = |guesses: &Map<String, Value>| {
        let loader: StandardTomo = serde_json::from_value(guesses.clone().into()).ok()?;
        loader.survey(&Request::of_file(path), &mut Notes::default()).ok()
    };
    let found = Files::default().root(path).map(|root| Candidates::find(&root, None)).unwrap_or_default();
    let first = |listed: &[(String, Vec<usize>)]| listed.first().map(|(path, _)| path.clone());
    let mut guesses = Map::new();
    if let (None, Some(frames)) = (survey(&guesses), first(&found.frames)) {
        guesses.insert("data_path".into(), frames.into());
        guesses.insert("image_key_path".into(), first(&found.keys).into());
    }
    if let Some(survey) = survey(&guesses).filter(|survey| survey.angles.is_err()) {
        let total = survey.keys.frames(Kind::Projection).len();
        let even = json!({"user_defined": {"start_angle": 0, "stop_angle": 180, "angles_total": total}});
        guesses.insert("rotation_angles".into(), first(&found.angles).map_or(even, |path| json!({"data_path": path})));
    }
    guesses
}
