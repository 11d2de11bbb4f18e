//! A cone beam, in two parts: weighting and filtering each projection, and back-projecting slabs.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::Range;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::cone::BackProjector;
use httomo_kernels::buffer::Buffer;
use httomo_kernels::cone::{Columns, Cone, SLAB, VIEWS};
use httomo_kernels::gridding::{Geometry, LineFilter, RayWeights};
use httomo_kernels::simd::Level;
use httomo_kernels::stop::unless_stopping;
use httomo_kernels::workspaces::Workspaces;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::beam::{Source, early_part, intermediate, last_part, original, volume};
use super::coverage::{arcs, short_arc, weights};
use super::{Reconstruct, is_half_acquisition, radius};
use crate::convention::middle_row;
use crate::reconstruction::Fbp;

/// The projections that are filtered together.
const PROJECTIONS: usize = 4;
/// How much of the way to the source the volume may reach.
pub const NEAREST: f64 = 0.9;
/// For each view: its weights, and the making of them.
const VIEW_BYTES: usize = 64;

pub fn parts() -> Vec<Declaration> {
    vec![Declaration::of::<Filter>(), Declaration::of::<BackProject>()]
}

/// The filter of a scan's projections, and where the voxels are seen on its results.
fn design(step: &Reconstruct, scan: &Scan) -> Result<(Fbp, Cone)> {
    step.check_alone("beam", scan)?;
    let (frame, Source { distance, row: source_row }) = (step.frame(scan)?, step.source(scan)?);
    let geometry = frame.geometry();
    let reach = geometry.reach();
    if !(reach / NEAREST..1e12).contains(&distance) {
        let problem = format!(
            "it puts the source {distance:.3e} pixels from the axis, and the volume reaches {reach:.0}; check its units \
             and the pixel size"
        );
        return Err(Error::parameter("source_distance", problem));
    }
    // The outermost voxels are seen furthest out where a ray touches their circle.
    let kept = geometry.columns_within(reach / (1.0 - (reach / distance).powi(2)).sqrt() + 1.0);
    let cone = Cone {
        geometry: Geometry { columns: kept.len(), centre: frame.centre - kept.start as f64, ..geometry },
        distance,
        rows: scan.shape[1],
        source_row,
        source_slice: source_row - middle_row(scan) + (step.setup.height(scan) - 1) as f64 / 2.0,
    };
    Ok((step.fbp_keeping(&frame, kept).scaled(step.scale(scan)?.into()), cone))
}

/// How much each ray counts, so that every line in the plane of the source counts once.
struct Redundancy {
    /// Each view's angle, and the angle that it stands for over that of even steps through a half turn.
    views: Vec<[f64; 2]>,
    /// Each column's angle in the fan, and its share of its line in a full turn.
    columns: Vec<[f64; 2]>,
    arc: Option<Range<f64>>,
}

impl Redundancy {
    fn new(angles: &[f64], geometry: &Geometry, distance: f64) -> Self {
        let RayWeights { columns, .. } = weights(angles, geometry.columns, geometry.centre);
        let column = |(column, [shared, alone]): (usize, [f32; 2])| {
            [(column as f64 - geometry.centre).atan2(distance), f64::from(shared / 2.0 + alone)]
        };
        let views = angles.iter().zip(arcs(angles, TAU)).map(|(&angle, arc)| [angle, arc * angles.len() as f64 / PI]);
        Self {
            views: views.collect(),
            columns: columns.into_iter().enumerate().map(column).collect(),
            arc: short_arc(angles),
        }
    }

