//! Every built-in method as a plugin, with `twin.` before its module, and one method that fails.

use httomo_api::*;

#[unsafe(no_mangle)]
extern "C" fn httomo_entry() -> *const abi::RawPlugin {
    abi::table(env!("CARGO_PKG_VERSION"), || {
        let mut methods = httomo_builtin::methods();
        for Declaration { info, .. } in &mut methods {
            info.modules =
                info.modules.iter().map(|module| &*format!("twin.{module}").leak()).collect::<Vec<_>>().leak();
        }
        methods.push(Declaration::of::<Stumble>());
        methods
    })
}

/// Fails at the last slice, so on one rank only.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Stumble {
    /// Whether by a panic, rather than an error.
    panics: bool,
}

impl Method for Stumble {
    fn info() -> Info {
        Info::new("stumble", &["twin"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(Description::map(input).cut(Pattern::Projection, Cut::default()))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        let panics = self.panics;
        Ok(Role::map(move |input, output| {
            if input.place.slices.end == input.place.whole[0] {
                assert!(!panics, "the floor gave way");
                return Err(Error::new("the step is too high"));
            }
            output.bytes().copy_from_slice(input.bytes());
            Ok(())
        }))
    }
}
