//! The keys seen in the most of the last so many periods.
//!
//! Each key has a bitmap of the window. When the keys do not fit, those that have left the window
//! go. If that is not enough, the weakest go into a gate: each sets its bits in three bitmaps, whose
//! AND covers its periods if it comes back. The gate ages too, so exactness returns after a burst.

mod rows;

use std::cmp::Reverse;
use std::collections::VecDeque;

use rows::{Rows, count};

use super::ranked::{self, Candidate, Names, Ranked, Wanted};
use super::{Goal, PeriodSet, PersistentItem, Ranking};
use crate::bits::locate;
use crate::key::mix;
use crate::table::Table;
use crate::{Error, Hashing, Key, Result};

/// A key's slots in the index while that doubles, its name's overhead, and its places in an eviction and a ranking.
const OVERHEAD: usize = 56 + Names::OVERHEAD + 16 + size_of::<Candidate<u64>>();

/// The keys seen in the most of the last so many periods, up to the latest that a record was in.
/// Records may come in any order. It is exact while the keys of the window fit the budget, its bounds
/// hold beyond, and its memory does not grow with the stream.
///
/// ```
/// use tamis::sketch::{Goal, PersistentWindow};
///
/// let mut window = PersistentWindow::new(3, 1 << 20)?;
/// for (key, period) in [("old", 1), ("old", 2), ("old", 3), ("new", 5), ("new", 4)] {
///     window.add(key, period);
/// }
/// let items = window.ranking(Goal::at_least(2))?.items;
/// assert_eq!((items.len(), &items[0].key[..], items[0].periods), (1, &b"new"[..], 2));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PersistentWindow {
    hashing: Hashing,
    periods: u32,
    memory: usize,
    /// The earliest and the latest period of any record.
    earliest: i64,
    now: i64,
    /// Positions in `names`, `seen` and `missed`.
    index: Table<u64>,
    names: Names,
    seen: Rows,
    /// What the gate held for each key when it was admitted.
    missed: Rows,
    /// Empty until a key is first evicted.
    gate: Rows,
    /// When keys were evicted and the most periods that any had: later entries have fewer.
    evictions: VecDeque<(i64, u64)>,
}

impl PersistentWindow {
    /// The longest window. Each key takes two bits for each of its periods.
    pub const MOST_PERIODS: u32 = 100_000;

