//! TOMCAT's log. Its TIFF files number darks, flats, projections and more flats straight through.

use std::fs;
use std::path::{Path, PathBuf};

use httomo_api::{Error, Physics};
use httomo_builtin::text;

use super::{AngleList, Keys, Kind, Parts, physics};
use crate::base::size::MIB;

/// A longer file is some other program's log.
const LONGEST_LOG: u64 = MIB as u64;
/// The starts of the lines that are read. Any other line counts as a comment.
const HEADINGS: [&str; 4] = ["Number of ", "Rot Y m", "Actual pixel size", "Beam energy"];

/// What a log says of its scan.
pub struct Log {
    darks: usize,
    flats: usize,
    projections: usize,
    has_inner_flats: bool,
    /// The first and the last, in degrees.
    angles: Option<(f64, f64)>,
    physics: Physics,
}

/// Completes the parts from the first of the files that is such a log. If none is, one that looks
/// like it and does not decode is an error.
pub fn follow(paths: impl Iterator<Item = PathBuf>, parts: &mut Parts) {
    let is_short = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LONGEST_LOG);
    for path in paths.filter(is_short) {
        let bytes = fs::read(&path).unwrap_or_default();
        match Log::parse(&bytes) {
            Ok(Some(log)) => return log.complete(&path, parts),
            Err(problem) if names_projections(&bytes) => {
                parts.keys = Err(Error::new(format!(
                    "cannot read {}: {problem}. If it does not describe this scan, set image_key_path: null",
                    path.display()
                )));
            }
            _ => {}
        }
    }
}

/// Whether a file that does not decode has the line that marks such a log. UTF-16 has a zero beside each letter.
fn names_projections(bytes: &[u8]) -> bool {
    let letters: String = bytes.iter().filter(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect();
    letters.contains("Number of projections")
}

impl Log {
    /// None if it does not count the frames.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, String> {
        let is_unread = |log: &str, offset| {
            !HEADINGS.iter().any(|heading| text::line_before(log, offset).trim_start().starts_with(heading))
        };
        Ok(Self::of_text(&text::decode(bytes, is_unread)?))
    }

    fn of_text(log: &str) -> Option<Self> {
        let value = |key: &str| {
            log.lines().find_map(|line| line.trim().strip_prefix(key)?.split_once(':')?.1.trim().parse::<f64>().ok())
        };
        let count = |what: &str| value(&format!("Number of {what}")).map(|count| (count as usize).min(1 << 24));
        let microns = value("Actual pixel size [um]").or_else(|| value("Actual pixel size [µm]"));
        let mut physics = Physics::default();
        physics.pixel_size = physics::usable(microns.map(|microns| microns * 1e-6));
        physics.energy = physics::usable(value("Beam energy  [keV]").or_else(|| value("Beam energy [keV]")));
        Some(Self {
            darks: count("darks")?,
            flats: count("flats")?,
            projections: count("projections")?,
            has_inner_flats: count("inter-flats").is_some_and(|count| count > 0),
            angles: value("Rot Y min position").zip(value("Rot Y max position")),
            physics,
        })
    }

    fn complete(self, path: &Path, parts: &mut Parts) {
        let Ok(frames) = &parts.frames else { return };
        let Self { darks, flats, projections, .. } = self;
        let later_flats = if frames.form().shape[0] == darks + flats + projections { 0 } else { flats };
        let runs =
            [(Kind::Dark, darks), (Kind::Flat, flats), (Kind::Projection, projections), (Kind::Flat, later_flats)];
        let name = path.display().to_string();
        if let Some((first, last)) = self.angles {
            parts.angles = Ok(AngleList::even(&name, first, last, projections));
        }
        parts.keys = if self.has_inner_flats {
            Err(Error::new(format!("{name} has flats amid the projections, which cannot be told apart")))
        } else {
            Ok(Some(Keys { name, kinds: runs.into_iter().flat_map(|(kind, count)| vec![kind; count]).collect() }))
        };
        parts.physics = self.physics;
    }
}
