//! `tamis completions`.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;

use crate::Cli;
use crate::output::Stdout;

/// Print the script that completes commands and flags in a shell
#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        // The generator panics when a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tamis", &mut script);
        Ok(out.write_all(&script)?)
    }
}
