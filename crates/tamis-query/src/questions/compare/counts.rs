//! Each key's count on both sides while they fit the budget, and sketches of both sides beyond.

use std::sync::{Mutex, MutexGuard};

use tamis::Hashing;
use tamis::prelude::*;
use tamis::sketch::{CountSketch, Theta};
use tamis::table::Table;

use crate::Result;
use crate::engine::{SHARDS, shard_of};

/// Below this the sketches would say next to nothing.
const LEAST_PER_SKETCH: usize = 64 << 10;
/// A theta sketch of this size has a standard error of 0.2%.
const MOST_PER_SKETCH: usize = 4 << 20;
const AHEAD: usize = 16;

type Shard = Option<Table<[u64; 2]>>;

/// Both sides' sets of keys, and their counts for the join.
pub(super) struct Sketches {
    pub sets: [Theta; 2],
    pub counts: [CountSketch; 2],
}

impl Sketches {
    fn add(&mut self, side: usize, hash: u64, count: u64) -> Result<()> {
        if count > 0 {
            self.sets[side].add_hash(hash);
            self.counts[side].add_hash_weighted(hash, count.try_into().unwrap_or(i64::MAX))?;
        }
        Ok(())
    }

    fn take_in(&mut self, shard: &mut Shard) -> Result<()> {
        let Some(table) = shard.take() else { return Ok(()) };
        table
            .iter()
            .try_for_each(|(hash, counts)| (0..2).try_for_each(|side| self.add(side, hash, counts[side])))
    }
}

/// What the counts come to.
pub(super) enum Outcome {
    /// The keys of each side and of both, and the size of the join.
    Exact {
        keys: [u64; 2],
        both: u64,
        join: u128,
    },
    Sketched(Box<Sketches>),
}

pub(super) struct Counts {
    /// A shard that has overflowed is `None`, and its keys go to the sketches.
    shards: Vec<Mutex<Shard>>,
    sketches: Mutex<Sketches>,
    /// A saved set is in the sketches.
    has_set: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked")
}

impl Counts {
    /// The four sketches get a quarter of `memory`, and touch it only once a shard overflows.
    pub fn new(memory: usize, hashing: Hashing) -> Result<Self> {
        let each = (memory / 16).clamp(LEAST_PER_SKETCH, MOST_PER_SKETCH);
        let set = || Theta::new().with_hashing(hashing).with_memory(each);
        let counts = || CountSketch::within(each).map(|sketch| sketch.with_hashing(hashing));
        let sketches = Sketches { sets: [set(), set()], counts: [counts()?, counts()?] };
        let shard = |_| Mutex::new(Some(Table::with_limit((memory - (memory / 4).min(4 * each)) / SHARDS)));
        Ok(Self { shards: (0..SHARDS).map(shard).collect(), sketches: Mutex::new(sketches), has_set: false })
    }

    /// A budget under which so many keys are counted exactly.
    pub fn enough_for(keys: f64) -> Option<usize> {
        ((40.0 * keys) as usize).saturating_add(1 << 20).checked_next_power_of_two()
    }

    /// Counts each hash, which are all of `shard`, once.
    pub fn add_many(&self, side: usize, shard: usize, mut hashes: &[u64]) -> Result<()> {
        let mut shard = lock(&self.shards[shard]);
        while let (Some(table), [hash, later @ ..]) = (&mut *shard, hashes) {
            later.get(AHEAD).inspect(|&&later| table.prefetch(later));
            let Some(counts) = table.entry(*hash) else { break };
            counts[side] += 1;
            hashes = later;
        }
        if !hashes.is_empty() {
            let mut sketches = lock(&self.sketches);
            sketches.take_in(&mut shard)?;
            sketches.sets[side].add_hashes(hashes);
            sketches.counts[side].add_hashes(hashes);
        }
        Ok(())
    }

    /// Adds `count` records of one key.
    pub fn add(&self, side: usize, hash: u64, count: u64) -> Result<()> {
        let mut shard = lock(&self.shards[shard_of(hash)]);
        if let Some(counts) = shard.as_mut().and_then(|table| table.entry(hash)) {
            counts[side] += count;
            return Ok(());
        }
        let mut sketches = lock(&self.sketches);
        sketches.take_in(&mut shard)?;
        sketches.add(side, hash, count)
    }

    /// Adds keys whose counts are not known.
    pub fn add_set(&mut self, side: usize, set: &Theta) -> Result<()> {
        self.has_set = true;
        Ok(lock(&self.sketches).sets[side].merge(set)?)
    }

    /// Whether every key came with its count.
    pub fn has_counts(&self) -> bool {
        !self.has_set
    }

    pub fn finish(self) -> Result<Outcome> {
        let mut shards: Vec<_> = self.shards.iter().map(|shard| lock(shard).take()).collect();
        if self.has_set || shards.iter().any(Option::is_none) {
            let mut sketches = self.sketches.into_inner().expect("another thread panicked");
            shards.iter_mut().try_for_each(|shard| sketches.take_in(shard))?;
            return Ok(Outcome::Sketched(Box::new(sketches)));
        }
        let (mut keys, mut both, mut join) = ([0; 2], 0, 0);
        for (_, &[a, b]) in shards.iter().flatten().flat_map(Table::iter) {
            keys = [keys[0] + u64::from(a > 0), keys[1] + u64::from(b > 0)];
            both += u64::from(a > 0 && b > 0);
            join += u128::from(a) * u128::from(b);
        }
        Ok(Outcome::Exact { keys, both, join })
    }
}
