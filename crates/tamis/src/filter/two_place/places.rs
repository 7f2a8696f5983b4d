//! The places of many keys at once.

use super::layout::Layout;
use super::place::{Grid, Place};
use crate::batch::{AHEAD, CHUNK};

/// A table of up to this many bytes is likely to be in the cache, where instructions cost more than loads.
pub(super) const CACHED: usize = 8 << 20;
pub(super) const LEN: usize = CHUNK + AHEAD;

/// The places of a chunk of hashes, a column for each part so that they are found several at a time.
/// The rows after the chunk hold some valid place, so a loop may look ahead without a test.
pub(super) struct Places {
    pub first: [u32; LEN],
    pub second: [u32; LEN],
    pub tag: [u32; LEN],
}

impl Places {
    #[inline(always)]
    pub fn new() -> Self {
        Self { first: [0; LEN], second: [0; LEN], tag: [0; LEN] }
    }

    /// Takes at most [`CHUNK`] hashes, and returns how many.
    #[inline(always)]
    pub fn locate(&mut self, grid: Grid, hashes: &[u64]) -> usize {
        let len = hashes.len().min(CHUNK);
        for (index, &hash) in hashes[..len].iter().enumerate() {
            (self.first[index], self.tag[index]) = (grid.first(hash), grid.tag(hash));
        }
        // In a loop of its own, this takes eight keys at a time and not four.
        for index in 0..len {
            self.second[index] = grid.place(self.first[index], self.tag[index]).second;
        }
        len
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Place {
        Place { first: self.first[index], second: self.second[index], tag: self.tag[index] }
    }

    /// Starts loading both buckets of key number `index`.
    #[inline(always)]
    pub fn prefetch(&self, layout: impl Layout, table: &[u8], index: usize) {
        layout.prefetch(table, self.first[index]);
        layout.prefetch(table, self.second[index]);
    }

    /// Starts loading the buckets of the first few keys out of `len`.
    #[inline(always)]
    pub fn warm(&self, layout: impl Layout, table: &[u8], len: usize) {
        for index in 0..len.min(AHEAD) {
            self.prefetch(layout, table, index);
        }
    }

    /// Looks up each key in both its buckets.
    #[inline(always)]
    pub fn probe(&self, layout: impl Layout, table: &[u8], found: &mut [bool]) {
        self.warm(layout, table, found.len());
        for (index, found) in found.iter_mut().enumerate().take(CHUNK) {
            self.prefetch(layout, table, index + AHEAD);
            *found = layout.contains(table, self.get(index));
        }
    }
}
