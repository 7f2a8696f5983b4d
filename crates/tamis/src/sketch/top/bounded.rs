//! Filtered Space-Saving (Homem and Carvalho): a few tracked keys behind a gate of counters.
//!
//! A tracked key's weight lies between its count and its count plus its error. Any other key's is
//! at most its counter in the gate. A rare key only raises that counter, and is never copied; it is
//! admitted once the counter would pass the floor, with the counter as its error.

use std::cmp::Reverse;

use fearless_simd::dispatch;

use super::Weight;
use super::counts::Counts;
use crate::batch::Picked;
use crate::sketch::ranked::{CounterGate, Names};
use crate::{Key, simd};

/// A smaller gate stays in the cache, and so does the rest.
const PREFETCH_FROM: usize = 256 << 10;

/// A tracked key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tracked<'a, W> {
    pub hash: u64,
    pub key: &'a [u8],
    pub count: W,
    pub error: W,
}

#[derive(Clone, Debug)]
pub(super) struct Bounded<W: Weight> {
    /// These three list the tracked keys in one order.
    counts: Counts<W>,
    names: Names,
    errors: Vec<W>,
    pub gate: CounterGate<W>,
    /// Decides only who is admitted: the bounds hold whatever its value.
    pub floor: W,
    /// The most keys, and the most bytes of names, to track.
    capacity: usize,
    allowance: usize,
    /// What long keys among the rows asked for need, if that is more than the allowance.
    needed: usize,
    rows: usize,
}

impl<W: Weight> Bounded<W> {
    pub fn new(rows: usize, memory: usize) -> Self {
        let gate = CounterGate::narrow_within(memory / 2);
        let rest = memory.saturating_sub(gate.memory());
        // The count, the error, and a name of 16 bytes.
        let figures = Counts::<W>::BYTES_PER_KEY + size_of::<W>();
        let capacity = (rest / (figures + Names::OVERHEAD + 16)).clamp(4, Counts::<W>::MAX_KEYS);
        let allowance = rest.saturating_sub(capacity * figures);
        let counts = Counts::with_capacity(capacity);
        let names = Names::with_capacity(capacity, allowance.saturating_sub(capacity * Names::OVERHEAD));
        let errors = Vec::with_capacity(capacity);
        Self { counts, names, errors, gate, floor: W::default(), capacity, allowance, needed: 0, rows }
    }

    pub fn memory(&self) -> usize {
        self.counts.memory()
            + self.gate.memory()
            + self.capacity * size_of::<W>()
            + self.allowance.max(self.names.memory())
    }

    /// Adds `weight` to a key. `fresh` says that the key has not been seen before.
    #[inline(always)]
    pub fn add<K: Key>(&mut self, hash: u64, weight: W, fresh: bool, key: impl FnOnce() -> Option<K>) {
        if self.counts.add(hash, weight) {
            return;
        }
        let error = if fresh { W::default() } else { self.gate.get(hash) };
        let upper = error.plus(weight);
        if upper > self.floor
            && let Some(key) = key()
        {
            key.with_bytes(|key| self.admit(Tracked { hash, key, count: weight, error }));
        } else {
            self.gate.raise(hash, upper);
        }
    }

    /// Adds `weight(i)` to `key(i)`, whose hash is `hashes[i]`. Of each 64 records, those of
    /// tracked keys go first.
    #[inline(always)]
    pub fn add_many<K: Key>(
        &mut self,
        hashes: &[u64],
        key: impl Fn(usize) -> K,
        weight: impl Fn(usize) -> W,
    ) {
        dispatch!(simd::level(), simd => for start in (0..hashes.len()).step_by(Picked::MOST) {
            let (hashes, later) = hashes[start..].split_at(Picked::MOST.min(hashes.len() - start));
            if self.gate.memory() >= PREFETCH_FROM {
                for &hash in later.iter().take(Picked::MOST) {
                    self.counts.prefetch(hash);
                    self.gate.prefetch(hash);
                }
            }
            let (weight, floor) = (|at| weight(start + at), self.floor);
            let mut others = self.counts.add_tracked(simd, hashes, weight);
            while let Some(at) = self.gate.add_while_below(floor, hashes, &mut others, weight) {
                self.add(hashes[at], weight(at), false, || Some(key(start + at)));
                // The key may be tracked now, so its next record must not go to the gate. It
                // cannot if its counter is full. Otherwise the rest are looked up again.
                if self.gate.get(hashes[at]) < floor {
                    for at in others.by_ref() {
                        self.add(hashes[at], weight(at), false, || Some(key(start + at)));
                    }
                }
            }
        });
    }

