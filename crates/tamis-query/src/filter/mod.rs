//! Fills membership filters from the input, and picks the records whose key is in one.

mod build;
mod query;
mod ranges;
mod turns;

use std::path::Path;

use tamis::format::Reader;
use tamis::{AnySummary, Hashing, Registry, Secret};
use tamis_input::{Batch, Column, Input, Request, Tally};

pub use build::{Accuracy, Recipe, add, build};
pub use query::{Selection, query};

use crate::Result;

/// What was read.
#[derive(Clone, Debug)]
pub struct Intake {
    /// The records, and those that were skipped.
    pub tally: Tally,
    /// The records that have no key.
    pub missing: u64,
}

/// Opens the filter at `path` in place. Any other kind of summary is an error.
pub fn open(path: &Path, secret: Option<&Secret>) -> Result<Box<dyn AnySummary>> {
    let saved = Reader::map(path, secret).and_then(|file| Registry::default().read(file));
    let checked = saved.and_then(|saved| match saved.as_filter() {
        Some(_) => Ok(saved),
        None => Err(not_a_filter(saved.kind())),
    });
    Ok(checked.map_err(|error| error.in_file(path))?)
}

fn not_a_filter(kind: &str) -> tamis::Error {
    tamis::Error::Mismatch(format!(
        "it is a `{kind}` summary, not a filter\nMake one with `tamis filter build`."
    ))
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

/// One thread's hashes of the keys in its latest batch.
#[derive(Default)]
struct Hashes {
    hashes: Vec<u64>,
    /// The rows without a key, in all its batches.
    keyless: u64,
}

impl Hashes {
    fn of(&mut self, batch: &Batch, hashing: &Hashing) -> &[u64] {
        self.hashes.clear();
        self.hashes.extend(batch.texts(0).iter().filter(|key| !key.is_empty()).map(|key| hashing.hash(key)));
        self.keyless += (batch.len() - self.hashes.len()) as u64;
        &self.hashes
    }
}
