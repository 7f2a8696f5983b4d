//! The two tables of a filter, and the query in two rounds.

use std::ops::RangeInclusive;

use fearless_simd::dispatch;

use super::expressor::Expressor;
use super::shape::{MOST_FUNCTIONS, Shape};
use crate::Result;
use crate::batch::{CHUNK, drive};
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::filter::bloom::power;
use crate::key::mix;
use crate::simd::{self, prefetch};

/// A key's hash is multiplied by one of these for each place: 16 for its bits, then 16 for its cells.
/// That of function 1 is 1, so that a sorted list goes through those bits in order.
pub(super) static MULTIPLIERS: [u64; 32] = {
    let (mut all, mut index) = ([1; 32], 2);
    while index < 32 {
        all[index] = mix(index as u64) | 1;
        index += 1;
    }
    all
};

/// A key on its walk: its index in a chunk, the functions seen, and the last of them.
type Walker = (u16, u16, u8);

fn new_walk(index: usize) -> Walker {
    (index as u16, 1, 0)
}

#[derive(Clone, Debug)]
pub(super) struct Bits(pub Buffer<u8>);

impl Bits {
    pub fn clear_like(&self) -> Result<Self> {
        Buffer::try_zeroed(self.0.len()).map(Self)
    }

    /// The bit of a key under a function.
    #[inline(always)]
    pub fn place(&self, hash: u64, function: usize) -> usize {
        locate(hash.wrapping_mul(MULTIPLIERS[function % 16]), 8 * self.0.len())
    }

    #[inline(always)]
    pub fn get(&self, bit: usize) -> bool {
        self.0[bit / 8] >> (bit % 8) & 1 == 1
    }

    #[inline(always)]
    pub fn set(&mut self, bit: usize) {
        self.0[bit / 8] |= 1 << (bit % 8);
    }

    /// It works on the slice, whose address and length then stay in registers across the stores.
    #[inline(always)]
    fn set_all(&mut self, hashes: &[u64], function: usize) {
        let (len, multiplier) = (8 * self.0.len(), MULTIPLIERS[function % 16]);
        drive(
            &mut *self.0,
            hashes.len(),
            |bytes, index| {
                let bit = locate(hashes[index].wrapping_mul(multiplier), len);
                prefetch(bytes.as_ptr().wrapping_add(bit / 8));
                bit
            },
            |bytes, _, bit| bytes[bit / 8] |= 1 << (bit % 8),
        );
    }

    pub fn clear(&mut self, bit: usize) {
        self.0[bit / 8] &= !(1 << (bit % 8));
    }

    #[inline(always)]
    pub fn has(&self, hash: u64, function: usize) -> bool {
        self.get(self.place(hash, function))
    }

    /// A number whose lowest bit is that of the key. The compiler joins these without a branch, and
    /// `bool`s with one for each, even by `&`.
    #[inline(always)]
    fn lowest(&self, hash: u64, function: usize) -> usize {
        let bit = self.place(hash, function);
        usize::from(self.0[bit / 8]) >> (bit % 8)
    }

    #[inline(always)]
    pub fn fetch(&self, hash: u64, function: usize) {
        prefetch(self.0.as_ptr().wrapping_add(self.place(hash, function) / 8));
    }

