//! `tamis monitor` and its subcommands.

mod figures;
mod flags;
mod replay;
#[allow(dead_code, reason = "the coordinator command is its caller")]
mod view;

use anyhow::Result;

use crate::output::Stdout;

/// Watch a figure across many machines, with a guarantee and little traffic
#[derive(clap::Subcommand)]
pub enum Command {
    Replay(Box<replay::Args>),
}

impl Command {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        match self {
            Self::Replay(args) => args.run(out),
        }
    }
}
