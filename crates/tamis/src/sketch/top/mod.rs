//! The most frequent keys, or those with the largest sums.

mod bounded;
mod counts;
mod exact;
mod lookup;
mod saved;
mod weight;

use bounded::Bounded;
use exact::Exact;
pub use weight::Weight;

use super::Budgeted;
use super::ranked::{self, Candidate, Ranked, Ranking, Shortlist, Wanted};
use crate::batch::{CHUNK, Picked};
use crate::{Amount, Error, Hashing, Key, Result};

/// The keys with the largest decimal sums.
pub type WeightedTop = Top<Amount>;

/// A key of a [`Top`], and bounds on its count that always hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopItem<W = u64> {
    /// The key's bytes.
    pub key: Vec<u8>,
    /// What has been counted since the key was noticed, which is the best guess too.
    pub count: W,
    /// The least that the true count can be.
    pub lower: W,
    /// The most that the true count can be.
    pub upper: W,
}

/// The most frequent keys: exact while a count for each key fits the budget, then bounded.
///
/// ```
/// let mut top = tamis::sketch::Top::new(1);
/// top.add_many(&["/", "/about", "/"]);
/// assert_eq!((&top.items()[0].key[..], top.items()[0].count), (&b"/"[..], 2));
/// ```
#[derive(Clone, Debug)]
pub struct Top<W: Weight = u64> {
    hashing: Hashing,
    rows: usize,
    memory: usize,
    /// The sum of the sizes of all weights, which no count or bound exceeds.
    total: W,
    /// A weight was negative, so the state must stay exact.
    signed: bool,
    state: State<W>,
}

#[derive(Clone, Debug)]
enum State<W: Weight> {
    Exact(Exact<W>),
    Bounded(Bounded<W>),
}

impl Top {
    /// Looks for the `rows` most frequent keys, in 256 KiB or 512 bytes a row if that is more.
    pub fn new(rows: usize) -> Self {
        Self::weighted(rows)
    }

    /// Counts `key` once.
    #[inline]
    pub fn add(&mut self, key: impl Key) {
        self.total += 1;
        self.absorb(self.hashing.hash(&key), 1, false, || Some(&key));
    }

    /// Counts each of `keys` once.
    pub fn add_many<K: Key>(&mut self, keys: &[K]) {
        self.total += keys.len() as u64;
        let mut hashes = [0; CHUNK];
        for keys in keys.chunks(CHUNK) {
            let hashes = self.hashing.hash_many(keys, &mut hashes);
            self.absorb_many(hashes, |at| &keys[at], |_| 1);
        }
    }
}

impl<W: Weight> Top<W> {
    /// Looks for the `rows` keys with the largest sums, in the same memory as [`Top::new`].
    pub fn weighted(rows: usize) -> Self {
        let memory = rows.saturating_mul(512).clamp(256 << 10, 1 << 30);
        let state = State::Exact(Exact::new(rows, memory));
        Self { hashing: Hashing::default(), rows, memory, total: W::default(), signed: false, state }
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// Adds `weight` to the sum of `key`.
    ///
    /// Negative weights work only while the summary is exact: it refuses one afterwards, and once
    /// it has taken one it refuses the first key that it has no room for.
    pub fn add_weighted(&mut self, key: impl Key, weight: W) -> Result<()> {
        self.add_hashed(&[self.hashing.hash(&key)], |_| &key, |_| weight)
    }

    /// Adds `weight(i)` to `key(i)`, whose hash is `hashes[i]`. Few of the keys are asked for.
    /// After an error, some of the keys may have been added.
    pub fn add_hashed<K: Key>(
        &mut self,
        hashes: &[u64],
        key: impl Fn(usize) -> K,
        weight: impl Fn(usize) -> W,
    ) -> Result<()> {
        let units = (0..hashes.len()).map(|at| weight(at).units());
        let (size, signs) = units.fold((0i128, 0), |(size, signs), units| {
            (size.saturating_add(units.saturating_abs()), signs | units)
        });
        if signs < 0 && !self.is_exact() {
            return Err(negative_weights());
        }
        self.total = self.total_with(size)?;
        self.signed |= signs < 0;
        if self.absorb_many(hashes, key, weight) { Ok(()) } else { Err(negative_weights()) }
    }

    /// The leading keys, highest first and then in byte order.
    pub fn items(&self) -> Vec<TopItem<W>> {
        self.ranking(self.rows).items
    }

    /// The `rows` leading keys, and whether it is certain that they are the leading ones.
    pub fn ranking(&self, rows: usize) -> Ranking<TopItem<W>> {
        Self::rank(&[self], rows, None)
    }

    /// The `rows` leading keys of `parts`, which have seen different keys. `recounted` says that
    /// they have seen only the keys of that shortlist.
    pub fn rank(parts: &[&Self], rows: usize, recounted: Option<&Shortlist>) -> Ranking<TopItem<W>> {
        let Ranking { items, complete } = ranked::select(parts, Wanted { rows, least: None }, recounted);
        let item = |(_, c): (_, Candidate<W>)| TopItem {
            key: c.key.into(),
            count: c.score,
            lower: c.lower,
            upper: c.upper,
        };
        Ranking { items: items.into_iter().map(item).collect(), complete }
    }

    /// The keys of `parts` that a second reading of the data should count exactly.
    pub fn shortlist(parts: &[&Self], rows: usize) -> Shortlist {
        ranked::shortlist(parts, Wanted { rows, least: None })
    }

    /// The sum of the sizes of all weights: for a count, the number of records.
    pub fn total(&self) -> W {
        self.total
    }

    /// The number of different keys, while the summary is exact.
    pub fn exact_len(&self) -> Option<usize> {
        self.exact().map(Exact::len)
    }

    /// A merge for summaries that have seen different keys, which keeps their bounds as tight as they are.
    pub fn merge_disjoint(&mut self, other: &Self) -> Result<()> {
        self.combine(other, true)
    }

    fn combine(&mut self, other: &Self, disjoint: bool) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        let total = self.total_with(other.total.units())?;
        if self.signed || other.signed {
            let (ours, theirs) = self.exact().zip(other.exact()).ok_or_else(negative_weights)?;
            let new = theirs.entries().filter(|&(hash, ..)| ours.get(hash).is_none()).count();
            if ours.len() + new > Exact::<W>::capacity_in(self.memory) {
                return Err(negative_weights());
            }
        }
        (self.total, self.signed) = (total, self.signed || other.signed);
        match (&self.state, &other.state) {
            (_, State::Exact(theirs)) => self.absorb_exact(theirs, disjoint),
            (State::Bounded(ours), State::Bounded(theirs)) => {
                self.state =
                    State::Bounded(Bounded::combine(&[ours, theirs], self.rows, self.memory, disjoint));
            }
            (State::Exact(_), State::Bounded(theirs)) => {
                self.memory = self.memory.min(other.memory.max(self.memory()));
                self.replace_exact(Bounded::combine(&[theirs], self.rows, self.memory, true), disjoint);
            }
        }
        Ok(())
    }