    /// Starts to track a key that is not tracked.
    #[inline(never)]
    pub fn admit(&mut self, new: Tracked<W>) {
        let size = self.names.size() + Names::OVERHEAD + new.key.len();
        if self.names.len() >= self.capacity || size > self.allowance.max(self.needed) {
            self.evict();
        }
        self.restore(new);
    }

    /// Makes room in an empty summary to [`restore`](Self::restore) so many keys, whatever the budget.
    pub fn reserve(&mut self, keys: usize) {
        if keys > self.capacity {
            (self.capacity, self.counts) = (keys, Counts::with_capacity(keys));
        }
    }

    /// As [`admit`](Self::admit), but no other key is let go.
    pub fn restore(&mut self, new: Tracked<W>) {
        self.counts.push(new.hash, new.count);
        self.names.push(new.hash, new.key);
        self.errors.push(new.error);
    }

    pub fn tracks(&self, hash: u64) -> bool {
        self.counts.contains(hash)
    }

    pub fn bounds_of(&self, hash: u64) -> (W, W) {
        let tracked = self.counts.get(hash).map(|(at, count)| (count, count.plus(self.errors[at])));
        tracked.unwrap_or_else(|| (W::default(), self.gate.get(hash)))
    }

    pub fn tracked(&self) -> impl Iterator<Item = Tracked<'_, W>> {
        let figures = self.counts.iter().zip(&self.errors);
        self.names.iter().zip(figures).map(|((hash, key), (count, &error))| Tracked {
            hash,
            key,
            count,
            error,
        })
    }

    /// Both summaries as one of `memory` bytes. `disjoint` says that they saw different keys.
    pub fn combine(sides: &[&Self], rows: usize, memory: usize, disjoint: bool) -> Self {
        let mut all: Vec<_> = sides.iter().flat_map(|side| side.tracked()).collect();
        all.sort_unstable_by_key(|tracked| tracked.hash);
        all.dedup_by(|second, first| {
            let same = first.hash == second.hash;
            if same {
                (first.count, first.error) = (first.count.plus(second.count), first.error.plus(second.error));
            }
            same
        });
        let mut combined = Self::new(rows, memory);
        for side in sides {
            combined.gate.absorb(&side.gate, disjoint);
            for tracked in all.iter_mut().filter(|tracked| !disjoint && !side.tracks(tracked.hash)) {
                tracked.error = tracked.error.plus(side.gate.get(tracked.hash));
            }
        }
        combined.floor = sides.iter().map(|side| side.floor).max().unwrap_or_default();
        all.into_iter().for_each(|tracked| combined.admit(tracked));
        combined
    }

    /// Moves the keys with the lowest upper bounds into the gate. A quarter goes at once, which
    /// spares every update the upkeep of a heap.
    #[cold]
    fn evict(&mut self) {
        let tracked: Vec<_> = self.tracked().map(|t| (t.hash, t.count, t.count.plus(t.error))).collect();
        let fit = tracked.len() as u128 * self.allowance as u128 / self.names.size().max(1) as u128;
        let keep = (fit.min(self.capacity as u128) as usize * 3 / 4).max(self.rows.min(self.capacity / 2));
        let mut order: Vec<_> =
            tracked.iter().enumerate().map(|(index, t)| (Reverse((t.2, t.1)), index)).collect();
        let mut kept = vec![true; tracked.len()];
        if keep < order.len() {
            let (_, highest, _) = order.select_nth_unstable(keep);
            // Above the highest bound by a margin, or the next record of most rare keys would be admitted.
            let highest = highest.0.0.0.units();
            self.floor = self.floor.max(W::from_units(highest + highest / 16));
            order[keep..].iter().for_each(|&(_, index)| kept[index] = false);
        }
        for (&(hash, _, upper), _) in tracked.iter().zip(&kept).filter(|(_, kept)| !**kept) {
            self.gate.raise(hash, upper);
        }
        self.counts.retain(&kept);
        self.names.retain(|index| kept[index]);
        let mut flags = kept.iter();
        self.errors.retain(|_| flags.next() == Some(&true));
        self.needed = self.names.size() * 5 / 4;
    }
}
