//! `tamis monitor` and its subcommands.

mod coordinator;
mod figures;
mod flags;
mod process;
mod remove;
mod replay;
mod settings;
mod site;
mod view;

use anyhow::Result;

use crate::output::Stdout;

/// Watch a figure across many machines, with a guarantee and little traffic
#[derive(clap::Subcommand)]
pub enum Command {
    Coordinator(Box<coordinator::Args>),
    Site(site::Args),
    Remove(remove::Args),
    Replay(Box<replay::Args>),
}

impl Command {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        match self {
            Self::Coordinator(args) => args.run(out),
            Self::Site(args) => args.run(),
            Self::Remove(args) => args.run(),
            Self::Replay(args) => args.run(out),
        }
    }
}
