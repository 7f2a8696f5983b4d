//! The adaptive quotient filter of Wen et al., "Adaptive Quotient Filters" (SIGMOD 2025).
//!
//! It is the counting filter, whose fingerprints are here the first bits of a hash. When a false
//! positive is reported, the fingerprints that it matched get more bits of their own keys' hashes,
//! which a reverse map supplies. The paper marks those slots with a bit for every slot of the table.
//! Here they follow a mark, as counts do, so a filter pays nothing until it learns.

mod minirun;
mod probe;
mod rebuild;
mod saved;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use self::minirun::Entry;
use self::probe::{add_all, extended_add, extended_has, extended_has_all};
use self::rebuild::Plan;
use super::super::compiled::on_cpu;
use super::QuotientFilter;
use crate::batch::CHUNK;
use crate::filter::traits::answer_in_chunks;
use crate::filter::{Adapt, AdaptStats, Count, Filter, Insert, MemoryMap, Report, ReverseMap};
use crate::{Error, Hashing, Key, Result, simd};

/// A filter that fixes a false positive in about 25 bits, and also counts, removes, merges and grows.
///
/// A fixed key stays fixed unless a key that is added later collides with it afresh. A report never
/// hides a member, and removing a key that was never added does nothing. For all this it keeps the
/// hashes of its keys in a [`ReverseMap`], which look-ups never read and inserts only add to.
///
/// ```
/// use tamis::filter::{AdaptiveQuotientFilter, Report};
///
/// let mut seen = AdaptiveQuotientFilter::new(1000, 0.01)?;
/// seen.insert_many(&(0..1000).collect::<Vec<_>>())?;
/// let mistake = (1000..).find(|&key| seen.contains(key)).unwrap();
/// assert_eq!(seen.report_false_positive(mistake)?, Report::Fixed);
/// assert_eq!(seen.report_false_positive(7)?, Report::IsMember);
/// assert!(!seen.contains(mistake) && seen.contains(7));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AdaptiveQuotientFilter<M = MemoryMap> {
    /// Until a fingerprint is extended, it gives every answer.
    plain: QuotientFilter,
    map: M,
    /// The rate that it keeps to as it grows.
    target: f64,
    fixes: u64,
}

impl AdaptiveQuotientFilter {
    /// A filter with its map in memory, whose false-positive rate is at most `fpr`. It grows past
    /// `capacity` keys.
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        let empty = Self::with_map(MemoryMap::default(), capacity, fpr, Hashing::default())?;
        Ok(Self { map: MemoryMap::with_capacity(capacity as usize)?, ..empty })
    }

    /// The same empty filter under another seed or secret.
    ///
    /// # Panics
    /// If it already holds keys, since it would no longer find them.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { plain: self.plain.with_hashing(hashing), ..self }
    }
}

impl<M: ReverseMap> AdaptiveQuotientFilter<M> {
    /// The filter of the hashes in `map`, which were made with `hashing`. It reads them once if
    /// there are at most `capacity`, and nothing in its table has to move.
    pub fn with_map(map: M, capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
        let plan = Plan { capacity, fpr, slots: 0, old: &[] };
        let set = plan.build(&|visit| map.scan(0..=u64::MAX, visit))?;
        Ok(Self { plain: QuotientFilter { set, hashing, level: simd::level() }, map, target: fpr, fixes: 0 })
    }

    /// Its reverse map.
    pub fn map(&self) -> &M {
        &self.map
    }

    /// Its reverse map, for calls of the map's own. They must leave its hashes as they are.
    pub fn map_mut(&mut self) -> &mut M {
        &mut self.map
    }

    /// How it hashes keys.
    #[inline(always)]
    pub fn hashing(&self) -> &Hashing {
        &self.plain.hashing
    }

    /// How many different keys it holds, less those that share a fingerprint.
    pub fn len(&self) -> u64 {
        self.plain.len()
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.plain.is_empty()
    }

    /// How many different keys it takes before it doubles.
    pub fn capacity(&self) -> u64 {
        self.plain.capacity()
    }

    /// The bytes that it holds, without its map.
    pub fn memory(&self) -> usize {
        self.plain.memory()
    }

