//! A block's way through the maps and measures of a section.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use httomo_api::{Block, BlockMut, Element, Error as MethodError, Role, with_element};
use rayon::prelude::*;

use super::pool::{Lease, Pool};
use super::screen::screen;
use super::section::SectionRun;
use super::write::Parcel;
use crate::base::error::Result;
use crate::plan::{Producer, Station};
use crate::record::{Partials, Tally};

const CONVERSION_PIECE: usize = 1 << 16;

/// What blocks leave behind, by stage.
#[derive(Default)]
pub struct Harvest {
    pub tallies: BTreeMap<usize, Tally>,
    pub partials: Partials,
}

impl Harvest {
    pub fn add(&mut self, other: Self) {
        other.tallies.into_iter().for_each(|(stage, tally)| self.count(stage, tally));
        other.partials.into_iter().for_each(|(stage, more)| self.partials.entry(stage).or_default().extend(more));
    }

    pub fn count(&mut self, stage: usize, tally: Tally) {
        let sum = self.tallies.entry(stage).or_default();
        *sum = *sum + tally;
    }
}

pub fn compute<'a, 'b>(
    run: &SectionRun<'a>,
    blocks: impl Iterator<Item = (&'b Range<usize>, Lease<'a>)>,
    pools: &'a [Pool],
    to_write: &Sender<Parcel<'a>>,
) -> Result<()> {
    for (owned, loaded) in blocks {
        let (mut current, mut harvest) = (Arc::new(loaded), Harvest::default());
        for station in &run.section.layout.stations {
            if station.producer != Producer::Input {
                let mut next = pools[station.pool].lend(station.place.at(owned.clone()).with_halo(station.halo));
                produce(run, station, current.block()?, &mut next, owned, &mut harvest)?;
                current = Arc::new(next);
            }
            // The receiver outlives the blocks unless it is ending the run.
            if station.is_written() {
                to_write.send(Parcel::Block { station, lease: current.clone(), owned: owned.clone() }).ok();
            }
            for &stage in &station.measures {
                harvest.partials.entry(stage).or_default().extend(measure(
                    run,
                    stage,
                    &current.block()?.part(owned.clone())?,
                )?);
            }
        }
        to_write.send(Parcel::Done { slices: owned.clone(), harvest }).ok();
    }
    Ok(())
}

fn produce(
    run: &SectionRun<'_>,
    station: &Station,
    input: Block<'_>,
    output: &mut Lease<'_>,
    owned: &Range<usize>,
    harvest: &mut Harvest,
) -> Result<()> {
    let Producer::Map(stage) = station.producer else { return Ok(to_float(&input, output.block_mut()?)?) };
    let tally = run.as_stage(stage, &station.place.at(owned.clone()), || {
        let Some(Role::Map(map)) = run.roles.get(&stage) else { return Err(wrong_role()) };
        map.apply(input, output.block_mut()?)?;
        screen(output.block_mut()?, owned, &run.plan.stages[stage].description)
    })?;
    harvest.count(stage, tally);
    Ok(())
}

fn to_float(input: &Block<'_>, output: BlockMut<'_>) -> httomo_api::Result<()> {
    with_element!(input.place.dtype, T => {
        let pieces = output.values::<f32>()?.par_chunks_mut(CONVERSION_PIECE).zip(input.values::<T>()?.par_chunks(CONVERSION_PIECE));
        pieces.for_each(|(floats, values)| floats.iter_mut().zip(values).for_each(|(float, value)| *float = value.to_f32()));
    });
    Ok(())
}

fn measure(run: &SectionRun<'_>, stage: usize, block: &Block<'_>) -> Result<Vec<(usize, Vec<u8>)>> {
    let region = run.plan.stages[stage].region();
    run.as_stage(stage, &block.place, || {
        let Some(Role::Measure(measure)) = run.roles.get(&stage) else { return Err(wrong_role()) };
        let slices = block
            .place
            .slices
            .clone()
            .into_par_iter()
            .filter(|&slice| region.is_none_or(|region| region.meets(block.place.pattern, slice)));
        slices.map(|slice| Ok((slice, measure.partial(block.part(slice..slice + 1)?)?))).collect()
    })
}

pub fn wrong_role() -> MethodError {
    MethodError::new("its role is not the one that it described")
}
