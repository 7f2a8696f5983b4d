//! Look-ups and inserts in a table whose fingerprints may be extended.

use fearless_simd::Simd;

use super::super::QuotientFilter;
use super::super::counter::Extension;
use super::super::multiset::Multiset;
use super::super::probe::Probe;
use super::minirun::Entry;
use crate::Result;
use crate::filter::quotient::compiled::compiled;
use crate::filter::quotient::fill::Fill;
use crate::filter::quotient::lookup::{Glance, Lookup};
use crate::filter::quotient::table::{Lanes, Table};

/// The counting filter's look-up, which reads on wherever a match may have an extension.
#[derive(Clone, Copy)]
struct Extended<'a, S>(Probe<'a, S>);

impl<S: Simd> Lookup for Extended<'_, S> {
    /// The quotient and the item, and the hash.
    type Place = ((usize, u64), u64);

    #[inline(always)]
    fn locate(self, hash: u64) -> Self::Place {
        (self.0.locate(hash), hash)
    }

    #[inline(always)]
    fn fetch(self, (place, _): Self::Place, blocks: usize) {
        self.0.fetch(place, blocks);
    }

    #[inline(always)]
    fn glance(self, (place, _): Self::Place) -> Glance {
        self.0.glance_past_marks(place, true)
    }

    #[inline(always)]
    fn search(self, (place, hash): Self::Place) -> bool {
        self.0.search_with(
            place,
            #[inline(always)]
            move |set, simd| set.covering(simd, hash).next().is_some(),
        )
    }
}

/// Adds hashes to a table. Those that it has not taken are `left`.
struct Filling<'a> {
    set: &'a mut Multiset,
    left: &'a [u64],
}

impl Fill for Filling<'_> {
    #[inline(always)]
    fn table(&self) -> &Table {
        &self.set.table
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        self.set.place(hash)
    }

    /// `place` is that of the first hash left.
    #[inline(always)]
    fn add_one(&mut self, lanes: Lanes<impl Simd>, place: (usize, u64)) -> Result<()> {
        let left = self.left;
        self.set.add_new(
            lanes,
            place,
            #[inline(always)]
            |set, simd| add_slowly(set, simd, left[0]),
        )?;
        self.left = &left[1..];
        Ok(())
    }
}

fn add_slowly(set: &mut Multiset, simd: impl Simd, hash: u64) -> Result<()> {
    if set.extended == 0 {
        let (quotient, item) = set.shape.locate(hash);
        return set.add(simd, quotient, item, 1);
    }
    set.edit(simd, hash, &|shape, minirun| {
        // A key that comes again must not undo the fixes around it. A new one is made as long as its
        // neighbours, so that it seldom does.
        let (tail, len) = (shape.tail(hash), minirun.0.first().map_or(0, |longest| longest.extension.len));
        match minirun.covering(tail) {
            Some(entry) => entry.count = entry.count.saturating_add(1),
            None => minirun.0.push(Entry { extension: Extension::of(tail, len), count: 1 }),
        }
    })
}

#[inline(never)]
pub fn extended_has(QuotientFilter { set, level, .. }: &QuotientFilter, hash: u64) -> bool {
    compiled!(*level, set.table, lanes => {
        let probe = Extended(Probe::new(set, lanes));
        let (place, glance) = (probe.locate(hash), probe.glance(probe.locate(hash)));
        if glance.unsure { probe.search(place) } else { glance.found }
    })
}

pub fn extended_has_all(
    QuotientFilter { set, level, .. }: &QuotientFilter,
    hashes: &[u64],
    found: &mut [bool],
) {
    compiled!(*level, set.table, lanes => Extended(Probe::new(set, lanes)).find_all(hashes, found));
}

/// Says whether the table took `hash`.
#[inline(never)]
pub fn extended_add(QuotientFilter { set, level, .. }: &mut QuotientFilter, hash: u64) -> bool {
    let place = set.place(hash);
    set.table.fetch_around(place.0);
    compiled!(*level, set.table, lanes => Filling { set, left: &[hash] }.add_one(lanes, place)).is_ok()
}

/// Returns how many of `hashes` the table took, and why it took no more.
pub fn add_all(
    QuotientFilter { set, level, .. }: &mut QuotientFilter,
    hashes: &[u64],
) -> (usize, Result<()>) {
    compiled!(*level, set.table, lanes => {
        let mut filling = Filling { set, left: hashes };
        let outcome = filling.add_all(lanes, hashes);
        (hashes.len() - filling.left.len(), outcome)
    })
}