    fn exact(&self) -> Option<&Exact<W>> {
        match &self.state {
            State::Exact(exact) => Some(exact),
            State::Bounded(_) => None,
        }
    }

    fn total_with(&self, units: i128) -> Result<W> {
        let total = self.total.units().saturating_add(units);
        if total > W::LIMIT {
            return Err(Error::Invalid(format!(
                "the values add up to more than {}",
                W::from_units(W::LIMIT)
            )));
        }
        Ok(W::from_units(total))
    }

    /// Returns false if negative weights kept a key out.
    #[inline(always)]
    fn absorb_many<K: Key>(
        &mut self,
        hashes: &[u64],
        key: impl Fn(usize) -> K,
        weight: impl Fn(usize) -> W,
    ) -> bool {
        let mut done = 0;
        while let State::Exact(exact) = &mut self.state
            && done < hashes.len()
        {
            for at in exact.add_known(hashes, done, &weight).map(|at| done + at) {
                if !self.absorb(hashes[at], weight(at), false, || Some(key(at))) {
                    return false;
                }
            }
            done = hashes.len().min(done + Picked::MOST);
        }
        if let State::Bounded(bounded) = &mut self.state {
            bounded.add_many(&hashes[done..], |at| key(done + at), |at| weight(done + at));
        }
        true
    }

    #[inline(always)]
    fn absorb<K: Key>(&mut self, hash: u64, weight: W, fresh: bool, key: impl Fn() -> Option<K>) -> bool {
        if let State::Exact(exact) = &mut self.state
            && exact.add(hash, weight, &key)
        {
            return true;
        }
        let folded = !self.is_exact() || self.fold();
        if let State::Bounded(bounded) = &mut self.state {
            bounded.add(hash, weight, fresh, key);
        }
        folded
    }

    fn absorb_exact(&mut self, exact: &Exact<W>, fresh: bool) {
        for (hash, weight, key) in exact.entries() {
            self.absorb(hash, weight, fresh, || key);
        }
    }

    /// Gives up the exact state, unless a negative weight forbids it.
    #[cold]
    fn fold(&mut self) -> bool {
        if !self.signed {
            self.replace_exact(Bounded::new(self.rows, self.memory), true);
        }
        !self.signed
    }

    fn replace_exact(&mut self, bounded: Bounded<W>, disjoint: bool) {
        if let State::Exact(exact) = std::mem::replace(&mut self.state, State::Bounded(bounded)) {
            self.absorb_exact(&exact, disjoint);
        }
    }
}

fn negative_weights() -> Error {
    Error::Full(
        "negative values need an exact sum for every key, and the keys do not fit the memory budget".into(),
    )
}

impl<W: Weight> Budgeted for Top<W> {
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
                if !exact.set_memory(bytes) && !self.fold() {
                    self.memory = old;
                }
            }
            State::Bounded(bounded) if bytes < old => {
                *bounded = Bounded::combine(&[bounded], self.rows, bytes, true)
            }
            // What has been folded does not come back, so a larger sketch would gain little.
            State::Bounded(_) => self.memory = old,
        }
    }

    fn is_exact(&self) -> bool {
        self.exact().is_some()
    }
}

impl<W: Weight> Ranked for Top<W> {
    type Score = W;

    fn order(score: W) -> i128 {
        score.units()
    }

    fn candidates(&self) -> Vec<Candidate<'_, W>> {
        let candidate = |hash, key, count: W, error| Candidate {
            hash,
            key,
            score: count,
            lower: count,
            upper: count.plus(error),
        };
        match &self.state {
            State::Exact(exact) => {
                exact.named().map(|(hash, sum, key)| candidate(hash, key, sum, W::default())).collect()
            }
            State::Bounded(bounded) => {
                bounded.tracked().map(|t| candidate(t.hash, t.key, t.count, t.error)).collect()
            }
        }
    }

    fn unnamed(&self) -> impl Iterator<Item = (u64, W)> {
        self.exact().into_iter().flat_map(Exact::unnamed)
    }

    fn covers(&self, score: W, key: &[u8]) -> bool {
        self.exact().is_none_or(|exact| exact.roster.covers(score, key))
    }

    fn ceiling(&self) -> Option<W> {
        match &self.state {
            State::Exact(_) => None,
            State::Bounded(bounded) => Some(bounded.gate.ceiling()),
        }
    }
}
