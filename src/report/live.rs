//! `report.html` while a scan is being written.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use httomo_builtin::{sketch, sketch_centre};

use super::html::{Escaped, end, figure, start};
use super::preview::{CLIPPED_PERCENT, Picture};
use crate::output::percentile_range;
use crate::scan::Sinogram;

pub struct LivePage<'a> {
    pub scan: &'a Path,
    /// What the run is waiting for, or why it has ended, as a sentence without its full stop.
    pub state: &'a str,
    pub is_waiting: bool,
    pub sinogram: Option<&'a Sinogram>,
    /// The column of the axis, if the pipeline gives it.
    pub centre: Option<f64>,
}

impl Display for LivePage<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        start(f, format_args!("Following {}", self.scan.display()), self.is_waiting)?;
        let now = jiff::Zoned::now().strftime("%H:%M:%S");
        writeln!(f, r#"<p>{}.</p><p class="aside">This page was written at {now}.</p>"#, Escaped(self.state))?;
        self.sinogram.map_or(Ok(()), |sinogram| self.slice(f, sinogram))?;
        end(f)
    }
}

impl LivePage<'_> {
    fn slice(&self, f: &mut Formatter<'_>, Sinogram { values, bin, angles, has_flats }: &Sinogram) -> fmt::Result {
        let (bin, middle) = (*bin as f64, (values.ncols() - 1) as f64 / 2.0);
        let given = self.centre.map(|centre| ((centre + 0.5) / bin - 0.5, "as the pipeline gives it"));
        let found = || Some((sketch_centre(values.view(), angles)?, "as found in this row"));
        let (centre, origin) = given.or_else(found).unwrap_or((middle, "the middle, until opposite views show it"));
        let degrees = angles.first().zip(angles.last()).map_or(0.0, |(first, last)| (last - first).abs().to_degrees());
        writeln!(f, r#"<h2>The middle row, from {degrees:.0}° so far</h2><section class="viewer"><div class="row">"#)?;
        let slice = sketch(values.view(), angles, centre).ok();
        for (image, name) in [(slice.as_ref(), "The slice"), (Some(values), "The sinogram")] {
            let Some(image) = image else { continue };
            let greys = percentile_range(image.view(), CLIPPED_PERCENT);
            if let Ok(picture) = Picture::new(image.view(), greys, image.dim().into()) {
                figure(f, &picture, greys, name)?;
            }
        }
        let (column, flats) = ((centre + 0.5) * bin - 0.5, if *has_flats { "" } else { " There are no flats yet." });
        writeln!(f, r#"</div></section><p class="aside">The axis is on column {column:.1}: {origin}.{flats}"#)?;
        writeln!(
            f,
            "This is a plain reconstruction, without the pipeline's steps. It has streaks until a half turn is in.</p>"
        )
    }
}
