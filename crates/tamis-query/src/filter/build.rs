//! Makes a filter of the input's keys.
//!
//! Without a capacity the keys are counted first, so that the filter is no larger than they need.

use tamis::filter::{BloomFilter, Filter, GrowableFilter, Insert, Kind, Maker, QuotientFilter};
use tamis::{Estimate, Hashing, Summary};

use super::keys::{Counted, Keys};
use super::values::{MOST_BITS, Pairs};
use super::{Intake, advise_when_full};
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

/// The filter to build.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// Its kind.
    pub kind: &'static Kind,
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

/// Builds a filter of `keys`.
pub fn build(keys: Keys, recipe: &Recipe) -> Result<(Box<dyn Filter>, Intake)> {
    let Recipe { kind, accuracy, capacity, hashing, .. } = *recipe;
    match (kind.maker, accuracy) {
        _ if keys.value.is_some() && kind.name != QuotientFilter::KIND => Err(Error::Usage(format!(
            "a {} filter cannot hold values; --value needs --kind quotient",
            kind.name
        ))),
        (_, Accuracy::Rate(fpr)) if keys.value.is_some() => fill_with_values(keys, recipe, fpr),
        (Maker::Dynamic(make), Accuracy::Rate(fpr)) => {
            let room = if kind.name == GrowableFilter::KIND { (0.0, 1) } else { (HEADROOM, SPARE_KEYS) };
            fill(keys, capacity, room, |capacity, _| make(capacity, fpr, hashing))
        }
        (_, Accuracy::BitsPerKey(bits)) if kind.name == BloomFilter::KIND => {
            fill(keys, capacity, (HEADROOM, 1), |capacity, used| {
                Ok(Box::new(BloomFilter::with_bits_per_key(capacity, bits * used)?.with_hashing(hashing)))
            })
        }
        (_, Accuracy::BitsPerKey(_)) => Err(Error::Usage(format!(
            "a {} filter is sized by --fpr; only bloom takes --bits-per-key",
            kind.name
        ))),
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

/// `empty` makes a filter for a capacity, of which the input uses the given share.
fn fill(
    keys: Keys,
    capacity: Option<u64>,
    room: (f64, u64),
    empty: impl Fn(u64, f64) -> tamis::Result<Box<dyn Insert>>,
) -> Result<(Box<dyn Filter>, Intake)> {
    // A kind may fix its own hashing, and bad settings are refused before the input is read.
    let mut filter = empty(capacity.unwrap_or(1), 1.0)?;
    let hashing = *filter.any_hashing();
    if capacity.is_some() {
        let intake =
            keys.each_hashed(hashing, |hashes| advise_when_full(filter.insert_hashes(hashes), WHEN_FULL))?;
        return Ok((filter, intake));
    }
    drop(filter);
    let mut counted = Counted::new(keys, hashing)?;
    let distinct = counted.distinct;
    let filter = until_it_fits(distinct, counted.intake.keys(), room, |capacity| {
        let mut filter = empty(capacity, distinct.value.max(1.0) / capacity as f64)?;
        counted.replay(|hashes| Ok(filter.insert_hashes(hashes)?)).map(|()| filter)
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
