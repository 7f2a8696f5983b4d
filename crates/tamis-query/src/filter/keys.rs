//! The keys of an input, in order, for as many readings as a filter needs.

use std::io::{self, Read, Seek, Write};

use tamis::filter::Side;
use tamis::matching::{Entries, Match};
use tamis::sketch::Distinct;
use tamis::{Error, Estimate, Hashing};
use tamis_input::{Batch, Column, Input};
use tempfile::SpooledTempFile;

use super::listing::{Listed, Listing};
use super::{Intake, other_keys, request};
use crate::turns::Turns;
use crate::{Result, Settings, pass};

/// The standard error of the count that sizes a filter.
pub(super) const COUNT_ERROR: f64 = 0.005;
/// The bytes of a stream's hashes that stay in memory before they go to disk.
const SPOOL_MEMORY: usize = 4 << 20;
/// The hashes that are read back at a time.
const REPLAY: usize = 8192;

/// Where the keys are. `key` is as in [`Selection`](super::Selection).
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    /// The records.
    pub input: &'a Input,
    /// The field that is the key.
    pub key: Option<&'a str>,
    /// The field that holds each key's value, for a quotient filter. Open the input as
    /// [strict](tamis_input::Options::strict), or a record whose value is no number is skipped.
    pub value: Option<&'a str>,
    /// How they are to be matched. `None` is as they are, and a list of ranges is then an [`Error::Ranges`](crate::Error::Ranges).
    pub mode: Option<Match>,
    /// The list that they are for.
    pub side: Side,
    /// The threads that read them.
    pub settings: &'a Settings,
}

/// One batch of keys.
pub(super) struct Part<'a> {
    /// The keys, or the entries that stand for them.
    pub keys: &'a [&'a [u8]],
    /// Those entries, and for each the position of its key. Exact keys have none.
    pub entries: &'a Entries,
    pub owners: &'a [usize],
    /// The name of their file.
    pub name: &'a str,
}

impl Keys<'_> {
    pub(super) fn mode(&self) -> Match {
        self.mode.unwrap_or_default()
    }

    /// Whether the first records are a list of ranges.
    pub(super) fn opens_with_ranges(&self) -> Result<bool> {
        let first = self.input.sample(&request(self.input, self.key, false))?;
        Ok(Match::first_range(first.iter().map(Vec::as_slice)).is_some())
    }

    /// Hands the keys to `take` a batch at a time, in order. `prepare` runs on all threads before that.
    pub(super) fn each<P: Default + Send>(
        &self,
        prepare: impl Fn(&Batch, &Part, &mut P) -> Result<()> + Sync,
        take: impl FnMut(&Part, &P) -> Result<()> + Send,
    ) -> Result<Intake> {
        self.each_with(Column::Amount, prepare, take)
    }

    /// The same, with the values in this type of `column`.
    pub(super) fn each_with<P: Default + Send>(
        &self,
        column: fn(String) -> Column,
        prepare: impl Fn(&Batch, &Part, &mut P) -> Result<()> + Sync,
        take: impl FnMut(&Part, &P) -> Result<()> + Send,
    ) -> Result<Intake> {
        let turns = Turns::new(take);
        let mut request = request(self.input, self.key, false);
        request.columns.extend(self.value.map(|field| column(field.into())));
        let (tally, workers) = pass::run(
            self.input,
            &request,
            pass::Order::Input,
            self.settings,
            || (0, Listing::default(), P::default(), turns.seat()),
            |(missing, listing, prepared, seat), batch| {
                let name = self.input.sources()[batch.source()].name();
                if let Some(range) =
                    self.mode.is_none().then(|| Match::first_range(batch.texts(0).iter())).flatten()
                {
                    return Err(crate::Error::Ranges {
                        name: name.into(),
                        range: String::from_utf8_lossy(range).into(),
                    });
                }
                let mut keys = Vec::with_capacity(batch.len());
                keys.extend(batch.texts(0).iter().filter(|key| !key.is_empty()));
                *missing += (batch.len() - keys.len()) as u64;
                if self.mode() != Match::Exact {
                    listing.fill(self.mode(), self.side, &keys, batch.sequence(), name);
                    keys = listing.entries.iter().collect();
                }
                listing.listed.entries += keys.len() as u64;
                let part = Part { keys: &keys, entries: &listing.entries, owners: &listing.owners, name };
                prepare(batch, &part, prepared)?;
                seat.take(batch.sequence(), |take| take(&part, prepared))
            },
        )?;
        let missing = workers.iter().map(|(missing, ..)| missing).sum();
        let listed =
            workers.into_iter().map(|(_, listing, ..)| listing.listed).fold(Listed::default(), Listed::merge);
        let intake = Intake { tally, missing, listed };
        intake.listed.check(self.mode(), intake.keys(), self.input.is_strict(), &other_keys(self.input))?;
        Ok(intake)
    }

    /// Hands the keys' hashes to `take`. Their order decides which keys a filter counts as new.
    pub(super) fn each_hashed(
        &self,
        hashing: Hashing,
        mut take: impl FnMut(&[u64]) -> Result<()> + Send,
    ) -> Result<Intake> {
        let hash = |_: &Batch, &Part { keys, .. }: &Part, hashes: &mut Vec<u64>| {
            hashes.resize(keys.len(), 0);
            hashing.hash_many(keys, hashes);
            Ok(())
        };
        self.each(hash, |_, hashes| take(hashes))
    }

    /// A place for what must be read again, if the input cannot be.
    pub(super) fn spool(&self) -> Option<SpooledTempFile> {
        (!self.input.rereadable()).then(|| tempfile::spooled_tempfile(SPOOL_MEMORY))
    }
}

/// Keys that have been counted, and can be gone through again. A stream's hashes wait in a temporary file.
pub(super) struct Counted<'a> {
    keys: Keys<'a>,
    hashing: Hashing,
    spool: Option<SpooledTempFile>,
    pub distinct: Estimate,
    pub intake: Intake,
}

impl<'a> Counted<'a> {
    pub fn new(keys: Keys<'a>, hashing: Hashing) -> Result<Self> {
        let mut distinct = Distinct::with_error(COUNT_ERROR)?;
        let mut spool = keys.spool();
        let intake = keys.each_hashed(hashing, |hashes| {
            distinct.add_hashes(hashes);
            spool
                .as_mut()
                .map_or(Ok(()), |spool| spool.write_all(bytemuck::cast_slice(hashes)).map_err(spool_failed))
        })?;
        Ok(Self { keys, hashing, spool, distinct: distinct.register_estimate(), intake })
    }

    pub fn replay(&mut self, mut take: impl FnMut(&[u64]) -> Result<()> + Send) -> Result<()> {
        let mut left = self.intake.listed.entries as usize;
        let Some(spool) = &mut self.spool else { return self.keys.each_hashed(self.hashing, take).map(drop) };
        spool.rewind().map_err(spool_failed)?;
        let mut buffer = vec![0u64; REPLAY];
        while left > 0 {
            let hashes = &mut buffer[..left.min(REPLAY)];
            spool.read_exact(bytemuck::cast_slice_mut(hashes)).map_err(spool_failed)?;
            take(hashes)?;
            left -= hashes.len();
        }
        Ok(())
    }
}

pub(super) fn spool_failed(error: io::Error) -> crate::Error {
    let folder = tempfile::env::temp_dir();
    let cause = format!("cannot keep the keys of a stream in {}: {error}", folder.display());
    Error::from(io::Error::other(format!("{cause}\nSet TMPDIR, or give --capacity."))).into()
}
