//! The counted items of a quotient filter, and the changes to them.

use std::cmp::Reverse;
use std::ops::Range;

use fearless_simd::Simd;

use super::super::fill::Fill;
use super::super::table::{Builder, Lanes, PLANES, Table};
use super::QuotientEntry;
use super::counter::{Counted, Encoded, Items, MARK, MARKED_FROM};
use super::shape::Shape;
use crate::error::check;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Multiset {
    pub shape: Shape,
    pub table: Table,
    /// How many different items it holds.
    pub items: u64,
    /// How many of its counts and extensions have marks.
    pub marked: u64,
    /// The bits in all its extensions.
    pub extended: u64,
}

impl Multiset {
    pub fn new(shape: Shape) -> Result<Self> {
        Ok(Self { shape, table: Table::new(shape.quotients, shape.width)?, items: 0, marked: 0, extended: 0 })
    }

    /// Builds it from entries in order. Those with the same fingerprint and value are added up.
    pub fn build(shape: Shape, entries: impl Iterator<Item = QuotientEntry>) -> Result<Self> {
        let (mut table, mut entries) = (Builder::new(shape.quotients, shape.width)?, entries.peekable());
        let (mut items, mut marked, mut slots) = (0, 0, 0);
        while let Some(mut entry) = entries.next() {
            while let Some(same) = entries.next_if(|next| next.item() == entry.item()) {
                entry.count = entry.count.saturating_add(same.count);
            }
            let (quotient, item) = shape.split(entry.fingerprint);
            let encoded = Encoded::new(item | entry.value, entry.count, shape.base);
            (items, slots) = (items + 1, slots + encoded.slots().len());
            marked += u64::from(entry.count >= MARKED_FROM);
            check_room(&shape, items, slots)?;
            encoded.slots().iter().try_for_each(|&slot| table.push(quotient, slot))?;
        }
        Ok(Self { shape, table: table.finish()?, items, marked, extended: 0 })
    }

    /// Checks that a table from a file holds items in order, with well-formed counts.
    pub fn over(shape: Shape, table: Table) -> Result<Self> {
        let (mut items, mut marked, mut extended, mut last) = (0, 0, 0, (0, 0, Reverse(0), 0));
        for Counted { quotient, item, extension, count, .. } in Items::new(table.slots_from(0), shape.base) {
            let place = (quotient, item, Reverse(extension.len), extension.bits);
            let sound = count > 0 && place > last && shape.join(quotient, item).is_some();
            check(sound, "a run of its table is malformed")?;
            (items, last) = (items + u64::from((quotient, item) != (last.0, last.1)), place);
            marked += u64::from(count >= MARKED_FROM || extension.len > 0);
            extended += u64::from(extension.len);
        }
        check(check_room(&shape, items, table.used()).is_ok(), "it holds more than its capacity")?;
        Ok(Self { shape, table, items, marked, extended })
    }

    pub fn entries(&self) -> impl Iterator<Item = QuotientEntry> {
        Items::new(self.table.slots_from(0), self.shape.base).filter_map(|counted| self.entry(counted))
    }

    #[inline(always)]
    fn entry(&self, Counted { quotient, item, count, .. }: Counted) -> Option<QuotientEntry> {
        self.shape.join(quotient, item).map(|(fingerprint, value)| QuotientEntry {
            fingerprint,
            value,
            count,
        })
    }

    #[inline(always)]
    pub fn items_in(
        &self,
        lanes: Lanes<impl Simd>,
        quotient: usize,
        run: Range<usize>,
    ) -> impl Iterator<Item = Counted> {
        let view = self.table.view(lanes);
        let slots = run.map(move |slot| {
            lanes.simd.vectorize(
                #[inline(always)]
                || (quotient, view.get(slot)),
            )
        });
        Items::new(slots, self.shape.base)
    }

    /// The entries with the fingerprint of `item`.
    #[inline(always)]
    pub fn matching(
        &self,
        simd: impl Simd,
        (quotient, item): (usize, u64),
    ) -> impl Iterator<Item = QuotientEntry> {
        let lanes = self.table.lanes(simd);
        self.items_in(lanes, quotient, self.table.view(lanes).run(quotient))
            .filter(move |counted| counted.item ^ item <= self.shape.max_value())
            .filter_map(|counted| self.entry(counted))
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.items < self.shape.capacity && (self.table.used() as u64) < self.shape.slots
    }

