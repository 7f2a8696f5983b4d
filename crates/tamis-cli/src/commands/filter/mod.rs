//! `tamis filter` and its subcommands.

mod build;
mod edit;
mod keys;
mod list;
mod no_list;
mod query;
mod resize;

use anyhow::Result;
use tamis_query::filter::Change;

use super::Status;
use crate::output::Stdout;

/// Build a membership filter from a list, and find the records that are in it
#[derive(clap::Subcommand)]
pub enum Command {
    Build(build::Args),
    Query(query::Args),
    /// Add the keys of the input to a filter
    Add(edit::WithLists),
    /// Take the keys of the input out of a filter
    ///
    /// On the default kind this never affects another key. Kinds that hold a copy for each time a key was
    /// added (cuckoo, morton, quotient, vector-quotient, counting-bloom, on-disk) give one up for each
    /// record, and must be handed only keys that were added.
    Remove(edit::WithLists),
    /// Make the keys of the input, which are false positives, stop matching
    Learn(edit::Args),
    List(list::Args),
    Resize(resize::Args),
}

impl Command {
    pub fn run(self, out: &mut Stdout) -> Result<Status> {
        match self {
            Self::Build(args) => args.run(),
            Self::Query(args) => return args.run(out),
            Self::Add(args) => args.run(Change::Add),
            Self::Remove(args) => args.run(Change::Remove),
            Self::Learn(args) => args.learn(),
            Self::List(args) => args.run(out),
            Self::Resize(args) => args.run(),
        }?;
        Ok(Status::Success)
    }
}