    /// The 64 bits from `64 * index` on.
    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        let rest = &self.0[8 * index..];
        let short = || rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        rest.first_chunk().map_or_else(short, |&bytes| u64::from_le_bytes(bytes))
    }

    fn fill(&self) -> f64 {
        let ones: u64 =
            (0..self.0.len().div_ceil(8)).map(|word| u64::from(self.word(word).count_ones())).sum();
        ones as f64 / (8 * self.0.len()) as f64
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tables<const FAST: bool> {
    pub bits: Bits,
    pub expressor: Expressor<FAST>,
    /// How many functions a key has. Unless it was moved, they are those from 1 up.
    pub functions: usize,
}

impl<const FAST: bool> Tables<FAST> {
    /// The plain Bloom filter of `yes`.
    pub fn new(yes: &[u64], shape: Shape) -> Result<Self> {
        let mut bits = Bits(Buffer::try_zeroed(shape.bloom_bytes)?);
        dispatch!(simd::level(), _ => for function in 1..shape.functions + 1 {
            bits.set_all(yes, function);
        });
        Ok(Self { bits, expressor: Expressor::new(shape.expressor_bytes)?, functions: shape.functions })
    }

    /// The bits of a key under the usual functions.
    #[inline(always)]
    pub fn usual_places(&self, hash: u64) -> impl Iterator<Item = usize> {
        (1..self.functions + 1).map(move |function| self.bits.place(hash, function))
    }

    pub fn spare_functions(&self) -> RangeInclusive<usize> {
        self.functions + 1..=Expressor::<FAST>::FAMILY
    }

    /// It reads every bit, which costs less than a branch on each that could not be predicted.
    #[inline(always)]
    pub fn passes_round_one(&self, hash: u64) -> bool {
        let bit = |function| self.bits.lowest(hash, function);
        let optional = |function| if function <= self.functions { bit(function) } else { 1 };
        bit(1) & bit(2) & bit(3) & optional(4) & optional(5) & 1 == 1
    }

    fn passes_round_two(&self, hash: u64) -> bool {
        // Function 0 counts as seen, since it marks an empty cell.
        let (mut seen, mut function, mut ends) = (1u32, 0, false);
        for _ in 0..self.functions {
            (function, ends) = self.expressor.after(hash, function);
            if (seen >> function & 1 == 1) | !self.bits.has(hash, function) {
                return false;
            }
            seen |= 1 << function;
        }
        ends
    }

    /// It takes two steps of the walk without a branch. Few keys are left after those, so the branch
    /// that follows is guessed right. With one step, a miss took a quarter longer.
    #[inline(always)]
    pub fn contains(&self, hash: u64) -> bool {
        self.passes_round_one(hash) || {
            let first = self.expressor.after(hash, 0).0;
            let second = self.expressor.after(hash, first).0;
            // A product, because the compiler makes a branch of each comparison.
            let differ = (first * second * (first ^ second)).min(1);
            differ & self.bits.lowest(hash, first) & self.bits.lowest(hash, second) != 0
                && self.passes_round_two(hash)
        }
    }

    pub fn contains_all(&self, hashes: &[u64], found: &mut [bool]) {
        for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            dispatch!(simd::level(), _ => self.answer_chunk(hashes, found));
        }
    }

    /// Each step of round two runs over all the keys that are left, so no branch depends on a key.
    #[inline(always)]
    fn answer_chunk(&self, hashes: &[u64], found: &mut [bool]) {
        found.fill(false);
        self.each_in_round_one(hashes, |index| found[index] = true);
        let (mut walks, mut len) = ([new_walk(0); CHUNK], 0);
        for (index, &found) in found.iter().enumerate() {
            walks[len % CHUNK] = new_walk(index);
            len += usize::from(!found);
        }
        self.each_in_round_two(hashes, &mut walks[..len], |index| found[index] = true);
    }

    /// The indexes of the hashes that pass round two.
    pub fn in_round_two(&self, hashes: &[u64]) -> Vec<usize> {
        let mut passed = Vec::new();
        dispatch!(simd::level(), _ => for (start, hashes) in (0..).step_by(CHUNK).zip(hashes.chunks(CHUNK)) {
            let mut walks = std::array::from_fn::<_, CHUNK, _>(new_walk);
            self.each_in_round_two(hashes, &mut walks[..hashes.len()], |index| passed.push(start + index));
        });
        passed
    }

    /// The cells come first: their table is the smaller, and few walks are whole.
    #[inline(always)]
    fn each_in_round_two(&self, hashes: &[u64], walks: &mut [Walker], mut passed: impl FnMut(usize)) {
        let mut len = walks.len();
        for step in 1..self.functions + 1 {
            let hash = |(index, ..): Walker| hashes[usize::from(index)];
            len = sift(
                &mut walks[..len],
                |walk| self.expressor.fetch(hash(walk), walk.2.into()),
                |walk @ (index, seen, last)| {
                    let (next, ends) = self.expressor.after(hash(walk), last.into());
                    let goes_on = (seen >> next & 1 == 0) & (ends | (step < self.functions));
                    ((index, seen | 1 << next, next as u8), goes_on)
                },
            );
        }
        let whole = walks[..len].iter().map(|walk| usize::from(walk.0));
        whole.filter(|&index| self.passes_round_two(hashes[index])).for_each(&mut passed);
    }

    /// Calls `passed` with the index of each of up to [`CHUNK`] hashes that passes round one.
    #[inline(always)]
    pub fn each_in_round_one(&self, hashes: &[u64], mut passed: impl FnMut(usize)) {
        let (mut left, mut len) = (std::array::from_fn::<_, CHUNK, _>(|index| index as u16), hashes.len());
        for function in 1..self.functions + 1 {
            len = sift(
                &mut left[..len],
                |index| self.bits.fetch(hashes[usize::from(index)], function),
                |index| (index, self.bits.has(hashes[usize::from(index)], function)),
            );
        }
        left[..len].iter().for_each(|&index| passed(index.into()));
    }

    /// The chance that a key of neither list matches.
    ///
    /// With a share `f` of the bits set, it passes round one with the chance `f^k`. It passes round two
    /// alone if its walk is whole, the `k` bits of that walk are set, and one of the usual bits that the
    /// walk leaves out is clear. A walk leaves out one for each spare function that it holds.
    pub fn unlisted_rate(&self) -> f64 {
        let (fill, shares) = (self.bits.fill(), self.expressor.shares());
        let whole_walks = |spare_weight: f64| {
            // The chance of each set of `n` different functions in one order, without and with a last one.
            let (mut open, mut ended) = ([0.0; MOST_FUNCTIONS + 1], [0.0; MOST_FUNCTIONS + 1]);
            open[0] = 1.0;
            for (function, [inner, last]) in shares.iter().enumerate().skip(1) {
                let weight = if function > self.functions { spare_weight } else { 1.0 };
                for n in (1..=self.functions).rev() {
                    ended[n] += weight * (ended[n - 1] * (inner + last) + open[n - 1] * last);
                    open[n] += weight * open[n - 1] * (inner + last);
                }
            }
            ended[self.functions] * (1..self.functions).product::<usize>() as f64
        };
        (power(fill, self.functions as u32) * (1.0 + whole_walks(1.0) - whole_walks(fill))).min(1.0)
    }
}

/// Replaces each item by what `step` makes of it, moves those that it keeps to the front, and counts them.
#[inline(always)]
fn sift<T: Copy>(items: &mut [T], fetch: impl Fn(T), step: impl Fn(T) -> (T, bool)) -> usize {
    let mut kept = 0;
    drive(
        items,
        items.len(),
        #[inline(always)]
        |items, index| fetch(items[index]),
        #[inline(always)]
        |items, index, ()| {
            let (item, keep) = step(items[index]);
            items[kept] = item;
            kept += usize::from(keep);
        },
    );
    kept
}
