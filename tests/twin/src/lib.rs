//! Every built-in method as a plugin, with `twin.` before its module, one method that fails, and a sink.

use std::path::PathBuf;
use std::sync::Mutex;

use httomo_api::*;

#[unsafe(no_mangle)]
extern "C" fn httomo_entry() -> *const abi::RawPlugin {
    abi::table(env!("CARGO_PKG_VERSION"), || {
        let mut methods = httomo_builtin::methods();
        for Declaration { info, .. } in &mut methods {
            info.modules =
                info.modules.iter().map(|module| &*format!("twin.{module}").leak()).collect::<Vec<_>>().leak();
        }
        methods.extend([Declaration::of::<Stumble>(), Declaration::of::<CountSlices>()]);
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

/// Writes one file on each rank as it is closed, whose name says which slices it got.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct CountSlices {
    /// Whether closing fails on the rank that has the last slice.
    fails: bool,
}

impl Method for CountSlices {
    fn info() -> Info {
        Info::new("count_slices", &["twin"]).pattern(Pattern::Projection)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(Description::sink(input, "counts".to_owned()).cut(Pattern::Projection, Cut::default()))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let folder = context.folder.ok_or_else(|| Error::new("it has no folder"))?.to_owned();
        let fatal_slice = self.fails.then(|| context.scan.shape[0] - 1);
        Ok(Role::Sink(Box::new(Counter { folder, fatal_slice, slices: Mutex::default() })))
    }
}

struct Counter {
    folder: PathBuf,
    fatal_slice: Option<usize>,
    slices: Mutex<Vec<usize>>,
}

impl Sink for Counter {
    fn write(&self, block: Block<'_>) -> Result<()> {
        self.slices.lock().unwrap().extend(block.place.slices);
        Ok(())
    }

    fn close(&self) -> Result<()> {
        let slices = self.slices.lock().unwrap();
        if self.fatal_slice.is_some_and(|slice| slices.contains(&slice)) {
            return Err(Error::new("the count does not fit"));
        }
        let name = slices.iter().min().map_or("none".to_owned(), |first| format!("{}_from_{first}", slices.len()));
        // The file must be new, so that a second close fails.
        std::fs::File::create_new(self.folder.join(name)).map(drop).map_err(|error| Error::new(error.to_string()))
    }
}
