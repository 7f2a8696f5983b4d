//! A filter that grows and keeps its false-positive rate, after Dayan, Bercea, Reviriego and Pagh,
//! "InfiniFilter", and Dayan, Bercea and Pagh, "Aleph Filter".
//!
//! It is a set of hash prefixes. Its rate is the share of all hashes that start with one of them,
//! which moving them to a larger table does not change. Each table's new keys get prefixes so long
//! that together they spend only a portion of the rate that is left.

mod plan;
pub(super) mod prefix;
mod probe;
mod shard;
#[cfg(test)]
mod tests;

use fearless_simd::{Fallback, Level};

use self::plan::Plan;
use self::prefix::{Prefix, drop_nested, share};
use self::probe::{Probe, Sharded};
use self::shard::{Head, Shard};
use super::compiled::{compiled, on_cpu};
use super::fill::Fill;
use super::lookup::Lookup;
use super::{check_rate, unreachable_rate};
use crate::batch::AHEAD;
use crate::bits::reduce;
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::{Dynamic, Filter, Insert};
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Result, Summary, simd};

const HEAD: Tag = *b"head";
/// The most keys that a first guess may be.
const MAX_KEYS: u64 = 1 << 40;
/// The least rate that leaves a 64-bit hash room to grow.
const MIN_FPR: f64 = 1e-12;

/// A filter for a set of unknown size, from which nothing is removed.
///
/// ```
/// use tamis::filter::GrowableFilter;
/// use tamis::prelude::*;
///
/// let mut seen = GrowableFilter::new(0.001)?;
/// for id in 0..100_000 {
///     seen.insert(id)?;
/// }
/// assert!(seen.contains(99_999) && seen.fpr() < 0.001);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GrowableFilter {
    /// In the order of their regions, which cover every hash.
    shards: Vec<Shard>,
    /// The shard for each value of a hash's leading bits.
    directory: Vec<u32>,
    keys: u64,
    /// The rate that was asked for.
    target: f64,
    hashing: Hashing,
    level: Level,
}

impl GrowableFilter {
    /// A filter whose false-positive rate stays under `fpr` however many keys it takes.
    pub fn new(fpr: f64) -> Result<Self> {
        Self::with_capacity(0, fpr)
    }

    /// As [`new`](Self::new), with a first guess at the number of keys. Up to that many it is at its
    /// smallest and never pauses to grow.
    pub fn with_capacity(capacity: u64, fpr: f64) -> Result<Self> {
        check_rate(fpr)?;
        if capacity > MAX_KEYS {
            return Err(Error::Invalid(format!("the capacity must be at most {MAX_KEYS}, not {capacity}")));
        }
        if fpr < MIN_FPR || capacity as f64 > fpr * 2f64.powi(61) {
            return Err(unreachable_rate(capacity.max(1), fpr));
        }
        // Asked for in one piece, memory that the system cannot provide is refused at once.
        Buffer::<u16>::try_zeroed(capacity as usize)?;
        // The shards get unequal numbers of keys: this is six standard deviations for the smallest.
        let uneven =
            if capacity > plan::MAX_QUOTIENTS / 2 { 9 * capacity / plan::MAX_QUOTIENTS.isqrt() } else { 0 };
        let portion = if capacity == 0 { Plan::LATER_PORTION } else { 0.5 };
        let mut shards = Vec::new();
        let plan = Plan { room: capacity + uneven, snug: true, spare: fpr.min(0.25), portion };
        plan.build(Prefix::ALL, &[], &mut shards)?;
        Ok(Self::over(shards, 0, fpr, Hashing::default()))
    }

