//! Solves the equations of one shard by peeling.
//!
//! A cell that only one key uses can be set last, to whatever that key needs. So the key is taken
//! out, which may leave other cells with one key, and the cells are set in the reverse order.
//!
//! No key has two cells in a segment, so all lone keys of a segment are taken out together. That
//! needs no queue and no branch on a cell, and makes the order independent of that of the keys.

use std::ops::BitXor;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};

use super::layout::{Layout, Shard};
use crate::Result;
use crate::batch::{self, Picked};
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::simd::{self, prefetch};

/// A value for each cell, such that a key's three XOR to the low bits of its hash.
pub(super) enum Solution<'a> {
    Bytes(&'a [u8]),
    Words(&'a [u64]),
}

/// Memory that serves one shard after another.
#[derive(Default)]
pub(super) struct Solver {
    /// For each cell, how many keys use it. Peeling leaves zeros, on which a narrow solution is written.
    counts: Buffer<u8>,
    /// For each cell, the XOR of the hashes that use it. A wide solution is written here.
    sums: Buffer<u64>,
    /// The cell that each peeled key had to itself, in order.
    owns: Buffer<u32>,
    /// The hashes of those keys. Before the peeling, keys wait here in bins.
    hashes: Buffer<u64>,
}

impl Solver {
    /// Solves for tags of `bits` bits. That fails if a hash repeats, and now and then by chance.
    pub fn solve<L: Layout>(
        &mut self,
        shard: Shard,
        pieces: &[&[u64]],
        bits: u32,
    ) -> Result<Option<Solution<'_>>> {
        let (cells, keys) = (shard.cells(), pieces.iter().map(|piece| piece.len()).sum());
        if self.sums.len() < cells {
            let room = cells + cells / 32;
            *self = Self::default();
            self.counts = Buffer::try_zeroed(room + 64)?;
            self.sums = Buffer::try_zeroed(room)?;
            self.owns = Buffer::try_zeroed(room)?;
            self.hashes = Buffer::try_zeroed(room)?;
        } else {
            self.counts.fill(0);
            self.sums.fill(0);
        }
        let level = simd::level();
        if !dispatch!(level, _ => self.add::<L>(shard, pieces))
            || dispatch!(level, simd => self.peel::<L, _>(simd, shard)) < keys
        {
            return Ok(None);
        }
        let (owns, hashes) = (&self.owns[..keys], &self.hashes[..keys]);
        let (bytes, words) = (&mut self.counts[..cells], &mut self.sums[..cells]);
        Ok(Some(if bits <= 8 {
            dispatch!(level, _ => assign::<L, _>(shard, owns, hashes, bytes, |hash| hash as u8));
            Solution::Bytes(bytes)
        } else {
            dispatch!(level, _ => assign::<L, _>(shard, owns, hashes, words, |hash| hash));
            Solution::Words(words)
        }))
    }

    /// Enters every key in its cells. Returns false if a count may have wrapped.
    #[inline(always)]
    fn add<L: Layout>(&mut self, shard: Shard, pieces: &[&[u64]]) -> bool {
        let (counts, sums) = (&mut self.counts[..shard.cells()], &mut self.sums[..shard.cells()]);
        let bins = shard.span / shard.segment / 2;
        if bins < 16 {
            return pieces.iter().all(
                #[inline(always)]
                |hashes| enter::<L>(shard, hashes, counts, sums),
            );
        }
        // Keys that start in the same few segments are entered together, while those are in the cache.
        let (waiting, mut sound) = (&mut self.hashes[..], true);
        let room = waiting.len() / bins;
        let mut ends: Vec<usize> = (0..bins).map(|bin| bin * room).collect();
        for hashes in pieces {
            let bin = |_: &(), index: usize| locate(shard.remix(hashes[index]), bins);
            batch::drive(
                &mut (),
                hashes.len(),
                bin,
                #[inline(always)]
                |_, index, bin| {
                    let end = ends[bin];
                    waiting[end] = hashes[index];
                    prefetch(waiting.as_ptr().wrapping_add(end + 16));
                    ends[bin] = end + 1;
                    if end + 1 == (bin + 1) * room {
                        sound &= enter::<L>(shard, &waiting[bin * room..=end], counts, sums);
                        ends[bin] = bin * room;
                    }
                },
            );
        }
        for (bin, end) in ends.into_iter().enumerate() {
            sound &= enter::<L>(shard, &waiting[bin * room..end], counts, sums);
        }
        sound
    }

    /// Takes out keys until no cell is lone, and returns how many.
    #[inline(always)]
    fn peel<L: Layout, S: Simd>(&mut self, simd: S, shard: Shard) -> usize {
        let segments = shard.cells() / shard.segment;
        // For each segment, about how many keys have left it since it was searched.
        let mut changes = vec![shard.segment; segments];
        let (mut peeled, mut worthwhile, mut forward) = (0, shard.segment / 8 + 1, true);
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

    /// Lists the lone cells among `len` from `start` after the `peeled` keys, and returns how many.
    #[inline(always)]
    fn find_lone<S: Simd>(&mut self, simd: S, start: usize, len: usize, peeled: usize) -> usize {
        let (owns, mut found) = (&mut self.owns[peeled..], 0);
        let mut lone = [0u64; Picked::MOST];
        for first in (start..start + len).step_by(64 * Picked::MOST) {
            let len = (start + len - first).min(64 * Picked::MOST);
            let lines = self.counts[first..][..len.next_multiple_of(64)].as_chunks::<64>().0;
            for (lone, line) in lone.iter_mut().zip(lines) {
                *lone = u8x64::load_array_ref(simd, line).simd_eq(1).to_bitmask();
            }
            lone[lines.len() - 1] &= u64::MAX >> (len.wrapping_neg() % 64);
            // Takes one cell from each line in turn, since a loop over one line ends unpredictably.
            loop {
                let live = (0..Picked::MOST).fold(0, |live, line| live | u64::from(lone[line] != 0) << line);
                if live == 0 {
                    break;
                }
                for line in Picked(live) {
                    let own = first + 64 * line + lone[line].trailing_zeros() as usize;
                    prefetch(self.sums.as_ptr().wrapping_add(own));
                    owns[found] = own as u32;
                    found += 1;
                }
                lone.iter_mut().for_each(|bits| *bits &= bits.wrapping_sub(1));
            }
        }
        found
    }

    #[inline(always)]
    fn remove<L: Layout>(&mut self, shard: Shard, peeled: usize, found: usize) {
        let (counts, sums) = (&mut self.counts[..shard.cells()], &mut self.sums[..shard.cells()]);
        let hashes = &mut self.hashes[peeled..][..found];
        hashes.iter_mut().zip(&self.owns[peeled..]).for_each(|(hash, &own)| *hash = sums[own as usize]);
        visit::<L, _>(
            shard,
            sums,
            found,
            |index| hashes[index],
            #[inline(always)]
            |sums, index, cells| {
                let hash = hashes[index];
                for cell in cells {
                    counts[cell] -= 1;
                    sums[cell] ^= hash;
                }
            },
        );
    }
}

/// Returns false if a count may have wrapped.
#[inline(always)]
fn enter<L: Layout>(shard: Shard, hashes: &[u64], counts: &mut [u8], sums: &mut [u64]) -> bool {
    let mut seen = 0;
    visit::<L, _>(
        shard,
        sums,
        hashes.len(),
        |index| hashes[index],
        #[inline(always)]
        |sums, index, cells| {
            let hash = hashes[index];
            for cell in cells {
                let count = counts[cell].wrapping_add(1);
                (counts[cell], seen) = (count, seen | count);
                sums[cell] ^= hash;
            }
        },
    );
    seen < 128
}

/// Sets each key's own cell, which is still zero. Its other two are set already, or belong to no key.
#[inline(always)]
fn assign<L: Layout, T: Copy + BitXor<Output = T>>(
    shard: Shard,
    owns: &[u32],
    hashes: &[u64],
    values: &mut [T],
    tag: impl Fn(u64) -> T,
) {
    let back = |index| hashes.len() - 1 - index;
    visit::<L, _>(
        shard,
        values,
        hashes.len(),
        |index| hashes[back(index)],
        #[inline(always)]
        |values, index, [a, b, c]| {
            values[owns[back(index)] as usize] = tag(hashes[back(index)]) ^ values[a] ^ values[b] ^ values[c];
        },
    );
}

/// Calls `change` for each of `len` hashes with its cells, which are fetched ahead from `table`.
#[inline(always)]
fn visit<L: Layout, T>(
    shard: Shard,
    table: &mut [T],
    len: usize,
    hash: impl Fn(usize) -> u64,
    change: impl FnMut(&mut [T], usize, [usize; 3]),
) {
    batch::drive(
        table,
        len,
        #[inline(always)]
        |table, index| {
            let cells = L::cells(&shard, shard.remix(hash(index)));
            for cell in cells {
                prefetch(table.as_ptr().wrapping_add(cell));
            }
            cells
        },
        change,
    );
}
