//! Parquet's block of eight words, and the bits of a hash in it.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use super::super::block::MULTIPLIERS;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(32))]
pub(super) struct Block([u32; 8]);

/// The block of `hash` among `blocks`, by the high half of the hash alone.
#[inline(always)]
pub(super) fn locate(hash: u64, blocks: usize) -> usize {
    (((hash >> 32) * blocks as u64) >> 32) as usize
}

#[inline(always)]
fn pattern<S: Simd>(simd: S, hash: u64) -> u32x8<S> {
    let multipliers = u32x8::load_array(simd, std::array::from_fn(|word| MULTIPLIERS[word]));
    u32x8::splat(simd, 1) << ((multipliers * hash as u32) >> 27)
}

impl Block {
    #[inline(always)]
    pub fn contains<S: Simd>(&self, simd: S, hash: u64) -> bool {
        (pattern(simd, hash) & u32x8::load_array_ref(simd, &self.0)).simd_eq(0).to_bitmask() == 0
    }

    /// Returns whether a bit changed.
    #[inline(always)]
    pub fn insert<S: Simd>(&mut self, simd: S, hash: u64) -> bool {
        let known = self.contains(simd, hash);
        self.0 = (u32x8::load_array_ref(simd, &self.0) | pattern(simd, hash)).to_array();
        !known
    }

    pub fn ones(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// The chance that it holds the pattern of a random hash.
    pub fn match_rate(&self) -> f64 {
        self.0.iter().map(|word| f64::from(word.count_ones()) / 32.0).product()
    }
}
