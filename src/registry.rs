//! Every method and loader, and the only place that knows any by name.

use httomo_api::{Declaration, Info};

use crate::error::{near_miss, suggest};
use crate::output::{SaveToImages, SaveVolume};
use crate::scan::{self, LoaderDeclaration};

/// Whose method a bare name means, first choice first.
const PACKAGES: [&str; 5] = ["httomo_rs", "httomo", "httomolibgpu", "httomolib", "tomopy"];

pub struct Registry {
    pub methods: Vec<Declaration>,
    pub loaders: Vec<LoaderDeclaration>,
}

/// Why a name was not found.
pub struct Miss {
    pub message: String,
    pub help: Option<String>,
    /// Whether the module is at fault, rather than the name.
    pub in_module: bool,
}

impl Registry {
    pub fn builtin() -> Self {
        let mut methods = httomo_builtin::methods();
        methods.extend([Declaration::of::<SaveToImages>(), Declaration::of::<SaveVolume>()]);
        Self { methods, loaders: scan::loaders() }
    }

    pub fn method(&self, name: &str, module: Option<&str>) -> Result<(Declaration, Name), Miss> {
        let (index, name) = find(self.methods.iter().map(|method| method.info), name, module, "method")?;
        Ok((self.methods[index], name))
    }

    pub fn loader(&self, name: &str, module: Option<&str>) -> Result<(LoaderDeclaration, Name), Miss> {
        let (index, name) = find(self.loaders.iter().map(|loader| loader.info), name, module, "loader")?;
        Ok((self.loaders[index], name))
    }
}

fn find(
    infos: impl Iterator<Item = Info>,
    method: &str,
    module: Option<&str>,
    noun: &str,
) -> Result<(usize, Name), Miss> {
    let mut all: Vec<(usize, Name)> =
        infos.enumerate().flat_map(|(index, info)| Name::all(&info).map(move |name| (index, name))).collect();
    all.sort_by_key(|(_, name)| name.precedence());
    let names = || all.iter().map(|&(_, name)| name);
    if let Some(&found) =
        all.iter().find(|(_, name)| name.method == method && module.is_none_or(|module| module == name.module))
    {
        return Ok(found);
    }
    let homes: Vec<&str> = names().filter(|name| name.method == method).map(|name| name.module).collect();
    let siblings = || names().filter(|name| Some(name.module) == module).map(|name| name.method);
    let guess = near_miss(method, siblings()).or_else(|| near_miss(method, names().map(|name| name.method)));
    let plugins = "Other TomoPy functions have to run as Python plugins, which this version cannot load.";
    let from_tomopy = module.is_some_and(|module| module.starts_with("tomopy."));
    let (message, mut help) = match (module, guess) {
        (Some(module), _) if !homes.is_empty() => {
            (format!("`{module}` has no {noun} `{method}`"), suggest(module, homes.clone()))
        }
        (_, Some(guess)) => (format!("there is no {noun} `{method}`"), suggest(method, [guess])),
        (_, None) => (format!("there is no {noun} `{method}`"), Some("`httomo-rs methods` lists them.".to_owned())),
    };
    if from_tomopy {
        help = help.map(|help| format!("{help} {plugins}"));
    }
    Err(Miss { message, help, in_module: !homes.is_empty() })
}

/// A method under one of its module paths, with what HTTomo's runner reads from that name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Name {
    pub method: &'static str,
    pub module: &'static str,
}

impl Name {
    /// What HTTomo calls the step that it inserts after the loader.
    pub const REDUCER: Self = Self { method: "data_reducer", module: "httomolib.misc.morph" };

    /// The parameter by which a reconstruction is told the rotation axis.
    pub const CENTRE: &str = "center";
    /// Our own, which prepares its input itself.
    pub const CENTRE_FINDER: Self = Self { method: "find_center", module: "httomo_rs" };

    /// The steps that take the report's pictures. Nothing is read or computed for their sake.
    pub const ONLOOKER: Self = Self { method: "report_pictures", module: "httomo_rs" };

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

    pub fn can_be_saved(self) -> bool {
        !matches!(self.method, "save_to_images" | "save_volume" | "data_checker" | "snapshot" | "find_percentiles")
            && !self.finds_centre()
    }

    pub fn finds_centre(self) -> bool {
        self.module.ends_with(".rotation") || self == Self::CENTRE_FINDER
    }

    /// The id that other methods' defaults refer to.
    pub fn usual_id(self) -> Option<&'static str> {
        match self.method {
            "calculate_stats" => Some("statistics"),
            "find_percentiles" => Some("percentiles"),
            _ => self.finds_centre().then_some("centering"),
        }
    }

    pub fn usually_published_as(output: &str) -> &str {
        if output == "cor" { "centre_of_rotation" } else { output }
    }

    pub fn axis_sets_pattern(self) -> bool {
        self.method == "save_to_images"
    }

    /// Whether a sink that was interrupted can go on with the remaining slices.
    pub fn writes_a_file_per_slice(self) -> bool {
        self.method == "save_to_images"
    }

    pub fn saves_a_volume(self) -> bool {
        self.method == "save_volume"
    }

    pub fn dropped_in_sweeps(self) -> bool {
        matches!(
            self.method,
            "calculate_stats" | "rescale_to_int" | "find_percentiles" | "rescale" | "save_to_images" | "save_volume"
        )
    }

    pub fn warns_of_zeros(self) -> bool {
        matches!(self.package(), "httomolib" | "tomopy") && self.can_be_saved()
    }

    /// Whether its result is transmission.
    pub fn gives_transmission(self) -> bool {
        matches!(self.method, "flat_field" | "paganin")
    }

    /// Whether its result is already the negative logarithm of transmission.
    pub fn takes_logarithm(self) -> bool {
        self.method == "minus_log" || self.method.starts_with("paganin_filter")
    }
}
