//! Fills membership filters from the input, and picks the records whose key is in one.

mod any;
mod build;
mod change;
mod fill;
mod held;
mod keys;
mod list;
mod listing;
mod negatives;
mod query;
mod values;

use tamis_input::{Column, Input, Request, Tally};

pub use any::AnyFilter;
pub use build::{Accuracy, Built, Choice, Recipe, build};
pub use change::{Change, Changed, Edit, change, resize};
pub use keys::Keys;
pub use list::List;
pub use listing::Listed;
pub use negatives::NoList;
pub use query::{Selection, query};

use crate::Result;

/// What was read.
#[derive(Clone, Debug)]
pub struct Intake {
    /// The records, and those that were skipped.
    pub tally: Tally,
    /// The records that have no key.
    pub missing: u64,
    /// What the keys of a list came to.
    pub listed: Listed,
}

impl Intake {
    /// How many keys there were, with their repeats.
    pub fn keys(&self) -> u64 {
        self.tally.records - self.missing
    }
}

/// Adds `advice` to the refusal of a full filter.
fn advise_when_full(result: tamis::Result<()>, advice: &str) -> Result<()> {
    match result {
        Err(tamis::Error::Full(cause)) => Err(tamis::Error::Full(format!("{cause}\n{advice}")).into()),
        other => Ok(other?),
    }
}

/// A filter of `kind`, with its article.
fn a_filter(kind: &str) -> String {
    format!("{} {kind} filter", if kind.starts_with(['a', 'o']) { "an" } else { "a" })
}

/// How to pick another key in `input`.
fn other_keys(input: &Input) -> String {
    let names: Vec<_> = input.schema().fields.iter().take(30).map(|field| field.name.as_str()).collect();
    match &names[..] {
        [] | [_] => "Pick a blank-separated field by its number, as in -k 2, or name the --format.".into(),
        _ => format!("Pick the key with -k; the fields are {}.", names.join(", ")),
    }
}

/// Asks for `key`, else the client's address if the format has one, else the whole record.
fn request(input: &Input, key: Option<&str>, raw: bool) -> Request {
    let key = key.or(input.schema().client.as_deref());
    Request {
        columns: vec![key.map_or(Column::Record, |key| Column::Text(key.into()))],
        raw,
        ..Request::default()
    }
}
