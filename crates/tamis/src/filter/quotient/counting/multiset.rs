//! The counted items of a quotient filter, and the changes to them.

use std::ops::Range;

use fearless_simd::Simd;

use super::super::lookup::{Glance, Lookup};
use super::super::table::{BLOCK, Builder, Table};
use super::QuotientEntry;
use super::counter::{Counted, Encoded, Items};
use super::shape::Shape;
use crate::error::check;
use crate::{Error, Result, batch};

#[derive(Clone, Debug)]
pub struct Multiset {
    pub shape: Shape,
    pub table: Table,
    /// How many different items it holds.
    pub items: u64,
}

impl Multiset {
    pub fn new(shape: Shape) -> Result<Self> {
        Ok(Self { shape, table: Table::new(shape.quotients, shape.width)?, items: 0 })
    }

    /// Builds it from entries in order. Those with the same fingerprint and value are added up.
    pub fn build(shape: Shape, entries: impl Iterator<Item = QuotientEntry>) -> Result<Self> {
        let (mut table, mut entries) = (Builder::new(shape.quotients, shape.width)?, entries.peekable());
        let (mut items, mut slots) = (0, 0);
        while let Some(mut entry) = entries.next() {
            while let Some(same) = entries.next_if(|next| next.item() == entry.item()) {
                entry.count = entry.count.saturating_add(same.count);
            }
            let (quotient, item) = shape.split(entry.fingerprint);
            let encoded = Encoded::new(item | entry.value, entry.count, shape.width);
            (items, slots) = (items + 1, slots + encoded.slots().len());
            check_room(&shape, items, slots)?;
            encoded.slots().iter().try_for_each(|&slot| table.push(quotient, slot))?;
        }
        Ok(Self { shape, table: table.finish()?, items })
    }

    /// Checks that a table from a file holds items in order, with well-formed counts.
    pub fn over(shape: Shape, table: Table) -> Result<Self> {
        let (mut items, mut last) = (0, (0, 0));
        for Counted { quotient, item, count, .. } in Items::new(table.slots_from(0), shape.width) {
            let sound = count > 0 && (quotient, item) > last && shape.join(quotient, item).is_some();
            check(sound, "a run of its table is malformed")?;
            (items, last) = (items + 1, (quotient, item));
        }
        check(check_room(&shape, items, table.used()).is_ok(), "it holds more than its capacity")?;
        Ok(Self { shape, table, items })
    }

