//! The `httomo-rs` command.

fn main() -> std::process::ExitCode {
    httomo_rs::main()
}
