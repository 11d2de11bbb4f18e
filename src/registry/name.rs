//! The names by which a pipeline asks for a method.

use httomo_api::Info;

/// Whose method a bare name means, first choice first.
const PACKAGES: [&str; 5] = ["httomo_rs", "httomo", "httomolibgpu", "httomolib", "tomopy"];

/// A method under one of its module paths.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Name {
    pub method: &'static str,
    pub module: &'static str,
}

impl Name {
    pub fn all(info: &Info) -> impl Iterator<Item = Self> + use<> {
        let method = info.name;
        info.modules.iter().map(move |&module| Self { method, module })
    }

    pub fn package(self) -> &'static str {
        self.module.split('.').next().unwrap_or_default()
    }

    /// Lowest for the method that a bare name means.
    pub fn precedence(self) -> usize {
        PACKAGES.iter().position(|&package| package == self.package()).unwrap_or(PACKAGES.len())
    }
}
