//! The keys that keep coming back: those seen in the most periods, however rarely in each.

mod bounded;
mod cell;
mod exact;
mod gate;
mod goal;
mod saved;
mod set;
mod view;

use bounded::Bounded;
use exact::Exact;
pub use goal::Goal;
pub use set::PeriodSet;
pub(super) use set::ones;
use view::View;

use super::Budgeted;
use super::ranked::{self, Ranking, Shortlist};
use crate::batch::{CHUNK, Picked, drive};
use crate::groups::check_same_period;
use crate::{Error, Hashing, Key, Result};

/// A key of a [`Persistent`], and bounds on its number of periods that always hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PersistentItem {
    /// The key's bytes.
    pub key: Vec<u8>,
    /// The best guess at its number of periods.
    pub periods: u64,
    /// The fewest periods that it can be in.
    pub lower: u64,
    /// The most periods that it can be in.
    pub upper: u64,
    /// Its number of records, if that is known.
    pub count: Option<u64>,
    /// Its earliest period, if that is known.
    pub first: Option<i64>,
    /// Its latest period, if that is known.
    pub last: Option<i64>,
    /// The periods that it is known to be in: all of them when `count` is known.
    pub seen: PeriodSet,
}

/// The keys seen in the most periods: exact while a set of periods for each key fits the budget,
/// then bounded. A period is any integer, such as a Unix time divided by 3,600, in any order.
///
/// ```
/// use tamis::sketch::{Goal, Persistent};
///
/// let mut regulars = Persistent::new(Goal::at_least(3))?;
/// regulars.add_many(&["burst", "burst", "burst", "beacon", "beacon", "beacon"], &[7, 7, 7, 9, 7, 8])?;
/// let items = regulars.items();
/// assert_eq!((items.len(), &items[0].key[..], items[0].periods), (1, &b"beacon"[..], 3));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Persistent {
    hashing: Hashing,
    goal: Goal,
    memory: usize,
    period: Option<String>,
    records: u64,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    Exact(Exact),
    Bounded(Bounded),
}

impl Persistent {
    /// The default budget.
    pub const DEFAULT_MEMORY: usize = 1 << 20;

    /// Looks for the keys that `goal` describes.
    pub fn new(goal: Goal) -> Result<Self> {
        check_goal(&goal)?;
        let memory = Self::DEFAULT_MEMORY;
        let state = State::Exact(Exact::new(goal, memory));
        Ok(Self { hashing: Hashing::default(), goal, memory, period: None, records: 0, state })
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// Says what a period is, such as `1h` or `1d Europe/Paris`. Summaries merge only if they agree on it.
    pub fn with_period(self, period: impl Into<String>) -> Self {
        Self { period: Some(period.into()), ..self }
    }

    /// What a period is, if that has been said.
    pub fn period(&self) -> Option<&str> {
        self.period.as_deref()
    }

    /// The number of records added.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The number of different keys, while the summary is exact.
    pub fn exact_len(&self) -> Option<usize> {
        self.exact().map(Exact::len)
    }

    /// Every period in which any key was seen.
    pub fn periods(&self) -> PeriodSet {
        match &self.state {
            State::Exact(exact) => exact.periods(),
            State::Bounded(bounded) => bounded.gate.periods().clone(),
        }
    }

    /// Notes that `key` was seen in `period`.
    #[inline]
    pub fn add(&mut self, key: impl Key, period: i64) {
        self.records = self.records.saturating_add(1);
        self.absorb(self.hashing.hash(&key), period, || &key);
    }

    /// Notes that each key was seen in the period at the same position.
    pub fn add_many<K: Key>(&mut self, keys: &[K], periods: &[i64]) -> Result<()> {
        if keys.len() != periods.len() {
            return Err(Error::Invalid(format!(
                "there are {} keys and {} periods",
                keys.len(),
                periods.len()
            )));
        }
        let mut hashes = [0; CHUNK];
        for (keys, periods) in keys.chunks(CHUNK).zip(periods.chunks(CHUNK)) {
            self.add_hashed(self.hashing.hash_many(keys, &mut hashes), |at| &keys[at], |at| periods[at]);
        }
        Ok(())
    }

    /// Notes that `key(i)`, whose hash is `hashes[i]`, was seen in `period(i)`. Few of the keys are asked for.
    pub fn add_hashed<K: Key>(
        &mut self,
        hashes: &[u64],
        key: impl Fn(usize) -> K,
        period: impl Fn(usize) -> i64,
    ) {
        self.records = self.records.saturating_add(hashes.len() as u64);
        let mut done = 0;
        while let State::Exact(exact) = &mut self.state
            && done < hashes.len()
        {
            for at in exact.add_known(hashes, done, &period).map(|at| done + at) {
                self.absorb(hashes[at], period(at), || key(at));
            }
            done = hashes.len().min(done + Picked::MOST);
        }
        if let State::Bounded(bounded) = &mut self.state {
            fearless_simd::dispatch!(crate::simd::level(), _ => drive(
                bounded,
                hashes.len() - done,
                #[inline(always)]
                |bounded, at| bounded.prefetch(hashes[done + at]),
                #[inline(always)]
                |bounded, at, ()| bounded.add(hashes[done + at], period(done + at), || key(done + at)),
            ));
        }
    }

    /// The keys of its goal, in the most periods first and then in byte order.
    pub fn items(&self) -> Vec<PersistentItem> {
        Self::rank(&[self], self.goal, None).items
    }

    /// The keys of any goal, and whether it is certain that none is missing.
    pub fn ranking(&self, goal: Goal) -> Result<Ranking<PersistentItem>> {
        check_goal(&goal).map(|()| Self::rank(&[self], goal, None))
    }

    /// The ranking over `parts`, which have seen different keys. `recounted` says that they have
    /// seen only the keys of that shortlist.
    pub fn rank(parts: &[&Self], goal: Goal, recounted: Option<&Shortlist>) -> Ranking<PersistentItem> {
        let views: Vec<_> = parts.iter().map(|part| View::new(part, goal)).collect();
        let Ranking { items, complete } =
            ranked::select(&views.iter().collect::<Vec<_>>(), goal.wanted(), recounted);
        Ranking {
            items: items.into_iter().filter_map(|(part, c)| views[part].item(c.hash, c.key)).collect(),
            complete,
        }
    }

    /// The keys of `parts` that a second reading of the data should count exactly.
    pub fn shortlist(parts: &[&Self], goal: Goal) -> Shortlist {
        let views: Vec<_> = parts.iter().map(|part| View::new(part, goal)).collect();
        ranked::shortlist(&views.iter().collect::<Vec<_>>(), goal.wanted())
    }

    /// A merge for summaries that have seen different keys, which keeps their bounds as tight as they are.
    pub fn merge_disjoint(&mut self, other: &Self) -> Result<()> {
        self.combine(other, true)
    }

    fn combine(&mut self, other: &Self, disjoint: bool) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        check_same_period(self.period(), other.period())?;
        self.records = self.records.saturating_add(other.records);
        match (&self.state, &other.state) {
            (_, State::Exact(theirs)) => self.absorb_exact(theirs, disjoint),
            (State::Bounded(ours), State::Bounded(theirs)) => {
                self.state =
                    State::Bounded(Bounded::combine(&[ours, theirs], self.goal, self.memory, disjoint));
            }
            (State::Exact(_), State::Bounded(theirs)) => {
                self.memory = self.memory.min(other.memory.max(self.memory()));
                self.replace_exact(Bounded::combine(&[theirs], self.goal, self.memory, true), disjoint);
            }
        }
        Ok(())
    }

