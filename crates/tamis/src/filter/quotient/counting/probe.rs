//! Whether a fingerprint is in a multiset.

use fearless_simd::Simd;

use super::super::lookup::{Glance, Lookup};
use super::super::table::{BLOCK, Lanes, View};
use super::counter::MARK;
use super::multiset::Multiset;

#[derive(Clone, Copy)]
pub struct Probe<'a, S> {
    set: &'a Multiset,
    view: View<'a, S>,
    /// The bits of a slot that hold its remainder.
    remainder: u64,
    marked: bool,
}

impl<'a, S: Simd> Probe<'a, S> {
    #[inline(always)]
    pub fn new(set: &'a Multiset, lanes: Lanes<S>) -> Self {
        Self { set, view: set.table.view(lanes), remainder: !set.shape.max_value(), marked: set.marked > 0 }
    }

    /// If items may be `extended`, a mark after a match counts even when it lies in the next block.
    #[inline(always)]
    pub fn glance_past_marks(self, (quotient, item): (usize, u64), extended: bool) -> Glance {
        let (block, home) = self.view.home(quotient);
        let glance = Glance::new(home, block.equal(item, self.remainder));
        if !self.marked {
            return glance;
        }
        // In a run with a mark, the slot that matched may be a digit.
        let doubt = (home.run & !block.with_any(!MARK) != 0) | extended & home.leaves;
        Glance { unsure: glance.unsure | glance.found & doubt, ..glance }
    }

    /// Searches the whole run. If it has a match and marks, `decode` has the last word.
    #[inline(always)]
    pub fn search_with(
        self,
        (quotient, item): (usize, u64),
        decode: impl FnOnce(&Multiset, S) -> bool,
    ) -> bool {
        let (mut matches, mut marks) = (0, 0);
        for (block, part) in self.view.parts(self.view.run(quotient)) {
            matches |= block.equal(item, self.remainder) & part;
            marks |= if self.marked { part & !block.with_any(!MARK) } else { 0 };
        }
        if marks == 0 || matches == 0 {
            return matches != 0;
        }
        let set = self.set;
        self.view.lanes.apart(
            #[inline(always)]
            move |lanes| decode(set, lanes.simd),
        )
    }
}

impl<S: Simd> Lookup for Probe<'_, S> {
    /// The quotient, and the item with the value 0.
    type Place = (usize, u64);

    #[inline(always)]
    fn locate(self, hash: u64) -> Self::Place {
        self.set.shape.locate(hash)
    }

    #[inline(always)]
    fn fetch(self, (quotient, _): Self::Place, blocks: usize) {
        self.view.fetch(quotient / BLOCK + blocks);
    }

    #[inline(always)]
    fn glance(self, place: Self::Place) -> Glance {
        self.glance_past_marks(place, false)
    }

    #[inline(always)]
    fn search(self, place: Self::Place) -> bool {
        self.search_with(
            place,
            #[inline(always)]
            move |set, simd| set.matching(simd, place).next().is_some(),
        )
    }
}
