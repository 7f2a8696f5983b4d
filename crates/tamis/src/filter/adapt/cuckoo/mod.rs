//! Mitzenmacher, Pontarelli and Reviriego, "Adaptive Cuckoo Filters".
//!
//! A slot's selector names which of four hash functions made its tag, and a fix steps to the next.
//! So a key's other bucket cannot be had from its tag, and each move reads and writes the map.

mod buckets;

use std::iter::successors;

use self::buckets::{Buckets, SELECTOR_BITS, SELECTORS, SLOTS};
use super::mapped::{full, mapped};
use super::slots::hash_at;
use super::{Adapt, AdaptStats, MemorySlots, Report, SlotMap};
use crate::batch::{self, Picked};
use crate::filter::traits::answer_in_chunks;
use crate::{Hashing, Key, Result};

/// How many buckets an insert reads from the map before it gives up.
const MAX_READS: usize = 1000;

/// A cuckoo filter that answers a false positive by giving the key that it met another tag.
///
/// It never grows and never loses a key. It is only weakly adaptive: a slot's fourth fix brings
/// back its first tag, so an adversary can keep a few keys matching in turn. Each copy of a key
/// takes a slot, so it holds at most eight of them. It has no saved form.
///
/// ```
/// use tamis::filter::{Adapt, AdaptiveCuckooFilter, Report};
///
/// let mut stock = AdaptiveCuckooFilter::new(500, 0.02)?;
/// (0..500).try_for_each(|item| stock.insert(item))?;
/// let wrong = (500..).find(|&item| stock.contains(item)).unwrap();
/// assert_eq!(stock.report_false_positive(wrong)?, Report::Fixed);
/// assert!(!stock.contains(wrong));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AdaptiveCuckooFilter<S = MemorySlots> {
    buckets: Buckets,
    map: S,
    hashing: Hashing,
    len: u64,
    stats: AdaptStats,
}

/// In a chain of moves, the key with `hash` would come to `bucket`.
#[derive(Clone, Copy)]
struct Step {
    bucket: usize,
    hash: u64,
    /// The slot that it would leave, and the number of the step that would fill it. The new key has none.
    from: Option<(usize, usize)>,
}

mapped!(AdaptiveCuckooFilter<SlotMap = MemorySlots>);

impl<S: SlotMap> AdaptiveCuckooFilter<S> {
    /// As [`new`](AdaptiveCuckooFilter::new), with a map of one's own.
    pub fn with_map(capacity: u64, fpr: f64, map: S) -> Result<Self> {
        let buckets = Buckets::new(capacity, fpr)?;
        let stats = AdaptStats { bits: (buckets.slots() * SELECTOR_BITS) as u64, ..AdaptStats::default() };
        Ok(Self { buckets, map, hashing: Hashing::default(), len: 0, stats })
    }

    /// How many keys it holds, counting each copy.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// The bytes that it holds, without its map.
    pub fn memory(&self) -> usize {
        self.buckets.memory()
    }

    /// The slots that match `hash`, each with the hash that it was made from.
    fn owners(&self, hash: u64) -> Result<Vec<(usize, u64)>> {
        let homes = self.buckets.homes(hash);
        Picked(self.buckets.matches(hash, homes))
            .filter(|&at| at < SLOTS || homes[0] != homes[1])
            .map(|at| homes[at / SLOTS] * SLOTS + at % SLOTS)
            .map(|slot| Ok((slot, hash_at(&self.map, slot)?)))
            .collect()
    }