    fn at(&self, view: usize, column: usize) -> f64 {
        let ([angle, step], [fan, share]) = (self.views[view], self.columns[column]);
        let Some(Range { start, end }) = self.arc else { return step * share };
        // As in Parker (1982), the ends of the arc give way smoothly to the views that see the same lines.
        let fade = (end - start - PI).clamp(f64::EPSILON, FRAC_PI_2);
        let trust = |angle: f64| {
            let along = (angle - start).rem_euclid(TAU);
            ((along.min(end - start - along) / fade).clamp(0.0, 1.0) * FRAC_PI_2).sin().powi(2)
        };
        step * trust(angle) / (trust(angle) + trust(angle + PI - 2.0 * fan)).max(f64::MIN_POSITIVE)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    #[serde(flatten)]
    step: Reconstruct,
}

impl Method for Filter {
    fn info() -> Info {
        early_part()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let ((fbp, cone), [views, rows, columns]) = (design(&self.step, input)?, input.shape);
        let [tables, per_thread] = LineFilter::bytes(Level::new(), [rows, columns], &fbp.filtering);
        let frame = rows * columns * size_of::<f32>();
        let fixed = tables + frame + (views + columns) * VIEW_BYTES;
        let memory = Memory { fixed, per_thread, per_slice: frame + columns * size_of::<f32>() };
        let description = intermediate(input, [views, rows, cone.geometry.columns])
            .cut(Pattern::Projection, memory)
            .batch(PROJECTIONS);
        let Some(arc) = short_arc(&input.angles) else { return Ok(description) };
        let has = (arc.end - arc.start).to_degrees();
        if is_half_acquisition(input, fbp.geometry.centre) {
            let problem = format!("an offset detector needs a full turn, but the angles cover {has:.1}°");
            return Err(Error::parameter("center", problem));
        }
        let needs = 180.0 + 2.0 * radius(columns, fbp.geometry.centre).atan2(cone.distance).to_degrees();
        Ok(match has < needs {
            true => description.notice(format!(
                "the angles cover {has:.1}°, but this fan needs {needs:.1}°, so expect shading away from the axis"
            )),
            false => description,
        })
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let ((fbp, cone), [views, rows, columns]) = (design(&self.step, scan)?, scan.shape);
        let filter = LineFilter::new(Level::new(), [rows, columns], &fbp.filtering, &fbp.gains(views), None);
        let redundancy = Redundancy::new(&scan.angles, &fbp.geometry, cone.distance);
        let cosine = |pixel: usize| {
            let offset =
                ((pixel % columns) as f64 - fbp.geometry.centre).hypot((pixel / columns) as f64 - cone.source_row);
            (cone.distance / cone.distance.hypot(offset)) as f32
        };
        let (cosines, scratch) = ((0..rows * columns).map(cosine).collect::<Vec<_>>(), Workspaces::default());
        Ok(Role::map(move |input, output| {
            let results = output.values()?.chunks_mut(PROJECTIONS * rows * cone.geometry.columns);
            let batches = input.values::<f32>()?.chunks(PROJECTIONS * cosines.len()).zip(results);
            scratch.with(Buffer::default, |scratch| {
                for (first, (frames, filtered)) in input.place.slices.clone().step_by(PROJECTIONS).zip(batches) {
                    let weighted = scratch.at_least(frames.len());
                    let pairs = weighted.par_chunks_mut(cosines.len()).zip(frames.par_chunks(cosines.len()));
                    pairs.enumerate().for_each(|(index, (weighted, frame))| {
                        let shares: Vec<f32> =
                            (0..columns).map(|column| redundancy.at(first + index, column) as f32).collect();
                        let lines =
                            weighted.chunks_mut(columns).zip(frame.chunks(columns)).zip(cosines.chunks(columns));
                        for ((weighted, values), cosines) in lines {
                            let factors = cosines.iter().zip(&shares).map(|(cosine, share)| cosine * share);
                            weighted
                                .iter_mut()
                                .zip(values)
                                .zip(factors)
                                .for_each(|((to, value), factor)| *to = value * factor);
                        }
                    });
                    filter.apply(weighted, filtered);
                }
            });
            Ok(())
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
struct BackProject {
    #[serde(flatten)]
    step: Reconstruct,
}

impl Method for BackProject {
    fn info() -> Info {
        last_part()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (step, scan) = (&self.step, original(input));
        let ((_, cone), height) = (design(step, scan)?, step.setup.height(scan));
        // The views are held as they are read, and again by columns.
        let memory = Memory::fixed(2 * cone.bytes(cone.most_rows(height)));
        let needs = Needs::new(Pattern::Sinogram, (0..height).map(|slice| cone.rows_for(slice..slice + 1)));
        let mut description = volume(scan, cone.geometry.shape[0], height).needs(needs, memory).batch(SLAB / 4);
        description.output.physics.pixel_size = step.loaded_pixel(scan)?;
        Ok(step.finished(description.on_device(|_| BackProjector::form(&cone, scan.shape[0], height)), scan))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let scan = original(scan);
        let ((_, cone), angles, level) = (design(&self.step, scan)?, scan.angles.clone(), Level::new());
        let (area, scratch) = (cone.geometry.shape.iter().product::<usize>(), Workspaces::default());
        let most_rows = cone.most_rows(self.step.setup.height(scan));
        Ok(Role::assemble(move |input, output| {
            let (slices, voxels) = (output.place.slices.clone(), output.values::<f32>()?);
            voxels.par_chunks_mut(area).for_each(|slice| slice.fill(0.0));
            let make = || (vec![0.0f32; VIEWS * most_rows * cone.geometry.columns], Columns::new(&cone, most_rows));
            scratch.with(make, |(views, columns)| {
                for (first, slab) in slices.step_by(SLAB).zip(voxels.chunks_mut(SLAB * area)) {
                    let slices = first..first + slab.len() / area;
                    let rows = cone.rows_for(slices.clone());
                    for (view, angles) in unless_stopping((0..).step_by(VIEWS).zip(angles.chunks(VIEWS))) {
                        let views = &mut views[..rows.len() * angles.len() * cone.geometry.columns];
                        input.read(rows.clone(), view..view + angles.len(), bytemuck::cast_slice_mut(views))?;
                        cone.add(level, (views, angles), columns, (slices.clone(), slab));
                    }
                }
                Ok(())
            })
        }))
    }

    fn prepare_device(&self, Context { scan, .. }: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let scan = original(scan);
        let ((_, cone), height) = (design(&self.step, scan)?, self.step.setup.height(scan));
        Ok(Role::DeviceAssemble(Box::new(BackProjector::new(target.device, cone, &scan.angles, height)?)))
    }
}
