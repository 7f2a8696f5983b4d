//! The rank-and-select quotient table of Pandey, Bender, Johnson and Patro, "A General-Purpose
//! Counting Filter".
//!
//! It maps each *quotient* to a *run* of slots. Runs lie in the order of their quotients, each at
//! the slot of that number or as soon after it as there is room. A free slot holds 0, and no other
//! does. What the values mean is up to the filter.

mod bits;
mod block;
mod edit;
mod stream;

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::Simd;

pub use self::bits::union;
pub use self::block::{Block, Home, Lanes, PLANES};
use self::block::{OCCUPIED, RUN_ENDS};
pub use self::stream::Builder;
use crate::bits::select;
use crate::buffer::Buffer;
use crate::simd::prefetch;
use crate::{Error, Result};

/// The slots in a block.
pub const BLOCK: usize = 64;
/// The most bits in a slot.
pub const MAX_WIDTH: u32 = 63;
/// The most quotients in a table.
pub const MAX_QUOTIENTS: u64 = 1 << 48;
/// The entries of a filter that is larger than a usual last-level cache.
pub const BEYOND_CACHE: u64 = 1 << 25;
/// The most blocks after the last quotient's, which take the runs that are pushed past it.
const TAIL: usize = 4;
/// Zero words after the last block, so that a vector may be read from any of its words.
const PADDING: usize = 4;

#[derive(Clone, Debug)]
pub struct Table {
    words: Buffer<u64>,
    /// For each block, how many slots from its first on are taken by runs of earlier blocks.
    spills: Buffer<u16>,
    width: usize,
    /// The bits of a slot.
    mask: u64,
    quotients: usize,
    used: usize,
}

impl Table {
    /// An empty table with slots of `width` bits.
    pub fn new(quotients: u64, width: u32) -> Result<Self> {
        let (blocks, words) = Self::lengths(quotients, width);
        let (words, spills) = (Buffer::try_zeroed(words)?, Buffer::try_zeroed(blocks)?);
        Ok(Self::over(words, spills, quotients, width))
    }

    fn over(words: Buffer<u64>, spills: Buffer<u16>, quotients: u64, width: u32) -> Self {
        Self {
            words,
            spills,
            width: width as usize,
            mask: (1 << width) - 1,
            quotients: quotients as usize,
            used: 0,
        }
    }

    /// How many blocks and words a table has.
    fn lengths(quotients: u64, width: u32) -> (usize, usize) {
        let homes = (quotients as usize).div_ceil(BLOCK);
        let blocks = homes + homes.min(TAIL);
        (blocks, blocks * (PLANES + width as usize) + PADDING)
    }

    #[inline(always)]
    pub fn width(&self) -> u32 {
        self.width as u32
    }

    /// How many slots are in use.
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.used
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.words) + size_of_val(&*self.spills)
    }

    #[inline(always)]
    fn start_of(&self, block: usize) -> usize {
        block * (PLANES + self.width)
    }

    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S) -> Lanes<S> {
        Lanes::new(simd, self.width())
    }

    #[inline(always)]
    pub fn view<S: Simd>(&self, lanes: Lanes<S>) -> View<'_, S> {
        View { lanes, words: &self.words, spills: &self.spills, stride: PLANES + self.width, mask: self.mask }
    }

    /// The words of a block.
    #[inline(always)]
    fn words_of(&self, block: usize) -> &[u64] {
        &self.words[self.start_of(block)..][..PLANES + self.width]
    }

    /// For a single insert: starts loading the block of `quotient` and the next, which it is likely
    /// to shift slots into. Beyond the cache that saves a quarter of its time.
    #[inline(always)]
    pub fn fetch_around(&self, quotient: usize) {
        let first = self.words.as_ptr().wrapping_add(self.start_of(quotient / BLOCK));
        prefetch(self.spills.as_ptr().wrapping_add(quotient / BLOCK));
        (0..4).for_each(|line| prefetch(first.wrapping_add(8 * line)));
    }

    /// For a single look-up beyond the cache: whether `quotient` has no run, which is so for two
    /// misses in five. That saves a tenth of their time. In the cache, the branch costs more than it saves.
    #[inline(always)]
    pub fn rules_out(&self, quotient: usize) -> bool {
        self.fetch_around(quotient);
        self.words[self.start_of(quotient / BLOCK) + OCCUPIED] >> (quotient % BLOCK) & 1 == 0
    }

    /// The planes of each block.
    pub fn planes(&self) -> impl Iterator<Item = &[u64]> {
        (0..self.spills.len()).map(|block| &self.words_of(block)[PLANES..])
    }
}

