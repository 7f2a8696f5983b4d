//! The exact periods of every key, and the bytes of those that could be reported.

use bytemuck::{Pod, Zeroable};

use super::goal::{Goal, Score};
use super::set::{History, PeriodSet};
use crate::Key;
use crate::sketch::ranked::{Prefetch, Roster};
use crate::table::Table;

/// A key's history in 16 bytes, as long as it spans at most 64 periods.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Cell {
    /// Bit `i` is the period `first + i`. Once spilled, an index into the histories instead.
    bits: u64,
    /// From the top: `first` in 40 bits, the count in 22, and the two flags.
    rest: u64,
}

const NAMED: u64 = 1;
const SPILLED: u64 = 2;
const COUNT_SHIFT: u32 = 2;
const FIRST_SHIFT: u32 = 24;
const MAX_COUNT: u64 = (1 << (FIRST_SHIFT - COUNT_SHIFT)) - 1;

impl Cell {
    #[inline(always)]
    fn first(self) -> i64 {
        self.rest as i64 >> FIRST_SHIFT
    }

    #[inline(always)]
    fn count(self) -> u64 {
        self.rest >> COUNT_SHIFT & MAX_COUNT
    }

    /// This cell with `count` more records in the periods `first + i` for each bit `i` of `bits`,
    /// if they fit. Periods come in any order, so no branch depends on which is earlier.
    #[inline(always)]
    fn with(self, first: i64, bits: u64, count: u64) -> Option<Self> {
        let ours = if self.bits == 0 { first } else { self.first() };
        let start = ours.min(first);
        let (up, at) = (ours.wrapping_sub(start) as u64, first.wrapping_sub(start) as u64);
        let count = self.count().saturating_add(count);
        let fits = (self.rest & SPILLED == 0)
            & (up | at < 64)
            & (self.bits.wrapping_shl(up as u32).wrapping_shr(up as u32) == self.bits)
            & (at <= bits.leading_zeros().into())
            & (count <= MAX_COUNT)
            & (first << FIRST_SHIFT >> FIRST_SHIFT == first);
        fits.then(|| Self {
            bits: self.bits << up | bits << at,
            rest: (start << FIRST_SHIFT) as u64 | count << COUNT_SHIFT | self.rest & NAMED,
        })
    }
}

/// The histories that outgrew their cells.
#[derive(Clone, Debug, Default)]
struct Spill {
    histories: Vec<History>,
    bytes: usize,
}

impl Spill {
    /// Changes the history of `cell`, after moving it here if it was not.
    #[inline(never)]
    fn change<T>(&mut self, cell: &mut Cell, change: impl FnOnce(&mut History) -> T) {
        if cell.rest & SPILLED == 0 {
            let history = self.history(*cell);
            self.bytes += size_of::<History>() + history.periods.heap_size();
            *cell = Cell { bits: self.histories.len() as u64, rest: cell.rest & NAMED | SPILLED };
            self.histories.push(history);
        }
        let history = &mut self.histories[cell.bits as usize];
        self.bytes -= history.periods.heap_size();
        change(history);
        self.bytes += history.periods.heap_size();
    }

    fn history(&self, cell: Cell) -> History {
        if cell.rest & SPILLED == 0 {
            History { periods: PeriodSet::from_window(cell.first(), cell.bits), count: cell.count() }
        } else {
            self.histories[cell.bits as usize].clone()
        }
    }

    /// The number of periods and of records.
    #[inline(always)]
    fn figures(&self, cell: Cell) -> (u64, u64) {
        if cell.rest & SPILLED == 0 {
            (cell.bits.count_ones().into(), cell.count())
        } else {
            let history = &self.histories[cell.bits as usize];
            (history.periods.len(), history.count)
        }
    }