    /// Adds a key whose buckets are full. The search is breadth-first, so it moves as few keys as it can.
    fn make_way(&mut self, hash: u64, homes: [usize; 2]) -> Result<()> {
        let mut steps = homes.map(|bucket| Step { bucket, hash, from: None }).to_vec();
        for parent in 0..MAX_READS {
            let Some(&Step { bucket: crowded, .. }) = steps.get(parent) else { break };
            let mut residents = [0; SLOTS];
            self.map.read((crowded * SLOTS) as u64, &mut residents)?;
            for (slot, hash) in (crowded * SLOTS..).zip(residents) {
                let [first, second] = self.buckets.homes(hash);
                let step = Step { bucket: first ^ second ^ crowded, hash, from: Some((slot, parent)) };
                let free = self.buckets.free(step.bucket).next();
                if let Some(free) = free {
                    return self.follow(&steps, step, free);
                }
                if steps.iter().all(|earlier| earlier.bucket != step.bucket) {
                    steps.push(step);
                }
            }
        }
        Err(full(self.len))
    }

    /// Makes the moves of the chain that ends with `last` going to the slot `free`. Each keeps its selector.
    fn follow(&mut self, steps: &[Step], last: Step, free: usize) -> Result<()> {
        let moves = successors(Some((free, last)), |(_, step)| step.from.map(|(slot, at)| (slot, steps[at])));
        self.map.write(&Vec::from_iter(moves.clone().map(|(slot, step)| (slot as u64, step.hash))))?;
        for (slot, Step { hash, from, .. }) in moves {
            let value = from.map_or(self.buckets.value(hash, 0), |(left, _)| self.buckets.get(left));
            self.buckets.set(slot, value);
        }
        Ok(())
    }
}

impl<S: SlotMap> Adapt for AdaptiveCuckooFilter<S> {
    fn contains(&self, key: impl Key) -> bool {
        let hash = self.hashing.hash(key);
        self.buckets.matches(hash, self.buckets.homes(hash)) != 0
    }

    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        answer_in_chunks(&self.hashing, keys, found, |hashes, found| {
            let locate = |_: &(), at: usize| {
                let homes = self.buckets.homes(hashes[at]);
                homes.iter().for_each(|&bucket| self.buckets.fetch(bucket));
                homes
            };
            batch::drive(&mut (), hashes.len(), locate, |_, at, homes| {
                found[at] = self.buckets.matches(hashes[at], homes) != 0;
            });
        });
    }

    fn insert(&mut self, key: impl Key) -> Result<()> {
        let hash = self.hashing.hash(key);
        let homes = self.buckets.homes(hash);
        // Taking the emptier bucket puts off the first moves.
        let [first, second] = homes.map(|bucket| self.buckets.free(bucket).count());
        let free = self.buckets.free(homes[usize::from(second > first)]).next();
        match free {
            Some(slot) => {
                self.map.write(&[(slot as u64, hash)])?;
                self.buckets.set(slot, self.buckets.value(hash, 0));
            }
            None => self.make_way(hash, homes)?,
        }
        self.len += 1;
        Ok(())
    }

    fn remove(&mut self, key: impl Key) -> Result<bool> {
        let hash = self.hashing.hash(key);
        let Some((slot, _)) = self.owners(hash)?.into_iter().find(|owner| owner.1 == hash) else {
            return Ok(false);
        };
        self.buckets.set(slot, 0);
        self.len -= 1;
        Ok(true)
    }

    fn report_false_positive(&mut self, key: impl Key) -> Result<Report> {
        let hash = self.hashing.hash(key);
        let owners = self.owners(hash)?;
        if owners.is_empty() {
            return Ok(Report::AlreadyNegative);
        }
        if owners.iter().any(|owner| owner.1 == hash) {
            return Ok(Report::IsMember);
        }
        for (slot, owner) in owners {
            let old = self.buckets.get(slot) % SELECTORS;
            let differs = |&new: &u64| self.buckets.value(owner, new) != self.buckets.value(hash, new);
            let Some(new) = (old + 1..old + SELECTORS).map(|new| new % SELECTORS).find(differs) else {
                return Ok(Report::BudgetSpent);
            };
            self.buckets.set(slot, self.buckets.value(owner, new));
            self.stats.evictions += u64::from(new < old);
        }
        self.stats.fixes += 1;
        Ok(Report::Fixed)
    }

    /// The bits are those of all selectors, and an eviction is a selector that came round.
    fn stats(&self) -> AdaptStats {
        self.stats
    }
}