    /// The most that its false-positive rate is now, for keys that it has not been told of.
    pub fn fpr(&self) -> f64 {
        self.plain.fpr()
    }

    /// See [`Adapt::stats`].
    pub fn stats(&self) -> AdaptStats {
        let (set, width) = (&self.plain.set, u64::from(self.plain.set.shape.width));
        AdaptStats { fixes: self.fixes, bits: set.extended / (width - 1) * 2 * width, evictions: 0 }
    }

    /// Whether `key` may be in the set. A no is always right.
    #[inline(always)]
    pub fn contains(&self, key: impl Key) -> bool {
        self.contains_hash(self.hashing().hash(key))
    }

    /// See [`Filter::contains_hash`].
    #[inline(always)]
    pub fn contains_hash(&self, hash: u64) -> bool {
        match self.plain.set.extended {
            0 => self.plain.contains_hash(hash),
            _ => extended_has(&self.plain, hash),
        }
    }

    /// See [`Filter::contains_many`].
    pub fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        answer_in_chunks(self.hashing(), keys, found, |hashes, found| self.contains_hashes(hashes, found));
    }

    /// See [`Filter::contains_hashes`].
    pub fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        match self.plain.set.extended {
            0 => self.plain.contains_hashes(hashes, found),
            _ => extended_has_all(&self.plain, hashes, found),
        }
    }

    /// How often `key` was added. It is never too low.
    pub fn count(&self, key: impl Key) -> u64 {
        self.count_hash(self.hashing().hash(key))
    }

    /// See [`Count::count_hash`].
    pub fn count_hash(&self, hash: u64) -> u64 {
        if self.plain.set.extended == 0 {
            return self.plain.count_hash(hash);
        }
        on_cpu!(self.plain.level, simd => {
            self.plain.set.covering(simd, hash).fold(0, |sum, entry| entry.count.saturating_add(sum))
        })
    }

    /// Adds a copy of `key`.
    #[inline(always)]
    pub fn insert(&mut self, key: impl Key) -> Result<()> {
        self.insert_hash(self.hashing().hash(key))
    }

    /// Adds a copy of the key with this hash.
    #[inline(always)]
    pub fn insert_hash(&mut self, hash: u64) -> Result<()> {
        let taken = match self.plain.set.extended {
            0 => self.plain.insert_hash(hash).is_ok(),
            _ => extended_add(&mut self.plain, hash),
        };
        if taken { self.record(&[hash]) } else { self.insert_hashes(&[hash]) }
    }

    /// Adds each key in order. After an error, the first few may be in the filter.
    pub fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()> {
        let mut hashes = [0; CHUNK];
        keys.chunks(CHUNK)
            .try_for_each(|keys| self.insert_hashes(self.hashing().hash_many(keys, &mut hashes)))
    }

    /// Adds each hash in order, with one write to the map unless it has to grow.
    #[inline(never)]
    pub fn insert_hashes(&mut self, mut hashes: &[u64]) -> Result<()> {
        while !hashes.is_empty() {
            let (taken, outcome) = add_all(&mut self.plain, hashes);
            self.record(hashes.split_off(..taken).expect("it took some of them"))?;
            outcome.or_else(|full| self.grow(full))?;
        }
        Ok(())
    }

    /// Removes one copy of `key`, and says whether there was one. The map confirms that, so any key
    /// is safe to remove. The key's fixes go with its last copy.
    pub fn remove(&mut self, key: impl Key) -> Result<bool> {
        self.remove_hash(self.hashing().hash(key))
    }

    /// [`remove`](Self::remove) for the key with this hash.
    pub fn remove_hash(&mut self, hash: u64) -> Result<bool> {
        let held = self.contains_hash(hash) && self.map.remove(hash)?;
        if held {
            self.take(hash);
        }
        Ok(held)
    }

    /// Makes `key` stop matching unless it is a member, with one read of the map.
    pub fn report_false_positive(&mut self, key: impl Key) -> Result<Report> {
        self.report_hash(self.hashing().hash(key))
    }

    /// [`report_false_positive`](Self::report_false_positive) for the key with this hash.
    pub fn report_hash(&mut self, hash: u64) -> Result<Report> {
        if !self.contains_hash(hash) {
            return Ok(Report::AlreadyNegative);
        }
        let mut members = Vec::new();
        self.map.scan(self.neighbours(hash), &mut |member, copies| members.push((member, copies)))?;
        if members.iter().any(|&(member, _)| member == hash) {
            return Ok(Report::IsMember);
        }
        // Each member gets the longest entry that covers it, or one that is long enough to leave `hash` out.
        let outcome = on_cpu!(self.plain.level, simd => self.plain.set.edit(simd, hash, &|shape, minirun| {
            let lengthened = members.iter().map(|&(member, count)| {
                let old = minirun.covering(shape.tail(member)).map_or(0, |entry| entry.extension.len);
                let len = (shape.bits() + old).max((member ^ hash).leading_zeros() + 1);
                Entry { extension: shape.extension(member, len), count }
            });
            minirun.0 = lengthened.collect();
        }));
        if let Err(full) = outcome {
            self.make_room(self.capacity(), full)?;
            self.report_hash(hash)?;
        } else {
            self.fixes = self.fixes.saturating_add(1);
        }
        Ok(Report::Fixed)
    }

    /// The hashes that have the same fingerprint as `hash`.
    pub fn neighbours(&self, hash: u64) -> RangeInclusive<u64> {
        let tail = u64::MAX >> self.plain.set.shape.bits();
        hash & !tail..=hash | tail
    }

    /// Rebuilds it from its map for `capacity` keys, or for those that it holds if they are more.
    /// It keeps its rate and every fix. If that fails, nothing changes.
    pub fn resize(&mut self, capacity: u64) -> Result<()> {
        self.rebuild(capacity, 0)
    }

    fn rebuild(&mut self, capacity: u64, slots: u64) -> Result<()> {
        let plan = Plan { capacity, fpr: self.target, slots, old: &[&self.plain.set] };
        self.plain.set = plan.build(&|visit| self.map.scan(0..=u64::MAX, visit))?;
        Ok(())
    }

    /// Makes room for a key that the table has refused as `full`.
    #[cold]
    fn grow(&mut self, full: Error) -> Result<()> {
        self.make_room(if self.len() < self.capacity() { self.capacity() } else { 2 * self.capacity() }, full)
    }

    /// Gives the table a ninth more slots, or those for `capacity`. A table that is `full` while
    /// half empty has hashes that are not random, and stays as it is.
    fn make_room(&mut self, capacity: u64, full: Error) -> Result<()> {
        let (used, quotients) = (self.plain.set.table.used() as u64, self.plain.set.shape.quotients);
        if used < quotients / 2 && capacity == self.capacity() {
            return Err(full);
        }
        self.rebuild(capacity, quotients).map_err(|error| match error {
            Error::Invalid(why) => Error::Full(format!("the filter is full: {why}")),
            other => other,
        })
    }

    /// Puts hashes that the table has just taken in the map, or else takes them out again.
    #[inline(always)]
    fn record(&mut self, hashes: &[u64]) -> Result<()> {
        self.map.put(hashes).inspect_err(|_| hashes.iter().rev().for_each(|&hash| self.take(hash)))
    }

    #[inline(never)]
    fn take(&mut self, hash: u64) {
        let outcome = on_cpu!(self.plain.level, simd => self.plain.set.edit(simd, hash, &|shape, minirun| {
            minirun.covering(shape.tail(hash)).into_iter().for_each(|entry| entry.count -= 1);
        }));
        outcome.expect("a lower count needs no more room");
    }
}

impl<M: ReverseMap> Adapt for AdaptiveQuotientFilter<M> {
    #[inline(always)]
    fn contains(&self, key: impl Key) -> bool {
        Self::contains(self, key)
    }

    #[inline(always)]
    fn insert(&mut self, key: impl Key) -> Result<()> {
        Self::insert(self, key)
    }

    fn remove(&mut self, key: impl Key) -> Result<bool> {
        Self::remove(self, key)
    }

    fn report_false_positive(&mut self, key: impl Key) -> Result<Report> {
        Self::report_false_positive(self, key)
    }

    fn stats(&self) -> AdaptStats {
        Self::stats(self)
    }

    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        Self::contains_many(self, keys, found);
    }

    fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()> {
        Self::insert_many(self, keys)
    }
}