    /// A window of so many `periods`, within `memory` bytes or what a few keys take.
    pub fn new(periods: u32, memory: usize) -> Result<Self> {
        if !(1..=Self::MOST_PERIODS).contains(&periods) {
            let most = Self::MOST_PERIODS;
            return Err(Error::Invalid(format!("a window has 1 to {most} periods, not {periods}")));
        }
        let rows = Rows::new(periods, 0);
        // Lists that grew step by step would leave holes in the heap. Room costs nothing until it is used.
        let room = memory.min(256 << 20);
        let keys = room / (OVERHEAD + 2 * rows.row_size());
        Ok(Self {
            hashing: Hashing::default(),
            periods,
            memory: memory.max(16 * (OVERHEAD + 2 * rows.row_size())),
            earliest: i64::MAX,
            now: i64::MIN,
            index: Table::with_limit(usize::MAX),
            names: Names::with_capacity(keys, room),
            seen: rows.with_room(keys),
            missed: rows.with_room(keys),
            gate: rows,
            evictions: VecDeque::new(),
        })
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// The first and the last period of the window, once it has a record. It starts no earlier than the stream.
    pub fn span(&self) -> Option<(i64, i64)> {
        let first = self.now.saturating_sub(i64::from(self.periods) - 1).max(self.earliest);
        (first <= self.now).then_some((first, self.now))
    }

    /// The bytes that it holds now.
    pub fn memory(&self) -> usize {
        self.index.memory()
            + self.names.size()
            + (2 * self.seen.len() + self.gate.len()) * self.seen.row_size()
    }

    /// Notes that `key` was seen in `period`. A record from before the window counts for nothing.
    pub fn add(&mut self, key: impl Key, period: i64) {
        (self.earliest, self.now) = (self.earliest.min(period), self.now.max(period));
        let age = self.now.abs_diff(period);
        if age < self.periods.into() {
            let hash = self.hashing.hash(&key);
            let held = self.index.get(hash).map(|&row| row as usize);
            let row = held.unwrap_or_else(|| key.with_bytes(|key| self.admit(hash, key)));
            self.seen.touch(row, self.now)[age as usize / 64] |= 1 << (age % 64);
        }
    }

    /// The keys of `goal`, and whether it is certain that none is missing. It keeps no counts of
    /// records, so a goal with a weight is an error.
    pub fn ranking(&self, goal: Goal) -> Result<Ranking<PersistentItem>> {
        if goal.weight != 0.0 {
            return Err(Error::Invalid("a window keeps no counts of records to weigh".into()));
        }
        let wanted = Wanted { rows: goal.rows, least: Some(goal.min_periods.max(1)) };
        let view = View(self);
        let Ranking { items, complete } = ranked::select(&[&view], wanted, None);
        let item = |(_, Candidate { hash, key, score, lower, upper }): (_, Candidate<u64>)| {
            let words = self.seen.bits(*self.index.get(hash)? as usize, self.now).zip((0..).step_by(64));
            let ages =
                words.flat_map(|(word, first)| super::persistent::ones(word).map(move |bit| first + bit));
            let seen: PeriodSet = ages.map(|age| self.now - i64::from(age)).collect();
            let [first, last] = [seen.first(), seen.last()].map(|period| period.filter(|_| lower == upper));
            Some(PersistentItem {
                key: key.into(),
                periods: score,
                lower,
                upper,
                count: None,
                first,
                last,
                seen,
            })
        };
        Ok(Ranking { items: items.into_iter().filter_map(item).collect(), complete })
    }

    fn admit(&mut self, hash: u64, key: &[u8]) -> usize {
        if self.names.size() + self.seen.len() * (self.cost(&[]) - Names::OVERHEAD) > self.allowance() {
            self.evict();
        }
        let (row, now) = (self.seen.len(), self.now);
        if self.ceiling().is_some() {
            let [a, b, c] = self.places(hash).map(|place| self.gate.bits(place, now));
            self.missed.push(now, a.zip(b).zip(c).map(|((a, b), c)| a & b & c));
        } else {
            self.missed.push(now, std::iter::repeat(0));
        }
        self.seen.push(now, std::iter::repeat(0));
        self.names.push(hash, key);
        *self.index.entry(hash).expect("the index has no limit") = row as u64;
        row
    }

    /// What the keys may take. The rest is the gate's.
    fn allowance(&self) -> usize {
        self.memory / 4 * 3
    }

    fn cost(&self, key: &[u8]) -> usize {
        OVERHEAD + 2 * self.seen.row_size() + key.len()
    }

    fn places(&self, hash: u64) -> [usize; 3] {
        [1, 2, 3].map(|which| locate(mix(hash.wrapping_add(which)), self.gate.len()))
    }

    /// The fewest and the most periods of a key.
    fn bounds(&self, row: usize) -> (u64, u64) {
        let either = self.seen.bits(row, self.now).zip(self.missed.bits(row, self.now)).map(|(a, b)| a | b);
        (count(self.seen.bits(row, self.now)), count(either))
    }

    /// The most periods of a key that is not held, unless all evictions have left the window.
    fn ceiling(&self) -> Option<u64> {
        let recent = |&&(when, _): &&(i64, u64)| self.now.abs_diff(when) < self.periods.into();
        self.evictions.iter().find(recent).map(|&(_, most)| most)
    }

    /// Drops the keys that have left the window. If the rest fill more than seven eighths of the room,
    /// it keeps a quarter of it for the best lower bounds, which noise cannot raise, and a quarter for
    /// the best upper bounds.
    #[cold]
    fn evict(&mut self) {
        let entry = |(row, (_, key))| {
            let (lower, upper) = self.bounds(row);
            (lower > 0).then(|| (lower as u32, upper as u32, row as u32, self.cost(key) as u32))
        };
        let mut live = Vec::with_capacity(self.seen.len());
        live.extend(self.names.iter().enumerate().filter_map(entry));
        let fitting = |keys: &[(u32, u32, u32, u32)], mut room: usize| {
            keys.iter().map_while(|key| room.checked_sub(key.3 as usize).map(|left| room = left)).count()
        };
        let mut keep = fitting(&live, self.allowance() / 8 * 7);
        if keep < live.len() {
            live.sort_unstable_by_key(|&(lower, upper, row, _)| Reverse((lower, upper, row)));
            keep = fitting(&live, self.allowance() / 4);
            live[keep..].sort_unstable_by_key(|&(lower, upper, row, _)| Reverse((upper, lower, row)));
            keep += fitting(&live[keep..], self.allowance() / 4);
        }
        let mut kept = vec![false; self.seen.len()];
        live[..keep].iter().for_each(|&(_, _, row, _)| kept[row as usize] = true);
        if let Some(most) = live[keep..].iter().map(|&(_, upper, ..)| u64::from(upper)).max() {
            self.release(&kept, most);
        }
        self.names.retain(|row| kept[row]);
        self.seen.retain(&kept);
        self.missed.retain(&kept);
        self.index.clear();
        for (row, (hash, _)) in (0..).zip(self.names.iter()) {
            *self.index.entry(hash).expect("the index has no limit") = row;
        }
    }

    /// Marks in the gate the keys that are not `kept`, of which none has more than `most` periods.
    fn release(&mut self, kept: &[bool], most: u64) {
        if self.gate.len() == 0 {
            self.gate = Rows::new(self.periods, self.memory / 4 / self.gate.row_size());
        }
        let now = self.now;
        for (row, (hash, _)) in self.names.iter().enumerate().filter(|&(row, _)| !kept[row]) {
            for place in self.places(hash) {
                let words = self.gate.touch(place, now).iter_mut();
                words.zip(self.seen.bits(row, now)).for_each(|(word, bits)| *word |= bits);
            }
        }
        self.evictions.retain(|&(when, then)| then > most && now.abs_diff(when) < self.periods.into());
        self.evictions.push_back((now, most));
    }

    /// The share of the gate's bits that are set, in the periods that it has any of.
    fn noise(&self) -> f64 {
        let (mut set, mut any, sample) = (0, Rows::new(self.periods, 1), self.gate.len().min(1024));
        for row in 0..sample {
            set += count(self.gate.bits(row, self.now));
            any.touch(0, self.now).iter_mut().zip(self.gate.bits(row, self.now)).for_each(|(a, b)| *a |= b);
        }
        set as f64 / (count(any.bits(0, self.now)) * sample as u64).max(1) as f64
    }
}

struct View<'a>(&'a PersistentWindow);

impl Ranked for View<'_> {
    type Score = u64;

    fn order(score: u64) -> i128 {
        score.into()
    }

    /// The guess trusts the gate as far as it is empty.
    fn candidates(&self) -> Vec<Candidate<'_, u64>> {
        let noise = self.0.noise();
        let candidate = |(row, (hash, key))| {
            let (lower, upper) = self.0.bounds(row);
            Candidate {
                hash,
                key,
                score: upper - ((upper - lower) as f64 * noise).round() as u64,
                lower,
                upper,
            }
        };
        self.0.names.iter().enumerate().map(candidate).collect()
    }

    fn unnamed(&self) -> impl Iterator<Item = (u64, u64)> {
        std::iter::empty()
    }

    fn covers(&self, _: u64, _: &[u8]) -> bool {
        true
    }

    fn ceiling(&self) -> Option<u64> {
        self.0.ceiling()
    }
}
