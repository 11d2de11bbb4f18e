//! `stitch`: finds how some volumes or scans overlap, and writes them as one.

use std::path::PathBuf;

use serde_json::json;

use super::export::Export;
use super::{Limits, Runner};
use crate::base::error::{Error, Result, guarded};
use crate::cluster::Share;
use crate::execute::thread_pool;
use crate::output::{Chunking, Provenance, Volume, VolumeFormat};
use crate::pipeline::Step;
use crate::report::{self, SeamsPage, check_page_is_free, write_page};
use crate::scan::{Legend, Number, Views};
use crate::stitch::{Joined, Kind, Layout, Part};

#[derive(Debug, Clone)]
pub struct StitchRequest {
    /// At least two.
    pub inputs: Vec<PathBuf>,
    /// It must not exist. Its ending decides the format.
    pub output: PathBuf,
    pub compress: bool,
    pub limits: Limits,
}

impl Runner<'_> {
    /// Writes the joined array, and a report beside it. Gives the lines that sum up what was done.
    pub fn stitch(&self, request: &StitchRequest) -> Result<Vec<String>> {
        let (cluster, share) = (self.cluster, Share::of(self.cluster)?);
        let (mut resources, page_path) =
            (request.limits.resources(&share, cluster.size()), request.output.with_added_extension("html"));
        let (export, parts) =
            cluster.agree(thread_pool(1).and_then(|pool| pool.install(|| guarded(|| request.open()))))?;
        cluster.on_root(|| check_page_is_free(&page_path))?;
        let mut warnings: Vec<String> = parts.iter().flat_map(Part::warnings).collect();
        if request.compress && export.format == VolumeFormat::Tiff {
            warnings.push("--compress has no effect on a TIFF; HDF5 and Zarr can be compressed".to_owned());
        }
        warnings.iter().filter(|_| cluster.is_root()).for_each(|warning| self.events.warn(warning));

        resources.held += parts.iter().map(Part::held_bytes).sum::<usize>();
        let (threads, needs) =
            (request.limits.own_threads(&share), |threads| resources.held + Layout::bytes(&parts, threads));
        let fitting = (1..=threads).rfind(|&threads| needs(threads) <= resources.budget);
        let fitting = fitting.ok_or_else(|| resources.too_small(needs(1), "finding the overlaps").into());
        let layout = Layout::find(&parts, cluster, &cluster.agree(fitting.and_then(thread_pool))?)?;

        let doubts =
            layout.seams.iter().filter_map(|seam| seam.doubt(seam.parts.map(|part| parts[part].path.display())));
        for warning in doubts.filter(|_| cluster.is_root()) {
            self.events.warn(&warning);
            warnings.push(warning);
        }
        let joined = Joined::new(&parts, &layout);
        resources.held += report::held_bytes(&joined.scan);
        let steps = vec![
            Step::writing("stitch".to_owned(), request.volume(&export, &joined, parts[0].kind)),
            report::result_pictures(),
        ];
        let plan = cluster.agree(Export::plan(steps, &joined.scan, &joined, resources))?;
        let findings = export.write(self, (&plan, &joined), &provenance(&parts, &layout), threads)?;
        let page = SeamsPage {
            output: &request.output,
            parts: &parts,
            layout: &layout,
            warnings: &warnings,
            findings: &findings,
        };
        cluster.on_root(|| write_page(&page_path, &page))?;
        let written =
            format!("Wrote {}: {:?}. The report is {}", request.output.display(), layout.shape, page_path.display());
        Ok(layout.seams.iter().map(|seam| page.summary(seam)).chain([written]).collect())
    }
}

impl StitchRequest {
    fn open(&self) -> Result<(Export<'_>, Vec<Part>)> {
        let formats = [VolumeFormat::Hdf5, VolumeFormat::Zarr, VolumeFormat::Tiff];
        let export = Export::to(&self.output, &formats, self.inputs.iter().map(PathBuf::as_path))?;
        let mut parts: Vec<Part> = Vec::new();
        for path in &self.inputs {
            let mut part = Part::open(path).map_err(|error| Error::from(error).during(path.display()))?;
            parts.first().map(|first| part.conform_to(first)).transpose()?;
            parts.push(part);
        }
        match parts.first().filter(|_| parts.len() > 1).map(|part| (part.kind, export.format)) {
            None => Err(Error::new("there must be at least two parts to join")),
            Some((Kind::Scans, VolumeFormat::Tiff)) => {
                Err(Error::new("a TIFF cannot hold the angles of a scan; write .nxs or .zarr"))
            }
            Some(_) => Ok((export, parts)),
        }
    }

    fn volume(&self, export: &Export<'_>, Joined { scan, .. }: &Joined<'_>, kind: Kind) -> Volume {
        let (is_tiff, legend) = (export.format == VolumeFormat::Tiff, Legend::of(scan));
        let angles = scan.angles.iter().map(|angle| angle.to_degrees()).collect();
        let views = Views { keys: vec![0; scan.shape[0]], angles, units: Some("degrees".to_owned()) };
        Volume {
            name: export.name(),
            format: export.format,
            chunking: if is_tiff || kind == Kind::Scans { Chunking::Projections } else { Chunking::Cubes },
            compress: self.compress && !is_tiff,
            shape: kind.pattern().arrange(scan.shape),
            number: Number::F32,
            legend: if kind == Kind::Volumes { legend.into_volume() } else { legend },
            views: (kind == Kind::Scans).then_some(views),
        }
    }
}

fn provenance(parts: &[Part], layout: &Layout) -> Provenance {
    let entry = |(part, placement): (&Part, _)| json!({"input": Provenance::of_input(Some(&part.path)).input, "placement": placement});
    let entries: Vec<_> = parts.iter().zip(&layout.placements).map(entry).collect();
    let pipeline = vec![json!({"method": "stitch", "parameters": {"parts": entries}})];
    Provenance { pipeline, ..Provenance::of_input(Some(&parts[layout.first].path)) }
}
