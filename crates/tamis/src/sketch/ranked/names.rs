//! The bytes of keys, kept apart from their figures and packed end to end.

use std::cmp::Reverse;

use bytemuck::Pod;

use crate::Key;
use crate::table::Table;

/// A list of keys with their hashes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    /// Each key's hash, and where its bytes end.
    ends: Vec<(u64, usize)>,
    bytes: Vec<u8>,
}

impl Names {
    /// What a key costs beyond its bytes.
    pub const OVERHEAD: usize = size_of::<(u64, usize)>();

    pub fn with_capacity(keys: usize, bytes: usize) -> Self {
        Self { ends: Vec::with_capacity(keys), bytes: Vec::with_capacity(bytes) }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The bytes in use, overhead included.
    pub fn size(&self) -> usize {
        self.ends.len() * Self::OVERHEAD + self.bytes.len()
    }

    /// The bytes allocated.
    pub fn memory(&self) -> usize {
        self.ends.capacity() * Self::OVERHEAD + self.bytes.capacity()
    }

    pub fn shrink(&mut self) {
        self.ends.shrink_to_fit();
        self.bytes.shrink_to_fit();
    }

    pub fn push(&mut self, hash: u64, key: &[u8]) {
        // By a quarter, since doubling would take much of a budget and leave it empty.
        fn grow<T>(list: &mut Vec<T>, more: usize) {
            if list.capacity() - list.len() < more {
                list.reserve_exact(more + list.len() / 4);
            }
        }
        grow(&mut self.ends, 1);
        grow(&mut self.bytes, key.len());
        self.bytes.extend_from_slice(key);
        self.ends.push((hash, self.bytes.len()));
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.ends
            .iter()
            .scan(0, |start, &(hash, end)| Some((hash, &self.bytes[std::mem::replace(start, end)..end])))
    }

    /// Keeps, in order and in place, the keys whose position `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        let (mut index, mut from, mut to) = (0, 0, 0);
        self.ends.retain_mut(|(_, end)| {
            let key = std::mem::replace(&mut from, *end)..*end;
            index += 1;
            let kept = keep(index - 1);
            if kept {
                self.bytes.copy_within(key.clone(), to);
                to += key.len();
                *end = to;
            }
            kept
        });
        self.bytes.truncate(to);
    }
}

/// The bytes of those keys of an exact table that could be reported.
///
/// Names cost more than figures, so past an allowance only the keys that rank at or above a bar
/// keep theirs. A key's rank changes only when it is seen, and its bytes are then at hand, so
/// no key passes the bar unnamed.
#[derive(Clone, Debug)]
pub(crate) struct Roster<S> {
    names: Names,
    /// The score and bytes of the lowest-ranked key that kept its name at the last cut.
    bar: Option<(S, Vec<u8>)>,
    /// A merge has brought in figures without names, which may rank above the bar.
    leaky: bool,
    allowance: usize,
    /// Twice what the last cut had to keep: the rows asked for are held whatever the allowance.
    needed: usize,
}

impl<S: Copy + Ord> Roster<S> {
    pub fn new(allowance: usize) -> Self {
        Self { names: Names::default(), bar: None, leaky: false, allowance, needed: 0 }
    }

    /// The part of a budget that goes to names: enough that a small summary keeps them all.
    pub fn allowance_in(memory: usize) -> usize {
        (memory / 16).max((memory / 2).min(256 << 10))
    }

    /// Splits `memory` between `table` and the names. Returns false, and changes nothing, if the
    /// table's entries would not fit.
    pub fn share<V: Pod>(&mut self, memory: usize, table: &mut Table<V>) -> bool {
        let allowance = Self::allowance_in(memory);
        let fits = table.set_limit(memory - allowance);
        if fits {
            self.allowance = allowance;
        }
        fits
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    /// The score under which a key needs no name, once there is one.
    pub fn bar(&self) -> Option<S> {
        self.bar.as_ref().map(|&(score, _)| score)
    }

    /// Keeps the bytes of a key, if it is not `named` yet and ranks at or above the bar.
    #[inline(always)]
    pub fn offer<K: Key>(
        &mut self,
        hash: u64,
        score: S,
        named: bool,
        key: impl FnOnce() -> Option<K>,
    ) -> bool {
        !named && self.bar.as_ref().is_none_or(|&(bar, _)| score >= bar) && self.consider(hash, score, key)
    }

    #[inline(never)]
    fn consider<K: Key>(&mut self, hash: u64, score: S, key: impl FnOnce() -> Option<K>) -> bool {
        let Some(key) = key() else {
            self.leaky = true;
            return false;
        };
        key.with_bytes(|key| {
            let passes = self.reaches_bar(score, key);
            if passes {
                self.names.push(hash, key);
            }
            passes
        })
    }

    /// Whether every unnamed key is sure to rank below this one.
    pub fn covers(&self, score: S, key: &[u8]) -> bool {
        !self.leaky && self.reaches_bar(score, key)
    }

    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.names.size() > self.allowance.max(self.needed)
    }

    /// Raises the bar until a quarter of the allowance is in use, and returns the hashes of the
    /// keys that lose their names. `rank` gives a key's score and whether it is wanted: the first
    /// `rows` of those stay above the bar.
    #[cold]
    pub fn cut(&mut self, rows: usize, rank: impl Fn(u64) -> (S, bool)) -> Vec<u64> {
        let (mut ranked, mut wanted) = (Vec::with_capacity(self.names.len()), Vec::new());
        for (index, (hash, key)) in self.names.iter().enumerate() {
            let (score, is_wanted) = rank(hash);
            ranked.push((Reverse(score), key, index));
            wanted.extend(is_wanted.then_some((Reverse(score), key, index)));
        }
        let must = wanted.len().min(rows).checked_sub(1).map_or(0, |last| {
            let last = *wanted.select_nth_unstable(last).1;
            ranked.iter().filter(|&&other| other <= last).count()
        });
        let fit = (ranked.len() as u128 * (self.allowance / 4) as u128 / self.names.size() as u128) as usize;
        let keep = must.max(fit).clamp(1, ranked.len());
        let (_, last, dropped) = ranked.select_nth_unstable(keep - 1);
        // Negative weights can pull named keys under the bar, which never comes down after them.
        if !dropped.is_empty() && self.reaches_bar(last.0.0, last.1) {
            self.bar = Some((last.0.0, last.1.to_vec()));
        }
        let mut kept = vec![true; self.names.len()];
        dropped.iter().for_each(|&(.., index)| kept[index] = false);
        let hashes =
            self.names.iter().zip(&kept).filter(|(_, kept)| !**kept).map(|((hash, _), _)| hash).collect();
        self.names.retain(|index| kept[index]);
        self.names.shrink();
        self.needed = 2 * self.names.size();
        hashes
    }

    #[inline(always)]
    fn reaches_bar(&self, score: S, key: &[u8]) -> bool {
        self.bar
            .as_ref()
            .is_none_or(|(bar, bar_key)| score > *bar || score == *bar && key <= bar_key.as_slice())
    }
}
