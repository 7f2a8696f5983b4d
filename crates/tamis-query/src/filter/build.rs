//! Makes a filter of the input's keys.
//!
//! Without a capacity the keys are counted first, so that the filter is no larger than they need.

use tamis::filter::{BloomFilter, Filter, GrowableFilter, Insert, Kind, Maker};
use tamis::{Hashing, Summary};

use super::keys::{Counted, Keys};
use super::{Intake, advise_when_full};
use crate::{Error, Result};

/// A filter that is sized from its input and cannot grow has room for this share more keys, and
/// for [`SPARE_KEYS`].
const HEADROOM: f64 = 0.1;
const SPARE_KEYS: u64 = 1000;
/// The hashes for a static filter are rid of repeats whenever they have doubled, from this many on.
const TIDY_FROM: usize = 4 << 20;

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
    /// How it hashes keys.
    pub hashing: Hashing,
}

/// Builds a filter of `keys`.
pub fn build(keys: Keys, recipe: &Recipe) -> Result<(Box<dyn Filter>, Intake)> {
    let Recipe { kind, accuracy, capacity, hashing } = *recipe;
    match (kind.maker, accuracy) {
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
    (headroom, spare): (f64, u64),
    empty: impl Fn(u64, f64) -> tamis::Result<Box<dyn Insert>>,
) -> Result<(Box<dyn Filter>, Intake)> {
    // A kind may fix its own hashing, and bad settings are refused before the input is read.
    let mut filter = empty(capacity.unwrap_or(1), 1.0)?;
    let hashing = *filter.any_hashing();
    if capacity.is_some() {
        let advice = "Give a larger --capacity, or none to size it from the input.";
        let intake =
            keys.each_hashed(hashing, |hashes| advise_when_full(filter.insert_hashes(hashes), advice))?;
        return Ok((filter, intake));
    }
    let mut counted = Counted::new(keys, hashing)?;
    let mut entries = counted.distinct.upper;
    loop {
        let capacity = (entries * (1.0 + headroom)) as u64 + spare;
        drop(filter);
        filter = empty(capacity, counted.distinct.value.max(1.0) / capacity as f64)?;
        match counted.replay(|hashes| Ok(filter.insert_hashes(hashes)?)) {
            // In a kind that counts or removes keys, their repeats take some room too.
            Err(Error::Summary(tamis::Error::Full(_))) if entries < counted.total() as f64 => entries *= 1.5,
            result => return result.map(|()| (filter as _, counted.intake)),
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
