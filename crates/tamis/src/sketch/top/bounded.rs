//! Filtered Space-Saving (Homem and Carvalho): a few tracked keys behind a gate of counters.
//!
//! A tracked key's weight lies between its count and its count plus its error. Any other key's is
//! at most its counter in the gate. A rare key only raises that counter, and is never copied; it is
//! admitted once the counter would pass the floor, with the counter as its error.

use std::cmp::Reverse;

use super::Weight;
use crate::Key;
use crate::sketch::ranked::{CounterGate, Names, Prefetch};
use crate::table::Table;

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
    counts: Table<W::Raw>,
    names: Names,
    /// In the order of `names`.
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
        let gate = CounterGate::within(memory / 2);
        let rest = memory.saturating_sub(gate.memory());
        // A half-empty table, the error, and a name of 16 bytes.
        let slots = 2 * (8 + size_of::<W>());
        let capacity = (rest / (slots + size_of::<W>() + Names::OVERHEAD + 16)).max(4);
        let allowance = rest.saturating_sub(capacity * (slots + size_of::<W>()));
        let mut counts = Table::with_limit(capacity * slots);
        counts.reserve_all();
        let names = Names::with_capacity(capacity, allowance.saturating_sub(capacity * Names::OVERHEAD));
        let errors = Vec::with_capacity(capacity);
        Self { counts, names, errors, gate, floor: W::default(), capacity, allowance, needed: 0, rows }
    }

    pub fn memory(&self) -> usize {
        self.counts.memory()
            + self.gate.memory()
            + self.capacity * size_of::<W>()
            + self.allowance.max(self.names.size())
    }

    /// Adds `weight` to a key. `fresh` says that the key has not been seen before.
    #[inline(always)]
    pub fn add<K: Key>(&mut self, hash: u64, weight: W, fresh: bool, key: impl FnOnce() -> Option<K>) {
        if let Some(count) = self.counts.get_mut(hash) {
            *count = W::from_raw(*count).plus(weight).raw();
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

    /// Starts to track a key that is not tracked.
    #[inline(never)]
    pub fn admit(&mut self, new: Tracked<W>) {
        let size = self.names.size() + Names::OVERHEAD + new.key.len();
        if self.names.len() >= self.capacity || size > self.allowance.max(self.needed) {
            self.evict();
        }
        *self.counts.entry(new.hash).expect("the table is at most half full") = new.count.raw();
        self.names.push(new.hash, new.key);
        self.errors.push(new.error);
    }

    pub fn tracks(&self, hash: u64) -> bool {
        self.counts.get(hash).is_some()
    }

    pub fn tracked(&self) -> impl Iterator<Item = Tracked<'_, W>> {
        self.names.iter().zip(&self.errors).map(|((hash, key), &error)| {
            let count = self.counts.get(hash).map_or(W::default(), |&raw| W::from_raw(raw));
            Tracked { hash, key, count, error }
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
        self.counts.clear();
        for (&(hash, count, upper), &kept) in tracked.iter().zip(&kept) {
            match kept.then(|| self.counts.entry(hash)).flatten() {
                Some(raw) => *raw = count.raw(),
                None => self.gate.raise(hash, upper),
            }
        }
        self.names.retain(|index| kept[index]);
        let mut flags = kept.iter();
        self.errors.retain(|_| flags.next() == Some(&true));
        self.needed = self.names.size() * 5 / 4;
    }
}

impl<W: Weight> Prefetch for Bounded<W> {
    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        self.counts.prefetch(hash);
        self.gate.prefetch(hash);
    }
}
