//! The report of `stitch`.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use super::chart::Chart;
use super::html::{Escaped, end, figure, list, short, start};
use super::picture_step::RESULT;
use super::preview::Preview;
use crate::pipeline::Findings;
use crate::stitch::{Kind, Layout, Part, Placement, Seam};

pub struct SeamsPage<'a> {
    pub output: &'a Path,
    pub parts: &'a [Part],
    pub layout: &'a Layout,
    pub warnings: &'a [String],
    pub findings: &'a Findings,
}

impl Display for SeamsPage<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        start(f, format_args!("The seams of {}", self.output.display()), false)?;
        list(f, "warnings", self.warnings)?;
        self.slices(f)?;
        self.placements(f)?;
        let along = self.kind().along();
        for seam in &self.layout.seams {
            let chart = Chart {
                axes: [self.kind().axes()[along], "evidence"],
                points: &seam.curve,
                marks: &[seam.shift[along]],
            };
            writeln!(f, "<h2>The seam {}</h2><p>{}.</p>", self.extent(seam), Escaped(self.summary(seam)))?;
            writeln!(
                f,
                "<figure>{chart}<figcaption>The dashed line marks the shift that was chosen.</figcaption></figure>"
            )?;
        }
        end(f)
    }
}

impl SeamsPage<'_> {
    fn kind(&self) -> Kind {
        self.parts[0].kind
    }

    /// One sentence, without its full stop.
    pub fn summary(&self, seam: &Seam) -> String {
        let ([first, second], axes) = (seam.parts.map(|part| self.parts[part].path.display()), self.kind().axes());
        let moved = (0..3).filter(|&axis| (self.kind(), axis) != (Kind::Scans, 0));
        let shift = Vec::from_iter(moved.map(|axis| format!("{} {:.2}", axes[axis], seam.shift[axis]))).join(", ");
        let filed = seam.expected.map_or(String::new(), |shift| format!("; the files say {shift:.2}"));
        format!("{second} starts at {shift} of {first}, with a confidence of {:.2}{filed}", seam.confidence)
    }

    /// Where it lies in the whole.
    fn extent(&self, Seam { parts: [first, second], .. }: &Seam) -> String {
        let along = self.kind().along();
        let [earlier, later] = [first, second].map(|&part| self.layout.placements[part].start[along]);
        let (name, end) = (self.kind().axes()[along], earlier + self.parts[*first].shape[along] as f64 - 1.0);
        format!("from {name} {later:.0} to {end:.0}")
    }

    /// The middle planes that cross the seams.
    fn slices(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(preview) = Preview::of(self.findings, RESULT) else { return Ok(()) };
        let names = match self.kind() {
            Kind::Volumes => [None, Some("Vertical, at y ="), Some("Vertical, at x =")],
            Kind::Scans => [Some("The sinogram of row"), Some("View"), None],
        };
        let seams = Vec::from_iter(self.layout.seams.iter().map(|seam| self.extent(seam))).join(", and ");
        writeln!(f, r#"<h2>Across the seams</h2><p>They lie {seams}.</p><section class="viewer"><div class="row">"#)?;
        for ((index, picture), name) in preview.slices.iter().zip(names) {
            name.map_or(Ok(()), |name| figure(f, picture, preview.greys, format_args!("{name} {index}")))?;
        }
        writeln!(f, "</div></section>")
    }

    fn placements(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [first, second, third] = self.kind().axes();
        writeln!(
            f,
            r#"<h2>Where each part starts</h2><table><tr><th><th>{first}<th>{second}<th>{third}<th>Gain<th>Offset"#
        )?;
        for (part, Placement { start: [a, b, c], gain, offset }) in self.parts.iter().zip(&self.layout.placements) {
            let (name, offset) = (Escaped(part.path.display()), short(*offset, 3));
            writeln!(f, "<tr><td>{name}<td>{a:.2}<td>{b:.2}<td>{c:.2}<td>{gain:.4}<td>{offset}")?;
        }
        writeln!(f, "</table>")
    }
}
