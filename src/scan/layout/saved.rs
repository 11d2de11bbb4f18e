//! Volumes and other arrays that a pipeline or `rechunk` has saved, and Zarr in general.

use std::path::Path;
use std::sync::Arc;

use httomo_api::{Error, Result};
use serde_json::Value;

use super::{AngleList, Keys, Parts, volume};
use crate::scan::hdf::{self, Node};
use crate::scan::images::Format;
use crate::scan::legend::{Legend, Views, ZARR_ATTRIBUTE};
use crate::scan::stack::{Stack, Swapped};
use crate::scan::tiff;
use crate::scan::zarr::{ZarrArray, group_attributes};

/// The parts of an array that has no angles.
pub(super) fn array(layout: &str, stack: Result<Arc<dyn Stack>>, legend: Legend) -> Parts {
    let stack = stack.map(|stack| if legend.is_volume { Arc::new(Swapped::new(stack)) as _ } else { stack });
    let angles = AngleList { name: layout.to_owned(), values: Vec::new(), units: None };
    Parts { processed: true, legend: Some(legend), ..Parts::new(layout, stack, Ok(angles)) }
}

/// None unless the file is one of ours.
pub(super) fn legend(root: &Node) -> Option<Result<Legend>> {
    root.label("program").filter(|program| program == env!("CARGO_PKG_NAME"))?;
    let legend = root.label("legend").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    Some(Legend::read(root.figure("format_version"), legend, &root.input.path.display().to_string()))
}

/// What `rechunk` makes of an array that is neither a scan nor a volume.
pub(super) fn rechunked(root: &Node) -> Option<Parts> {
    let legend = legend(root)?.unwrap_or_default();
    Some(array("rechunked array", hdf::stack(&root.get("entry/data/data")?), legend))
}

/// None unless the path is a TIFF file that `save_volume` has written.
pub(super) fn ome_tiff(path: &Path) -> Option<Result<Parts>> {
    let legend = Legend::in_document(&tiff::document(Some(path).filter(|path| path.is_file())?)?, path);
    Some(legend.map(|legend| array("OME-TIFF", Format::Tiff.open(path), legend)))
}

/// An array, or a group with OME-Zarr's metadata or with `data_path` within it.
pub fn recognise_zarr(folder: &Path, data_path: Option<&str>) -> Result<Parts> {
    if let Some(path) = data_path {
        let stack = Arc::new(ZarrArray::open(&folder.join(path.trim_start_matches('/')))?);
        return Ok(array("Zarr", Ok(stack), Legend::default()));
    }
    let own = |attributes: &serde_json::Map<String, Value>| {
        Some(Legend::in_document(attributes.get(ZARR_ATTRIBUTE)?, folder))
    };
    if let Some(attributes) = group_attributes(folder) {
        let legend = own(&attributes).transpose()?;
        let attributes = Value::Object(attributes);
        let image = &attributes.get("ome").unwrap_or(&attributes)["multiscales"][0];
        let path = image["datasets"][0]["path"].as_str().ok_or_else(|| {
            Error::new(format!("{} is a Zarr group but no OME-Zarr image; name an array within it", folder.display()))
        })?;
        let stack = Arc::new(ZarrArray::open(&folder.join(path))?);
        return Ok(match legend {
            Some(legend) => array("OME-Zarr", Ok(stack), legend),
            None => volume::of_ome(stack, image),
        });
    }
    let stack = Arc::new(ZarrArray::open(folder)?);
    let legend = own(stack.attributes()).transpose()?.unwrap_or_default();
    let views = stack.attributes().get("views").and_then(|views| serde_json::from_value(views.clone()).ok());
    let (processed, mut parts) = (legend.is_processed, array("Zarr", Ok(stack), legend));
    if let Some(Views { keys, angles, units }) = views {
        let name = format!("the attribute `views` of {}", folder.display());
        parts.keys = Keys::of(name.clone(), keys.into_iter().map(f64::from)).map(Some);
        (parts.angles, parts.processed) = (Ok(AngleList { name, values: angles, units }), processed);
    }
    Ok(parts)
}
