//! The exact weight of every key, and the bytes of those that could be reported.

use super::Weight;
use crate::Key;
use crate::batch::Picked;
use crate::sketch::ranked::Roster;
use crate::table::Table;

#[derive(Clone, Debug)]
pub(super) struct Exact<W: Weight> {
    /// Each weight is shifted left by a bit that says whether the roster names its key.
    table: Table<W::Raw>,
    pub roster: Roster<W>,
    rows: usize,
}

#[inline(always)]
fn pack<W: Weight>(weight: W, named: bool) -> W::Raw {
    W::from_units(weight.units() << 1 | i128::from(named)).raw()
}

#[inline(always)]
fn unpack<W: Weight>(raw: W::Raw) -> (W, bool) {
    let units = W::from_raw(raw).units();
    (W::from_units(units >> 1), units & 1 == 1)
}

impl<W: Weight> Exact<W> {
    pub fn new(rows: usize, memory: usize) -> Self {
        let allowance = Roster::<W>::allowance_in(memory);
        let table = Table::with_limit(memory - allowance);
        Self { table, roster: Roster::new(allowance), rows }
    }

    /// How many keys a budget of `memory` holds.
    pub fn capacity_in(memory: usize) -> usize {
        Table::<W::Raw>::capacity_in(memory - Roster::<W>::allowance_in(memory))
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
        self.table.len()
    }

    pub fn memory(&self) -> usize {
        self.table.memory() + self.roster.names().memory()
    }

    /// Returns false, and changes nothing, if the key is new and there is no room for it.
    #[inline(always)]
    pub fn add<K: Key>(&mut self, hash: u64, weight: W, key: impl FnOnce() -> Option<K>) -> bool {
        let Some(raw) = self.table.entry(hash) else { return false };
        let (old, named) = unpack::<W>(*raw);
        let sum = old.plus(weight);
        *raw = pack(sum, named);
        if self.roster.offer(hash, sum, named, key) {
            *raw = pack(sum, true);
            self.trim_names();
        }
        true
    }

    /// Adds the weights of those of the 64 keys from `start` that need nothing more, and returns the others.
    #[inline(always)]
    pub fn add_known(&mut self, hashes: &[u64], start: usize, weight: impl Fn(usize) -> W) -> Picked {
        let (has_bar, bar) = (self.roster.bar().is_some(), self.roster.bar().unwrap_or_default());
        self.table.revise(
            hashes,
            start,
            #[inline(always)]
            |at, raw| {
                let (old, named) = unpack::<W>(raw);
                let sum = old.plus(weight(at));
                (pack(sum, named), named | has_bar & (sum < bar))
            },
        )
    }

    pub fn get(&self, hash: u64) -> Option<W> {
        self.table.get(hash).map(|&raw| unpack(raw).0)
    }

    pub fn named(&self) -> impl Iterator<Item = (u64, W, &[u8])> {
        self.roster.names().iter().map(|(hash, key)| (hash, self.get(hash).unwrap_or_default(), key))
    }

    pub fn unnamed(&self) -> impl Iterator<Item = (u64, W)> {
        self.table.iter().filter_map(|(hash, &raw)| match unpack(raw) {
            (weight, false) => Some((hash, weight)),
            (_, true) => None,
        })
    }

    /// Every key, with its bytes if they are held.
    pub fn entries(&self) -> impl Iterator<Item = (u64, W, Option<&[u8]>)> {
        let named = self.named().map(|(hash, weight, key)| (hash, weight, Some(key)));
        named.chain(self.unnamed().map(|(hash, weight)| (hash, weight, None)))
    }

    #[inline(never)]
    fn trim_names(&mut self) {
        if self.roster.is_over() {
            let table = &self.table;
            for hash in self
                .roster
                .cut(self.rows, |hash| (table.get(hash).map_or(W::default(), |&raw| unpack(raw).0), true))
            {
                if let Some(raw) = self.table.get_mut(hash) {
                    *raw = pack(unpack::<W>(*raw).0, false);
                }
            }
        }
    }
}
