//! Where each part lies in the whole, from the seams between them.

use std::array::from_fn;

use ndarray::Array3;
use serde::{Deserialize, Serialize};

use super::seam::{self, SURE, Seam};
use super::{Kind, Part};
use crate::base::error::{Error, Problem, Result};
use crate::cluster::Cluster;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Placement {
    /// Where the part starts in the whole.
    pub start: [f64; 3],
    /// Its values are multiplied by the gain, and the offset is added.
    pub gain: f64,
    pub offset: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    pub shape: [usize; 3],
    /// One for each part.
    pub placements: Vec<Placement>,
    /// The top or left part, whose pixels are those of the whole.
    pub first: usize,
    /// In the order in which they lie, each from its earlier part to its later one.
    pub seams: Vec<Seam>,
}

impl Layout {
    /// The most that [`Self::find`] takes.
    pub fn bytes(parts: &[Part], threads: usize) -> usize {
        seam::bytes(parts) + parts.iter().map(|part| part.means_bytes(threads)).max().unwrap_or(0)
    }

    /// The ranks take turns at reading the parts, and rank 0 matches them. `pool` does the work. All ranks call this.
    pub fn find(parts: &[Part], cluster: &dyn Cluster, pool: &rayon::ThreadPool) -> Result<Self> {
        let (bin, ranks) = (seam::coarse_bin(parts), cluster.size());
        let mut views = Vec::new();
        for round in parts.chunks(ranks) {
            let own = round.get(cluster.rank()).map(|part| pool.install(|| seam::coarse_view(part, parts, bin)));
            let own = cluster.agree(own.transpose().map_err(Error::from))?;
            let shapes = cluster.share(&own.as_ref().map(Array3::dim))?.into_iter().flatten();
            let pieces = own.iter().map(|view| view.iter().flat_map(|value| value.to_ne_bytes()).collect());
            for (shape, bytes) in shapes.zip(cluster.gather(pieces.collect())?) {
                views.extend(Array3::from_shape_vec(shape, bytemuck::pod_collect_to_vec(&bytes)).ok());
            }
        }
        cluster.on_root(|| pool.install(|| seams(parts, &views, bin)).and_then(|seams| Self::of(parts, seams)))
    }

    /// The `seams` connect any two parts in exactly one way.
    fn of(parts: &[Part], mut seams: Vec<Seam>) -> Result<Self> {
        let (kind, along) = (parts[0].kind, parts[0].kind.along());
        seams.iter_mut().filter(|seam| seam.shift[along] < 0.0).for_each(Seam::reverse);
        let mut known = vec![None; parts.len()];
        known[0] = Some(Placement { start: [0.0; 3], gain: 1.0, offset: 0.0 });
        for Seam { parts: [a, b], shift, levelling: [gain, offset], .. } in parts.iter().flat_map(|_| &seams) {
            if let (Some(from), None) = (known[*a], known[*b]) {
                let start = from_fn(|axis| from.start[axis] + shift[axis]);
                known[*b] = Some(Placement { start, gain: from.gain * gain, offset: from.gain * offset + from.offset });
            } else if let (None, Some(to)) = (known[*a], known[*b]) {
                let (start, gain) = (from_fn(|axis| to.start[axis] - shift[axis]), to.gain / gain);
                known[*a] = Some(Placement { start, gain, offset: to.offset - gain * offset });
            }
        }
        let mut placements: Vec<Placement> = known.into_iter().flatten().collect();
        let by_place = |a: &usize, b: &usize| placements[*a].start[along].total_cmp(&placements[*b].start[along]);
        seams.sort_by(|a, b| by_place(&a.parts[1], &b.parts[1]));
        let first = (0..parts.len()).min_by(by_place).unwrap_or(0);

        let (own, mean) = (placements[first], placements.iter().map(|it| it.offset).sum::<f64>() / parts.len() as f64);
        let mut shape = [0; 3];
        for (axis, len) in shape.iter_mut().enumerate() {
            // A row that some scan lacks could not be reconstructed.
            let [lower, higher] =
                if (kind, axis) == (Kind::Scans, 1) { [f64::max, f64::min] } else { [f64::min, f64::max] };
            let starts = || placements.iter().map(|it| (it.start[axis] - own.start[axis]).round());
            let ends = starts().zip(parts).map(|(start, part)| start + part.shape[axis] as f64);
            let (start, end) = (starts().reduce(lower).unwrap_or(0.0), ends.reduce(higher).unwrap_or(0.0));
            *len = (end - start) as usize;
            placements
                .iter_mut()
                .for_each(|it| it.start[axis] = ((it.start[axis] - own.start[axis] - start) * 100.0).round() / 100.0);
        }
        for it in &mut placements {
            (it.gain, it.offset) = match kind {
                Kind::Volumes => (it.gain / own.gain, (it.offset - own.offset) / own.gain),
                // No scan's beam is known to be the true one.
                Kind::Scans => ((mean - it.offset).exp(), 0.0),
            };
        }
        match shape.contains(&0) {
            true => Err(Error::new("the scans have no row in common")),
            false => Ok(Self { shape, placements, first, seams }),
        }
    }
}

