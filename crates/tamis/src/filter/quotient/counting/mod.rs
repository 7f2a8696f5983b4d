//! The counting quotient filter: a sorted multiset of fingerprints, each perhaps with a value.
//!
//! With `n` different fingerprints out of a range of `u`, the false-positive rate is `n / u`.

mod adaptive;
mod counter;
mod multiset;
mod probe;
pub(super) mod shape;
#[cfg(test)]
mod tests;

use fearless_simd::{Fallback, Level};
use itertools::merge;

pub use self::adaptive::AdaptiveQuotientFilter;
use self::multiset::Multiset;
use self::probe::Probe;
use self::shape::Shape;
use super::compiled::{compiled, on_cpu};
use super::fill::Fill;
use super::lookup::Lookup;
use super::table::{BEYOND_CACHE, Table};
use crate::bits::reduce;
use crate::filter::{Count, Dynamic, Filter, Insert, Remove};
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Key, Result, Summary, batch, simd};

const HEAD: Tag = *b"head";

/// A filter that counts, removes, carries values, lists its contents, merges and resizes.
///
/// ```
/// use tamis::filter::QuotientFilter;
/// use tamis::prelude::*;
///
/// let mut words = QuotientFilter::new(1000, 0.001)?;
/// words.insert_count("the", 5000)?;
/// words.remove("the");
/// assert_eq!(words.count("the"), 4999);
///
/// let mut homes = QuotientFilter::with_values(1000, 0.001, 4)?;
/// homes.insert_value("ada", 9)?;
/// assert!(homes.values("ada").map(|entry| entry.value).eq([9]));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct QuotientFilter {
    set: Multiset,
    hashing: Hashing,
    level: Level,
}

/// What a [`QuotientFilter`] holds for one fingerprint and one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QuotientEntry {
    /// See [`QuotientFilter::fingerprint`].
    pub fingerprint: u64,
    /// 0 for a key that was inserted without a value.
    pub value: u64,
    /// How often it was inserted. `u64::MAX` means too many to count, and never falls.
    pub count: u64,
}

impl QuotientEntry {
    fn item(&self) -> (u64, u64) {
        (self.fingerprint, self.value)
    }
}

impl QuotientFilter {
    /// A filter for `capacity` different keys, whose false-positive rate is then at most `fpr`.
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        Self::with_values(capacity, fpr, 0)
    }

    /// A filter for `capacity` different pairs of a key and a value of up to 32 bits.
    pub fn with_values(capacity: u64, fpr: f64, value_bits: u32) -> Result<Self> {
        let set = Multiset::new(Shape::for_rate(capacity, fpr, value_bits)?)?;
        Ok(Self { set, hashing: Hashing::default(), level: simd::level() })
    }

    /// The same empty filter under another seed or secret.
    ///
    /// # Panics
    /// If it already holds keys, since it would no longer find them.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        assert!(self.is_empty(), "the hashing of a filter is chosen before its first key");
        Self { hashing, ..self }
    }

    /// The same filter on other vector instructions, which changes its speed and nothing else.
    pub fn with_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// How many entries it holds: its different keys, less those that share a fingerprint.
    pub fn len(&self) -> u64 {
        self.set.items
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many different keys it takes, once each.
    pub fn capacity(&self) -> u64 {
        self.set.shape.capacity
    }

    /// The false-positive rate that it keeps to when full.
    pub fn max_fpr(&self) -> f64 {
        self.capacity() as f64 / self.set.shape.range as f64
    }

    /// The bits in a value.
    pub fn value_bits(&self) -> u32 {
        self.set.shape.value_bits
    }

    /// All that it keeps of `key`. Resizing does not change it.
    pub fn fingerprint(&self, key: impl Key) -> u64 {
        reduce(self.hashing.hash(key), self.set.shape.range)
    }

    /// Its entries, in the order of their fingerprints and then their values.
    pub fn entries(&self) -> impl Iterator<Item = QuotientEntry> {
        self.set.entries()
    }

    /// Adds `key` `count` times.
    pub fn insert_count(&mut self, key: impl Key, count: u64) -> Result<()> {
        self.insert_entry(key, 0, count)
    }

    /// Adds `key` with `value`, beside any values that it has.
    pub fn insert_value(&mut self, key: impl Key, value: u64) -> Result<()> {
        self.insert_entry(key, value, 1)
    }

    /// Adds `key` with `value` `count` times.
    pub fn insert_entry(&mut self, key: impl Key, value: u64, count: u64) -> Result<()> {
        if value > self.set.shape.max_value() {
            return Err(Error::Invalid(format!(
                "the value {value} has more than {} bits",
                self.value_bits()
            )));
        }
        let (quotient, item) = self.set.shape.locate(self.hashing.hash(key));
        match count {
            1 => self.add_one((quotient, item | value)),
            _ => on_cpu!(self.level, simd => self.set.add(simd, quotient, item | value, count)),
        }
    }

    /// Removes up to `count` copies of `key` with `value`, and says how many there were.
    pub fn remove_entry(&mut self, key: impl Key, value: u64, count: u64) -> u64 {
        let (quotient, item) = self.set.shape.locate(self.hashing.hash(key));
        if value > self.set.shape.max_value() { 0 } else { self.take((quotient, item | value), count) }
    }

    /// The entries of `key`, by rising value. Those of a key with the same fingerprint are among them.
    pub fn values(&self, key: impl Key) -> impl Iterator<Item = QuotientEntry> {
        self.set.matching(Fallback::new(), self.set.shape.locate(self.hashing.hash(key)))
    }

    /// Rebuilds it for `capacity` keys, or fails and changes nothing. The fingerprints stay as they
    /// are, so [`max_fpr`](Self::max_fpr) changes in proportion to the capacity.
    pub fn resize(&mut self, capacity: u64) -> Result<()> {
        self.set = Multiset::build(self.set.shape.resized(capacity)?, self.entries())?;
        Ok(())
    }

    #[inline]
    fn add_one(&mut self, place: (usize, u64)) -> Result<()> {
        self.set.table.fetch_around(place.0);
        compiled!(self.level, self.set.table, lanes => self.set.add_one(lanes, place))
    }

    #[inline(never)]
    fn search(&self, place: (usize, u64)) -> bool {
        on_cpu!(self.level, simd => Probe::new(&self.set, self.set.table.lanes(simd)).search(place))
    }

    fn take(&mut self, place: (usize, u64), count: u64) -> u64 {
        on_cpu!(self.level, simd => self.set.take(simd, place, count))
    }
}

