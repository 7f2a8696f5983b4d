//! The classic summaries of frequent keys: Space-Saving, Misra-Gries and lossy counting.
//!
//! They are one structure. No untracked key's count is above a *floor*. A newcomer starts at the
//! floor, which is also its error, and when the list is full the floor rises and the keys at or
//! below it are dropped together, which spares every update the upkeep of a heap.
//!
//! Space-Saving and Misra-Gries (isomorphic, as Agarwal and others show in "Mergeable Summaries")
//! raise the floor to the (k+1)th largest count. Each step up then uses as much weight from k + 1
//! keys, so the floor is at most N/(k+1). Lossy counting raises it to εN.

mod entries;
mod rules;
mod saved;

use std::cmp::Reverse;
use std::marker::PhantomData;

use entries::{Entries, Entry};
use rules::{Decrement, Lossy, Rule, Saving};

use super::frequency::{check_share, check_weights, each_hashed, total_with};
use super::{Ranking, TopItem};
use crate::{Certainty, Error, Estimate, Hashing, Key, Result};

/// Space-Saving (Metwally, Agrawal and El Abbadi). With k counters a count is never too low, and is
/// too high by at most N/(k+1), where N is the total. Every key above that is kept.
///
/// ```
/// let mut top = tamis::sketch::SpaceSaving::new(100)?;
/// top.add_many(&["/", "/about", "/"]);
/// assert_eq!((&top.items()[0].key[..], top.count("/")), (&b"/"[..], 2));
/// # Ok::<(), tamis::Error>(())
/// ```
pub type SpaceSaving = Frequent<Saving>;

/// The summary of Misra and Gries. With k counters a count is never too high, and is too low by at
/// most N/(k+1), where N is the total. Every key above that is kept.
///
/// ```
/// let mut votes = tamis::sketch::MisraGries::new(1)?;
/// votes.add_many(&["a", "b", "a", "c", "a"]);
/// assert_eq!(votes.items()[0].key, b"a");
/// # Ok::<(), tamis::Error>(())
/// ```
pub type MisraGries = Frequent<Decrement>;

/// Lossy counting (Manku and Motwani). A count is never too high, and is too low by at most εN,
/// where N is the total. Every key above that is kept, in O(log(εN)/ε) entries.
///
/// ```
/// let mut top = tamis::sketch::LossyCounting::with_error(0.001)?;
/// top.add_weighted("/", 5)?;
/// assert_eq!(top.count("/"), 5);
/// # Ok::<(), tamis::Error>(())
/// ```
pub type LossyCounting = Frequent<Lossy>;

/// The calls that [`SpaceSaving`], [`MisraGries`] and [`LossyCounting`] share. Bounds always hold.
#[derive(Clone, Debug)]
pub struct Frequent<R> {
    hashing: Hashing,
    /// The floor is at most the total divided by one more than this.
    counters: usize,
    total: u64,
    floor: u64,
    /// Between calls there is room for another.
    entries: Entries,
    rule: PhantomData<R>,
}

const MAX_COUNTERS: usize = 1 << 26;
const FIRST_ROOM: usize = 16;

impl<R: Rule> Frequent<R> {
    /// A summary whose counts are within N/(`counters` + 1). Space-Saving and Misra-Gries hold up
    /// to twice as many keys as that, so that they can drop them in batches.
    pub fn new(counters: usize) -> Result<Self> {
        if !(1..=MAX_COUNTERS).contains(&counters) {
            return Err(Error::Invalid(format!(
                "the counters must number 1 to {MAX_COUNTERS}, not {counters}"
            )));
        }
        let entries = Entries::with_room(FIRST_ROOM.min(2 * counters));
        Ok(Self { hashing: Hashing::default(), counters, total: 0, floor: 0, entries, rule: PhantomData })
    }

