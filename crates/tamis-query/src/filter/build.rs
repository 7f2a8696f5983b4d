//! Makes a filter of the input's keys.
//!
//! Without a capacity the keys are counted first, so that the filter is no larger than they need.

use std::path::Path;

use tamis::filter::{Adaptive, BloomFilter, Filter, GrowableFilter, Insert, Kind, Maker, QuotientFilter};
use tamis::{Estimate, Hashing, Summary};
use tamis_store::{CascadeFilter, CascadeOptions};

use super::keys::{Counted, Keys};
use super::values::{MOST_BITS, Pairs};
use super::{AnyFilter, Intake, a_filter, advise_when_full};
use crate::{Error, Result};

/// A filter that is sized from its input and cannot grow has room for this share more keys, and
/// for [`SPARE_KEYS`].
const HEADROOM: f64 = 0.1;
const SPARE_KEYS: u64 = 1000;
/// The hashes for a static filter are rid of repeats whenever they have doubled, from this many on.
const TIDY_FROM: usize = 4 << 20;
const WHEN_FULL: &str = "Give a larger --capacity, or none to size it from the input.";

/// How a filter trades size against false positives.
#[derive(Clone, Copy, Debug)]
pub enum Accuracy {
    /// The false-positive rate when it is full.
    Rate(f64),
    /// For `bloom`: the bits for each key of the capacity, or without one, for each key of the input.
    BitsPerKey(f64),
}

/// A kind of filter, and where it is kept.
#[derive(Clone, Copy, Debug)]
pub enum Choice {
    /// One of the [`KINDS`](tamis::filter::KINDS).
    InMemory(&'static Kind),
    /// The kind `on-disk`, with the bytes of memory that it may use.
    OnDisk(usize),
}

impl Choice {
    /// The name of the kind that is on disk.
    pub const ON_DISK: &str = CascadeFilter::KIND;
}

/// The filter to build.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// Its kind.
    pub kind: Choice,
    /// Its rate or its size.
    pub accuracy: Accuracy,
    /// How many different keys it takes; `None` is those of the input, and a tenth more.
    pub capacity: Option<u64>,
    /// The bits of each [value](Keys::value); `None` is those of the largest, or 32 if there is a
    /// `capacity`, since the input is then read only once.
    pub value_bits: Option<u32>,
    /// How it hashes keys.
    pub hashing: Hashing,
}

/// Builds a filter of `keys`, which the caller will save at `path`.
pub fn build(keys: Keys, recipe: &Recipe, path: &Path) -> Result<(AnyFilter, Intake)> {
    let Recipe { kind, accuracy, capacity, hashing, .. } = *recipe;
    let name = if let Choice::InMemory(kind) = kind { kind.name } else { Choice::ON_DISK };
    match (kind, accuracy) {
        _ if keys.value.is_some() && name != QuotientFilter::KIND => {
            Err(Error::Usage(format!("{} cannot hold values; --value needs --kind quotient", a_filter(name))))
        }
        (Choice::InMemory(kind), _) => {
            let (filter, intake) = build_in_memory(keys, kind, recipe)?;
            Ok((Adaptive::from_any(filter)?.into(), intake))
        }
        (Choice::OnDisk(memory), Accuracy::Rate(fpr)) => {
            let (mut filter, intake) = fill(keys, capacity, (HEADROOM, SPARE_KEYS), |capacity, _| {
                CascadeFilter::create(path, &CascadeOptions { capacity, fpr, memory, hashing })
            })?;
            filter.compact()?;
            Ok((filter.into(), intake))
        }
        (Choice::OnDisk(_), Accuracy::BitsPerKey(_)) => Err(sized_by_rate(name)),
    }
}

fn sized_by_rate(kind: &str) -> Error {
    Error::Usage(format!("{} is sized by --fpr; only bloom takes --bits-per-key", a_filter(kind)))
}

fn build_in_memory(keys: Keys, kind: &Kind, recipe: &Recipe) -> Result<(Box<dyn Filter>, Intake)> {
    let Recipe { accuracy, capacity, hashing, .. } = *recipe;
    let widen = |(filter, intake): (Box<dyn Insert>, _)| (filter as Box<dyn Filter>, intake);
    match (kind.maker, accuracy) {
        (_, Accuracy::Rate(fpr)) if keys.value.is_some() => fill_with_values(keys, recipe, fpr),
        (Maker::Dynamic(make), Accuracy::Rate(fpr)) => {
            let room = if kind.name == GrowableFilter::KIND { (0.0, 1) } else { (HEADROOM, SPARE_KEYS) };
            fill(keys, capacity, room, |capacity, _| make(capacity, fpr, hashing)).map(widen)
        }
        (_, Accuracy::BitsPerKey(bits)) if kind.name == BloomFilter::KIND => {
            fill(keys, capacity, (HEADROOM, 1), |capacity, used| {
                Ok(Box::new(BloomFilter::with_bits_per_key(capacity, bits * used)?.with_hashing(hashing))
                    as _)
            })
            .map(widen)
        }
        (_, Accuracy::BitsPerKey(_)) => Err(sized_by_rate(kind.name)),
        (Maker::Static(_), _) if capacity.is_some() => Err(Error::Usage(format!(
            "a {} filter holds just the keys of its input; leave out --capacity",
            kind.name
        ))),
        (Maker::Static(make), Accuracy::Rate(fpr)) => {
            // A rate that the kind cannot reach is refused before the input is read.
            make(Vec::new(), fpr, hashing)?;
            let (hashes, intake) = collect(keys, hashing)?;
            Ok((make(hashes, fpr, hashing)?, intake))
        }
    }
}

