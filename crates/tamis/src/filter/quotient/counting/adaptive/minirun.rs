//! The entries that share a fingerprint: reading them from a table, and writing them back.

use std::cmp::Reverse;

use fearless_simd::Simd;

use super::super::counter::{Encoded, Extension, MARKED_FROM};
use super::super::multiset::{Multiset, check_room};
use super::super::shape::Shape;
use crate::Result;

/// The fingerprint's share of the hashes, or a part of it, and how many keys are kept there.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub extension: Extension,
    pub count: u64,
}

/// The entries of one fingerprint, longest first. Each copy of a key is counted in an entry that
/// covers it. Which one is not recorded: it is always safe to take it for the longest.
#[derive(Clone, Debug, Default)]
pub struct Minirun(pub Vec<Entry>);

impl Shape {
    /// The bits in a fingerprint.
    #[inline(always)]
    pub fn bits(&self) -> u32 {
        self.range.trailing_zeros()
    }

    /// The bits of `hash` after its fingerprint.
    #[inline(always)]
    pub fn tail(&self, hash: u64) -> u64 {
        hash << self.bits()
    }

    /// The shortest extension with which an entry holds the first `len` bits of `hash`.
    #[inline(always)]
    pub fn extension(&self, hash: u64, len: u32) -> Extension {
        match len.min(64).saturating_sub(self.bits()) {
            0 => Extension::default(),
            more => Extension::of(self.tail(hash), more.next_multiple_of(self.width - 1)),
        }
    }
}

impl Minirun {
    /// The longest entry that covers `tail`.
    pub fn covering(&mut self, tail: u64) -> Option<&mut Entry> {
        self.0.iter_mut().find(|entry| entry.extension.covers(tail))
    }

    /// Puts the entries in order, one for each extension, and appends their slots.
    #[inline]
    pub fn encode(&mut self, item: u64, shape: &Shape, slots: &mut Vec<u64>) {
        if let [Entry { extension: Extension { len: 0, .. }, count: 1 }] = self.0[..] {
            return slots.push(item);
        }
        self.0.retain(|entry| entry.count > 0);
        self.0.sort_unstable_by_key(|entry| (Reverse(entry.extension.len), entry.extension.bits));
        self.0.dedup_by(|later, kept| {
            let same = later.extension == kept.extension;
            kept.count = kept.count.saturating_add(if same { later.count } else { 0 });
            same
        });
        for &Entry { extension, count } in &self.0 {
            let offset = u64::from(extension.len > 0 && count > 1);
            slots.push(item);
            slots.extend(extension.slots(shape.base));
            slots.extend(&Encoded::new(item, count.saturating_add(offset), shape.base).slots()[1..]);
        }
    }

    /// What it adds to the `items`, `marked` and `extended` of its table.
    fn tally(&self) -> [u64; 3] {
        let marked = self.0.iter().filter(|entry| entry.count >= MARKED_FROM || entry.extension.len > 0);
        let extended = self.0.iter().map(|entry| u64::from(entry.extension.len)).sum();
        [u64::from(!self.0.is_empty()), marked.count() as u64, extended]
    }
}

impl Multiset {
    /// The entries that cover `hash`, longest first.
    #[inline(always)]
    pub fn covering(&self, simd: impl Simd, hash: u64) -> impl Iterator<Item = Entry> {
        let (lanes, (quotient, item)) = (self.table.lanes(simd), self.shape.locate(hash));
        self.items_in(lanes, quotient, self.table.view(lanes).run(quotient))
            .take_while(move |counted| counted.item <= item)
            .filter(move |counted| counted.item == item && counted.extension.covers(self.shape.tail(hash)))
            .map(|counted| Entry { extension: counted.extension, count: counted.count })
    }

    /// Changes the entries with the fingerprint of `hash`, or fails and changes nothing.
    pub fn edit(&mut self, simd: impl Simd, hash: u64, edit: &dyn Fn(&Shape, &mut Minirun)) -> Result<()> {
        self.table.lanes(simd).apart(
            #[inline(always)]
            |lanes| {
                let (quotient, item) = self.shape.locate(hash);
                let run = self.table.view(lanes).run(quotient);
                let (mut minirun, mut place) = (Minirun::default(), run.start..run.start);
                for counted in self.items_in(lanes, quotient, run).take_while(|counted| counted.item <= item)
                {
                    place.end += counted.slots;
                    if counted.item < item {
                        place.start = place.end;
                    } else {
                        minirun.0.push(Entry { extension: counted.extension, count: counted.count });
                    }
                }
                let (before, mut slots) = (minirun.tally(), Vec::new());
                edit(&self.shape, &mut minirun);
                minirun.encode(item, &self.shape, &mut slots);
                let (after, totals) = (minirun.tally(), [self.items, self.marked, self.extended]);
                let totals: [u64; 3] = std::array::from_fn(|at| totals[at] + after[at] - before[at]);
                check_room(&self.shape, totals[0], self.table.used() + slots.len() - place.len())?;
                self.table.replace(lanes, quotient, place, &slots)?;
                [self.items, self.marked, self.extended] = totals;
                Ok(())
            },
        )
    }
}
