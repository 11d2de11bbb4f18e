use httomo_api::DataType;
use rand::prelude::*;

use super::*;
use crate::cluster::{Alone, threads};

/// A block in which every value is its own index in the whole dataset.
fn numbered(place: &Place) -> Vec<u32> {
    let ([lines, columns], [_, rows, _]) = (place.slice_shape(), place.whole);
    let line = |slice, line| {
        let [angle, row, _] = place.pattern.arrange([slice, line, 0]);
        (0..columns).map(move |column| ((angle * rows + row) * columns + column) as u32)
    };
    place.slices.clone().flat_map(|slice| (0..lines).flat_map(move |index| line(slice, index))).collect()
}

#[test]
fn every_rank_reads_back_its_chunk_and_halo_for_any_split() {
    let scratch = tempfile::tempdir().unwrap();
    for seed in 0..300 {
        let mut random = SmallRng::seed_from_u64(seed);
        let whole = [random.random_range(1..14), random.random_range(1..14), random.random_range(1..40)];
        let [written, read] = [0; 2].map(|_| {
            let pattern = *Pattern::ALL.choose(&mut random).unwrap();
            Place { whole, dtype: DataType::U32, pattern, slices: 0..whole[pattern.axis()] }
        });
        let halo = random.random_bool(0.8).then(|| random.random_range(0..5));
        let plan = StorePlan {
            place: read,
            halo,
            needs: None,
            location: *[Location::Ram, Location::Disk].choose(&mut random).unwrap(),
        };
        let (ranks, length) = (random.random_range(1..7), random.random_range(1..6));
        threads::launch(ranks, |cluster| {
            let mut writer = StoreWriter::new(&plan, plan.medium(cluster, scratch.path()).unwrap(), cluster);
            for round in 0..written.slices.end.div_ceil(ranks).div_ceil(length) {
                let slices_of = |rank| {
                    let own = chunk(written.slices.end, rank, ranks);
                    (own.start + round * length).min(own.end)..(own.start + (round + 1) * length).min(own.end)
                };
                let place = written.at(slices_of(cluster.rank()));
                writer
                    .exchange(&Block::new(place.clone(), bytemuck::cast_slice(&numbered(&place))).unwrap(), slices_of)
                    .unwrap();
            }
            let store = writer.finish(Vec::new());
            // What is held everywhere can be read in the other pattern too.
            let (dataset, own) = match halo {
                Some(_) => (&plan.place, chunk(plan.place.slices.end, cluster.rank(), ranks)),
                None => (&written, written.slices.clone()),
            };
            for start in own.clone().step_by(2) {
                let place = dataset.at(start..own.end.min(start + 2)).with_halo(halo.unwrap_or(1));
                let mut values = vec![u32::MAX; place.bytes() / 4];
                store.read(BlockMut::new(place.clone(), bytemuck::cast_slice_mut(&mut values)).unwrap()).unwrap();
                assert_eq!(values, numbered(&place), "seed {seed}");
            }
        });
    }
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn slices_that_were_never_written_are_an_error() {
    let place = Place { whole: [2, 2, 2], dtype: DataType::U8, pattern: Pattern::Projection, slices: 0..2 };
    let plan = StorePlan { place: place.clone(), halo: Some(0), needs: None, location: Location::Ram };
    let store = StoreWriter::new(&plan, plan.medium(&Alone, Path::new("")).unwrap(), &Alone).finish(Vec::new());
    assert!(store.read(BlockMut::new(place, &mut [0; 8]).unwrap()).is_err());
}