/// All that reading a table needs, by value, so that a loop keeps it in registers.
#[derive(Clone, Copy)]
pub struct View<'a, S> {
    pub lanes: Lanes<S>,
    words: &'a [u64],
    spills: &'a [u16],
    stride: usize,
    mask: u64,
}

impl<'a, S: Simd> View<'a, S> {
    #[inline(always)]
    pub fn block(self, block: usize) -> Block<'a, S> {
        Block {
            lanes: self.lanes,
            words: &self.words[block * self.stride..][..self.lanes.words()],
            mask: self.mask,
        }
    }

    /// Starts loading a block.
    #[inline(always)]
    pub fn fetch(self, block: usize) {
        let first = self.words.as_ptr().wrapping_add(block * self.stride);
        prefetch(self.spills.as_ptr().wrapping_add(block));
        prefetch(first);
        prefetch(first.wrapping_add(self.lanes.words() - 1));
        if self.stride > 10 {
            prefetch(first.wrapping_add(8));
            if self.lanes.words() > 16 {
                prefetch(first.wrapping_add(16));
            }
        }
    }

    /// Starts loading what an insert at `quotient` is likely to change.
    #[inline(always)]
    pub fn fetch_to_insert(self, quotient: usize) {
        self.fetch(quotient / BLOCK);
        self.fetch((quotient + BLOCK / 4) / BLOCK);
    }

    /// The home block of `quotient`, and the part of its run that lies there.
    #[inline(always)]
    pub fn home(self, quotient: usize) -> (Block<'a, S>, Home) {
        let block = self.block(quotient / BLOCK);
        (
            block,
            Home::of(self.lanes.simd, block.words, self.spills[quotient / BLOCK].into(), quotient % BLOCK),
        )
    }

    #[inline(always)]
    pub fn get(self, slot: usize) -> u64 {
        self.block(slot / BLOCK).get(slot % BLOCK)
    }

    /// The slots of the run of `quotient`, or the empty range where it would go.
    #[inline(always)]
    pub fn run(self, quotient: usize) -> Range<usize> {
        let (block, slot) = (quotient / BLOCK, quotient % BLOCK);
        let occupied = self.words[block * self.stride + OCCUPIED];
        let first = block * BLOCK + usize::from(self.spills[block]);
        let start = match (occupied & !bits::from(slot)).count_ones() {
            0 => first,
            earlier => self.after_end(first, earlier - 1),
        };
        let start = start.max(quotient);
        start..if occupied >> slot & 1 == 1 { self.after_end(start, 0) } else { start }
    }

    /// The slot after all the runs that are pushed from their homes by the one that ends before `end`.
    #[inline(always)]
    pub fn after_pushed(self, mut end: usize) -> usize {
        loop {
            let further = self.run(end - 1).end;
            if further <= end {
                return end;
            }
            end = further;
        }
    }

    /// The slot after a run's end: the first from `slot` on, once `skip` have been passed.
    #[inline(always)]
    fn after_end(self, slot: usize, mut skip: u32) -> usize {
        let ends_of = |block: usize| self.words[block * self.stride + RUN_ENDS];
        let mut block = slot / BLOCK;
        let mut ends = ends_of(block) & bits::from(slot % BLOCK);
        // The first step to the next block is as likely as not, so it takes no branch.
        let on = ends.count_ones() <= skip;
        skip -= select_unpredictable(on, ends.count_ones(), 0);
        block += usize::from(on);
        ends = select_unpredictable(on, ends_of(block), ends);
        while ends.count_ones() <= skip {
            skip -= ends.count_ones();
            block += 1;
            ends = ends_of(block);
        }
        block * BLOCK + select(self.lanes.simd, ends, skip) as usize + 1
    }

    /// The blocks that `slots` lie in, each with its part of them.
    #[inline(always)]
    pub fn parts(self, slots: Range<usize>) -> impl Iterator<Item = (Block<'a, S>, u64)> {
        spans(slots).map(
            #[inline(always)]
            move |(block, span)| (self.block(block), span),
        )
    }
}

/// The numbers of the blocks that `slots` lie in, each with its part of them.
#[inline(always)]
pub fn spans(slots: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (slots.start / BLOCK..slots.end.div_ceil(BLOCK)).map(move |block| {
        let from = |slot: usize| bits::from(slot.saturating_sub(block * BLOCK));
        (block, from(slots.start) & !from(slots.end))
    })
}

#[cold]
fn crowded() -> Error {
    Error::Full("the filter is full: too many of its entries fall in one part of its table".into())
}
