//! What methods and loaders say goes to the log.

use std::path::Path;

use httomo_api::{Error, Importance, Report, Result};
use ndarray::ArrayView2;

use crate::output::{ImageFormat, is_plain_name, write_image};

pub fn log(importance: Importance, line: &str) {
    match importance {
        Importance::Debug => tracing::debug!("{line}"),
        Importance::Info => tracing::info!("{line}"),
        Importance::Warning => tracing::warn!("{line}"),
    }
}

pub struct Log<'a> {
    pub method: &'a str,
    pub folder: Option<&'a Path>,
}

impl Report for Log<'_> {
    fn say(&self, importance: Importance, line: &str) {
        match importance {
            Importance::Warning => log(importance, &format!("{}: {line}", self.method)),
            _ => log(importance, line),
        }
    }

    fn picture(&self, name: &str, image: ArrayView2<'_, f32>) -> Result<()> {
        let folder = self
            .folder
            .filter(|_| is_plain_name(name))
            .ok_or_else(|| Error::new(format!("there is no place for a picture called `{name}`")))?;
        write_image(&folder.join(format!("{name}.tif")), image, ImageFormat::Tif)
    }
}
