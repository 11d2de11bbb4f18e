//! The reduction of darks and flats, which the loader has done already.

use httomo_api::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::flat_field::Averaging;

/// Does nothing, as in HTTomo: the darks and the flats are each reduced to their mean on loading,
/// before any step sees them.
#[derive(Deserialize, JsonSchema)]
pub struct DataReducer {
    /// Has no effect.
    #[serde(rename = "axis")]
    _axis: AxisChoice,
    /// Has no effect.
    #[serde(rename = "method")]
    #[schemars(extend("default" = "mean"))]
    _method: Averaging,
}

impl Method for DataReducer {
    fn info() -> Info {
        Info::new("data_reducer", &["httomolib.misc.morph"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(Description::pass(input).notice("it has no effect: darks and flats are reduced to their means on loading"))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(Role::Pass)
    }
}