    #[inline(always)]
    fn score(&self, cell: Cell, goal: &Goal) -> Score {
        let (periods, count) = self.figures(cell);
        goal.merit(periods, count)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Exact {
    table: Table<Cell>,
    spill: Spill,
    /// Ranks by merit, so that a later question with a lower minimum finds its keys named too.
    pub roster: Roster<Score>,
    goal: Goal,
    /// The budget less the share of the names.
    limit: usize,
}

impl Exact {
    pub fn new(goal: Goal, memory: usize) -> Self {
        let mut exact = Self {
            table: Table::with_limit(0),
            spill: Spill::default(),
            roster: Roster::new(0),
            goal,
            limit: 0,
        };
        exact.set_memory(memory);
        exact
    }

    /// Returns false if the keys do not fit.
    pub fn set_memory(&mut self, memory: usize) -> bool {
        let allowance = Roster::<Score>::allowance_in(memory);
        self.limit = memory - allowance;
        self.roster.set_allowance(allowance);
        self.trim_names();
        self.table.set_limit(self.limit) && !self.is_over()
    }

    /// Whether long histories have taken more than the table left of the budget.
    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.spill.bytes > self.limit.saturating_sub(self.table.memory())
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn memory(&self) -> usize {
        self.table.memory() + self.spill.bytes + self.roster.names().size()
    }

    /// Returns false, and changes nothing, if the key is new and there is no room for it.
    #[inline(always)]
    pub fn add<K: Key>(&mut self, hash: u64, period: i64, key: impl FnOnce() -> K) -> bool {
        self.update(hash, Some((period, 1, 1)), |history| history.add(period), || Some(key()))
    }

    /// As [`add`](Self::add), for a whole history.
    pub fn absorb(&mut self, hash: u64, history: &History, key: Option<&[u8]>) -> bool {
        let span = history.periods.first().zip(history.periods.last());
        let window = span.filter(|&(first, last)| last.abs_diff(first) < 64).map(|(first, _)| {
            (
                first,
                history.periods.iter().fold(0, |bits, period| bits | 1 << (period - first)),
                history.count,
            )
        });
        self.update(hash, window, |ours| ours.union(history), || key)
    }

    pub fn history(&self, hash: u64) -> Option<History> {
        self.table.get(hash).map(|&cell| self.spill.history(cell))
    }

    /// Every period of every key.
    pub fn periods(&self) -> PeriodSet {
        let mut all = PeriodSet::default();
        for (_, cell) in self.table.iter().filter(|(_, cell)| cell.rest & SPILLED == 0) {
            all.insert_window(cell.first(), cell.bits);
        }
        self.spill.histories.iter().for_each(|history| all.union(&history.periods));
        all
    }

    /// Each named key with its number of periods and of records.
    pub fn named(&self) -> impl Iterator<Item = (u64, (u64, u64), &[u8])> {
        let names = self.roster.names().iter();
        names.filter_map(|(hash, key)| Some((hash, self.spill.figures(*self.table.get(hash)?), key)))
    }

    pub fn unnamed(&self) -> impl Iterator<Item = (u64, (u64, u64))> {
        let cells = self.table.iter().filter(|(_, cell)| cell.rest & NAMED == 0);
        cells.map(|(hash, &cell)| (hash, self.spill.figures(cell)))
    }

    /// Every key, with its bytes if they are held.
    pub fn entries(&self) -> impl Iterator<Item = (u64, History, Option<&[u8]>)> {
        let named = self.roster.names().iter().map(|(hash, key)| (hash, Some(key)));
        let all = named.chain(self.unnamed().map(|(hash, _)| (hash, None)));
        all.filter_map(|(hash, key)| Some((hash, self.history(hash)?, key)))
    }

    #[inline(always)]
    fn update<K: Key, T>(
        &mut self,
        hash: u64,
        window: Option<(i64, u64, u64)>,
        change: impl FnOnce(&mut History) -> T,
        key: impl FnOnce() -> Option<K>,
    ) -> bool {
        let Some(cell) = self.table.entry(hash) else { return false };
        match window.and_then(|(first, bits, count)| cell.with(first, bits, count)) {
            Some(changed) => *cell = changed,
            None => self.spill.change(cell, change),
        }
        if self.roster.offer(hash, self.spill.score(*cell, &self.goal), cell.rest & NAMED != 0, key) {
            cell.rest |= NAMED;
            self.trim_names();
        }
        true
    }

    #[inline]
    fn trim_names(&mut self) {
        if self.roster.is_over() {
            let figures = |hash| self.table.get(hash).map_or((0, 0), |&cell| self.spill.figures(cell));
            let goal = self.goal;
            let rank = |hash| {
                let (periods, count) = figures(hash);
                (goal.merit(periods, count), periods >= goal.min_periods)
            };
            for hash in self.roster.cut(goal.rows, rank) {
                if let Some(cell) = self.table.get_mut(hash) {
                    cell.rest &= !NAMED;
                }
            }
        }
    }
}

impl Prefetch for Exact {
    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        self.table.prefetch(hash);
    }
}
