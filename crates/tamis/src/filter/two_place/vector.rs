//! The vector quotient filter's buckets: each is a tiny quotient filter in one 32-byte vector.
//!
//! The high part of a tag picks a *run*, and its low one or two bytes are stored. The stored parts
//! lie in the order of their runs. After them, the *index* gives each run a one for each of its
//! tags, then a zero. The paper's blocks are twice as large, with the same bits per slot; at this
//! size the index is one word, and the slots are one vector.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{i8x32, u8x32, u16x16};

use super::layout::Layout;
use super::place::Place;
use super::shape::{Bucket, Shape};
use crate::batch::Picked;
use crate::bits::nth_bit;
use crate::simd::prefetch;

pub(super) const BYTES: usize = 32;

/// The slots and the runs of a bucket whose slots have `width` bytes.
const fn slots_and_runs(width: usize) -> (u32, u32) {
    if width == 1 { (24, 40) } else { (14, 18) }
}

pub(super) fn bucket(tag_bits: u32) -> Bucket {
    let (slots, runs) = slots_and_runs(tag_bits as usize / 8);
    Bucket { bits: 8 * BYTES as u32, slots, least_tag: 0, tags: runs << tag_bits, padding: 0 }
}

/// The layout with slots of `WIDTH` bytes.
#[derive(Clone, Copy)]
pub(super) struct Vector<S, const WIDTH: usize>(S);

#[inline(always)]
fn block(table: &[u8], bucket: u32) -> &[u8; BYTES] {
    &table.as_chunks().0[bucket as usize]
}

#[inline(always)]
fn block_mut(table: &mut [u8], bucket: u32) -> &mut [u8; BYTES] {
    &mut table.as_chunks_mut().0[bucket as usize]
}

impl<S: Simd, const WIDTH: usize> Vector<S, WIDTH> {
    const SLOTS: u32 = slots_and_runs(WIDTH).0;
    const RUNS: u32 = slots_and_runs(WIDTH).1;
    const INDEX: usize = Self::SLOTS as usize * WIDTH;

    #[inline(always)]
    fn run(tag: u32) -> u32 {
        tag >> (8 * WIDTH)
    }

    #[inline(always)]
    fn index(block: &[u8; BYTES]) -> u64 {
        let mut word = [0; 8];
        word[..BYTES - Self::INDEX].copy_from_slice(&block[Self::INDEX..]);
        u64::from_le_bytes(word)
    }

    #[inline(always)]
    fn set_index(block: &mut [u8; BYTES], index: u64) {
        block[Self::INDEX..].copy_from_slice(&index.to_le_bytes()[..BYTES - Self::INDEX]);
    }

    #[inline(always)]
    fn fill(table: &[u8], bucket: u32) -> u32 {
        Self::index(block(table, bucket)).count_ones()
    }

    /// A bit for each slot that holds `tag`.
    #[inline(always)]
    fn matches(self, block: &[u8; BYTES], tag: u32) -> u64 {
        let (simd, run, ends) = (self.0, Self::run(tag), !Self::index(block));
        let slots = u8x32::from_slice(simd, block);
        let equal = if WIDTH == 1 {
            slots.simd_eq(u8x32::splat(simd, tag as u8)).to_bitmask()
        } else {
            slots.bitcast::<u16x16<S>>().simd_eq(u16x16::splat(simd, tag as u16)).to_bitmask()
        };
        equal & nth_bit(simd, ends, run).wrapping_sub(nth_bit(simd, ends << 1 | 1, run)) >> run
    }

    /// The bytes of `low` before `slot`, and of `high` from there on.
    #[inline(always)]
    fn splice(self, low: u8x32<S>, slot: u32, high: u8x32<S>) -> u8x32<S> {
        let numbers = i8x32::from_fn(self.0, |byte| (byte / WIDTH) as i8);
        numbers.simd_lt(i8x32::splat(self.0, slot as i8)).select(low, high)
    }
}

impl<S: Simd, const WIDTH: usize> Layout for Vector<S, WIDTH> {
    type Simd = S;

    #[inline(always)]
    fn new(simd: S, _: &Shape) -> Self {
        Self(simd)
    }

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn prefetch(self, table: &[u8], bucket: u32) {
        prefetch(table.as_ptr().wrapping_add(bucket as usize * BYTES));
    }

    #[inline(always)]
    fn holds(self, table: &[u8], bucket: u32, tag: u32) -> bool {
        self.matches(block(table, bucket), tag) != 0
    }

    #[inline(always)]
    fn has_room(self, table: &[u8], bucket: u32, _: u32) -> bool {
        Self::fill(table, bucket) < Self::SLOTS
    }

    #[inline(always)]
    fn choose(self, table: &[u8], Place { first, second, .. }: Place) -> (u32, bool) {
        let (a, b) = (Self::fill(table, first), Self::fill(table, second));
        (select_unpredictable(b < a, second, first), a.min(b) < Self::SLOTS)
    }

    #[inline(always)]
    fn push(self, table: &mut [u8], bucket: u32, tag: u32) {
        let (simd, block) = (self.0, block_mut(table, bucket));
        let (index, slots) = (Self::index(block), u8x32::from_slice(simd, block));
        let end = nth_bit(simd, !index, Self::run(tag));
        let slot = end.trailing_zeros() - Self::run(tag);
        let (new, raised) = if WIDTH == 1 {
            (u8x32::splat(simd, tag as u8), slots.slide::<31>(slots))
        } else {
            (u16x16::splat(simd, tag as u16).bitcast(), slots.slide::<30>(slots))
        };
        self.splice(slots, slot, self.splice(new, slot + 1, raised)).store_slice(block);
        Self::set_index(block, index + (index & end.wrapping_neg()) + end);
    }

    #[inline(always)]
    fn take(self, table: &mut [u8], bucket: u32, tag: u32) -> bool {
        let block = block_mut(table, bucket);
        let Some(slot) = Picked(self.matches(block, tag)).next() else { return false };
        let (index, slots) = (Self::index(block), u8x32::from_slice(self.0, block));
        self.splice(slots, slot as u32, slots.slide::<WIDTH>(slots)).store_slice(block);
        block[Self::INDEX - WIDTH..Self::INDEX].fill(0);
        let below = (1 << (slot as u32 + Self::run(tag))) - 1;
        Self::set_index(block, index & below | index >> 1 & !below);
        true
    }

    #[inline(always)]
    fn residents(self, table: &[u8], bucket: u32, mut visit: impl FnMut(u32)) {
        let block = block(table, bucket);
        for (slot, (bit, stored)) in Picked(Self::index(block)).zip(block.as_chunks::<WIDTH>().0).enumerate()
        {
            visit(stored.iter().rev().fold((bit - slot) as u32, |tag, &byte| tag << 8 | u32::from(byte)));
        }
    }

    #[inline(always)]
    fn census(self, table: &[u8], bucket: u32) -> Option<u32> {
        let index = Self::index(block(table, bucket));
        let fill = index.count_ones();
        (fill <= Self::SLOTS && index >> (fill + Self::RUNS - 1) == 0).then_some(fill)
    }
}
