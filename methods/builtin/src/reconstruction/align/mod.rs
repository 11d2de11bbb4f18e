//! Removing jitter and drift, in three parts: finding the vertical moves, finding the horizontal ones, and making both.

mod file;
mod horizontal;
mod vertical;

use std::path::PathBuf;

use httomo_api::*;
use httomo_kernels::geometry::{shift, shift_bytes};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::convention;

/// Moves each projection by fractions of a pixel, until the views agree and the axis is on column `center`.
///
/// It takes attenuation in a parallel beam. The sample may be taller than the field, but should fit its width, and may
/// end up moved as a whole. It publishes the moves as `vertical` and `horizontal`. Given either of those, a `file` or
/// `motors`, it makes just these moves, on any data.
#[derive(Deserialize, JsonSchema)]
pub struct Align {
    /// The column that the axis is to end up on. Null means the middle of the preview.
    #[schemars(extend("x-unit" = "pixels"))]
    center: Option<f64>,
    /// How far to move each projection to higher columns. One value stands for all.
    #[schemars(extend("x-unit" = "pixels"))]
    horizontal: Option<Vec<f64>>,
    /// How far to move each projection to later rows. One value stands for all.
    #[schemars(extend("x-unit" = "pixels"))]
    vertical: Option<Vec<f64>>,
    /// A text file, relative to the working folder, with a line for each projection: its horizontal and its vertical move.
    file: Option<PathBuf>,
    /// Whether to undo the translations that the scan's file gives for each projection, about their means.
    #[schemars(extend("default" = false))]
    motors: bool,
    /// For `motors`: whether a growing `x_translation` takes the sample to higher columns. In NeXus it goes to lower ones.
    #[schemars(extend("default" = false))]
    reverse_x: bool,
    /// For `motors`: the width of a pixel at the sample. Null takes the scan's.
    #[schemars(extend("exclusiveMinimum" = 0, "x-unit" = "µm"))]
    pixel_size: Option<f64>,
}

/// The last part, which has no use for `center`.
#[derive(Deserialize, JsonSchema)]
struct Move {
    horizontal: Vec<f64>,
    vertical: Vec<f64>,
}

fn info() -> Info {
    Info::new("align", convention::MODULES).cites(
        "Guizar-Sicairos et al., Optics Express 19, 21345 (2011); Odstrčil et al., Optics Express 27, 36637 (2019)",
    )
}

fn parts(parameters: &Map<String, Value>) -> Vec<Declaration> {
    // A step that has a parameter of `motors` without it is refused as a whole.
    let is_given = |name: &str| parameters.get(name).is_some_and(|value| !value.is_null() && *value != false);
    if ["horizontal", "vertical", "file", "motors", "reverse_x", "pixel_size"].into_iter().any(is_given) {
        return Vec::new();
    }
    vec![Declaration::of::<vertical::Find>(), Declaration::of::<horizontal::Find>(), Declaration::of::<Move>()]
}

/// A side output of moves, to a thousandth of a pixel.
fn published(name: &str, moves: &[f64]) -> SideOutputs {
    [(name.into(), moves.iter().map(|distance| (distance * 1e3).round() / 1e3 + 0.0).collect())].into()
}

/// The root mean square of some moves.
fn spread(moves: &[f64]) -> f64 {
    (moves.iter().map(|distance| distance * distance).sum::<f64>() / moves.len() as f64).sqrt()
}

impl Align {
    fn moves(&self, scan: &Scan) -> Result<Move> {
        let are_listed = self.horizontal.is_some() || self.vertical.is_some();
        if [are_listed, self.file.is_some(), self.motors].into_iter().filter(|&is_given| is_given).count() > 1 {
            let name = if self.motors { "motors" } else { "file" };
            return Err(Error::parameter(name, "give only one of `file`, `motors`, and `horizontal` with `vertical`"));
        }
        if !self.motors && (self.reverse_x || self.pixel_size.is_some()) {
            let name = if self.reverse_x { "reverse_x" } else { "pixel_size" };
            return Err(Error::parameter(name, "it needs `motors: true`"));
        }
        let or_none = |moves: &Option<Vec<f64>>| moves.clone().unwrap_or_else(|| vec![0.0]);
        match &self.file {
            None if self.motors => self.against_motors(scan),
            None => Ok(Move { horizontal: or_none(&self.horizontal), vertical: or_none(&self.vertical) }),
            Some(path) => {
                file::read(path).map_err(|problem| Error::parameter("file", format!("{}: {problem}", path.display())))
            }
        }
    }

    fn against_motors(&self, scan: &Scan) -> Result<Move> {
        let places = convention::translations(scan).map_err(|problem| Error::parameter("motors", problem))?;
        let width = convention::pixel_size(self.pixel_size, scan)? * 1e-6;
        let pixels = [width * convention::pixel_aspect(scan), if self.reverse_x { -width } else { width }];
        let [vertical, horizontal] = [0, 1].map(|axis| {
            let mean = places.iter().map(|place| place[axis]).sum::<f64>() / places.len() as f64;
            Vec::from_iter(places.iter().map(|place| (place[axis] - mean) / pixels[axis]))
        });
        let stays_in_view = |moves: &[f64], side: usize| moves.iter().all(|distance| distance.abs() < side as f64);
        if !stays_in_view(&vertical, scan.shape[1]) || !stays_in_view(&horizontal, scan.shape[2]) {
            let problem = "they take the sample out of the field; check their units and the pixel size";
            return Err(Error::parameter("motors", problem));
        }
        Ok(Move { horizontal, vertical })
    }
}

impl Method for Align {
    fn info() -> Info {
        info()
            .angles(Use::Optional)
            .yields_name()
            .parts(parts)
            .examples(&[r#"{"horizontal": [1.3], "vertical": [-0.6]}"#, "{}"])
            .turning_examples(&[r#"{"motors": true}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (moves, views) = (self.moves(input)?, input.shape[0]);
        if self.file.is_some() && moves.vertical.len() != views {
            let problem = format!("it has {} lines of moves, but there are {views} projections", moves.vertical.len());
            return Err(Error::parameter("file", problem));
        }
        let mut description = moves.describe(input)?;
        description.output.translations.take_if(|_| self.motors);
        Ok(match self.center {
            Some(_) => description.notice("`center` has no effect when the moves are given"),
            None => description,
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        self.moves(context.scan)?.prepare(context)
    }
}

impl Method for Move {
    fn info() -> Info {
        info()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [views, _, columns] = input.shape;
        for (name, moves) in [("horizontal", &self.horizontal), ("vertical", &self.vertical)] {
            if ![1, views].contains(&moves.len()) {
                return Err(Error::parameter(
                    name,
                    format!("it has {} values, but there are {views} projections", moves.len()),
                ));
            }
        }
        let memory = Memory::fixed(views * size_of::<[f64; 2]>()) + Memory::per_thread(shift_bytes(columns));
        Ok(Description::map(input).same_units(input).cut(Pattern::Projection, memory))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let [views, rows, columns] = scan.shape;
        let of_view = |view: usize| [&self.vertical, &self.horizontal].map(|moves| moves[view % moves.len()]);
        let moves: Vec<[f64; 2]> = (0..views).map(of_view).collect();
        Ok(Role::map(move |input, output| {
            let frames =
                output.values()?.par_chunks_mut(rows * columns).zip(input.values()?.par_chunks(rows * columns));
            frames
                .zip(&moves[input.place.slices.clone()])
                .for_each(|((moved, frame), &moves)| shift(frame, columns, moves, moved));
            Ok(())
        }))
    }
}