    fn over(shards: Vec<Shard>, keys: u64, target: f64, hashing: Hashing) -> Self {
        Self { directory: directory(&shards), shards, keys, target, hashing, level: simd::level() }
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

    /// How many different keys it holds, less those that were false positives when they came.
    /// After a merge this is an estimate.
    pub fn len(&self) -> u64 {
        self.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.keys == 0
    }

    /// About how many keys it holds when it next grows.
    pub fn capacity(&self) -> u64 {
        self.shards.iter().fold(self.keys, |keys, shard| keys + shard.room)
    }

    /// The false-positive rate that no inserts take it past: the one asked for, unless a merge has
    /// raised it.
    pub fn max_fpr(&self) -> f64 {
        let most = self.fpr() + self.shards.iter().map(Shard::reserve).sum::<f64>();
        if most > self.target * (1.0 + 1e-9) { most.min(1.0) } else { self.target }
    }

    #[inline(always)]
    fn shard_of(&self, hash: u64) -> usize {
        if self.shards.len() == 1 {
            return 0;
        }
        self.directory[reduce(hash, self.directory.len() as u64) as usize] as usize
    }

    #[inline(never)]
    fn search(&self, shard: &Shard, place: (usize, u64)) -> bool {
        on_cpu!(self.level, simd => Probe::new(shard, shard.table.lanes(simd)).search(place))
    }

    /// Makes room for `hash`, unless it matches already. Says whether it did.
    #[cold]
    fn grow_for(&mut self, hash: u64) -> Result<bool> {
        if self.contains_hash(hash) {
            return Ok(false);
        }
        let at = self.shard_of(hash);
        let (shard, mut prefixes, mut grown) = (&self.shards[at], Vec::new(), Vec::new());
        shard.list(shard.grid.region, &mut prefixes);
        drop_nested(&mut prefixes);
        let room = prefixes.len() as u64 / 3;
        let plan = Plan { room, snug: false, spare: shard.unspent(), portion: Plan::LATER_PORTION };
        plan.build(shard.grid.region, &prefixes, &mut grown)?;
        self.shards.splice(at..=at, grown);
        self.directory = directory(&self.shards);
        Ok(true)
    }

    /// Runs `add` on a shard, and counts the keys that it stored.
    #[inline(always)]
    fn add_to(&mut self, at: usize, add: impl FnOnce(&mut Shard) -> Result<()>) -> Result<()> {
        let shard = &mut self.shards[at];
        let room = shard.room;
        let outcome = add(shard);
        self.keys += room - shard.room;
        outcome
    }

    /// Inserts into a filter of several shards.
    fn add_scattered(&mut self, hashes: &[u64]) -> Result<()> {
        // A place is worked out twice, since growth may move it between the two.
        for index in 0..hashes.len() + AHEAD {
            if let Some(&hash) = hashes.get(index) {
                let shard = &self.shards[self.shard_of(hash)];
                shard
                    .table
                    .view(shard.table.lanes(Fallback::new()))
                    .fetch_to_insert(shard.grid.quotient(hash));
            }
            if index >= AHEAD {
                self.insert_hash(hashes[index - AHEAD])?;
            }
        }
        Ok(())
    }
}

fn directory(shards: &[Shard]) -> Vec<u32> {
    let depth = shards.iter().map(|shard| shard.grid.region.len()).max().unwrap_or(0);
    let copies = |(at, shard): (u32, &Shard)| std::iter::repeat_n(at, 1 << (depth - shard.grid.region.len()));
    (0..).zip(shards).flat_map(copies).collect()
}

impl Filter for GrowableFilter {
    fn memory(&self) -> usize {
        self.shards.iter().map(|shard| shard.table.memory()).sum()
    }

    fn fpr(&self) -> f64 {
        self.shards.iter().map(Shard::rate).sum::<f64>().min(1.0)
    }

    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        let shard = &self.shards[self.shard_of(hash)];
        let place = shard.place(hash);
        let glance = compiled!(self.level, shard.table, lanes => Probe::new(shard, lanes).glance(place));
        if glance.unsure { self.search(shard, place) } else { glance.found }
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        match &self.shards[..] {
            [only] => {
                compiled!(self.level, only.table, lanes => Probe::new(only, lanes).find_all(hashes, found))
            }
            _ => on_cpu!(self.level, simd => Sharded(self, simd).find_all(hashes, found)),
        }
    }
}

