//! What the engine knows of methods by their names.

use httomo_api::Info;

/// Whose method a bare name means, first choice first.
const PACKAGES: [&str; 5] = ["httomo_rs", "httomo", "httomolibgpu", "httomolib", "tomopy"];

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

    /// A plugin's name says nothing of what it does.
    fn is_known_package(self) -> bool {
        PACKAGES.contains(&self.package())
    }

    fn is_among(self, methods: &[&str]) -> bool {
        self.is_known_package() && methods.contains(&self.method)
    }

    pub fn can_be_saved(self) -> bool {
        !self.is_among(&["save_to_images", "save_volume", "data_checker", "snapshot", "find_percentiles"])
            && !self.finds_centre()
    }

    pub fn finds_centre(self) -> bool {
        (self.is_known_package() && self.module.ends_with(".rotation")) || self == Self::CENTRE_FINDER
    }

    /// The id that other methods' defaults refer to.
    pub fn usual_id(self) -> Option<&'static str> {
        match self.method {
            _ if !self.is_known_package() => None,
            "calculate_stats" => Some("statistics"),
            "find_percentiles" => Some("percentiles"),
            _ => self.finds_centre().then_some("centering"),
        }
    }

    pub fn usually_published_as(output: &str) -> &str {
        if output == "cor" { "centre_of_rotation" } else { output }
    }

    pub fn axis_sets_pattern(self) -> bool {
        self.is_among(&["save_to_images"])
    }

    /// Whether a sink that was interrupted can go on with the remaining slices.
    pub fn writes_a_file_per_slice(self) -> bool {
        self.is_among(&["save_to_images"])
    }

    pub fn saves_a_volume(self) -> bool {
        self.is_among(&["save_volume"])
    }

    pub fn dropped_in_sweeps(self) -> bool {
        self.is_among(&[
            "calculate_stats",
            "rescale_to_int",
            "find_percentiles",
            "rescale",
            "save_to_images",
            "save_volume",
        ])
    }

    pub fn warns_of_zeros(self) -> bool {
        matches!(self.package(), "httomolib" | "tomopy") && self.can_be_saved()
    }

    /// Whether its result is transmission.
    pub fn gives_transmission(self) -> bool {
        self.is_among(&["flat_field", "paganin"])
    }

    /// Whether its result is already the negative logarithm of transmission.
    pub fn takes_logarithm(self) -> bool {
        self.is_known_package() && (self.method == "minus_log" || self.method.starts_with("paganin_filter"))
    }
}
