//! Two sets of counts, and the keys that differ most between them.
//!
//! A key's counts lie in an interval on each side. The figures shown are the two that are closest
//! to each other, so a change is never overstated, and keys rank by what is certain.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use tamis::Amount;
use tamis::sketch::{Budgeted, Top, Weight};
use tamis::table::Table;

use super::ChangeRow;
use crate::engine::{SHARDS, shard_of};

/// The counts of one input or period: one summary, or one for each shard that has a key.
pub(super) struct Side<W: Weight> {
    parts: Vec<Top<W>>,
    /// The position of each shard's part.
    positions: [usize; SHARDS],
}

impl<W: Weight> Side<W> {
    pub fn new(parts: Vec<Top<W>>) -> Self {
        let mut positions = [if parts.len() == 1 { 0 } else { usize::MAX }; SHARDS];
        for (position, part) in parts.iter().enumerate() {
            part.known().take(1).for_each(|(hash, _)| positions[shard_of(hash)] = position);
        }
        Self { parts, positions }
    }

    pub fn is_exact(&self) -> bool {
        self.parts.iter().all(Budgeted::is_exact)
    }

    fn bounds_of(&self, hash: u64) -> [i128; 2] {
        let bounds = self.parts.get(self.positions[shard_of(hash)]).map(|part| part.bounds_of(hash));
        <[W; 2]>::from(bounds.unwrap_or_default()).map(|bound| bound.amount().units())
    }
}

/// Some keys, and the most that any other has changed.
pub(super) struct Shortlist {
    pub hashes: Table<()>,
    ceiling: i128,
}

/// The keys with the largest changes so far: the size of the change, the key and its hash.
#[derive(Clone, Default)]
pub(super) struct Leaders(BTreeSet<(Reverse<i128>, Vec<u8>, u64)>);

impl Leaders {
    fn admits(&self, rows: usize, size: i128, key: &[u8]) -> bool {
        let beats_last = || self.0.last().is_some_and(|last| (Reverse(size), key) < (last.0, &last.1));
        size > 0 && (self.0.len() < rows || beats_last())
    }

    fn offer(&mut self, rows: usize, size: i128, key: &[u8], hash: u64) {
        if self.admits(rows, size, key)
            && self.0.insert((Reverse(size), key.into(), hash))
            && self.0.len() > rows
        {
            self.0.pop_last();
        }
    }
}

/// What is known of the largest changes.
#[derive(Default)]
pub(super) struct Verdict {
    pub leaders: Leaders,
    pub rows: Vec<ChangeRow>,
    /// A key that is not listed could belong, because counts are not exact.
    pub uncertain: bool,
    /// A key that is not listed could belong, and its bytes are not at hand.
    pub unnamed: bool,
}

impl Verdict {
    pub fn has_exact_rows(&self) -> bool {
        self.rows.iter().all(|row| row.lower == row.upper)
    }
}

pub(super) struct Pair<'a, W: Weight> {
    pub sides: [&'a Side<W>; 2],
    pub rows: usize,
    /// The counts of these keys alone are whole.
    pub only: Option<&'a Shortlist>,
}

impl<W: Weight> Pair<'_, W> {
    /// Lets a key contend for a place among `leaders`.
    pub fn offer(&self, leaders: &mut Leaders, hash: u64, key: &[u8]) {
        if self.includes(hash) {
            leaders.offer(self.rows, self.row(hash, &[]).change.units().abs(), key, hash);
        }
    }

    /// Ranks the keys whose bytes the summaries hold, and the `earlier` leaders. `all_named` says
    /// that every key has been offered to those.
    pub fn verdict<'a>(&self, earlier: impl IntoIterator<Item = &'a Leaders>, all_named: bool) -> Verdict {
        let mut leaders = Leaders::default();
        for (_, key, hash) in earlier.into_iter().flat_map(|earlier| &earlier.0) {
            self.offer(&mut leaders, *hash, key);
        }
        for (hash, key) in self.known() {
            key.inspect(|key| self.offer(&mut leaders, hash, key));
        }
        let listed: HashSet<_> = leaders.0.iter().map(|&(.., hash)| hash).collect();
        let mut verdict =
            Verdict { uncertain: leaders.admits(self.rows, self.ceiling(), &[]), ..Verdict::default() };
        for (hash, key) in self.known() {
            let row = self.row(hash, &[]);
            if leaders.admits(self.rows, most(&row), key.unwrap_or_default()) && !listed.contains(&hash) {
                verdict.uncertain |= row.lower != row.upper;
                verdict.unnamed |= key.is_none() && !all_named;
            }
        }
        Verdict {
            rows: leaders.0.iter().map(|(_, key, hash)| self.row(*hash, key)).collect(),
            leaders,
            ..verdict
        }
    }

    /// At most `len` keys to count again: those that may have changed most.
    pub fn shortlist(&self, verdict: &Verdict, len: usize) -> Shortlist {
        let last = verdict.rows.last().filter(|_| verdict.rows.len() == self.rows);
        let bar = last.map_or(1, |last| last.change.units().abs());
        let known = self.known().map(|(hash, _)| (most(&self.row(hash, &[])), hash));
        let mut best = known.filter(|&(most, _)| most >= bar).k_largest(len.saturating_add(1));
        let mut hashes = Table::with_limit(usize::MAX);
        for (_, hash) in best.by_ref().take(len) {
            hashes.entry(hash);
        }
        Shortlist { hashes, ceiling: best.next().map_or(0, |(most, _)| most).max(self.ceiling()) }
    }

    fn includes(&self, hash: u64) -> bool {
        self.only.is_none_or(|only| only.hashes.get(hash).is_some())
    }

    fn parts(&self) -> impl Iterator<Item = &Top<W>> {
        self.sides.iter().flat_map(|side| &side.parts)
    }

    /// A key that both sides know comes twice.
    fn known(&self) -> impl Iterator<Item = (u64, Option<&[u8]>)> {
        self.parts().flat_map(Top::known).filter(|&(hash, _)| self.includes(hash))
    }

    /// The most that a key has changed which is not among the known ones.
    fn ceiling(&self) -> i128 {
        let unknown = self.parts().map(|part| part.max_unknown().amount().units());
        unknown.chain(self.only.map(|only| only.ceiling)).max().unwrap_or(0)
    }

    fn row(&self, hash: u64, key: &[u8]) -> ChangeRow {
        let [[least_before, most_before], [least_after, most_after]] =
            self.sides.map(|side| side.bounds_of(hash));
        let [before, after] = [most_before, most_after].map(|most| most.min(least_before.max(least_after)));
        let [before, after, change, lower, upper] =
            [before, after, after - before, least_after - most_before, most_after - least_before]
                .map(Amount::from_units);
        ChangeRow { key: key.into(), before, after, change, lower, upper }
    }
}

/// The largest size that the change can have.
fn most(row: &ChangeRow) -> i128 {
    row.lower.units().abs().max(row.upper.units().abs())
}
