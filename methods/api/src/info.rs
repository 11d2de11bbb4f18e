use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Declaration, Pattern, Position};

/// What the values of the data stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Quantity {
    /// What the detector recorded.
    Counts,
    /// The share of the beam that passed the sample.
    Transmission,
    /// The negative logarithm of that.
    Attenuation,
}

/// How much a method depends on something that comes with the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[doc(hidden)]
pub enum Use {
    Never,
    /// It does better with it, or checks more.
    Optional,
    Required,
}

/// From a step's parameters as they are written, the methods that do its work in turn, or none if it does that itself.
///
/// Each takes those of the step's parameters that it declares, and the side outputs of earlier parts under their names.
#[doc(hidden)]
pub type Parts = fn(&Map<String, Value>) -> Vec<Declaration>;

/// A method's name, and what is known of it without its parameters or any data.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Info {
    /// The `method` key.
    pub name: &'static str,
    /// Each `module_path` that it answers to.
    pub modules: &'static [&'static str],
    /// Its pattern in HTTomo, or none where it inherits one. This fixes [`Scan::auto_axis`](crate::Scan::auto_axis).
    pub pattern: Option<Pattern>,
    /// Whether HTTomo pads its blocks, which decides where HTTomo's sections end.
    pub padded: bool,
    /// Whether it turns sinograms into a volume. Such results are saved by default.
    pub reconstruction: bool,
    /// Whether it needs [`Scan::timeline`](crate::Scan::timeline) and [`Fields::series`](crate::Fields::series).
    pub timeline: bool,
    /// The names of what it measures.
    pub side_outputs: &'static [&'static str],
    /// The paper to cite.
    pub citation: Option<&'static str>,
    /// Parameter sets, as JSON objects, that suit the sample of the `testing` module.
    pub examples: &'static [&'static str],
    /// Whether the data after it can be saved as a result.
    #[doc(hidden)]
    pub saveable: bool,
    /// The id by which the defaults of other methods refer to its side outputs.
    #[doc(hidden)]
    pub usual_id: Option<&'static str>,
    /// Whether it is unreliable on raw counts.
    #[doc(hidden)]
    pub needs_correction: bool,
    /// What its values are, if it decides that.
    #[doc(hidden)]
    pub gives: Option<Quantity>,
    /// Whether it only serves to write the final files, so that a sweep leaves it out.
    #[doc(hidden)]
    pub exports: bool,
    /// Whether it writes the whole dataset as a volume.
    #[doc(hidden)]
    pub saves_volume: bool,
    /// Whether its `axis` parameter decides the pattern of HTTomo's section.
    #[doc(hidden)]
    pub axis_sets_pattern: bool,
    /// Whether it only looks at blocks that pass anyway. Nothing is read or computed for it, and users do not see it.
    #[doc(hidden)]
    pub passive: bool,
    /// The parameter that gives it the rotation axis, which results record.
    #[doc(hidden)]
    pub centre_parameter: Option<&'static str>,
    /// The parameter whose value ends the name of its result file.
    #[doc(hidden)]
    pub variant_parameter: Option<&'static str>,
    /// The packages under whose name a result that is mostly 0 gets a warning, as in HTTomo.
    #[doc(hidden)]
    pub zero_warning_packages: &'static [&'static str],
    /// The side outputs that depend on where the pixels lie.
    #[doc(hidden)]
    pub positions: &'static [(&'static str, Position)],
    /// Whether it wants the true axis where HTTomo's methods take [`Position::StitchedAxis`].
    #[doc(hidden)]
    pub takes_true_axis: bool,
    /// Whether the faults of a scan are repaired for it, unless the loader is told otherwise.
    #[doc(hidden)]
    pub wants_repairs: bool,
    /// Whether the rows that it reaches are loaded even if they lie beyond the preview.
    #[doc(hidden)]
    pub reads_beyond_preview: bool,
    /// Whether the report shows a slice with and without it. Its parameter `center` gives the axis.
    #[doc(hidden)]
    pub shows_effect: bool,
    /// Whether it reads the angles.
    #[doc(hidden)]
    pub angles: Use,
    /// Whether its result depends on the dark and the flat.
    #[doc(hidden)]
    pub fields: Use,
    /// Whether it treats counts, transmission and attenuation differently.
    #[doc(hidden)]
    pub minds_quantity: bool,
    /// Whether it came after the first release. A plugin's method of the same name then keeps its meaning.
    #[doc(hidden)]
    pub yields_name: bool,
    /// For a method that may need several passes over the data.
    #[doc(hidden)]
    pub parts: Option<Parts>,
    /// More [`examples`](Self::examples), for a sample that makes a full turn while it rises.
    #[doc(hidden)]
    pub turning_examples: &'static [&'static str],
    /// The parameters that, if null, take the values of a step that it refers to, or of the reconstruction after it.
    #[doc(hidden)]
    pub follows: &'static [&'static str],
}

