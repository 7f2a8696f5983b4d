//! The exact periods of every key, and the bytes of those that could be reported.

use super::cell::Cell;
use super::goal::{Goal, Score};
use super::set::{History, PeriodSet, window_words};
use crate::Key;
use crate::batch::Picked;
use crate::key::mix;
use crate::sketch::ranked::Roster;
use crate::table::Table;

/// The link that a chain starts and ends at. No period has this range.
const ANCHOR: i64 = 1 << 59;

#[derive(Clone, Debug)]
pub(super) struct Exact {
    table: Table<Cell>,
    /// How many of the table's entries are links.
    links: usize,
    /// Ranks by merit, so that a later question with a lower minimum finds its keys named too.
    pub roster: Roster<Score>,
    goal: Goal,
}

fn link_hash(key: u64, range: i64) -> u64 {
    mix(key.wrapping_add(mix(!(range as u64))))
}

impl Exact {
    pub fn new(goal: Goal, memory: usize) -> Self {
        let mut exact = Self { table: Table::with_limit(0), links: 0, roster: Roster::new(0), goal };
        exact.set_memory(memory);
        exact
    }

    /// Returns false, and changes nothing, if the keys do not fit.
    pub fn set_memory(&mut self, memory: usize) -> bool {
        let fits = self.roster.share(memory, &mut self.table);
        if fits {
            self.trim_names();
        }
        fits
    }

    pub fn len(&self) -> usize {
        self.table.len() - self.links
    }

    pub fn memory(&self) -> usize {
        self.table.memory() + self.roster.names().memory()
    }

    /// Returns false, and changes nothing, if there is no room for the record.
    #[inline(always)]
    pub fn add<K: Key>(&mut self, hash: u64, period: i64, key: impl FnOnce() -> K) -> bool {
        let Some(cell) = self.table.entry(hash) else { return false };
        let short = cell.with(period, 1, 1).inspect(|&short| *cell = short);
        let changed = short.or_else(|| self.chain(hash, &[(period >> 6, 1 << (period & 63))], 1));
        let Some(cell) = changed else { return false };
        self.offer(hash, cell, || Some(key()));
        true
    }

    /// Adds those of the 64 records from `start` that need nothing more, and returns the others.
    #[inline(always)]
    pub fn add_known(&mut self, hashes: &[u64], start: usize, period: impl Fn(usize) -> i64) -> Picked {
        let (bar, goal) = (self.roster.bar().unwrap_or(0), self.goal);
        if goal.weight == 0.0 {
            // A score is then a number of periods, and they compare as integers.
            let periods = f64::from_bits(bar) as u32;
            self.add_below(hashes, start, period, |cell| cell.bits.count_ones() < periods)
        } else {
            self.add_below(hashes, start, period, |cell| goal.merit(cell.figures().0, cell.figures().1) < bar)
        }
    }

    #[inline(always)]
    fn add_below(
        &mut self,
        hashes: &[u64],
        start: usize,
        period: impl Fn(usize) -> i64,
        below_bar: impl Fn(Cell) -> bool,
    ) -> Picked {
        self.table.revise(
            hashes,
            start,
            #[inline(always)]
            |at, cell| {
                let (changed, fits) = cell.with_later(period(at));
                (changed, fits & (cell.is_named() | below_bar(changed)))
            },
        )
    }

    /// As [`add`](Self::add), for a whole history.
    pub fn absorb(&mut self, hash: u64, history: &History, key: Option<&[u8]>) -> bool {
        let Some(cell) = self.table.entry(hash) else { return false };
        let History { periods, count } = history;
        let span = periods.first().zip(periods.last()).filter(|&(first, last)| last.abs_diff(first) < 64);
        let bits = |first: i64| periods.iter().fold(0u64, |bits, period| bits | 1 << (period - first));
        let short = span.and_then(|(first, _)| cell.with(first, bits(first), *count));
        let changed = short.inspect(|&short| *cell = short);
        let changed = changed.or_else(|| self.chain(hash, &periods.words().collect::<Vec<_>>(), *count));
        changed.map(|cell| self.offer(hash, cell, || key)).is_some()
    }

    pub fn history(&self, hash: u64) -> Option<History> {
        let cell = *self.table.get(hash)?;
        let mut periods = PeriodSet::default();
        if cell.is_chained() {
            let next = |link: &(i64, Cell)| {
                let range = link.1.next();
                Some((range, *self.table.get(link_hash(hash, range))?))
            };
            let links = std::iter::successors(Some((0, Cell::link(0, ANCHOR))), next).skip(2);
            // No chain has more links than periods, even if two hashes were to collide.
            let links = links.take_while(|&(range, _)| range != ANCHOR).take(cell.figures().0 as usize);
            periods.extend(links.map(|(range, link)| (range, link.bits)));
        } else {
            periods.extend(window_words(cell.first(), cell.bits));
        }
        Some(History { periods, count: cell.figures().1 })
    }

