//! Gets the keys of the input into a new filter.
//!
//! Without a capacity the keys are counted first, so that the filter is no larger than they need.

use tamis::filter::{Filter, Insert, QuotientFilter};
use tamis::sketch::Distinct;
use tamis::{Estimate, Hashing};
use tamis_store::CascadeFilter;

use super::keys::{Counted, Keys};
use super::values::{MOST_BITS, Pairs};
use super::{Intake, Recipe, advise_when_full};
use crate::{Error, Result};

/// A filter that is sized from its input and cannot grow has room for this share more keys, and
/// for [`SPARE_KEYS`].
pub(super) const HEADROOM: f64 = 0.1;
pub(super) const SPARE_KEYS: u64 = 1000;
/// The hashes for a static filter are rid of repeats whenever they have doubled, from this many on.
const TIDY_FROM: usize = 4 << 20;
const WHEN_FULL: &str = "Give a larger --capacity, or none to size it from the input.";

/// A filter that starts empty and is filled from hashes.
pub(super) trait Fill: Send {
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
pub(super) fn fill<F: Fill>(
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
    let filter = until_it_fits(distinct, counted.intake.listed.entries, room, |capacity| {
        let mut filter = empty(capacity, distinct.value.max(1.0) / capacity as f64)?;
        counted.replay(|hashes| Ok(filter.take(hashes)?)).map(|()| filter)
    })?;
    Ok((filter, counted.intake))
}

pub(super) fn fill_with_values(keys: Keys, recipe: &Recipe, fpr: f64) -> Result<(Box<dyn Filter>, Intake)> {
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

pub(super) fn collect(keys: Keys, hashing: Hashing) -> Result<(Vec<u64>, Intake)> {
    let mut all = Tidy::default();
    let intake = keys.each_hashed(hashing, |hashes| {
        all.extend(hashes, |&hash| hash);
        Ok(())
    })?;
    Ok((all.items, intake))
}

/// The items for a static filter, which are rid of repeats before those take much memory.
#[derive(Default)]
pub(super) struct Tidy<T> {
    pub items: Vec<T>,
    distinct: Distinct,
    tidied: usize,
}

impl<T: Ord + Copy> Tidy<T> {
    pub fn extend(&mut self, items: &[T], hash: impl Fn(&T) -> u64) {
        self.items.extend_from_slice(items);
        self.distinct.add_hashes(&Vec::from_iter(items.iter().map(hash)));
        if self.items.len() >= TIDY_FROM.max(2 * self.tidied) {
            if self.items.len() as f64 > 1.5 * self.distinct.estimate().value {
                self.items.sort_unstable();
                self.items.dedup();
            }
            self.tidied = self.items.len();
        }
    }
}
