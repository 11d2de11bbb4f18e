//! A simulated scan as an NXtomo file.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5::dataset::{AllocTime, FillTime};
use hdf5::types::VarLenUnicode;
use httomo_api::{BlockMut, DataType, Error, Pattern, Place, Result};

use super::Simulation;
use super::detector::Detector;
use crate::base::h5::{self, nexus_group, reason, set_text, write_text};
use crate::scan::layout::Kind;
use crate::scan::projections::Projections;
use crate::scan::stack::Crop;
use crate::scan::stack::Stack;
use crate::scan::{Source, Views};

const BATCH_BYTES: usize = 16 << 20;
/// It also marks the file as simulated.
const SAMPLE_NAME: &str = "simulated seed head";

impl Simulation {
    /// Writes the scan that the loader gives, telling `progress` the frames done and their total.
    pub fn write_nxtomo(&self, path: &Path, progress: impl FnMut(usize, usize)) -> Result<()> {
        self.check()?;
        // What an interrupted simulation has left is used again.
        let partial = |number: usize| path.with_added_extension(format!("{number}.partial"));
        let is_free = |partial: &PathBuf| partial.symlink_metadata().is_err() || Self::has_written(partial);
        let partial = (1..).map(partial).find(is_free).unwrap_or_default();
        let written = self.write(&partial, progress).and_then(|()| Ok(fs::rename(&partial, path)?));
        written.map_err(|cause| {
            let _ = fs::remove_file(&partial);
            let cause = cause.downcast_ref().map_or_else(|| cause.to_string(), reason);
            Error::new(format!("cannot write {}: {cause}", path.display()))
        })
    }

    /// Whether a file is one that [`write_nxtomo`](Self::write_nxtomo) has written.
    pub fn has_written(path: &Path) -> bool {
        let name = || h5::options().open(path)?.dataset("entry/sample/name")?.read_scalar::<VarLenUnicode>();
        path.is_file() && name().is_ok_and(|name| name.as_str() == SAMPLE_NAME)
    }

    /// HDF5 lays the file out and plain writes fill it, so that a full disk is an ordinary error.
    fn write(&self, path: &Path, mut progress: impl FnMut(usize, usize)) -> Result<(), Box<dyn std::error::Error>> {
        let detector = Arc::new(Detector::new(self));
        let whole = detector.form().shape;
        let start = self.write_structure(path, whole)?;
        let file = fs::OpenOptions::new().write(true).open(path)?;
        let source =
            Projections::new(detector, (0..whole[0]).collect(), Crop { rows: 0..self.rows, columns: 0..self.columns });
        let all = Place { whole, dtype: DataType::U16, pattern: Pattern::Projection, slices: 0..whole[0] };
        let batch = (BATCH_BYTES / all.slice_bytes()).clamp(1, whole[0]);
        let mut memory = vec![0; batch * all.slice_bytes()];
        for first in all.slices.clone().step_by(batch) {
            let place = all.at(first..whole[0].min(first + batch));
            source.read(BlockMut::new(place.clone(), &mut memory)?)?;
            file.write_all_at(&memory[..place.bytes()], start + (first * all.slice_bytes()) as u64)?;
            progress(place.slices.end, whole[0]);
        }
        Ok(file.sync_all()?)
    }

    /// Everything but the frames, whose offset it returns.
    fn write_structure(&self, path: &Path, shape: [usize; 3]) -> hdf5::Result<u64> {
        let file = h5::options().create(path)?;
        let entry = nexus_group(&file, "entry", "NXentry")?;
        let data = nexus_group(&entry, "data", "NXdata")?;
        set_text(&data, "signal", "data")?;
        let frames = data.new_dataset::<u16>().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
        let start = frames.shape(shape).create("data")?.offset().ok_or("the frames were given no space")?;

        let series = [(Kind::Dark, self.darks), (Kind::Flat, self.flats), (Kind::Projection, self.angles)];
        let keys = series.map(|(kind, count)| vec![kind.key(); count]).concat();
        let angles = (0..shape[0]).map(|frame| self.degrees(frame.saturating_sub(self.darks + self.flats))).collect();
        Views { keys, angles, units: Some("degree".to_owned()) }.write_nxtomo(&entry)?;
        write_text(&entry.group("sample")?, "name", SAMPLE_NAME)?;
        let metres = |group: &hdf5::Group, name: &str, values: &[f64]| {
            set_text(&*group.new_dataset_builder().with_data(values).create(name)?, "units", "m")
        };
        if let Some(size) = self.physics().pixel_size {
            metres(&entry, "sample/x_pixel_size", &[size])?;
        }
        if let Some(distance) = self.physics().source_distance {
            metres(&nexus_group(&entry.group("instrument")?, "source", "NXsource")?, "distance", &[-distance])?;
        }
        if let Some(translations) = self.translations() {
            metres(&entry, "sample/y_translation", &[vec![0.0; self.darks + self.flats], translations].concat())?;
        }
        drop((entry, data));
        h5::close(file).map(|()| start)
    }
}
