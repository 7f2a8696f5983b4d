//! The count of records kept and left out.

use crate::{Error, Field, Format, Result};

/// How many skipped records are described.
pub(crate) const EXAMPLES: usize = 5;

/// What a pass made of the records it read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Records parsed and kept.
    pub records: u64,
    /// Records that could not be parsed.
    pub skipped: u64,
    /// Records left out by `--pattern` or `--where`.
    pub unmatched: u64,
    /// The first few skipped records, as `file:line: cause`.
    pub examples: Vec<String>,
    /// The fields that a [survey](crate::Request::survey) did not know of, in order of appearance.
    pub other_fields: Vec<Field>,
}

impl Tally {
    /// A survey stops listing other fields at this many, since the names of JSON members may be data.
    pub const MOST_OTHER_FIELDS: usize = 5000;

    /// Adds the tally of another input.
    pub fn absorb(&mut self, other: Self) {
        self.records = self.records.saturating_add(other.records);
        self.skipped += other.skipped;
        self.unmatched += other.unmatched;
        self.examples.extend(other.examples);
    }
}

/// A [`Tally`] under way.
#[derive(Default)]
pub(crate) struct Ledger {
    pub records: u64,
    /// Records that are not of the format.
    pub malformed: u64,
    /// Records that matched, but hold a bad number or time.
    pub bad_values: u64,
    pub unmatched: u64,
    /// The earliest faults, by source and line.
    examples: Vec<((usize, u64), String)>,
}

impl Ledger {
    /// Keeps the description of a fault if it is among the earliest.
    pub fn note(&mut self, place: (usize, u64), describe: impl FnOnce() -> String) {
        let rank = self.examples.partition_point(|example| example.0 <= place);
        if rank < EXAMPLES {
            self.examples.insert(rank, (place, describe()));
            self.examples.truncate(EXAMPLES);
        }
    }

    /// The tally, unless most records failed.
    pub fn close(self, format: Format) -> Result<Tally> {
        let Self { records, malformed, bad_values, unmatched, examples } = self;
        let examples = examples.into_iter().map(|example| example.1).collect();
        let skipped = malformed + bad_values;
        let total = if bad_values > records { skipped + records } else { skipped + records + unmatched };
        if 2 * skipped > total {
            return Err(if bad_values > malformed {
                Error::MostlyBadValues { bad: bad_values, total, examples }
            } else {
                Error::MostlySkipped { skipped, total, format, examples }
            });
        }
        Ok(Tally { records, skipped, unmatched, examples, other_fields: Vec::new() })
    }
}