/// A filter that starts empty and is filled from hashes.
trait Fill: Send {
    fn hashes_with(&self) -> Hashing;

    fn take(&mut self, hashes: &[u64]) -> tamis::Result<()>;
}

impl Fill for Box<dyn Insert> {
    fn hashes_with(&self) -> Hashing {
        *self.any_hashing()
    }

    fn take(&mut self, hashes: &[u64]) -> tamis::Result<()> {
        self.insert_hashes(hashes)
    }
}

impl Fill for CascadeFilter {
    fn hashes_with(&self) -> Hashing {
        *self.hashing()
    }

    fn take(&mut self, hashes: &[u64]) -> tamis::Result<()> {
        self.insert_hashed(hashes, |_| -> u8 { unreachable!("a new filter hides no keys") })
    }
}

/// `empty` makes a filter for a capacity, of which the input uses the given share.
fn fill<F: Fill>(
    keys: Keys,
    capacity: Option<u64>,
    room: (f64, u64),
    empty: impl Fn(u64, f64) -> tamis::Result<F>,
) -> Result<(F, Intake)> {
    // A kind may fix its own hashing, and bad settings are refused before the input is read.
    let mut filter = empty(capacity.unwrap_or(1), 1.0)?;
    let hashing = filter.hashes_with();
    if capacity.is_some() {
        let intake = keys.each_hashed(hashing, |hashes| advise_when_full(filter.take(hashes), WHEN_FULL))?;
        return Ok((filter, intake));
    }
    drop(filter);
    let mut counted = Counted::new(keys, hashing)?;
    let distinct = counted.distinct;
    let filter = until_it_fits(distinct, counted.intake.keys(), room, |capacity| {
        let mut filter = empty(capacity, distinct.value.max(1.0) / capacity as f64)?;
        counted.replay(|hashes| Ok(filter.take(hashes)?)).map(|()| filter)
    })?;
    Ok((filter, counted.intake))
}

fn fill_with_values(keys: Keys, recipe: &Recipe, fpr: f64) -> Result<(Box<dyn Filter>, Intake)> {
    let Recipe { capacity, value_bits, hashing, .. } = *recipe;
    let empty = |capacity, bits| {
        QuotientFilter::with_values(capacity, fpr, bits).map(|new| new.with_hashing(hashing))
    };
    if let Some(capacity) = capacity {
        let mut filter = empty(capacity, value_bits.unwrap_or(MOST_BITS))?;
        let intake = keys.each_pair(filter.value_bits(), |key, value| {
            advise_when_full(filter.insert_value(key, value.into()), WHEN_FULL)
        })?;
        return Ok((Box::new(filter), intake));
    }
    // Bad settings are refused before the input is read.
    empty(1, value_bits.unwrap_or(1))?;
    let mut pairs = Pairs::new(keys, value_bits, hashing)?;
    let filter = until_it_fits(pairs.distinct, pairs.intake.keys(), (HEADROOM, SPARE_KEYS), |capacity| {
        let mut filter = empty(capacity, pairs.bits)?;
        pairs.replay(|key, value| Ok(filter.insert_value(key, value.into())?)).map(|()| filter)
    })?;
    Ok((Box::new(filter), pairs.intake))
}

/// Calls `attempt` with a capacity for the `distinct` keys, and then with larger ones while it is
/// too small: in a kind that counts or removes keys, the repeats among the `total` take room too.
fn until_it_fits<F>(
    distinct: Estimate,
    total: u64,
    (headroom, spare): (f64, u64),
    mut attempt: impl FnMut(u64) -> Result<F>,
) -> Result<F> {
    let mut entries = distinct.upper;
    loop {
        match attempt((entries * (1.0 + headroom)) as u64 + spare) {
            Err(Error::Summary(tamis::Error::Full(_))) if entries < total as f64 => entries *= 1.5,
            result => return result,
        }
    }
}

fn collect(keys: Keys, hashing: Hashing) -> Result<(Vec<u64>, Intake)> {
    let (mut all, mut tidy_at) = (Vec::new(), TIDY_FROM);
    let mut distinct = tamis::sketch::Distinct::new();
    let intake = keys.each_hashed(hashing, |hashes| {
        all.extend_from_slice(hashes);
        distinct.add_hashes(hashes);
        if all.len() >= tidy_at {
            if all.len() as f64 > 1.5 * distinct.estimate().value {
                all.sort_unstable();
                all.dedup();
            }
            tidy_at = TIDY_FROM.max(2 * all.len());
        }
        Ok(())
    })?;
    Ok((all, intake))
}
