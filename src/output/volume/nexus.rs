//! The NeXus structure around an array: NXtomoproc for a volume, and NXtomo for a stack of frames.

use hdf5::dataset::{AllocTime, FillTime};
use hdf5::{Dataset, Group};

use super::{AXES, Volume, deflate};
use crate::base::h5::{nexus_group, set_number, set_text, set_texts, write_text};
use crate::output::Provenance;
use crate::scan::Number;

pub const DATA: &str = "entry/data/data";

/// Writes everything but the values.
pub fn lay_out(volume: &Volume, provenance: &Provenance, file: &hdf5::File) -> hdf5::Result<()> {
    provenance.write_attributes(&volume.legend, file)?;
    set_text(file, "default", "entry")?;
    let entry = nexus_group(file, "entry", "NXentry")?;
    set_text(&entry, "default", "data")?;
    write_text(&entry, "title", &volume.name)?;
    let data = nexus_group(&entry, "data", "NXdata")?;
    set_text(&data, "signal", "data")?;
    let values = create_values(volume, &data)?;
    if let Some(units) = &volume.legend.value_units {
        set_text(&values, "units", units)?;
    }
    if let Some([slope, offset]) = volume.legend.scale {
        set_text(&values, "transform", "data * scaling + offset")?;
        set_number(&values, "scaling", slope)?;
        set_number(&values, "offset", offset)?;
    }
    match &volume.views {
        _ if volume.legend.is_volume => write_axes(volume, &data).and_then(|()| write_process(provenance, &entry)),
        Some(views) => views.write_nxtomo(&entry),
        None => Ok(()),
    }
}

fn create_values(volume: &Volume, data: &Group) -> hdf5::Result<Dataset> {
    let values = match volume.number {
        Number::U8 => data.new_dataset::<u8>(),
        Number::I8 => data.new_dataset::<i8>(),
        Number::U16 => data.new_dataset::<u16>(),
        Number::I16 => data.new_dataset::<i16>(),
        Number::U32 => data.new_dataset::<u32>(),
        Number::I32 => data.new_dataset::<i32>(),
        Number::U64 => data.new_dataset::<u64>(),
        Number::I64 => data.new_dataset::<i64>(),
        Number::F16 => data.new_dataset::<half::f16>(),
        Number::F32 => data.new_dataset::<f32>(),
        Number::F64 => data.new_dataset::<f64>(),
    };
    let values = values.shape(volume.shape).chunk(volume.chunk_shape());
    match volume.compress {
        true => values.shuffle().deflate(deflate::LEVEL),
        false => values.alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never),
    }
    .create("data")
}

fn write_axes(volume: &Volume, data: &Group) -> hdf5::Result<()> {
    let placing = volume.legend.placing();
    let units = if placing.is_physical { "um" } else { "pixel" };
    set_texts(data, "axes", &AXES)?;
    for (axis, name) in AXES.into_iter().enumerate() {
        let middles: Vec<f64> =
            (0..volume.shape[axis]).map(|index| placing.origin[axis] + index as f64 * placing.step[axis]).collect();
        let coordinates = data.new_dataset_builder().with_data(&middles).create(name)?;
        set_text(&coordinates, "units", units)?;
        set_number(data, &format!("{name}_indices"), axis as i32)?;
    }
    let values = data.dataset("data")?;
    values.new_attr_builder().with_data(&placing.step).create("voxel_size")?;
    set_text(&values, "voxel_units", units)?;
    if placing.is_physical {
        // What Fiji and ilastik look for.
        values.new_attr_builder().with_data(&placing.step).create("element_size_um")?;
    }
    volume.legend.first_row.map_or(Ok(()), |row| set_number(&values, "first_row", row))
}

/// What NXtomoproc demands. Its lists of sources and probes have no entry for one that is unknown.
fn write_process(provenance: &Provenance, entry: &Group) -> hdf5::Result<()> {
    write_text(entry, "definition", "NXtomoproc")?;
    let source = nexus_group(&nexus_group(entry, "instrument", "NXinstrument")?, "source", "NXsource")?;
    write_text(&source, "name", "unknown")?;
    write_text(&source, "type", "Synchrotron X-ray Source")?;
    write_text(&source, "probe", "x-ray")?;
    write_text(&nexus_group(entry, "sample", "NXsample")?, "name", "unknown")?;
    let process = nexus_group(entry, "reconstruction", "NXprocess")?;
    write_text(&process, "program", Provenance::PROGRAM)?;
    write_text(&process, "version", Provenance::VERSION)?;
    write_text(&process, "date", &jiff::Zoned::now().strftime("%FT%T%:z").to_string())?;
    let parameters = nexus_group(&process, "parameters", "NXparameters")?;
    write_text(&parameters, "raw_file", provenance.input.as_deref().unwrap_or_default())
}
