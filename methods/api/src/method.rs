use std::any::Any;
use std::path::Path;

use ndarray::ArrayView2;

use crate::{Description, Fields, Pattern, Result, Role, Scan};

/// A processing step, implemented by its parameter struct.
///
/// Defaults and ranges stand in the struct's schema, and the host applies both before it
/// deserialises: `#[schemars(range(min = 1), extend("default" = 3))]`, or `"exclusiveMinimum"`,
/// `"enum"` and `"x-unit"` inside `extend`. An `Option` defaults to null. A default may be a
/// reference to a side output; `"x-output" = "cor"` then names the output to take from the nearest
/// earlier step when the pipeline uses other ids.
pub trait Method: Any + Send + Sync {
    /// What does not depend on parameters or data.
    fn info() -> Info
    where
        Self: Sized;

    /// Checks the parameters against the scan and says what the step will do. The planner calls
    /// it many times, so it builds no tables.
    fn describe(&self, input: &Scan) -> Result<Description>;

    /// Builds what the blocks of one section pass through. Called after `describe` succeeded.
    fn prepare(&self, context: Context<'_>) -> Result<Role>;
}

/// A method's name and standing.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Info {
    /// The `method` key.
    pub name: &'static str,
    /// Each `module_path` that it answers to.
    pub modules: &'static [&'static str],
    /// Its pattern in HTTomo, or none where it inherits one. This fixes [`Scan::auto_axis`].
    pub pattern: Option<Pattern>,
    /// Whether HTTomo pads its blocks, which decides where HTTomo's sections end.
    pub padded: bool,
    /// Whether it turns sinograms into a volume. Such results are saved by default.
    pub reconstruction: bool,
    /// Whether it needs [`Scan::timeline`] and [`Fields::series`].
    pub timeline: bool,
    /// The names of what it measures.
    pub side_outputs: &'static [&'static str],
    /// The paper to cite.
    pub citation: Option<&'static str>,
    /// Parameter sets, as JSON objects, that suit [`testing::sample`](crate::testing::sample).
    pub examples: &'static [&'static str],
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
        Self { reconstruction: true, ..self.pattern(Pattern::Sinogram) }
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

/// What a method is prepared for.
#[non_exhaustive]
pub struct Context<'a> {
    /// The data that it will get, of the type that it [takes](Description::takes).
    pub scan: &'a Scan,
    /// How its blocks will be cut.
    pub pattern: Pattern,
    /// The dark and flat. Later steps see what it puts here.
    pub fields: &'a mut Fields,
    /// Where to write the files of its [`folder`](Description::folder).
    pub folder: Option<&'a Path>,
}

impl<'a> Context<'a> {
    /// For hosts.
    pub fn new(scan: &'a Scan, pattern: Pattern, fields: &'a mut Fields, folder: Option<&'a Path>) -> Self {
        Self { scan, pattern, fields, folder }
    }
}

/// Who a message is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Importance {
    /// Only `debug.log`.
    Debug,
    /// The user.
    Info,
    /// The user, marked as a warning.
    Warning,
}

/// How a measure speaks to the user.
pub trait Report: Sync {
    /// Logs one line.
    fn say(&self, importance: Importance, line: &str);

    /// Saves a float TIFF, named without its extension, in the step's [`folder`](Description::folder).
    fn picture(&self, name: &str, image: ArrayView2<'_, f32>) -> Result<()>;

    /// Gives the run's report a curve of up to a few thousand `[x, y]`, with the names of both
    /// axes and the `x` that was chosen.
    fn curve(&self, _axes: [&str; 2], _points: &[[f64; 2]], _chosen: f64) {}
}