    /// Adds `item` if it is new, its run has no marks, and there is room. Otherwise calls `slowly`.
    #[inline(always)]
    pub fn add_new<S: Simd>(
        &mut self,
        lanes: Lanes<S>,
        (quotient, item): (usize, u64),
        slowly: impl FnOnce(&mut Self, S) -> Result<()>,
    ) -> Result<()> {
        let (block, home) = self.table.view(lanes).home(quotient);
        let (order, unmarked) = (block.compare(item), block.with_any(!MARK));
        let (before, used) = (home.run & order.less, unmarked | block.words[PLANES]);
        if home.run & (order.equal | !unmarked) == 0
            && self.has_room()
            && self.table.insert_at_home(lanes, quotient, (home, used), before, item)
        {
            self.items += 1;
            return Ok(());
        }
        lanes.apart(
            #[inline(always)]
            |lanes| if self.add_far(lanes, quotient, item)? { Ok(()) } else { slowly(self, lanes.simd) },
        )
    }

    /// As [`add_new`](Self::add_new), where more than the home block changes. Says whether it added `item`.
    #[inline(always)]
    fn add_far(&mut self, lanes: Lanes<impl Simd>, quotient: usize, item: u64) -> Result<bool> {
        let view = self.table.view(lanes);
        let run = view.run(quotient);
        let (mut slot, mut counted) = (run.start, 0);
        for (block, part) in view.parts(run.clone()) {
            let order = block.compare(item);
            slot += (part & order.less).count_ones() as usize;
            counted |= part & (order.equal | !block.with_any(!MARK));
        }
        if counted != 0 || !self.has_room() {
            return Ok(false);
        }
        self.table.insert(lanes, quotient, run, slot, item)?;
        self.items += 1;
        Ok(true)
    }

    pub fn add(&mut self, simd: impl Simd, quotient: usize, item: u64, count: u64) -> Result<()> {
        self.change(simd, quotient, item, &|old| old.saturating_add(count)).map(drop)
    }

    /// Takes up to `count` from the count of `item`, and says how much that was. A count that has
    /// reached its limit stays there.
    pub fn take(&mut self, simd: impl Simd, (quotient, item): (usize, u64), count: u64) -> u64 {
        let lower = |old: u64| if old == u64::MAX { old } else { old.saturating_sub(count) };
        self.change(simd, quotient, item, &lower).expect("a lower count needs no more room").min(count)
    }

    /// Gives `item` a new count, and returns the old one.
    fn change(
        &mut self,
        simd: impl Simd,
        quotient: usize,
        item: u64,
        new: &dyn Fn(u64) -> u64,
    ) -> Result<u64> {
        self.table.lanes(simd).apart(
            #[inline(always)]
            |lanes| {
                let (slots, old) = self.slots_of(lanes, quotient, item);
                let new = new(old);
                let encoded = Encoded::new(item, new, self.shape.base);
                let items = self.items + u64::from(new > 0) - u64::from(old > 0);
                check_room(&self.shape, items, self.table.used() + encoded.slots().len() - slots.len())?;
                self.table.replace(lanes, quotient, slots, encoded.slots())?;
                self.items = items;
                self.marked = self.marked + u64::from(new >= MARKED_FROM) - u64::from(old >= MARKED_FROM);
                Ok(old)
            },
        )
    }

    /// The slots of `item`, or the empty range where it would go, and its count.
    #[inline(always)]
    fn slots_of(&self, lanes: Lanes<impl Simd>, quotient: usize, item: u64) -> (Range<usize>, u64) {
        let run = self.table.view(lanes).run(quotient);
        let mut start = run.start;
        for counted in self.items_in(lanes, quotient, run).take_while(|counted| counted.item <= item) {
            if counted.item == item {
                return (start..start + counted.slots, counted.count);
            }
            start += counted.slots;
        }
        (start..start, 0)
    }
}

impl Fill for Multiset {
    #[inline(always)]
    fn table(&self) -> &Table {
        &self.table
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        self.shape.locate(hash)
    }

    /// Adds one to the count of `item`.
    #[inline(always)]
    fn add_one(&mut self, lanes: Lanes<impl Simd>, (quotient, item): (usize, u64)) -> Result<()> {
        self.add_new(
            lanes,
            (quotient, item),
            #[inline(always)]
            |set, simd| set.add(simd, quotient, item, 1),
        )
    }
}

#[inline(always)]
pub fn check_room(shape: &Shape, items: u64, slots: usize) -> Result<()> {
    let fault = if items > shape.capacity {
        "more would raise its false-positive rate"
    } else if slots as u64 > shape.slots {
        "the counts of repeated keys have taken the rest of its room"
    } else {
        return Ok(());
    };
    Err(Error::Full(format!("the filter is full: its capacity is {} keys, and {fault}", shape.capacity)))
}