impl Filter for QuotientFilter {
    fn memory(&self) -> usize {
        self.set.table.memory()
    }

    fn fpr(&self) -> f64 {
        self.len() as f64 / self.set.shape.range as f64
    }

    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        let (set, place) = (&self.set, self.set.shape.locate(hash));
        if set.items > BEYOND_CACHE && set.table.rules_out(place.0) {
            return false;
        }
        let glance = compiled!(self.level, set.table, lanes => Probe::new(set, lanes).glance(place));
        if glance.unsure { self.search(place) } else { glance.found }
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        compiled!(self.level, self.set.table, lanes => Probe::new(&self.set, lanes).find_all(hashes, found));
    }
}

impl Insert for QuotientFilter {
    #[inline]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        self.add_one(self.set.shape.locate(hash))
    }

    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        compiled!(self.level, self.set.table, lanes => self.set.add_all(lanes, hashes))
    }
}

/// These remove a key that was inserted without a value, or with the value 0.
impl Remove for QuotientFilter {
    fn remove_hash(&mut self, hash: u64) -> bool {
        self.take(self.set.shape.locate(hash), 1) == 1
    }

    fn remove_hashes(&mut self, hashes: &[u64]) -> usize {
        let (mut removed, lanes) = (0, self.set.table.lanes(Fallback::new()));
        let locate = |filter: &Self, index: usize| {
            let place = filter.set.shape.locate(hashes[index]);
            filter.set.table.view(lanes).fetch_to_insert(place.0);
            place
        };
        batch::drive(self, hashes.len(), locate, |filter, _, place| {
            removed += filter.take(place, 1) as usize
        });
        removed
    }
}

impl Count for QuotientFilter {
    /// The sum over all the key's values.
    fn count_hash(&self, hash: u64) -> u64 {
        let place = self.set.shape.locate(hash);
        on_cpu!(self.level, simd => {
            self.set.matching(simd, place).fold(0, |sum, entry| entry.count.saturating_add(sum))
        })
    }
}

impl Dynamic for QuotientFilter {
    fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
        Ok(Self::new(capacity, fpr)?.with_hashing(hashing))
    }
}

impl Summary for QuotientFilter {
    const KIND: &'static str = "quotient";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.len())),
            ("fpr", Fact::Number(self.fpr())),
            ("capacity", Fact::Count(self.capacity())),
            ("max_fpr", Fact::Number(self.max_fpr())),
            ("bits_per_key", Fact::Number(8.0 * self.memory() as f64 / self.capacity() as f64)),
            ("value_bits", Fact::Count(self.value_bits().into())),
        ]
    }

    /// Adds the counts of `other`, unless that passes its capacity. Their sizes may differ if the
    /// fingerprints of `other` determine its own, as they do when either was resized from the other's size.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        let (ours, theirs) = (self.set.shape, other.set.shape);
        if ours.value_bits != theirs.value_bits {
            let (ours, theirs) = (ours.value_bits, theirs.value_bits);
            return Err(Error::Mismatch(format!("their values differ in size ({ours} and {theirs} bits)")));
        }
        if theirs.range % ours.range != 0 {
            return Err(Error::Mismatch(format!(
                "their sizes differ (fingerprints below {}, and below {}); quotient filters merge when built \
                 with the same capacity and rate",
                ours.range, theirs.range
            )));
        }
        self.set = match theirs.range / ours.range {
            1 => Multiset::build(ours, merge(self.entries(), other.entries()))?,
            finer => {
                let coarse =
                    |entry: QuotientEntry| QuotientEntry { fingerprint: entry.fingerprint / finer, ..entry };
                // Fingerprints that become one bring their values in any order.
                let mut entries: Vec<_> = other.entries().map(coarse).collect();
                entries.sort();
                Multiset::build(ours, merge(self.entries(), entries))?
            }
        };
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let (shape, mut head) = (&self.set.shape, Encoder::default());
        head.number(shape.capacity).number(shape.range).number(shape.remainders()).number(shape.value_bits);
        file.section(HEAD, head.finish());
        self.set.table.write(file);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let shape = file.decode(HEAD, |from| {
            Shape::new(from.number()?, from.number()?, from.number()?, from.number()?)
                .map_err(|_| Error::Damaged("its size is out of range".into()))
        })?;
        let set = Multiset::over(shape, Table::read(file, shape.quotients, shape.width)?)?;
        Ok(Self { set, hashing: file.hashing(), level: simd::level() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }

    fn remove_view(&mut self) -> Option<&mut dyn Remove> {
        Some(self)
    }

    fn count_view(&self) -> Option<&dyn Count> {
        Some(self)
    }
}
