//! Puts the keys of the input into a new filter or a saved one.
//!
//! A filter's size is fixed before its first key, so without a capacity the keys are counted first.
//! Files are then read again. A stream cannot be, so its hashes wait in a temporary file.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use tamis::filter::{BloomFilter, Insert};
use tamis::format::Lock;
use tamis::sketch::Distinct;
use tamis::{Error, Estimate, Hashing, Registry, Secret};
use tamis_input::Input;

use super::ranges::first_range;
use super::turns::Turns;
use super::{Hashes, Intake, not_a_filter, request};
use crate::{Result, Settings, pass};

/// The standard error of the count that sizes a filter.
const COUNT_ERROR: f64 = 0.005;
/// A filter that is sized from its input has room for this share more keys, and for [`SPARE_KEYS`].
const HEADROOM: f64 = 0.1;
const SPARE_KEYS: u64 = 1000;
/// The bytes of a stream's hashes that stay in memory before they go to disk.
const SPOOL_MEMORY: usize = 4 << 20;
/// The hashes that are read back at a time.
const REPLAY: usize = 8192;

/// How a filter trades size against false positives.
#[derive(Clone, Copy, Debug)]
pub enum Accuracy {
    /// The false-positive rate when it is full.
    Rate(f64),
    /// The bits for each key of the capacity, or without one, for each key of the input.
    BitsPerKey(f64),
}

/// The filter to build.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// Its rate or its size.
    pub accuracy: Accuracy,
    /// How many different keys it takes; `None` is those of the input, and a tenth more.
    pub capacity: Option<u64>,
    /// How it hashes keys.
    pub hashing: Hashing,
}

impl Recipe {
    /// An empty filter for `capacity` keys, of which the share `used` is paid for in bits per key.
    fn empty(&self, capacity: u64, used: f64) -> Result<BloomFilter> {
        let filter = match self.accuracy {
            Accuracy::Rate(fpr) => BloomFilter::new(capacity, fpr),
            Accuracy::BitsPerKey(bits) => BloomFilter::with_bits_per_key(capacity, bits * used),
        };
        Ok(filter?.with_hashing(self.hashing))
    }

    /// An empty filter for `keys` and some more.
    fn sized_for(&self, keys: Estimate) -> Result<BloomFilter> {
        let spare = if matches!(self.accuracy, Accuracy::Rate(_)) { SPARE_KEYS } else { 1 };
        let capacity = (keys.upper * (1.0 + HEADROOM)) as u64 + spare;
        self.empty(capacity, keys.value.max(1.0) / capacity as f64)
    }
}

/// Builds a filter of the input's keys. `key` is as in [`Selection`](super::Selection).
pub fn build(
    input: &Input,
    key: Option<&str>,
    recipe: &Recipe,
    settings: &Settings,
) -> Result<(BloomFilter, Intake)> {
    let keys = Keys { input, key, hashing: recipe.hashing, settings };
    let mut filter = match recipe.capacity {
        Some(capacity) => recipe.empty(capacity, 1.0)?,
        None if input.rereadable() => recipe.sized_for(keys.count(|_| Ok(()))?.0)?,
        None => return keys.spool(recipe),
    };
    let intake = keys.insert(&mut filter, "Give a larger --capacity, or none to size it from the input.")?;
    Ok((filter, intake))
}

/// Adds the input's keys to the filter at `path`: all of them, or on any failure none.
pub fn add(
    path: &Path,
    secret: Option<&Secret>,
    input: &Input,
    key: Option<&str>,
    settings: &Settings,
) -> Result<Intake> {
    // A misspelt name should leave no lock file behind.
    path.metadata().map_err(|error| Error::from(error).in_file(path))?;
    let _lock = Lock::acquire(path)?;
    let mut saved = Registry::default().load(path, secret)?;
    let (keys, kind) = (Keys { input, key, hashing: *saved.any_hashing(), settings }, saved.kind());
    let filter = saved.as_insert().ok_or_else(|| not_a_filter(kind).in_file(path))?;
    let advice = format!(
        "{} is unchanged. Build it again from all the keys, with a larger --capacity.",
        path.display()
    );
    let intake = keys.insert(filter, &advice)?;
    saved.save(path)?;
    Ok(intake)
}

/// The keys of an input, as hashes.
struct Keys<'a> {
    input: &'a Input,
    key: Option<&'a str>,
    hashing: Hashing,
    settings: &'a Settings,
}

impl Keys<'_> {
    /// Hands the hashes to `take` a batch at a time. Their order decides which keys a filter counts as new.
    fn each(&self, take: impl FnMut(&[u64]) -> Result<()> + Send) -> Result<Intake> {
        let turns = Turns::new(take);
        let (tally, workers) = pass::run(
            self.input,
            &request(self.input, self.key, false),
            pass::Order::Input,
            self.settings,
            || (Hashes::default(), turns.seat()),
            |(hashes, seat), batch| {
                if let Some(range) = first_range(batch.texts(0)) {
                    let name = self.input.sources()[batch.source()].name();
                    return Err(Error::Invalid(format!(
                        "{name} lists address ranges, such as {range}, and a filter matches whole keys only\n\
                         No address inside a range would be found. List the addresses one by one."
                    )))?;
                }
                let hashes = hashes.of(batch, &self.hashing);
                seat.take(batch.sequence(), |take| take(hashes))
            },
        )?;
        Ok(Intake { tally, missing: workers.iter().map(|(hashes, _)| hashes.keyless).sum() })
    }

    /// Counts the different keys, and shows their hashes to `keep`.
    fn count(&self, mut keep: impl FnMut(&[u64]) -> Result<()> + Send) -> Result<(Estimate, Intake)> {
        let mut distinct = Distinct::with_error(COUNT_ERROR)?;
        let intake = self.each(|hashes| {
            distinct.add_hashes(hashes);
            keep(hashes)
        })?;
        Ok((distinct.register_estimate(), intake))
    }

    fn insert(&self, filter: &mut dyn Insert, advice_when_full: &str) -> Result<Intake> {
        self.each(|hashes| match filter.insert_hashes(hashes) {
            Err(Error::Full(cause)) => Err(Error::Full(format!("{cause}\n{advice_when_full}")))?,
            other => Ok(other?),
        })
    }

    /// Builds a filter from a stream, in one pass.
    fn spool(&self, recipe: &Recipe) -> Result<(BloomFilter, Intake)> {
        let failed = |error: io::Error| {
            let folder = tempfile::env::temp_dir();
            Error::from(io::Error::other(format!(
                "cannot keep the keys of a stream in {}: {error}\nSet TMPDIR, or give --capacity.",
                folder.display()
            )))
        };
        let mut spool = tempfile::spooled_tempfile(SPOOL_MEMORY);
        let mut left = 0;
        let (keys, intake) = self.count(|hashes| {
            left += hashes.len();
            Ok(spool.write_all(bytemuck::cast_slice(hashes)).map_err(failed)?)
        })?;
        let mut filter = recipe.sized_for(keys)?;
        spool.rewind().map_err(failed)?;
        let mut buffer = vec![0u64; REPLAY];
        while left > 0 {
            let hashes = &mut buffer[..left.min(REPLAY)];
            spool.read_exact(bytemuck::cast_slice_mut(hashes)).map_err(failed)?;
            filter.insert_hashes(hashes)?;
            left -= hashes.len();
        }
        Ok((filter, intake))
    }
}
