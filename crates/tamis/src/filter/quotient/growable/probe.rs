//! Whether a hash starts with a stored prefix: in one shard, and in any of several.

use std::ops::Range;

use fearless_simd::Simd;

use super::super::fill::Fill;
use super::super::lookup::{Glance, Lookup};
use super::super::table::{BLOCK, Block, Lanes, View};
use super::GrowableFilter;
use super::shard::Shard;

#[derive(Clone, Copy)]
pub struct Probe<'a, S> {
    shard: &'a Shard,
    pub view: View<'a, S>,
    /// The bits of a slot above the marker, if every slot has the same one.
    uniform: Option<u64>,
}

impl<'a, S: Simd> Probe<'a, S> {
    #[inline(always)]
    pub fn new(shard: &'a Shard, lanes: Lanes<S>) -> Self {
        let uniform = shard.uniform.then_some(shard.kept);
        Self { shard, view: shard.table.view(lanes), uniform }
    }

    /// The slots of `block` that match.
    #[inline(always)]
    pub fn matches(self, block: Block<S>, bits: u64) -> u64 {
        match self.uniform {
            Some(mask) => block.equal(bits, mask),
            None => block.prefixes_of(bits),
        }
    }

    #[inline(always)]
    pub fn holds(self, run: Range<usize>, bits: u64) -> bool {
        let mut matches = 0;
        for (block, part) in self.view.parts(run) {
            matches |= self.matches(block, bits) & part;
        }
        matches != 0
    }
}

impl<S: Simd> Lookup for Probe<'_, S> {
    type Place = (usize, u64);

    #[inline(always)]
    fn locate(self, hash: u64) -> Self::Place {
        self.shard.place(hash)
    }

    #[inline(always)]
    fn fetch(self, (quotient, _): Self::Place, blocks: usize) {
        self.view.fetch(quotient / BLOCK + blocks);
    }

    #[inline(always)]
    fn glance(self, (quotient, bits): Self::Place) -> Glance {
        let (block, home) = self.view.home(quotient);
        Glance::new(home, self.matches(block, bits))
    }

    #[inline(always)]
    fn search(self, (quotient, bits): Self::Place) -> bool {
        self.holds(self.view.run(quotient), bits)
    }
}

/// A filter of several shards, whose widths may differ.
#[derive(Clone, Copy)]
pub struct Sharded<'a, S>(pub &'a GrowableFilter, pub S);

impl<'a, S: Simd> Sharded<'a, S> {
    #[inline(always)]
    fn probe(self, shard: usize) -> Probe<'a, S> {
        let shard = &self.0.shards[shard];
        Probe::new(shard, shard.table.lanes(self.1))
    }
}

impl<S: Simd> Lookup for Sharded<'_, S> {
    /// The shard, and the place in it.
    type Place = (usize, (usize, u64));

    #[inline(always)]
    fn locate(self, hash: u64) -> Self::Place {
        let shard = self.0.shard_of(hash);
        (shard, self.probe(shard).locate(hash))
    }

    #[inline(always)]
    fn fetch(self, (shard, place): Self::Place, blocks: usize) {
        self.probe(shard).fetch(place, blocks);
    }

    #[inline(always)]
    fn glance(self, (shard, place): Self::Place) -> Glance {
        let probe = self.probe(shard);
        probe.view.lanes.unrolled(
            #[inline(always)]
            |lanes| Probe::new(probe.shard, lanes).glance(place),
        )
    }

    #[inline(always)]
    fn search(self, (shard, place): Self::Place) -> bool {
        self.probe(shard).search(place)
    }
}
