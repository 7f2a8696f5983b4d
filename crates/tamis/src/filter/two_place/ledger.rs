//! What a filter knows besides its table: how full it is, repeated keys, and tags with no slot.
//!
//! An insert does not look for its tag, so a repeated key takes another slot. When room first runs
//! out, the repeats are *folded*: one copy stays in the table, and the rest become a count. From
//! then on each insert looks first. So repeats never keep a new key out, and a filter without them
//! pays nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::layout::{Layout, Store, apart};
use super::place::{Grid, Place};
use super::slots::{Slots, Step};
use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::{Error, Result};

/// About what an entry of a B-tree takes.
const ENTRY_BYTES: usize = 32;

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    /// The tags in the table and the stash. There are never more than `capacity`.
    pub tags: u64,
    pub capacity: u64,
    /// By [`Place::id`], the further copies of a tag that is stored. A count stays at `u64::MAX`.
    pub repeats: BTreeMap<u64, u64>,
    /// The tags for which no chain of moves found a slot. Only a tiny table is likely to have any.
    pub stash: BTreeSet<u64>,
    /// The sum of `repeats`.
    repeated: u128,
    /// Whether no tag is stored twice.
    folded: bool,
    steps: Vec<Step>,
}

impl Ledger {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn keys(&self) -> u64 {
        (self.repeated + u128::from(self.tags)).try_into().unwrap_or(u64::MAX)
    }

    pub fn memory(&self) -> usize {
        (self.repeats.len() + self.stash.len()) * ENTRY_BYTES
    }

    /// How many more tags may go straight into the table, uninspected.
    #[inline(always)]
    pub fn allowance(&self) -> u64 {
        if self.folded { 0 } else { self.capacity - self.tags }
    }

    #[inline(always)]
    pub fn is_stashed(&self, place: Place) -> bool {
        !self.stash.is_empty() && self.stash.contains(&place.id())
    }

    /// Adds a key in whatever way it takes. Returns false, with nothing changed, if it is full.
    #[inline(always)]
    pub fn insert<L: Layout, T: Store + ?Sized>(&mut self, mut slots: Slots<L, T>, place: Place) -> bool {
        apart(
            slots.layout.simd(),
            #[inline(always)]
            move || {
                let mut is_new = false;
                loop {
                    if self.tags < self.capacity && (is_new || !self.folded) {
                        let added = slots.add(place, &mut self.steps);
                        if added || self.folded {
                            if !added {
                                slots.link(place);
                                self.stash.insert(place.id());
                            }
                            self.tags += 1;
                            return true;
                        }
                    }
                    if is_new {
                        return false;
                    }
                    if slots.hold(place) || self.is_stashed(place) {
                        slots.link(place);
                        self.repeat(place.id(), 1);
                        return true;
                    }
                    is_new = true;
                    if !self.folded {
                        self.fold(&mut slots);
                    }
                }
            },
        )
    }

    #[inline(always)]
    fn fold<L: Layout, T: Store + ?Sized>(&mut self, slots: &mut Slots<L, T>) {
        apart(
            slots.layout.simd(),
            #[inline(always)]
            || {
                slots.remove_repeats(|place| {
                    self.repeat(place.id(), 1);
                    self.tags -= 1;
                })
            },
        );
        self.folded = true;
    }

    /// Counts further copies of a tag that is stored, and whose buckets are linked.
    pub fn repeat(&mut self, id: u64, copies: u64) {
        let count = self.repeats.entry(id).or_default();
        let added = copies.min(u64::MAX - *count);
        *count += added;
        self.repeated += u128::from(added);
    }

    #[inline(always)]
    pub fn remove<L: Layout>(&mut self, layout: L, table: &mut [u8], place: Place) -> bool {
        let Place { first, second, tag } = place;
        if !self.repeats.is_empty() && self.remove_repeat(place.id()) {
            return true;
        }
        let from = std::hint::select_unpredictable(
            layout.holds(table, first, tag) | !layout.is_marked(table, first, tag),
            first,
            second,
        );
        let removed = layout.take(table, from, tag) || self.stash.remove(&place.id());
        self.tags -= u64::from(removed);
        removed
    }

    fn remove_repeat(&mut self, id: u64) -> bool {
        let Some(count) = self.repeats.get_mut(&id) else { return false };
        if *count < u64::MAX {
            *count -= 1;
            self.repeated -= 1;
        }
        if *count == 0 {
            self.repeats.remove(&id);
        }
        true
    }

    #[cold]
    pub fn full(&self) -> Error {
        Error::Full(format!(
            "the filter is full: its capacity is {} keys, and more would raise its false-positive rate",
            self.capacity
        ))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut to = Encoder::default();
        to.size(self.stash.len());
        for &id in &self.stash {
            to.number(id);
        }
        to.size(self.repeats.len());
        for (&id, &count) in &self.repeats {
            to.number(id).number(count);
        }
        to.finish()
    }

    /// Reads the ledger of a table that holds `in_table` tags. `holds` looks for one of them.
    pub fn decode(
        from: &mut Decoder,
        grid: Grid,
        capacity: u64,
        in_table: u64,
        holds: impl Fn(Place) -> bool,
    ) -> Result<Self> {
        let mut ledger = Self::new(capacity);
        for _ in 0..from.count()? {
            let id = from.number()?;
            let is_new = grid.identify(id).is_some_and(|place| !holds(place)) && ledger.stash.insert(id);
            check(is_new, "a stashed tag is out of range, or stored twice")?;
        }
        for _ in 0..from.count()? {
            let (id, count) = (from.number()?, from.number()?);
            let is_stored = grid.identify(id).is_some_and(|place| holds(place) || ledger.is_stashed(place));
            check(is_stored && count > 0, "it counts repeats of a key that it does not hold")?;
            ledger.repeat(id, count);
        }
        ledger.tags = in_table + ledger.stash.len() as u64;
        ledger.folded = !ledger.stash.is_empty();
        check(ledger.tags <= capacity, "it holds more keys than its capacity")?;
        Ok(ledger)
    }
}