impl Info {
    /// A method that inherits its pattern and is tested with its defaults.
    pub const fn new(name: &'static str, modules: &'static [&'static str]) -> Self {
        Self {
            name,
            modules,
            pattern: None,
            padded: false,
            reconstruction: false,
            timeline: false,
            side_outputs: &[],
            citation: None,
            examples: &["{}"],
            saveable: true,
            usual_id: None,
            needs_correction: false,
            gives: None,
            exports: false,
            saves_volume: false,
            axis_sets_pattern: false,
            passive: false,
            centre_parameter: None,
            variant_parameter: None,
            zero_warning_packages: &["httomolib", "tomopy"],
            positions: &[],
            takes_true_axis: false,
            wants_repairs: false,
            shows_effect: false,
            reads_beyond_preview: false,
            angles: Use::Never,
            fields: Use::Never,
            minds_quantity: false,
            yields_name: false,
            parts: None,
            turning_examples: &[],
            follows: &[],
        }
    }

    /// Sets [`pattern`](Self::pattern).
    pub const fn pattern(self, pattern: Pattern) -> Self {
        Self { pattern: Some(pattern), ..self }
    }

    /// Sets [`padded`](Self::padded).
    pub const fn padded(self) -> Self {
        Self { padded: true, ..self }
    }

    /// Sets [`reconstruction`](Self::reconstruction), and the sinogram pattern.
    pub const fn reconstruction(self) -> Self {
        Self {
            reconstruction: true,
            angles: Use::Required,
            centre_parameter: Some("center"),
            variant_parameter: Some("algorithm"),
            ..self.pattern(Pattern::Sinogram)
        }
    }

    /// Sets [`timeline`](Self::timeline).
    pub const fn timeline(self) -> Self {
        Self { timeline: true, ..self }
    }

    /// Sets [`side_outputs`](Self::side_outputs).
    pub const fn side_outputs(self, side_outputs: &'static [&'static str]) -> Self {
        Self { side_outputs, ..self }
    }

    /// Sets [`citation`](Self::citation).
    pub const fn cites(self, citation: &'static str) -> Self {
        Self { citation: Some(citation), ..self }
    }

    /// Sets [`examples`](Self::examples).
    pub const fn examples(self, examples: &'static [&'static str]) -> Self {
        Self { examples, ..self }
    }
}

#[doc(hidden)]
impl Info {
    /// Clears [`saveable`](Self::saveable).
    pub const fn unsaveable(self) -> Self {
        Self { saveable: false, ..self }
    }

    /// Sets [`usual_id`](Self::usual_id).
    pub const fn usual_id(self, id: &'static str) -> Self {
        Self { usual_id: Some(id), ..self }
    }

    /// Marks a centre finder.
    pub const fn finds_centre(self) -> Self {
        self.unsaveable().usual_id("centering").positions(&[("cor", Position::Axis)])
    }

    /// Sets [`positions`](Self::positions).
    pub const fn positions(self, positions: &'static [(&'static str, Position)]) -> Self {
        Self { positions, ..self }
    }

    /// Sets [`takes_true_axis`](Self::takes_true_axis).
    pub const fn takes_true_axis(self) -> Self {
        Self { takes_true_axis: true, ..self }
    }

    /// Sets [`wants_repairs`](Self::wants_repairs).
    pub const fn wants_repairs(self) -> Self {
        Self { wants_repairs: true, ..self }
    }

    /// Sets [`reads_beyond_preview`](Self::reads_beyond_preview).
    pub const fn reads_beyond_preview(self) -> Self {
        Self { reads_beyond_preview: true, ..self }
    }

    /// Sets [`gives`](Self::gives).
    pub const fn gives(self, quantity: Quantity) -> Self {
        Self { gives: Some(quantity), ..self }
    }

    /// Sets [`needs_correction`](Self::needs_correction).
    pub const fn needs_correction(self) -> Self {
        Self { needs_correction: true, ..self }
    }

    /// Sets [`shows_effect`](Self::shows_effect).
    pub const fn shows_effect(self) -> Self {
        Self { shows_effect: true, ..self }
    }

    /// Sets [`exports`](Self::exports).
    pub const fn exports(self) -> Self {
        Self { exports: true, ..self }
    }

    /// Sets [`saves_volume`](Self::saves_volume).
    pub const fn saves_volume(self) -> Self {
        Self { saves_volume: true, ..self }
    }

    /// Sets [`axis_sets_pattern`](Self::axis_sets_pattern).
    pub const fn axis_sets_pattern(self) -> Self {
        Self { axis_sets_pattern: true, ..self }
    }

    /// Sets [`angles`](Self::angles).
    pub const fn angles(self, angles: Use) -> Self {
        Self { angles, ..self }
    }

    /// Sets [`fields`](Self::fields).
    pub const fn fields(self, fields: Use) -> Self {
        Self { fields, ..self }
    }

    /// Sets [`minds_quantity`](Self::minds_quantity).
    pub const fn minds_quantity(self) -> Self {
        Self { minds_quantity: true, ..self }
    }

    /// Sets [`yields_name`](Self::yields_name).
    pub const fn yields_name(self) -> Self {
        Self { yields_name: true, ..self }
    }

    /// Sets [`parts`](Self::parts).
    pub const fn parts(self, parts: Parts) -> Self {
        Self { parts: Some(parts), ..self }
    }

    /// Sets [`turning_examples`](Self::turning_examples).
    pub const fn turning_examples(self, turning_examples: &'static [&'static str]) -> Self {
        Self { turning_examples, ..self }
    }

    /// Sets [`follows`](Self::follows).
    pub const fn follows(self, follows: &'static [&'static str]) -> Self {
        Self { follows, ..self }
    }

    /// Sets [`passive`](Self::passive).
    pub const fn passive(self) -> Self {
        Self { passive: true, ..self }
    }
}
