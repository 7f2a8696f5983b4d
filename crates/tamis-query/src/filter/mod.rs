//! Fills membership filters from the input, and picks the records whose key is in one.

mod build;
mod change;
mod keys;
mod query;
mod ranges;
mod turns;
mod values;

use tamis::AnySummary;
use tamis::filter::Adaptive;
use tamis_input::{Column, Input, Request, Tally};

pub use build::{Accuracy, Recipe, build};
pub use change::{Change, Changed, change, resize};
pub use keys::Keys;
pub use query::{Selection, query};

use crate::{Error, Result};

/// What was read.
#[derive(Clone, Debug)]
pub struct Intake {
    /// The records, and those that were skipped.
    pub tally: Tally,
    /// The records that have no key.
    pub missing: u64,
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

/// The refusal of `filter` to do what only a quotient filter does.
pub fn not_quotient(filter: &Adaptive, action: &str) -> Error {
    Error::Usage(format!("a {} filter cannot {action}; one built with --kind quotient can", filter.kind()))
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