    /// The smallest summary whose counts are within `error` times the total.
    pub fn with_error(error: f64) -> Result<Self> {
        check_share("error", error)?;
        Self::new((error.recip().ceil() as usize).max(2) - 1)
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// Counts `key` once.
    #[inline]
    pub fn add(&mut self, key: impl Key) {
        self.absorb_one(key, 1);
    }

    /// Adds `weight` to the count of `key`, unless the total would pass 2^62.
    #[inline]
    pub fn add_weighted(&mut self, key: impl Key, weight: u64) -> Result<()> {
        total_with(self.total, [weight.into()]).map(|_| self.absorb_one(key, weight))
    }

    /// Counts each of `keys` once.
    pub fn add_many<K: Key>(&mut self, keys: &[K]) {
        self.absorb_many(keys, |_| 1);
    }

    /// Adds `weights[i]` to the count of `keys[i]`. After an error, nothing has been added.
    pub fn add_many_weighted<K: Key>(&mut self, keys: &[K], weights: &[u64]) -> Result<()> {
        check_weights(keys.len(), weights.len())?;
        total_with(self.total, weights.iter().map(|&weight| weight.into()))?;
        self.absorb_many(keys, |at| weights[at]);
        Ok(())
    }

    /// The count of `key`, within [`max_error`](Self::max_error) of the true one.
    pub fn count(&self, key: impl Key) -> u64 {
        self.item(&self.entry(self.hashing.hash(key)), &[]).count
    }

    /// The count of `key` with its bounds.
    pub fn estimate(&self, key: impl Key) -> Estimate {
        let TopItem { count, lower, upper, .. } = self.item(&self.entry(self.hashing.hash(key)), &[]);
        let certainty = if lower == upper { Certainty::Exact } else { Certainty::Certain };
        Estimate::new(count as f64, lower as f64, upper as f64, certainty)
    }

    /// Every tracked key, highest first and then in byte order.
    pub fn items(&self) -> Vec<TopItem> {
        let mut items: Vec<_> =
            self.entries.all().iter().map(|entry| self.item(entry, self.entries.name(entry))).collect();
        items.sort_unstable_by(|a, b| b.count.cmp(&a.count).then_with(|| a.key.cmp(&b.key)));
        items
    }

    /// The `rows` leading keys, and whether it is certain that they are the leading ones.
    pub fn ranking(&self, rows: usize) -> Ranking<TopItem> {
        let mut items = self.items();
        let others = items.split_off(rows.min(items.len()));
        let weakest = items.iter().map(|item| (Reverse(item.lower), &item.key)).max();
        let complete = rows == 0
            || others.iter().all(|other| Some((Reverse(other.upper), &other.key)) > weakest)
                && (self.floor == 0
                    || items.len() == rows && items.iter().all(|item| item.lower > self.floor));
        Ranking { items, complete }
    }

    /// The most by which any count is off, which is also the most that an untracked key can have.
    pub fn max_error(&self) -> u64 {
        self.floor
    }

    /// The sum of all weights.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The bytes that it holds now, those of keys included.
    pub fn memory(&self) -> usize {
        self.entries.memory()
    }

    /// What is known of any key.
    fn entry(&self, hash: u64) -> Entry {
        self.entries.get(hash).copied().unwrap_or(Entry::untracked(hash, self.floor))
    }

    fn item(&self, entry: &Entry, key: &[u8]) -> TopItem {
        let (count, lower) = R::figures(entry.upper - entry.error, entry.upper, self.floor);
        TopItem { key: key.into(), count, lower, upper: entry.upper }
    }

    #[inline(always)]
    fn absorb_one(&mut self, key: impl Key, weight: u64) {
        self.absorb(0, &[self.hashing.hash(&key)], |_| weight);
        self.entries.name_newcomers(&[key]);
    }

    #[inline(always)]
    fn absorb_many(&mut self, keys: &[impl Key], weight: impl Fn(usize) -> u64) {
        each_hashed(self.hashing, keys, |start, hashes| self.absorb(start, hashes, &weight));
        self.entries.name_newcomers(keys);
    }

    #[inline(always)]
    fn absorb(&mut self, start: usize, hashes: &[u64], weight: impl Fn(usize) -> u64) {
        let mut next = 0;
        while next < hashes.len() {
            let added;
            (next, added) = self.entries.add((start, hashes), next, self.floor, &weight);
            self.total += added;
            if self.entries.all().len() == self.entries.room() {
                self.make_room();
            }
        }
    }

    /// Raises the floor if the rule calls for it, and leaves room for as many keys again as remain.
    #[inline(never)]
    fn make_room(&mut self) {
        let most = if R::LOSSY { usize::MAX } else { 2 * self.counters };
        if R::LOSSY {
            self.floor = self.floor.max(self.total / (self.counters as u64 + 1));
        } else if self.entries.all().len() >= most {
            self.floor = self.first_beyond_the_counters();
        }
        self.entries.drop_up_to(self.floor);
        let (len, room) = (self.entries.all().len(), self.entries.room());
        self.entries.set_room(if 2 * len > room { (2 * len).max(room + room / 4) } else { room }.min(most));
    }

    /// The (k+1)th largest upper bound.
    fn first_beyond_the_counters(&self) -> u64 {
        let uppers = self.entries.all().iter().map(|entry| entry.upper);
        // All are above the floor, and on most streams the keys that were seen once settle it.
        if uppers.clone().filter(|&upper| upper > self.floor + 1).count() <= self.counters {
            return self.floor + 1;
        }
        *uppers.collect::<Vec<_>>().select_nth_unstable_by_key(self.counters, |&upper| Reverse(upper)).1
    }
}
