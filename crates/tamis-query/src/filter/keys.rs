//! The keys of an input, in order, for as many readings as a filter needs.

use std::io::{self, Read, Seek, Write};

use tamis::sketch::Distinct;
use tamis::{Error, Estimate, Hashing};
use tamis_input::{Batch, Column, Input};
use tempfile::SpooledTempFile;

use super::ranges::first_range;
use super::turns::Turns;
use super::{Intake, request};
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
    /// The threads that read them.
    pub settings: &'a Settings,
}

impl Keys<'_> {
    /// Hands the keys to `take` a batch at a time, in order. `prepare` runs on all threads before that.
    pub(super) fn each<P: Default + Send>(
        &self,
        prepare: impl Fn(&Batch, &[&[u8]], &mut P) -> Result<()> + Sync,
        take: impl FnMut(&[&[u8]], &P) -> Result<()> + Send,
    ) -> Result<Intake> {
        let turns = Turns::new(take);
        let mut request = request(self.input, self.key, false);
        request.columns.extend(self.value.map(|field| Column::Amount(field.into())));
        let (tally, workers) = pass::run(
            self.input,
            &request,
            pass::Order::Input,
            self.settings,
            || (0, P::default(), turns.seat()),
            |(missing, prepared, seat), batch| {
                if let Some(range) = first_range(batch.texts(0)) {
                    let name = self.input.sources()[batch.source()].name();
                    return Err(Error::Invalid(format!(
                        "{name} lists address ranges, such as {range}, and a filter matches whole keys only\n\
                         No address inside a range would be found. List the addresses one by one."
                    )))?;
                }
                let mut keys = Vec::with_capacity(batch.len());
                keys.extend(batch.texts(0).iter().filter(|key| !key.is_empty()));
                *missing += (batch.len() - keys.len()) as u64;
                prepare(batch, &keys, prepared)?;
                seat.take(batch.sequence(), |take| take(&keys, prepared))
            },
        )?;
        Ok(Intake { tally, missing: workers.iter().map(|(missing, ..)| missing).sum() })
    }

    /// Hands the keys' hashes to `take`. Their order decides which keys a filter counts as new.
    pub(super) fn each_hashed(
        &self,
        hashing: Hashing,
        mut take: impl FnMut(&[u64]) -> Result<()> + Send,
    ) -> Result<Intake> {
        let hash = |_: &Batch, keys: &[&[u8]], hashes: &mut Vec<u64>| {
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
        let mut left = self.intake.keys() as usize;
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
