//! The contract between httomo-rs and its methods.
//!
//! A method is one parameter struct. Its fields and their doc comments give parsing, defaults,
//! ranges and help; [`Method::describe`] tells the planner what it does before any data is read;
//! and [`Method::prepare`] gives the [`Role`] that blocks pass through.
//!
//! ```
//! use httomo_api::*;
//!
//! /// Multiplies every value by a constant.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Scale {
//!     /// The constant.
//!     #[schemars(range(min = 0), extend("default" = 1.0))]
//!     factor: f32,
//! }
//!
//! impl Method for Scale {
//!     fn info() -> Info {
//!         Info::new("scale", &["my_methods"])
//!     }
//!
//!     fn describe(&self, input: &Scan) -> Result<Description> {
//!         Ok(Description::map(input).any_cut(|_| Cut::default()))
//!     }
//!
//!     fn prepare(&self, _: Context<'_>) -> Result<Role> {
//!         let factor = self.factor;
//!         Ok(Role::map(move |input, output| {
//!             output.view::<f32>()?.zip_mut_with(&input.view::<f32>()?, |out, v| *out = v * factor);
//!             Ok(())
//!         }))
//!     }
//! }
//! ```

mod block;
mod calibration;
mod declaration;
mod description;
mod element;
mod error;
mod method;
mod parameters;
mod region;
mod role;
mod scan;
pub mod testing;

pub use block::{Block, BlockMut, Pattern, Place};
pub use calibration::Calibration;
pub use declaration::Declaration;
pub use description::{Cut, Description, Kind, Memory, Watch};
pub use element::{DataType, Element};
pub use error::{Error, Result};
pub use method::{Context, Importance, Info, Method, Report};
pub use parameters::{AxisChoice, SideOutputs};
pub use region::Region;
pub use role::{Map, Measure, Role, Sink};
pub use scan::{Exposure, Fields, Physics, Scan, Timeline};