    fn exact(&self) -> Option<&Exact> {
        match &self.state {
            State::Exact(exact) => Some(exact),
            State::Bounded(_) => None,
        }
    }

    #[inline(always)]
    fn absorb<K: Key>(&mut self, hash: u64, period: i64, key: impl Fn() -> K) {
        if let State::Exact(exact) = &mut self.state {
            if exact.add(hash, period, &key) {
                return;
            }
            self.fold();
        }
        if let State::Bounded(bounded) = &mut self.state {
            bounded.add(hash, period, key);
        }
    }

    fn absorb_exact(&mut self, theirs: &Exact, fresh: bool) {
        let mut entries = theirs.entries().peekable();
        if let State::Exact(ours) = &mut self.state {
            while entries.next_if(|(hash, history, key)| ours.absorb(*hash, history, *key)).is_some() {}
            if entries.peek().is_some() {
                self.fold();
            }
        }
        if let State::Bounded(ours) = &mut self.state {
            ours.gate.note_all(&theirs.periods());
            entries.for_each(|(hash, history, key)| ours.absorb(hash, history, key, fresh));
        }
    }

    #[cold]
    fn fold(&mut self) {
        self.replace_exact(Bounded::new(self.goal, self.memory), true);
    }

    fn replace_exact(&mut self, bounded: Bounded, disjoint: bool) {
        if let State::Exact(exact) = std::mem::replace(&mut self.state, State::Bounded(bounded)) {
            self.absorb_exact(&exact, disjoint);
        }
    }
}

fn check_goal(goal: &Goal) -> Result<()> {
    if goal.weight >= 0.0 && goal.weight.is_finite() {
        return Ok(());
    }
    Err(Error::Invalid(format!("the weight of a count is a number from zero up, and {} is not", goal.weight)))
}

impl Budgeted for Persistent {
    fn memory(&self) -> usize {
        match &self.state {
            State::Exact(exact) => exact.memory(),
            State::Bounded(bounded) => bounded.memory(),
        }
    }

    fn set_memory(&mut self, bytes: usize) {
        let old = std::mem::replace(&mut self.memory, bytes);
        match &mut self.state {
            State::Exact(exact) => {
                if !exact.set_memory(bytes) {
                    self.fold();
                }
            }
            State::Bounded(bounded) if bytes < old => {
                *bounded = Bounded::combine(&[bounded], self.goal, bytes, true)
            }
            // What has been folded does not come back, so a larger sketch would gain little.
            State::Bounded(_) => self.memory = old,
        }
    }

    fn is_exact(&self) -> bool {
        self.exact().is_some()
    }
}
