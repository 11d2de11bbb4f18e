//! What reading and writing HDF5 files have in common.

/// The cause of a failure in a few words: the system's own if it gave one, and never a trace.
pub fn reason(error: &hdf5::Error) -> String {
    let Some(stack) = error.stack() else { return error.to_string() };
    let system = stack.iter().find_map(|frame| frame.desc().split_once("error message = '")?.1.split('\'').next());
    system.or(stack.last().map(|frame| frame.desc())).unwrap_or("HDF5 gave no reason").to_owned()
}