    pub fn entries(&self) -> impl Iterator<Item = QuotientEntry> {
        Items::new(self.table.slots_from(0), self.shape.width).filter_map(|counted| self.entry(counted))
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
    fn items_in(&self, quotient: usize, run: Range<usize>) -> impl Iterator<Item = Counted> {
        Items::new(run.map(move |slot| (quotient, self.table.get(slot))), self.shape.width)
    }

    /// The entries with the fingerprint of `item`.
    #[inline(always)]
    pub fn matching(
        &self,
        simd: impl Simd,
        (quotient, item): (usize, u64),
    ) -> impl Iterator<Item = QuotientEntry> {
        self.items_in(quotient, self.table.run(simd, quotient))
            .filter(move |counted| counted.item ^ item <= self.shape.max_value())
            .filter_map(|counted| self.entry(counted))
    }

    /// Whether any slot is part of a count.
    #[inline(always)]
    fn has_counts(&self) -> bool {
        self.table.used() as u64 != self.items
    }

    /// Adds one to the count of `item`.
    #[inline(always)]
    pub fn add_one(&mut self, simd: impl Simd, (quotient, item): (usize, u64)) -> Result<()> {
        let (block, home) = self.table.home(simd, quotient);
        let (order, unmarked) = (block.compare(simd, item), block.any_from(simd, 1));
        let room = self.items < self.shape.capacity && (self.table.used() as u64) < self.shape.slots;
        if home.run & (order.equal | !unmarked) == 0 && room {
            let used = unmarked | block.planes()[0];
            if !self.table.insert_at_home(simd, quotient, (home, used), home.run & order.less, item) {
                return self.add_far(simd, quotient, item);
            }
            self.items += 1;
            return Ok(());
        }
        self.add(simd, quotient, item, 1)
    }

    /// As [`add_one`](Self::add_one), where there is room and more than the home block changes.
    #[inline(always)]
    fn add_far(&mut self, simd: impl Simd, quotient: usize, item: u64) -> Result<()> {
        let run = self.table.run(simd, quotient);
        let (mut slot, mut counted) = (run.start, 0);
        for (block, part) in self.table.parts(run.clone()) {
            let order = block.compare(simd, item);
            slot += (part & order.less).count_ones() as usize;
            counted |= part & (order.equal | !block.any_from(simd, 1));
        }
        if counted != 0 {
            return self.add(simd, quotient, item, 1);
        }
        self.table.insert(simd, quotient, run, slot, item)?;
        self.items += 1;
        Ok(())
    }

    #[inline(always)]
    pub fn add_all(&mut self, simd: impl Simd, hashes: &[u64]) -> Result<()> {
        let mut outcome = Ok(());
        batch::drive(
            self,
            hashes.len(),
            #[inline(always)]
            |set, index| {
                let place = set.locate(hashes[index]);
                set.table.fetch_to_insert(place.0);
                place
            },
            #[inline(always)]
            |set, _, place| {
                if outcome.is_ok()
                    && let Err(error) = set.add_one(simd, place)
                {
                    outcome = Err(error);
                }
            },
        );
        outcome
    }

    #[inline(never)]
    pub fn add(&mut self, simd: impl Simd, quotient: usize, item: u64, count: u64) -> Result<()> {
        simd.vectorize(
            #[inline(always)]
            || self.change(simd, quotient, item, |old| old.saturating_add(count)).map(drop),
        )
    }

    /// Takes up to `count` from the count of `item`, and says how much that was. A count that has
    /// reached its limit stays there.
    #[inline(always)]
    pub fn take(&mut self, simd: impl Simd, (quotient, item): (usize, u64), count: u64) -> u64 {
        let lower = |old: u64| if old == u64::MAX { old } else { old.saturating_sub(count) };
        self.change(simd, quotient, item, lower).expect("a lower count needs no more room").min(count)
    }

    /// Gives `item` a new count, and returns the old one.
    #[inline(always)]
    fn change(
        &mut self,
        simd: impl Simd,
        quotient: usize,
        item: u64,
        new: impl Fn(u64) -> u64,
    ) -> Result<u64> {
        let run = self.table.run(simd, quotient);
        let (mut slots, mut old) = (run.start..run.start, 0);
        for counted in self.items_in(quotient, run).take_while(|counted| counted.item <= item) {
            slots.end += counted.slots;
            if counted.item == item {
                old = counted.count;
                break;
            }
            slots.start = slots.end;
        }
        let encoded = Encoded::new(item, new(old), self.shape.width);
        let items = self.items + u64::from(new(old) > 0) - u64::from(old > 0);
        check_room(&self.shape, items, self.table.used() + encoded.slots().len() - slots.len())?;
        self.table.replace(simd, quotient, slots, encoded.slots())?;
        self.items = items;
        Ok(old)
    }

    #[inline(never)]
    fn search_counts(&self, simd: impl Simd, place: (usize, u64)) -> bool {
        self.matching(simd, place).next().is_some()
    }
}

#[inline(always)]
fn check_room(shape: &Shape, items: u64, slots: usize) -> Result<()> {
    let fault = if items > shape.capacity {
        "more would raise its false-positive rate"
    } else if slots as u64 > shape.slots {
        "the counts of repeated keys have taken the rest of its room"
    } else {
        return Ok(());
    };
    Err(Error::Full(format!("the filter is full: its capacity is {} keys, and {fault}", shape.capacity)))
}

impl Lookup for Multiset {
    /// The quotient, and the item with the value 0.
    type Place = (usize, u64);

    #[inline(always)]
    fn locate(&self, hash: u64) -> Self::Place {
        self.shape.locate(hash)
    }

    #[inline(always)]
    fn fetch(&self, (quotient, _): Self::Place, blocks: usize) {
        self.table.fetch(quotient / BLOCK + blocks);
    }

    #[inline(always)]
    fn glance(&self, simd: impl Simd, (quotient, item): Self::Place) -> Glance {
        let (block, home) = self.table.home(simd, quotient);
        let found = block.equal_from(simd, self.shape.value_bits as usize, item) & home.run != 0;
        // In a run with a mark, the slot that matched may be a digit.
        let marked = self.has_counts() && home.run & !block.any_from(simd, 1) != 0;
        Glance { found, unsure: home.leaves & !found | marked & found }
    }

    #[inline(always)]
    fn search(&self, simd: impl Simd, (quotient, item): Self::Place) -> bool {
        let mut matches = 0;
        for (block, part) in self.table.parts(self.table.run(simd, quotient)) {
            matches |= block.equal_from(simd, self.shape.value_bits as usize, item) & part;
        }
        matches != 0 && (!self.has_counts() || self.search_counts(simd, (quotient, item)))
    }
}