impl Insert for GrowableFilter {
    #[inline(always)]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        let (level, mut at) = (self.level, self.shard_of(hash));
        while self.shards[at].room == 0 {
            if !self.grow_for(hash)? {
                return Ok(());
            }
            at = self.shard_of(hash);
        }
        self.add_to(at, |shard| shard.insert(level, hash))
    }

    fn insert_hashes(&mut self, mut hashes: &[u64]) -> Result<()> {
        let level = self.level;
        while let ([only], [first, rest @ ..]) = (&self.shards[..], hashes) {
            // Takes as many as would fit if all of them were new.
            let (now, later) = hashes.split_at(only.room.min(hashes.len() as u64) as usize);
            if now.len() < AHEAD {
                self.insert_hash(*first)?;
                hashes = rest;
            } else {
                self.add_to(0, |shard| compiled!(level, shard.table, lanes => shard.add_all(lanes, now)))?;
                hashes = later;
            }
        }
        self.add_scattered(hashes)
    }
}

impl Dynamic for GrowableFilter {
    fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
        Ok(Self::with_capacity(capacity, fpr)?.with_hashing(hashing))
    }
}

impl Summary for GrowableFilter {
    const KIND: &'static str = "growable";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let keys = if self.is_empty() { self.capacity() } else { self.keys };
        vec![
            ("keys", Fact::Count(self.keys)),
            ("fpr", Fact::Number(self.fpr())),
            ("capacity", Fact::Count(self.capacity())),
            ("max_fpr", Fact::Number(self.max_fpr())),
            ("bits_per_key", Fact::Number(8.0 * self.memory() as f64 / keys.max(1) as f64)),
        ]
    }

    /// Makes it the union of both, which has the false positives of both.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        if other.is_empty() {
            return Ok(());
        }
        let (mut shards, mut prefixes, mut shared) = (Vec::new(), Vec::new(), 0);
        let mut next = Some(0);
        while let Some(first) = next {
            let sides = [&self.shards[self.shard_of(first)], &other.shards[other.shard_of(first)]];
            let region = Prefix::of(first, sides[0].grid.region.len().max(sides[1].grid.region.len()));
            prefixes.clear();
            sides.iter().for_each(|side| side.list(region, &mut prefixes));
            prefixes.sort_by_key(|prefix| prefix.first());
            let listed = prefixes.len();
            drop_nested(&mut prefixes);
            shared += (listed - prefixes.len()) as u64;
            let rate: f64 = prefixes.iter().map(|prefix| share(prefix.len() - region.len())).sum();
            let spare = (self.target - rate).max(self.target / 4.0).min(0.25);
            let plan =
                Plan { room: prefixes.len() as u64 / 64, snug: true, spare, portion: Plan::LATER_PORTION };
            plan.build(region, &prefixes, &mut shards)?;
            next = region.last().checked_add(1);
        }
        let keys =
            (self.keys + other.keys).saturating_sub(shared).max(self.keys.max(other.keys)).min(u64::MAX >> 2);
        *self = Self::over(shards, keys, self.target, self.hashing).with_level(self.level);
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        head.word(self.target.to_bits()).number(self.keys).size(self.shards.len());
        self.shards.iter().for_each(|shard| shard.encode(&mut head));
        file.section(HEAD, head.finish());
        self.shards.iter().for_each(|shard| shard.table.write(file));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (target, keys, heads) = file.decode(HEAD, |from| {
            let (target, keys) = (f64::from_bits(from.word()?), from.number()?);
            Ok((target, keys, (0..from.count()?).map(|_| Head::decode(from)).collect::<Result<Vec<_>>>()?))
        })?;
        check((MIN_FPR..1.0).contains(&target), "its rate is out of range")?;
        let (mut shards, mut next) = (Vec::new(), Some(0));
        for head in heads {
            let shard =
                Shard::read(file, head, next.ok_or_else(|| Error::Damaged("its shards overlap".into()))?)?;
            next = shard.grid.region.last().checked_add(1);
            shards.push(shard);
        }
        check(next.is_none(), "a shard is missing")?;
        let empty = shards.iter().all(|shard| shard.table.used() == 0);
        check(keys <= u64::MAX >> 2 && empty == (keys == 0), "its counts disagree")?;
        Ok(Self::over(shards, keys, target, file.hashing()))
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }
}
