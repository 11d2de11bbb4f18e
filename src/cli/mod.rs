//! The command line: the only place that prints or picks an exit code.

mod batch;
mod check;
mod child;
mod devices;
mod failure;
mod hdf5_guard;
mod init;
mod inspect;
mod manual;
mod memory_check;
mod methods;
mod monitoring;
mod new_method;
mod options;
mod plan;
mod plugins;
mod process;
mod progress;
mod rechunk;
mod run;
mod series;
mod shell;
mod simulate;
mod stitch;
mod terminal;
mod verdict;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use httomo_api::Importance;

use self::failure::Failure;
use crate::base::error::guarded;
use crate::pipeline::pipeline_schema;
use crate::report::user_line;

/// Tomography pipelines on CPUs and GPUs, from a laptop to a cluster.
#[derive(Parser)]
#[command(name = "httomo-rs", disable_version_flag = true, arg_required_else_help = true, max_term_width = 110)]
struct Arguments {
    /// Print the version number
    #[arg(short = 'V', long)]
    version: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Run(run::Run),
    Batch(batch::Batch),
    Watch(watch::Watch),
    Check(check::Check),
    Plan(plan::ShowPlan),
    MemoryCheck(memory_check::MemoryCheck),
    Inspect(inspect::Inspect),
    Stitch(stitch::Stitch),
    Rechunk(rechunk::Rechunk),
    Simulate(simulate::Simulate),
    Devices(devices::Devices),
    Methods(methods::Methods),
    NewMethod(new_method::NewMethod),
    /// Print a JSON Schema of pipeline files, for editors
    Schema {
        #[command(flatten)]
        plugins: plugins::Plugins,
    },
    Completions(shell::Completions),
    Man(shell::Man),
}

/// What `methods --json` says of the built-in methods.
pub fn declarations() -> serde_json::Value {
    manual::as_json(&manual::pages(&crate::registry::Registry::builtin()))
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    process::set_up();
    hdf5_guard::start();
    let arguments = Arguments::parse();
    let outcome = guarded(|| Ok(dispatch(arguments))).unwrap_or_else(|panic| Err(panic.into()));
    outcome.map_or_else(|failure| failure.end(), |()| ExitCode::SUCCESS)
}

fn dispatch(arguments: Arguments) -> Result<(), Failure> {
    match if arguments.version { None } else { arguments.command } {
        Some(Command::Run(command)) => return command.run(),
        Some(Command::Batch(command)) => return command.run(),
        Some(Command::Watch(command)) => return command.run(),
        Some(Command::Check(command)) => return command.run(),
        Some(Command::Plan(command)) => return command.run(),
        Some(Command::MemoryCheck(command)) => return command.run(),
        Some(Command::Rechunk(command)) => return command.run(),
        Some(Command::Stitch(command)) => return command.run(),
        Some(Command::Init(command)) => return command.run(),
        Some(Command::Inspect(command)) => command.run()?,
        Some(Command::Simulate(command)) => command.run()?,
        Some(Command::Devices(command)) => command.run()?,
        Some(Command::Methods(command)) => command.run()?,
        Some(Command::NewMethod(command)) => command.run()?,
        Some(Command::Schema { plugins }) => print(format_args!("{:#}", pipeline_schema(&plugins.registry()?))),
        Some(Command::Completions(command)) => command.run(Arguments::command()),
        Some(Command::Man(command)) => command.run(Arguments::command())?,
        None => print(env!("CARGO_PKG_VERSION")),
    }
    Ok(())
}

fn print_notes(notes: &[(Importance, String)]) {
    notes.iter().filter_map(|(importance, note)| user_line(*importance, note, 0)).for_each(print);
}

/// Prints a line. A reader that has gone, such as `head`, is no reason to fail.
fn print(line: impl std::fmt::Display) {
    writeln!(std::io::stdout(), "{line}").ok();
}
