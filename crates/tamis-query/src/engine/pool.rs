//! The summaries of one question, behind locks, drawing on one budget.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use tamis::GroupKey;
use tamis::sketch::Budgeted;
use tamis::table::Table;

use crate::{Error, Result};

/// Fixed, so that what fits the budget does not depend on the number of threads.
pub(crate) const SHARDS: usize = 16;
/// A group is never squeezed below this.
const LEAST_PER_GROUP: usize = 512;
/// What a group costs beside its summary: slots, allocators' headers, and its place in the answer.
const GROUP_OVERHEAD: usize = 384;

/// What a summary is charged. Small ones live on the heap, and as they grow and are squeezed they
/// leave holes there of up to their own size.
#[inline]
fn cost(summary: &impl Budgeted) -> usize {
    let memory = summary.memory();
    memory + memory.min(256 << 10)
}

/// The shard of a hash. It draws on all its bits, so a shard's hashes are even in any few of them.
#[inline(always)]
pub(crate) fn shard_of(hash: u64) -> usize {
    (hash.wrapping_mul(0xd6e8_feb8_6659_fd93) >> (64 - SHARDS.ilog2())) as usize
}

/// The summaries that have seen a group's records, each with other keys than the rest.
pub(crate) struct Parts<S> {
    pub records: u64,
    pub summaries: Vec<S>,
}

impl<S> Default for Parts<S> {
    fn default() -> Self {
        Self { records: 0, summaries: Vec::new() }
    }
}

struct Part<S> {
    group: GroupKey,
    records: u64,
    summary: S,
}

pub(crate) struct Shard<S> {
    /// One more than the position in `parts`, by the hash of the group.
    index: Table<u64>,
    parts: Vec<Box<Part<S>>>,
}

pub(crate) struct Pool<S> {
    shards: Vec<Mutex<Shard<S>>>,
    blank: S,
    /// What the summaries share. `None` if each keeps to a budget of its own.
    budget: Option<usize>,
    used: AtomicUsize,
}

impl<S: Budgeted> Pool<S> {
    /// Each summary starts as a copy of `blank`.
    pub fn new(blank: S, budget: Option<usize>) -> Self {
        let shards = (0..SHARDS)
            .map(|_| Mutex::new(Shard { index: Table::with_limit(usize::MAX), parts: Vec::new() }));
        Self { shards: shards.collect(), blank, budget, used: AtomicUsize::new(0) }
    }

    pub fn blank(&self) -> &S {
        &self.blank
    }

    pub fn lock(&self, shard: usize) -> MutexGuard<'_, Shard<S>> {
        self.shards[shard].lock().expect("another thread panicked")
    }

    pub fn try_lock(&self, shard: usize) -> Option<MutexGuard<'_, Shard<S>>> {
        self.shards[shard].try_lock().ok()
    }

    /// Lets `feed` add so many `records` to the summary of a group. Call [`balance`](Self::balance)
    /// once the shard is unlocked.
    #[inline]
    pub fn feed<T>(
        &self,
        shard: &mut Shard<S>,
        (hash, group): (u64, impl FnOnce() -> GroupKey),
        records: u64,
        feed: impl FnOnce(&mut S) -> T,
    ) -> T {
        let position = shard.index.entry(hash).expect("the index has no limit");
        if *position == 0 {
            let part = Part { group: group(), records: 0, summary: self.blank.clone() };
            let name = part.group.name.as_ref().map_or(0, Vec::len);
            self.used.fetch_add(size_of_val(&part) + GROUP_OVERHEAD + name + cost(&part.summary), Relaxed);
            shard.parts.push(Box::new(part));
            *position = shard.parts.len() as u64;
        }
        let part = &mut shard.parts[*position as usize - 1];
        part.records += records;
        self.charge(&mut part.summary, feed)
    }

    /// As [`feed`](Self::feed), with the locking and balancing done.
    pub fn visit<T>(
        &self,
        hash: u64,
        group: impl FnOnce() -> GroupKey,
        records: u64,
        feed: impl FnOnce(&mut S) -> T,
    ) -> Result<T> {
        let result = self.feed(&mut self.lock(shard_of(hash)), (hash, group), records, feed);
        self.balance().map(|()| result)
    }

    /// Squeezes the largest summaries until all fit the budget, with room to grow.
    #[inline]
    pub fn balance(&self) -> Result<()> {
        match self.budget {
            Some(budget) if self.used.load(Relaxed) > budget => self.squeeze(budget),
            _ => Ok(()),
        }
    }

    #[cold]
    fn squeeze(&self, budget: usize) -> Result<()> {
        let mut shards: Vec<_> = (0..SHARDS).map(|shard| self.lock(shard)).collect();
        if self.used.load(Relaxed) <= budget {
            return Ok(());
        }
        let mut parts: Vec<_> = shards.iter_mut().flat_map(|shard| &mut shard.parts).collect();
        let mut cap = parts.iter().map(|part| part.summary.memory()).max().unwrap_or(0);
        while self.used.load(Relaxed) > budget - budget / 8 {
            if cap <= LEAST_PER_GROUP {
                // Without the room to grow, every new group would bring everything back here.
                return Err(Error::Memory(format!(
                    "the groups do not fit the memory budget, which was spent after {}",
                    parts.len()
                )));
            }
            cap = (cap / 2).max(LEAST_PER_GROUP);
            for part in parts.iter_mut().filter(|part| part.summary.memory() > cap) {
                self.charge(&mut part.summary, |summary| summary.set_memory(cap));
            }
        }
        Ok(())
    }

    #[inline]
    fn charge<T>(&self, summary: &mut S, change: impl FnOnce(&mut S) -> T) -> T {
        let before = cost(summary);
        let result = change(summary);
        if cost(summary) != before {
            self.used.fetch_add(cost(summary).wrapping_sub(before), Relaxed);
        }
        result
    }

    pub fn into_groups(self) -> BTreeMap<GroupKey, Parts<S>> {
        let mut groups = BTreeMap::<_, Parts<S>>::new();
        for part in self
            .shards
            .into_iter()
            .flat_map(|shard| shard.into_inner().expect("another thread panicked").parts)
        {
            let parts = groups.entry(part.group).or_default();
            parts.records += part.records;
            parts.summaries.reserve_exact(1);
            parts.summaries.push(part.summary);
        }
        groups
    }
}
