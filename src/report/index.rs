//! `index.html`: the runs of a batch on one page.

use std::fmt::{self, Display, Formatter};
use std::fs;
use std::path::{Path, PathBuf};

use super::chart::Chart;
use super::html::{Escaped, end, figure, list, start, write_page};
use super::picture_step::RESULT;
use super::preview::{Picture, Preview};
use super::{Found, REPORT_FILE, Report};
use crate::base::error::{FileResult, Result};
use crate::base::paths::{remove, write_atomically};
use crate::output::RECORD_FOLDER;

const INDEX_FILE: &str = "index.html";
/// The page holds its pictures, so a longer series shows evenly spaced ones.
const MOST_PICTURES: usize = 200;

pub struct IndexEntry {
    /// The name of its run folder.
    pub folder: String,
    /// Why it has no result.
    pub problem: Option<String>,
}

fn slice_path(run_folder: &Path) -> PathBuf {
    run_folder.join(RECORD_FOLDER).join("slice-1.json")
}

impl Report<'_> {
    /// Leaves the middle slice of the result in the run folder, for the index of a batch.
    pub fn keep_slice(&self, run_folder: &Path) -> Result<()> {
        let path = slice_path(run_folder);
        match Preview::of(self.findings, RESULT).and_then(|preview| preview.slices.into_iter().next()) {
            Some((_, picture)) => {
                serde_json::to_vec(&picture).map_err(Into::into).and_then(|json| write_atomically(&path, &json))
            }
            None => remove(&path),
        }
        .cannot("write", &path)
    }
}

/// Writes the page into `parent`, which holds the run folders. It `is_live` if more runs may follow.
pub fn write_index(parent: &Path, entries: &[IndexEntry], is_live: bool) -> Result<()> {
    fs::create_dir_all(Path::new(".").join(parent)).cannot("make the folder", parent)?;
    let found = |entry: &IndexEntry| Found::in_folder(&parent.join(&entry.folder)).filter(|_| entry.problem.is_none());
    let summary = |found: Found| (found.centre(), found.warnings);
    let runs = entries.iter().map(|entry| Run { entry, summary: found(entry).map(summary) }).collect();
    write_page(&parent.join(INDEX_FILE), Index { parent, runs, is_live })
}

struct Run<'a> {
    entry: &'a IndexEntry,
    /// The centre and the warnings, if it has finished.
    summary: Option<(Option<f64>, Vec<String>)>,
}

struct Index<'a> {
    parent: &'a Path,
    runs: Vec<Run<'a>>,
    is_live: bool,
}

impl Display for Index<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        start(f, "A series of scans", self.is_live)?;
        let (finished, all) = (self.finished().count(), self.runs.len());
        let (now, more) = (jiff::Zoned::now().strftime("%Y-%m-%d at %H:%M:%S"), " More are taken as they arrive.");
        let more = if self.is_live { more } else { "" };
        writeln!(f, r#"<p class="aside">{finished} of {all} were finished on {now}.{more}</p>"#)?;
        self.slices(f)?;
        self.table(f)?;
        end(f)
    }
}

impl Index<'_> {
    fn finished(&self) -> impl Iterator<Item = &Run<'_>> {
        self.runs.iter().filter(|run| run.summary.is_some())
    }

    fn slices(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let picture = |run: &Run<'_>| -> Option<Picture> {
            serde_json::from_slice(&fs::read(slice_path(&self.parent.join(&run.entry.folder))).ok()?).ok()
        };
        let finished: Vec<_> = self.finished().collect();
        let step = finished.len().div_ceil(MOST_PICTURES).max(1);
        // The latest is always among them. They are read twice, so that they need not all be in memory.
        let chosen = finished.iter().rev().step_by(step).rev();
        let shown: Vec<_> = chosen.filter_map(|run| Some((run, picture(run)?.greys))).collect();
        let all_greys = shown.iter().map(|(_, greys)| *greys);
        let Some(window) = all_greys.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]) else { return Ok(()) };
        let (last, some) = (shown.len() - 1, if step > 1 { format!(" of one scan in {step}") } else { String::new() });
        let first = if self.is_live { last } else { 0 };
        writeln!(f, r#"<h2>The middle slices{some}, on one grey scale</h2><section id="sweep" class="viewer">"#)?;
        writeln!(f, r#"<input id="value" type="range" max="{last}" value="{first}" aria-label="The scan">"#)?;
        for (run, _) in shown {
            writeln!(f, r#"<div class="value"><p>{}</p>"#, run.link())?;
            picture(run).map_or(Ok(()), |picture| figure(f, &picture, window, &run.entry.folder))?;
            writeln!(f, "</div>")?;
        }
        writeln!(f, "</section>")
    }

    fn table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            r#"<h2>The runs</h2><table class="runs"><tr><th class="text">Report<th>Centre<th class="text">Warnings"#
        )?;
        for run in &self.runs {
            let centre = run.centre().map_or(String::new(), |centre| format!("{centre:.2}"));
            write!(f, r#"<tr><td>{}<td>{centre}<td class="text">"#, run.link())?;
            list(f, "warnings", run.entry.problem.iter().chain(run.summary.iter().flat_map(|(_, warnings)| warnings)))?;
        }
        writeln!(f, "</table>")?;
        let points: Vec<_> =
            self.runs.iter().zip(1..).filter_map(|(run, at)| Some([f64::from(at), run.centre()?])).collect();
        match points.windows(2).any(|pair| pair[0][1] != pair[1][1]) {
            true => writeln!(f, "<figure>{}</figure>", Chart { axes: ["scan", "centre"], points: &points, marks: &[] }),
            false => Ok(()),
        }
    }
}

impl Run<'_> {
    fn centre(&self) -> Option<f64> {
        self.summary.as_ref()?.0
    }

    /// The names of a batch's folders hold nothing that an address gives a meaning to.
    fn link(&self) -> String {
        let name = Escaped(&self.entry.folder);
        if self.summary.is_some() {
            format!(r#"<a href="./{name}/{REPORT_FILE}">{name}</a>"#)
        } else {
            name.to_string()
        }
    }
}
