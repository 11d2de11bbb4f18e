//! Scans are written here in each form, and must load as the same values or be refused by name.

mod blank;
mod codecs;
mod damage;
mod geometry;
mod images;
mod layouts;
mod lists;
mod options;
mod storage;
mod tiffs;

use std::path::{Path, PathBuf};

use hdf5::types::VarLenUnicode;
use hdf5::{DatasetBuilder, File, Group, H5Type, Location};
use httomo_api::{BlockMut, Element, Fields, Pattern, Result, Scan, with_element};
use ndarray::{Array3, Axis, s};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::standard::StandardTomo;
use super::{Loader, Opened, Request, Source};

/// Flats before and amid the projections, and darks at both ends.
const KEYS: [i32; 16] = [2, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 2];
const SHAPE: [usize; 3] = [KEYS.len(), 9, 300];
const DATA: &str = "entry/instrument/detector/data";

fn of_key(key: i32) -> Vec<usize> {
    (0..KEYS.len()).filter(|&frame| KEYS[frame] == key).collect()
}

fn frames() -> Array3<u16> {
    let brightness = |frame: usize| 9000 * [1, 2, 0][KEYS[frame] as usize];
    Array3::from_shape_fn(SHAPE, |(frame, row, column)| (brightness(frame) + 401 * frame + 37 * row + column) as u16)
}

fn picked(indices: &[usize]) -> Array3<u16> {
    frames().select(Axis(0), indices)
}

fn degrees() -> Vec<f64> {
    (0..KEYS.len()).map(|frame| 12.0 * frame as f64).collect()
}

fn list<T: H5Type>(group: &Group, path: &str, values: &[T]) -> hdf5::Dataset {
    group.unlink(path).ok();
    group.new_dataset_builder().with_data(values).create(path).unwrap()
}

fn text(value: &str) -> VarLenUnicode {
    value.parse().unwrap()
}

fn label(object: &Location, name: &str, value: &str) {
    object.new_attr::<VarLenUnicode>().create(name).unwrap().write_scalar(&text(value)).unwrap();
}

fn put(group: &Group, path: &str, values: &Array3<u16>) -> hdf5::Dataset {
    group.new_dataset_builder().with_data(&values.as_standard_layout()).create(path).unwrap()
}

/// A scan in a folder of its own.
struct Case {
    folder: TempDir,
    path: PathBuf,
}

impl Case {
    /// `write` fills a new HDF5 file, and is told its folder.
    fn new(write: impl FnOnce(&File, &Path)) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("scan.nxs");
        write(&File::create(&path).unwrap(), folder.path());
        Self { folder, path }
    }

    /// An NXtomo file, to which `write` adds the frames.
    fn nxtomo(write: impl FnOnce(&File, &Path)) -> Self {
        Self::new(|file, folder| {
            list(file, "entry/definition", &[text("NXtomo")]);
            list(file, "entry/instrument/detector/image_key", &KEYS);
            label(&list(file, "entry/sample/rotation_angle", &degrees()), "units", "Degrees ");
            write(file, folder);
        })
    }

    /// An NXtomo file with its frames stored as `T`.
    fn stored<T: H5Type>(storage: impl FnOnce(DatasetBuilder) -> DatasetBuilder) -> Self {
        Self::nxtomo(|file, _| {
            let dataset = storage(file.new_dataset_builder()).empty::<T>().shape(SHAPE).create(DATA).unwrap();
            dataset.write(&frames()).unwrap();
        })
    }

    /// The plainest NXtomo file, and then an edit.
    fn edited(edit: impl FnOnce(&File)) -> Self {
        Self::nxtomo(|file, _| {
            put(file, DATA, &frames());
            edit(file);
        })
    }

    fn open(&self, parameters: Value) -> Result<Opened> {
        let request = Request {
            input: Some(&self.path),
            arrays: None,
            decoded: None,
            pipeline_folder: self.folder.path(),
            margin: [0; 2],
        };
        serde_json::from_value::<StandardTomo>(parameters).unwrap().open(&request)
    }

    fn load(&self, parameters: Value) -> Loaded {
        self.open(parameters).and_then(Loaded::of).unwrap()
    }

    #[track_caller]
    fn is_whole(&self) -> Loaded {
        let loaded = self.load(json!({}));
        loaded.has(&of_key(0));
        loaded.has_fields(&of_key(2), &of_key(1));
        loaded
    }

    #[track_caller]
    fn is_refused(&self, parameters: Value, words: &[&str]) {
        let message = self.open(parameters).and_then(Loaded::of).err().expect("it was loaded").to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

/// All of a source, read as the engine reads it.
fn pass(source: &dyn Source, scan: &Scan, pattern: Pattern, length: usize, halo: usize) -> Result<Array3<f32>> {
    let (all, mut values) = (scan.place(pattern), Array3::zeros(scan.shape));
    let block = |start: usize| all.at(start..all.slices.end.min(start + length)).with_halo(halo);
    for start in all.slices.clone().step_by(length) {
        let place = block(start);
        let mut memory = vec![u32::MAX; place.bytes()];
        let memory = bytemuck::cast_slice_mut(&mut memory);
        match start + length {
            next if next < all.slices.end => {
                source.read_before(BlockMut::new(place.clone(), memory)?, block(next).slices)?
            }
            _ => source.read(BlockMut::new(place.clone(), memory)?)?,
        }
        let mut part = values.slice_axis_mut(Axis(pattern.axis()), place.slices.clone().into());
        with_element!(scan.dtype, T => part.assign(&BlockMut::new(place, memory)?.view::<T>()?.mapv(T::to_f32)));
    }
    Ok(values)
}

struct Loaded {
    scan: Scan,
    values: Array3<f32>,
    fields: Fields,
    notes: String,
}

impl Loaded {
    /// Also checks that the pattern and the blocks make no difference.
    fn of(Opened { scan, source, fields, notes, .. }: Opened) -> Result<Self> {
        let values = pass(source.as_ref(), &scan, Pattern::Projection, 1000, 0)?;
        for (pattern, length, halo) in
            [(Pattern::Projection, 2, 1), (Pattern::Sinogram, 4, 2), (Pattern::Sinogram, 1, 0)]
        {
            assert!(
                pass(source.as_ref(), &scan, pattern, length, halo)? == values,
                "{pattern} blocks of {length} differ"
            );
        }
        let (fields, more) = fields.read()?;
        Ok(Self { scan, values, fields, notes: format!("{notes:?} {more:?}") })
    }

    #[track_caller]
    fn has(&self, indices: &[usize]) {
        assert!(self.values == picked(indices).mapv(f32::from), "the projections differ");
        assert_eq!(self.scan.angles.len(), indices.len());
        for (angle, &frame) in self.scan.angles.iter().zip(indices) {
            assert!((angle.to_degrees() - degrees()[frame]).abs() < 1e-9, "{angle} for frame {frame}");
        }
    }

    #[track_caller]
    fn has_fields(&self, darks: &[usize], flats: &[usize]) {
        let ([row, column], [_, rows, columns]) = (self.scan.origin, self.scan.shape);
        for (field, indices) in [(&self.fields.dark, darks), (&self.fields.flat, flats)] {
            let mean = picked(indices).mapv(f64::from).mean_axis(Axis(0)).unwrap().mapv(|mean| mean as f32);
            assert!(*field == mean.slice(s![row..row + rows, column..column + columns]), "a field differs");
        }
    }

    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.notes.contains(words), "{}", self.notes);
    }
}
