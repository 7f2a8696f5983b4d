//! Whether a key matches a slot of its run, each under its own selector.

use fearless_simd::Simd;

use super::super::counting::shape::Shape;
use super::super::lookup::{Glance, Lookup};
use super::super::table::{BLOCK, View, spans};
use super::code::Code;
use crate::batch::Picked;
use crate::filter::adapt::mapped::rehash;
use crate::simd::prefetch;

/// What a slot holds for a key under a selector.
#[inline(always)]
pub fn piece(shape: &Shape, hash: u64, selector: u8) -> u64 {
    shape.locate(if selector == 0 { hash } else { rehash(hash, selector.into()) }).1
}

#[derive(Clone, Copy)]
pub struct Probe<'a, S> {
    pub shape: &'a Shape,
    pub view: View<'a, S>,
    pub codes: &'a [[u8; 7]],
}

impl<S: Simd> Lookup for Probe<'_, S> {
    /// The quotient, the first piece and the hash.
    type Place = (usize, u64, u64);

    #[inline(always)]
    fn locate(self, hash: u64) -> Self::Place {
        let (quotient, first) = self.shape.locate(hash);
        (quotient, first, hash)
    }

    #[inline(always)]
    fn fetch(self, (quotient, ..): Self::Place, blocks: usize) {
        self.view.fetch(quotient / BLOCK + blocks);
        prefetch(self.codes.as_ptr().wrapping_add(quotient / BLOCK + blocks));
    }

    #[inline(always)]
    fn glance(self, (quotient, first, _): Self::Place) -> Glance {
        let (block, home) = self.view.home(quotient);
        let glance = Glance::new(home, block.equal(first, u64::MAX >> (64 - self.shape.width)));
        let coded = !Code(self.codes[quotient / BLOCK]).is_blank() & (home.run != 0);
        Glance { unsure: glance.unsure | coded, ..glance }
    }

    #[inline(always)]
    fn search(self, (quotient, _, hash): Self::Place) -> bool {
        let mut found = false;
        for (block, part) in spans(self.view.run(quotient)) {
            let selectors = Code(self.codes[block]).selectors(BLOCK - part.leading_zeros() as usize);
            for slot in Picked(part) {
                found |= self.view.block(block).get(slot) == piece(self.shape, hash, selectors[slot]);
            }
        }
        found
    }
}