    /// Every period of every key.
    pub fn periods(&self) -> PeriodSet {
        let mut all = PeriodSet::default();
        for (hash, cell) in self.keys() {
            if cell.is_chained() {
                self.history(hash).inspect(|history| all.union(&history.periods));
            } else {
                all.extend(window_words(cell.first(), cell.bits));
            }
        }
        all
    }

    /// Each named key with its number of periods and of records.
    pub fn named(&self) -> impl Iterator<Item = (u64, (u64, u64), &[u8])> {
        let names = self.roster.names().iter();
        names.filter_map(|(hash, key)| Some((hash, self.table.get(hash)?.figures(), key)))
    }

    pub fn unnamed(&self) -> impl Iterator<Item = (u64, (u64, u64))> {
        self.keys().filter(|(_, cell)| !cell.is_named()).map(|(hash, cell)| (hash, cell.figures()))
    }

    /// Every key, with its bytes if they are held.
    pub fn entries(&self) -> impl Iterator<Item = (u64, History, Option<&[u8]>)> {
        let named = self.roster.names().iter().map(|(hash, key)| (hash, Some(key)));
        let all = named.chain(self.unnamed().map(|(hash, _)| (hash, None)));
        all.filter_map(|(hash, key)| Some((hash, self.history(hash)?, key)))
    }

    /// A key whose first record found no room for its chain is left out.
    fn keys(&self) -> impl Iterator<Item = (u64, Cell)> {
        self.table
            .iter()
            .map(|(hash, &cell)| (hash, cell))
            .filter(|(_, cell)| !cell.is_link() && !cell.is_new())
    }

    /// Adds bitmaps and a count to the chain of a key that is in the table, after giving it one if
    /// it has none. Returns its cell, or `None` and changes nothing if the links would not fit.
    #[inline(never)]
    fn chain(&mut self, hash: u64, words: &[(i64, u64)], count: u64) -> Option<Cell> {
        let cell = *self.table.get(hash)?;
        let short = (!cell.is_chained()).then(|| window_words(cell.first(), cell.bits).chain([(ANCHOR, 0)]));
        let short = || short.clone().into_iter().flatten();
        let is_new = |&(range, _): &(i64, u64)| self.table.get(link_hash(hash, range)).is_none();
        if self.table.spare() < words.len() + 3 {
            let others = words.iter().copied().filter(|word| short().all(|(range, _)| range != word.0));
            (short().chain(others).filter(is_new).count() <= self.table.spare()).then_some(())?;
        }
        let mut periods = if cell.is_chained() { cell.figures().0 } else { 0 };
        for (range, bits) in short().rev().chain(words.iter().copied()) {
            let link = self.table.entry(link_hash(hash, range))?;
            periods += u64::from((bits & !link.bits).count_ones());
            if link.is_new() {
                *link = Cell::link(bits, ANCHOR);
                self.links += 1;
                let next =
                    std::mem::replace(self.table.get_mut(link_hash(hash, ANCHOR))?, Cell::link(0, range))
                        .next();
                *self.table.get_mut(link_hash(hash, range))? = Cell::link(bits, next);
            } else {
                link.bits |= bits;
            }
        }
        let changed = Cell::chained(periods, cell.figures().1.saturating_add(count), cell.is_named());
        *self.table.get_mut(hash)? = changed;
        Some(changed)
    }

    #[inline(always)]
    fn offer<K: Key>(&mut self, hash: u64, cell: Cell, key: impl FnOnce() -> Option<K>) {
        let (periods, count) = cell.figures();
        if self.roster.offer(hash, self.goal.merit(periods, count), cell.is_named(), key) {
            self.set_named(hash, true);
            self.trim_names();
        }
    }

    #[inline(never)]
    fn set_named(&mut self, hash: u64, named: bool) {
        if let Some(cell) = self.table.get_mut(hash) {
            cell.set_named(named);
        }
    }

    #[inline(never)]
    fn trim_names(&mut self) {
        if self.roster.is_over() {
            let rank = |hash| {
                let (periods, count) = self.table.get(hash).map_or((0, 0), |cell| cell.figures());
                (self.goal.merit(periods, count), periods >= self.goal.min_periods)
            };
            for hash in self.roster.cut(self.goal.rows, rank) {
                self.set_named(hash, false);
            }
        }
    }
}
