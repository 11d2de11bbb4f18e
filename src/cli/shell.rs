//! `completions` and `man`, made from the definition of the command line.

use std::path::PathBuf;

use super::print;
use crate::base::error::{FileResult, Result};

/// Print a script that completes commands and options in a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(&self, mut definition: clap::Command) {
        let (name, mut script) = (definition.get_name().to_owned(), Vec::new());
        clap_complete::generate(self.shell, &mut definition, name, &mut script);
        print(String::from_utf8_lossy(&script));
    }
}

/// Write the man pages, one for each command
#[derive(clap::Args)]
pub struct Man {
    /// The folder, such as ~/.local/share/man/man1
    folder: PathBuf,
}

impl Man {
    pub fn run(&self, definition: clap::Command) -> Result<()> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(definition.version(env!("CARGO_PKG_VERSION")), &self.folder))
            .cannot("write the man pages to", &self.folder)
    }
}
