//! The commands, each with its own flags.

mod changes;
mod compare;
mod completions;
mod convert;
mod dedupe;
mod diff;
mod distinct;
mod filter;
mod inspect;
mod man;
mod merge;
mod monitor;
mod persistent;
mod quantiles;
mod question;
mod sample;
mod scan;
mod share;
mod sides;
mod top;

use anyhow::Result;

use crate::output::Stdout;

/// The exit status.
pub enum Status {
    Success = 0,
    NoMatch = 1,
    Failure = 2,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Scan(scan::Args),
    Distinct(distinct::Args),
    Top(top::Args),
    Persistent(persistent::Args),
    Quantiles(quantiles::Args),
    Diff(diff::Args),
    Dedupe(dedupe::Args),
    Changes(changes::Args),
    Compare(compare::Args),
    Sample(sample::Args),
    Share(share::Args),
    #[command(subcommand)]
    Filter(filter::Command),
    #[command(subcommand)]
    Monitor(monitor::Command),
    Merge(merge::Args),
    Inspect(inspect::Args),
    Convert(convert::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn run(self, out: &mut Stdout) -> Result<Status> {
        match self {
            Self::Scan(args) => args.run(out),
            Self::Distinct(args) => args.run(out),
            Self::Top(args) => args.run(out),
            Self::Persistent(args) => args.run(out),
            Self::Quantiles(args) => args.run(out),
            Self::Diff(args) => return args.run(out),
            Self::Dedupe(args) => args.run(out),
            Self::Changes(args) => args.run(out),
            Self::Compare(args) => args.run(out),
            Self::Sample(args) => args.run(out),
            Self::Share(args) => args.run(),
            Self::Filter(command) => return command.run(out),
            Self::Monitor(command) => command.run(out),
            Self::Merge(args) => args.run(),
            Self::Inspect(args) => args.run(out),
            Self::Convert(args) => args.run(),
            Self::Completions(args) => args.run(out),
            Self::Man(args) => args.run(out),
        }?;
        Ok(Status::Success)
    }
}
