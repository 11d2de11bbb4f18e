//! Which faults are repaired, and doing so.

use std::sync::Arc;

use httomo_api::Quantity;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Filling, Health};
use crate::base::diagnosis::Values;
use crate::scan::Opened;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Repair {
    Darks,
    Flats,
    Views,
    Pixels,
    Borders,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum RepairChoice {
    All(bool),
    Only(Vec<Repair>),
}

impl Repair {
    const ALL: [Self; 5] = [Self::Darks, Self::Flats, Self::Views, Self::Pixels, Self::Borders];
}

impl RepairChoice {
    pub(super) fn resolve(choice: Option<&Self>, by_default: bool) -> Vec<Repair> {
        match choice.unwrap_or(&Self::All(by_default)) {
            Self::All(true) => Repair::ALL.into(),
            Self::All(false) => Vec::new(),
            Self::Only(repairs) => repairs.clone(),
        }
    }
}

/// Without those at some ascending places.
fn without<T: Copy>(all: &[T], places: &[usize]) -> Vec<T> {
    all.iter().enumerate().filter(|(place, _)| places.binary_search(place).is_err()).map(|(_, &it)| it).collect()
}

impl Health {
    pub(super) fn repair(self, opened: &mut Opened, repairs: &[Repair]) {
        let Self { references, pixels: mut map, appearance, blocked_views, .. } = self;
        let (scan, fields) = (&mut opened.scan, &mut opened.fields);
        scan.quantity = match appearance.values {
            Values::Counts => Some(Quantity::Counts),
            Values::Transmission => Some(Quantity::Transmission),
            Values::Attenuation | Values::BrightSample => Some(Quantity::Attenuation),
            Values::Negative => None,
        };
        if repairs.contains(&Repair::Darks) {
            fields.dark.frames.retain(|frame| references.darks.contains(frame));
        }
        if repairs.contains(&Repair::Flats) {
            let odd = [references.odd_flats, references.flats_with_sample].concat();
            fields.flat.frames.retain(|frame| !odd.contains(frame));
            fields.series.leave_out_flats(&odd);
        }
        if repairs.contains(&Repair::Views) && !blocked_views.is_empty() {
            opened.frames = without(&opened.frames, &blocked_views);
            fields.series.projections = without(&fields.series.projections, &blocked_views);
            scan.angles = without(&scan.angles, &blocked_views).into();
            scan.translations = scan.translations.as_ref().map(|all| without(all, &blocked_views).into());
            scan.shape[0] = opened.frames.len();
        }
        if !repairs.contains(&Repair::Pixels) {
            (map.bad, map.dead_rows) = (Vec::new(), Vec::new());
        }
        if !repairs.contains(&Repair::Borders) {
            map.forget_borders();
        }
        let has_borders = fields.crop.rows.clone().any(|row| map.lit_columns(row).len() < fields.crop.columns.len());
        if has_borders || !map.bad.is_empty() || !map.dead_rows.is_empty() {
            let filling = Filling { map, blank: if appearance.values == Values::Transmission { 1.0 } else { 0.0 } };
            opened.held_bytes += filling.bytes();
            fields.filling = Some(Arc::new(filling));
        }
        opened.renew_source();
    }
}
