//! Shared libraries that follow `httomo.h`.

mod call;
mod method;

use std::ffi::{CStr, c_char};
use std::path::Path;

use httomo_api::Declaration;
use httomo_api::abi::{self, Entry, Growing, RawMethod, RawPlugin, WireDeclaration};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use serde_json::json;

use self::method::Exported;
use super::{Loaded, Plugin, PluginLog, file_hash};
use crate::base::error::{Error, Problem, Result};
use crate::base::size::MIB;

/// A larger file is mostly debugging information, which is not loaded.
const MAX_CODE_BYTES: usize = 16 * MIB;

pub fn load(path: &Path, log: &PluginLog) -> Result<Loaded> {
    let sha256 = file_hash(path)?;
    let table = table(path)?;
    // SAFETY: the header promises text or null, and that many methods, for ever.
    let (version, entries) = unsafe { (text(table.version), abi::items(table.methods, table.method_count)) };
    if entries.is_empty() {
        return Err(Error::new("it has no methods"));
    }
    let plugin = Plugin { path: path.display().to_string(), version, sha256, imports: Default::default() };
    // SAFETY: each entry comes from the table.
    let methods = entries.iter().map(|&entry| unsafe { declare(entry, &plugin, log) }).collect::<Result<_>>()?;
    let bytes = path.metadata().map_or(MAX_CODE_BYTES, |file| MAX_CODE_BYTES.min(file.len() as usize));
    Ok(Loaded { plugin, methods, functions: Vec::new(), is_package: false, bytes })
}

fn table(path: &Path) -> Result<RawPlugin> {
    // SAFETY: the user asked for this library's code to run. Binding every symbol now turns a missing
    // one into an error here, rather than a crash in mid-run.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
        Error::new(std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string))
    })?;
    let library = Box::leak(Box::new(library));
    // SAFETY: the header gives the symbol this type.
    let entry = unsafe { library.get::<Entry>(abi::ENTRY) }.map_err(|_| {
        Problem::new(format!("it lacks the symbol `{}`", abi::ENTRY.to_string_lossy()))
            .help("A plugin defines it, as httomo.h says, or uses `httomo_api::export!`.".to_owned())
    })?;
    // SAFETY: in every version of the ABI, a table starts with its size and version, and is never freed.
    let (table, version) = unsafe {
        let table = entry();
        if table.is_null() {
            return Err(Error::new("its entry point gave no table of methods"));
        }
        (table, (*table).abi_version)
    };
    if version != abi::VERSION {
        let message = format!("it is built for ABI version {version}, and this program has version {}", abi::VERSION);
        return Err(Problem::new(message)
            .help("`httomo-rs new-method` writes the API to build it with.".to_owned())
            .into());
    }
    // SAFETY: it is a table of our version of the ABI.
    unsafe { RawPlugin::read(table) }
        .ok_or_else(|| Error::new("the `size` of its table is not `sizeof(httomo_plugin)`"))
}

/// # Safety
/// `entry` is null, or a `httomo_method` that is never freed.
unsafe fn declare(entry: *const RawMethod, plugin: &Plugin, log: &PluginLog) -> Result<Declaration> {
    // SAFETY: the caller vouches for it.
    let raw = unsafe { RawMethod::read(entry) }
        .ok_or_else(|| Error::new("the `size` of one of its methods is not `sizeof(httomo_method)`"))?;
    // SAFETY: the header promises text.
    let json = unsafe { text(raw.declaration) }.unwrap_or_default();
    let declared: WireDeclaration = serde_json::from_str(&json)
        .map_err(|error| Error::new(format!("the declaration of one of its methods cannot be read: {error}")))?;
    let (info, schema) = (declared.info(), declared.parameters.unwrap_or_else(|| json!({})));
    if !schema.is_object() {
        return Err(Error::new(format!("the `parameters` of `{}` are not a JSON Schema", info.name)));
    }
    Ok(Declaration::new(
        info,
        Box::leak(Box::new(Exported { raw, info, schema, path: plugin.path.clone(), log: log.clone() })),
    ))
}

/// # Safety
/// `pointer` is null, or text that ends with a zero.
unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}