impl Seam {
    fn reverse(&mut self) {
        let [gain, offset] = self.levelling;
        self.parts.reverse();
        self.curve = self.curve.iter().rev().map(|&[shift, evidence]| [-shift, evidence]).collect();
        (self.shift, self.expected) = (self.shift.map(|shift| 0.0 - shift), self.expected.map(|shift| -shift));
        self.levelling = [1.0 / gain, -offset / gain];
    }
}

/// Tries pairs of parts until all are joined, with the likeliest neighbours first.
fn seams(parts: &[Part], views: &[Array3<f32>], bin: [usize; 3]) -> Result<Vec<Seam>> {
    let mut order = Vec::from_iter(0..parts.len());
    order.sort_by(|&a, &b| parts[a].start().unwrap_or(0.0).total_cmp(&parts[b].start().unwrap_or(0.0)));
    let pairs = (1..parts.len()).flat_map(|apart| order.iter().zip(&order[apart..]).map(|(&a, &b)| [a, b]));
    let (mut groups, mut seams, mut failed) = (Vec::from_iter(0..parts.len()), Vec::new(), Vec::new());
    for pair in pairs {
        let [kept, merged] = pair.map(|part| groups[part]);
        let found = (kept != merged).then(|| Seam::coarse(parts, pair, pair.map(|part| views[part].view()), bin));
        let Some(mut seam) = found.flatten() else { continue };
        if seam.confidence >= SURE && seam.refine(parts, bin)? {
            seams.push(seam);
            groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
        } else {
            failed.push((seam.parts, seam.confidence));
        }
    }
    let size = |part: &usize| groups.iter().filter(|&&group| group == groups[*part]).count();
    let Some(lone) = (0..parts.len()).rev().min_by_key(size).filter(|part| size(part) < parts.len()) else {
        return Ok(seams);
    };
    let is_of_lone = |pair: &[usize; 2]| (groups[pair[0]] == groups[lone]) != (groups[pair[1]] == groups[lone]);
    let best =
        failed.iter().filter(|(pair, _)| is_of_lone(pair)).map(|(_, confidence)| *confidence).fold(0.0, f64::max);
    let lack = if best < SURE { format!("and needs {SURE}") } else { "but leaves too much unmatched".to_owned() };
    let names = (0..parts.len())
        .filter(|&part| groups[part] == groups[lone])
        .map(|part| parts[part].path.display().to_string());
    let problem = Problem::new(format!(
        "no overlap is found between {} and the other parts: the best match has a confidence of {best:.2}, {lack}",
        Vec::from_iter(names).join(" with ")
    ));
    let advice = match parts[0].kind {
        Kind::Volumes => "Volumes must lie one above the other, and share some slices that show detail.",
        Kind::Scans => {
            "Scans must lie side by side, and share some columns that show detail. Those that lie one above the other are reconstructed first."
        }
    };
    Err(problem.help(advice.to_owned()).into())
}
