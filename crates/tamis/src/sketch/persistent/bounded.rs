//! A few tracked keys behind a gate of period bitmaps.
//!
//! A key is admitted once its bound in the gate passes the floor. The periods seen since then are
//! its lower bound, and the gate covers the earlier ones.

use std::cmp::Reverse;

use super::gate::PeriodGate;
use super::goal::{Goal, Score};
use super::set::History;
use crate::Key;
use crate::sketch::ranked::{CounterGate, Names};
use crate::table::Table;

/// The most periods and the most records that a key can have, or can have been missed in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Most {
    pub periods: u64,
    pub count: u64,
}

impl Most {
    fn plus(self, other: Self) -> Self {
        Self {
            periods: self.periods.saturating_add(other.periods),
            count: self.count.saturating_add(other.count),
        }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self { periods: self.periods.max(other.periods), count: self.count.max(other.count) }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tracked {
    pub history: History,
    /// What came before its admission. Zero periods means that the history is whole.
    pub missed: Most,
}

/// A tracked key's slots, history and name, when those are of the usual size.
const BYTES_PER_KEY: usize = 32 + size_of::<Tracked>() + 32 + Names::OVERHEAD + 16;

#[derive(Clone, Debug)]
pub(super) struct Bounded {
    /// Positions in `tracked`, which is in the order of `names`.
    index: Table<u64>,
    tracked: Vec<Tracked>,
    names: Names,
    pub gate: PeriodGate,
    /// A single counter unless counts matter to the ranking.
    pub counters: CounterGate<u64>,
    /// Covers every key that is not tracked.
    pub ceiling: Most,
    /// Decides only who is admitted: the bounds hold whatever its value.
    floor: Score,
    goal: Goal,
    capacity: usize,
    /// What names and histories may take, what the rows asked for need, and what histories take.
    allowance: usize,
    needed: usize,
    heap: usize,
}

impl Bounded {
    pub fn new(goal: Goal, memory: usize) -> Self {
        let gate = PeriodGate::within(memory / 2);
        let counters = CounterGate::within(if goal.weight > 0.0 { memory / 8 } else { 0 });
        let rest = memory.saturating_sub(gate.memory() + counters.memory());
        let capacity = (rest / BYTES_PER_KEY).max(4);
        let allowance = rest.saturating_sub(capacity * (32 + size_of::<Tracked>()));
        let mut index = Table::with_limit(capacity * 32);
        index.reserve_all();
        let (tracked, names, ceiling) = (Vec::with_capacity(capacity), Names::default(), Most::default());
        Self {
            index,
            tracked,
            names,
            gate,
            counters,
            ceiling,
            floor: 0,
            goal,
            capacity,
            allowance,
            needed: 0,
            heap: 0,
        }
    }

    pub fn memory(&self) -> usize {
        let gates = self.gate.memory() + self.counters.memory();
        gates
            + self.index.memory()
            + self.capacity * size_of::<Tracked>()
            + self.allowance.max(self.names.memory() + self.heap)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        self.index.prefetch(hash);
        self.gate.prefetch(hash);
        self.counters.prefetch(hash);
    }

    #[inline(always)]
    pub fn add<K: Key>(&mut self, hash: u64, period: i64, key: impl FnOnce() -> K) {
        self.gate.note(period);
        if let Some(&at) = self.index.get(hash) {
            return self.change(at, |history| history.add(period));
        }
        let (before, periods) = self.gate.bounds(hash, period);
        let missed = self.missed(before, hash);
        let most = Most { periods, count: missed.count.saturating_add(1) };
        if self.admits(most) {
            key().with_bytes(|key| self.admit(hash, key, Tracked { history: History::once(period), missed }));
        } else {
            self.gate.mark(hash, period);
            self.leave_out(hash, most);
        }
    }

    /// Adds a whole history, whose periods the gate has noted. `fresh` says that the key is new.
    pub fn absorb(&mut self, hash: u64, history: History, key: Option<&[u8]>, fresh: bool) {
        if let Some(&at) = self.index.get(hash) {
            return self.change(at, |ours| ours.union(&history));
        }
        let tracked = Tracked { history, missed: if fresh { Most::default() } else { self.untracked(hash) } };
        match key {
            Some(key) if self.admits(self.most(hash, &tracked)) => self.admit(hash, key, tracked),
            _ => self.release(hash, &tracked, self.most(hash, &tracked)),
        }
    }

    /// Starts to track a key that is not tracked.
    #[inline(never)]
    pub fn admit(&mut self, hash: u64, key: &[u8], tracked: Tracked) {
        if self.is_over() || self.tracked.len() >= self.capacity {
            self.evict();
        }
        self.restore(hash, key, tracked);
    }

    /// Makes room to [`restore`](Self::restore) so many keys, whatever the budget.
    pub fn reserve(&mut self, keys: usize) {
        self.capacity = self.capacity.max(keys);
        self.index.set_limit(self.capacity * 32);
    }

    /// As [`admit`](Self::admit), but no other key is let go.
    pub fn restore(&mut self, hash: u64, key: &[u8], tracked: Tracked) {
        *self.index.entry(hash).expect("the table is at most half full") = self.tracked.len() as u64;
        self.heap += tracked.history.periods.heap_size();
        self.names.push(hash, key);
        self.tracked.push(tracked);
    }

    pub fn get(&self, hash: u64) -> Option<&Tracked> {
        self.index.get(hash).map(|&at| &self.tracked[at as usize])
    }

    pub fn tracked(&self) -> impl Iterator<Item = (u64, &[u8], &Tracked)> {
        self.names.iter().zip(&self.tracked).map(|((hash, key), tracked)| (hash, key, tracked))
    }

    /// The upper bounds of a tracked key.
    pub fn most(&self, hash: u64, tracked: &Tracked) -> Most {
        let History { periods, count } = &tracked.history;
        let most = tracked.missed.plus(Most { periods: periods.len(), count: *count });
        if tracked.missed.periods == 0 {
            return most;
        }
        Most { periods: most.periods.min(self.gate.bound_with(hash, periods)).max(periods.len()), ..most }
    }

    /// The summaries as one of `memory` bytes. `disjoint` says that they saw different keys.
    pub fn combine(sides: &[&Self], goal: Goal, memory: usize, disjoint: bool) -> Self {
        let mut combined = Self::new(goal, memory);
        sides.iter().for_each(|side| combined.gate.note_all(side.gate.periods()));
        for side in sides {
            combined.gate.absorb(&side.gate);
            combined.counters.absorb(&side.counters, disjoint);
            let ceiling = if disjoint {
                combined.ceiling.max(side.ceiling)
            } else {
                combined.ceiling.plus(side.ceiling)
            };
            combined.ceiling =
                Most { periods: ceiling.periods.min(combined.gate.periods().len()), ..ceiling };
        }
        for (position, side) in sides.iter().enumerate() {
            let first_met = side
                .tracked()
                .filter(|(hash, ..)| sides[..position].iter().all(|earlier| earlier.get(*hash).is_none()));
            for (hash, key, _) in first_met {
                let mut joined = Tracked { history: History::default(), missed: Most::default() };
                for side in sides {
                    let theirs = side.get(hash);
                    theirs.inspect(|theirs| joined.history.union(&theirs.history));
                    let absent = || if disjoint { Most::default() } else { side.untracked(hash) };
                    joined.missed = joined.missed.plus(theirs.map_or_else(absent, |theirs| theirs.missed));
                }
                combined.admit(hash, key, joined);
            }
        }
        combined
    }

    fn size(&self) -> usize {
        self.names.size() + self.heap
    }

    fn is_over(&self) -> bool {
        self.size() > self.allowance.max(self.needed)
    }

    #[inline(always)]
    fn change<T>(&mut self, at: u64, change: impl FnOnce(&mut History) -> T) {
        let history = &mut self.tracked[at as usize].history;
        let before = history.periods.heap_size();
        change(history);
        if history.periods.heap_size() > before {
            self.heap += history.periods.heap_size() - before;
            if self.is_over() {
                self.evict();
            }
        }
    }

    /// What a key that is not tracked can have been missed in, given its bound in the gate.
    #[inline(always)]
    fn missed(&self, bound: u64, hash: u64) -> Most {
        let periods = bound.min(self.ceiling.periods);
        Most { periods, count: if periods == 0 { 0 } else { self.counters.get(hash) } }
    }

    fn untracked(&self, hash: u64) -> Most {
        self.missed(self.gate.bound_with(hash, &Default::default()), hash)
    }

    /// A key that the gate places in every period cannot pass a floor that has reached the top,
    /// so it is let in to prove itself.
    #[inline(always)]
    fn admits(&self, most: Most) -> bool {
        self.goal.merit(most.periods, most.count) > self.floor || most.periods == self.gate.periods().len()
    }

    #[inline(always)]
    fn leave_out(&mut self, hash: u64, most: Most) {
        self.counters.raise(hash, most.count.min(1 << 62));
        self.ceiling = self.ceiling.max(most);
    }

    fn release(&mut self, hash: u64, tracked: &Tracked, most: Most) {
        self.gate.mark_all(hash, &tracked.history.periods);
        self.leave_out(hash, most);
    }

    /// Makes room. The keys that stay have the longest histories, so halving once may not be enough.
    #[cold]
    fn evict(&mut self) {
        let least = self.goal.rows.clamp(2, 16).min(self.capacity / 2);
        self.halve(least);
        while self.size() > self.allowance / 4 * 3 && self.tracked.len() > least {
            self.halve(least);
        }
        self.needed = self.size() * 5 / 4;
    }

    /// Keeps a quarter of the keys for their lower bounds, which noise cannot raise, and a quarter
    /// for their upper bounds, but at least `least`. The rest go into the gate.
    fn halve(&mut self, least: usize) {
        let most: Vec<_> =
            self.tracked().map(|(hash, _, tracked)| (hash, self.most(hash, tracked))).collect();
        let keep = (most.len() / 2).max(least);
        let mut order: Vec<_> = (0..most.len()).collect();
        let mut kept = vec![true; most.len()];
        if keep < order.len() {
            let lower = |at: usize| {
                let History { periods, count } = &self.tracked[at].history;
                (self.goal.merit(periods.len(), *count), *count)
            };
            let upper = |at: usize| self.goal.merit(most[at].1.periods, most[at].1.count);
            order.select_nth_unstable_by_key(keep / 2, |&at| (Reverse(lower(at)), at));
            let by_upper = |&at: &usize| (Reverse((upper(at), lower(at))), at);
            let (_, highest, _) = order[keep / 2..].select_nth_unstable_by_key(keep - keep / 2, by_upper);
            self.floor = self.floor.max(upper(*highest));
            order[keep..].iter().for_each(|&at| kept[at] = false);
        }
        self.index.clear();
        self.heap = 0;
        let mut tracked = std::mem::take(&mut self.tracked);
        let (mut flags, mut position) = (most.iter().zip(&kept), 0);
        tracked.retain(|tracked| {
            let (&(hash, most), &kept) = flags.next().expect("a flag for each key");
            match kept.then(|| self.index.entry(hash)).flatten() {
                Some(at) => (*at, position) = (position, position + 1),
                None => self.release(hash, tracked, most),
            }
            self.heap += if kept { tracked.history.periods.heap_size() } else { 0 };
            kept
        });
        self.tracked = tracked;
        self.names.retain(|at| kept[at]);
    }
}
