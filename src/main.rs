//! The `httomo-rs` command.

fn main() {}
