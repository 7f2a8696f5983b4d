//! Solves the equations of one shard by peeling.
//!
//! A cell that only one key uses can be set last, to whatever that key needs. So the key is taken
//! out, which may leave other cells with one key, and the cells are set in the reverse order.
//!
//! No key has two cells in a segment, so all lone keys of a segment are taken out together. That
//! needs no queue and no branch on a cell, and makes the order independent of that of the keys.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};

use super::layout::{Layout, Shard};
use crate::Result;
use crate::buffer::Buffer;
use crate::simd;

/// Memory that serves one shard after another.
#[derive(Default)]
pub(super) struct Solver {
    /// For each cell, how many keys use it.
    counts: Buffer<u8>,
    /// For each cell, the XOR of the hashes that use it. A peeled key stays in its own cell.
    sums: Buffer<u64>,
    /// The cells of the peeled keys, in order.
    order: Buffer<u32>,
    /// The solution.
    values: Buffer<u32>,
    /// Bitmaps of lone cells, with the place of the first cell of each.
    lone: Vec<(u64, u32)>,
}

impl Solver {
    /// A value for each cell, such that a key's three XOR to the low half of its hash. There is none
    /// if a hash repeats, and now and then by chance.
    pub fn solve<L: Layout>(&mut self, shard: Shard, pieces: &[&[u64]]) -> Result<Option<&[u32]>> {
        let (cells, keys) = (shard.cells(), pieces.iter().map(|piece| piece.len()).sum());
        if self.sums.len() < cells {
            let room = cells + cells / 32;
            *self = Self::default();
            self.counts = Buffer::try_zeroed(room + 64)?;
            self.sums = Buffer::try_zeroed(room)?;
            self.order = Buffer::try_zeroed(room)?;
            self.values = Buffer::try_zeroed(room)?;
        } else {
            self.counts.fill(0);
            self.sums.fill(0);
            self.values.fill(0);
        }
        self.lone.resize(shard.segment.div_ceil(64), (0, 0));
        let solved = dispatch!(simd::level(), simd => {
            self.add::<L>(shard, pieces) && self.peel::<L, _>(simd, shard) == keys && {
                self.assign::<L>(shard, keys);
                true
            }
        });
        Ok(solved.then(|| &self.values[..cells]))
    }

    /// Enters every key in its cells. Returns false if a count may have wrapped.
    #[inline(always)]
    fn add<L: Layout>(&mut self, shard: Shard, pieces: &[&[u64]]) -> bool {
        let (counts, sums) = (&mut self.counts[..shard.cells()], &mut self.sums[..shard.cells()]);
        let mut seen = 0;
        for &hash in pieces.iter().copied().flatten() {
            for cell in L::cells(&shard, shard.remix(hash)) {
                counts[cell] = counts[cell].wrapping_add(1);
                seen |= counts[cell];
                sums[cell] ^= hash;
            }
        }
        seen < 128
    }

    /// Takes out keys until no cell is lone, and returns how many.
    #[inline(always)]
    fn peel<L: Layout, S: Simd>(&mut self, simd: S, shard: Shard) -> usize {
        let segments = shard.cells() / shard.segment;
        // For each segment, about how many keys have left it since it was searched.
        let mut changes = vec![shard.segment; segments];
        let (mut peeled, mut worthwhile, mut forward) = (0, shard.segment / 32 + 1, true);
        loop {
            let before = peeled;
            for step in 0..segments {
                let segment = if forward { step } else { segments - 1 - step };
                if changes[segment] >= worthwhile {
                    let found = self.find_lone(simd, segment * shard.segment, shard.segment, peeled);
                    self.remove::<L>(shard, peeled, found);
                    peeled += found;
                    let near = segment.saturating_sub(2)..segments.min(segment + 3);
                    changes[near].iter_mut().for_each(|changes| *changes += found);
                    changes[segment] = 0;
                }
            }
            forward = !forward;
            match (peeled == before, worthwhile) {
                (true, 1) => return peeled,
                (true, _) => worthwhile = worthwhile.div_ceil(4),
                (false, _) => {}
            }
        }
    }

    /// Writes the lone cells among `len` from `start` to the order at `peeled`, and returns how many.
    #[inline(always)]
    fn find_lone<S: Simd>(&mut self, simd: S, start: usize, len: usize, peeled: usize) -> usize {
        let (lone, order) = (&mut self.lone[..], &mut self.order[peeled..]);
        let lines = self.counts[start..][..len.next_multiple_of(64)].as_chunks::<64>().0;
        for (index, (lone, line)) in lone.iter_mut().zip(lines).enumerate() {
            *lone = (u8x64::load_array_ref(simd, line).simd_eq(1).to_bitmask(), (start + 64 * index) as u32);
        }
        lone[lines.len() - 1].0 &= u64::MAX >> (len.wrapping_neg() % 64);
        let mut live = 0;
        for index in 0..lines.len() {
            let entry = lone[index];
            lone[live] = entry;
            live += usize::from(entry.0 != 0);
        }
        // Takes one bit from each bitmap in turn, since a loop over one bitmap ends unpredictably.
        let mut found = 0;
        while live > 0 {
            let (round, mut kept) = (&mut order[found..][..live], 0);
            for (index, cell) in round.iter_mut().enumerate() {
                let (bits, first) = lone[index];
                *cell = first + bits.trailing_zeros();
                lone[kept] = (bits & (bits - 1), first);
                kept += usize::from(bits & (bits - 1) != 0);
            }
            (found, live) = (found + live, kept);
        }
        found
    }

    #[inline(always)]
    fn remove<L: Layout>(&mut self, shard: Shard, peeled: usize, found: usize) {
        let (counts, sums) = (&mut self.counts[..shard.cells()], &mut self.sums[..shard.cells()]);
        for &own in &self.order[peeled..][..found] {
            let hash = sums[own as usize];
            for cell in L::cells(&shard, shard.remix(hash)) {
                counts[cell] -= 1;
                sums[cell] ^= hash;
            }
            sums[own as usize] = hash;
        }
    }

    #[inline(always)]
    fn assign<L: Layout>(&mut self, shard: Shard, keys: usize) {
        let (sums, values) = (&self.sums[..shard.cells()], &mut self.values[..shard.cells()]);
        for &own in self.order[..keys].iter().rev() {
            let hash = sums[own as usize];
            let [a, b, c] = L::cells(&shard, shard.remix(hash));
            values[own as usize] = hash as u32 ^ values[a] ^ values[b] ^ values[c];
        }
    }
}
