//! Which cache line belongs to a hash, and which bits in it.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{i32x16, u32x16};

/// The bits in a block.
pub(super) const BITS: u32 = 512;

/// One cache line, as 16 words. With `k` lanes, word `w` is part `w / k` of lane `w % k`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Block(pub [u32; 16]);

/// One odd multiplier for each lane. The first eight are those of Parquet's filter.
const MULTIPLIERS: [u32; 16] = [
    0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31,
    0xd3a2646d, 0xfd7046c5, 0xb55a4f09, 0x165667b1, 0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f, 0x7feb352d,
];

/// The block of `hash` among `blocks`. It rests on the high bits, and the pattern on the low 32.
#[inline(always)]
pub(super) fn locate(hash: u64, blocks: usize) -> usize {
    ((u128::from(hash) * blocks as u128) >> 64) as usize
}

/// A division of blocks into lanes, in each of which a key has one bit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Lanes {
    multipliers: [u32; 16],
    /// The position in its lane of each word's first bit.
    starts: [u32; 16],
    /// Takes a 32-bit product down to a position in a lane.
    shift: u32,
}

impl Lanes {
    /// The numbers of lanes that a block can have.
    pub const COUNTS: [u32; 5] = [1, 2, 4, 8, 16];

    pub fn new(count: u32) -> Self {
        Self {
            multipliers: std::array::from_fn(|word| MULTIPLIERS[word % count as usize]),
            starts: std::array::from_fn(|word| word as u32 / count * 32),
            shift: 32 - (BITS / count).ilog2(),
        }
    }

    pub fn count(&self) -> u32 {
        BITS >> (32 - self.shift)
    }

    /// The bits of `hash`, one in each lane.
    #[inline(always)]
    pub fn pattern<S: Simd>(&self, simd: S, hash: u64) -> Pattern<S> {
        let positions = (u32x16::load_array(simd, self.multipliers) * hash as u32) >> self.shift;
        let in_word = positions ^ u32x16::load_array(simd, self.starts);
        let inside = in_word.cast_signed().simd_lt(i32x16::splat(simd, 32));
        // Platforms disagree about shifts of 32 or more, but not when it is zero that is shifted.
        Pattern((inside.to_vector().cast_unsigned() >> 31) << in_word)
    }

    /// The chance that `block` holds the pattern of a random hash.
    pub fn match_rate(&self, block: &Block) -> f64 {
        let count = self.count() as usize;
        let ones = |lane| block.0.iter().skip(lane).step_by(count).map(|word| word.count_ones()).sum::<u32>();
        (0..count).map(|lane| f64::from(ones(lane)) / f64::from(BITS / self.count())).product()
    }
}

/// The bits of one key.
#[derive(Clone, Copy)]
pub(super) struct Pattern<S: Simd>(u32x16<S>);

impl<S: Simd> Pattern<S> {
    #[inline(always)]
    pub fn is_in(self, block: &Block) -> bool {
        let (low, high) = (self.0 & !u32x16::load_array_ref(self.0.simd, &block.0)).split();
        (low | high).simd_eq(0).all_true()
    }

    #[inline(always)]
    pub fn add_to(self, block: &mut Block) {
        (self.0 | u32x16::load_array_ref(self.0.simd, &block.0)).store_array(&mut block.0);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::key::mix;

    #[test]
    fn every_level_sets_the_bits_that_the_format_defines() {
        for (level, count) in crate::simd::levels().into_iter().flat_map(|l| Lanes::COUNTS.map(|c| (l, c))) {
            let lanes = Lanes::new(count);
            for hash in (0..2_000).map(mix).chain([u64::MAX]) {
                let (mut block, mut expected) = (Block::zeroed(), Block::zeroed());
                for lane in 0..count {
                    let product = (hash as u32).wrapping_mul(MULTIPLIERS[lane as usize]);
                    let position = product >> (23 + count.ilog2());
                    expected.0[(position / 32 * count + lane) as usize] |= 1 << (position % 32);
                }
                dispatch!(level, simd => {
                    let pattern = lanes.pattern(simd, hash);
                    assert!(!pattern.is_in(&block));
                    pattern.add_to(&mut block);
                    assert!(pattern.is_in(&block));
                });
                assert_eq!(block, expected);
            }
        }
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn blocks_and_patterns_are_even_and_unrelated_up_to_the_largest_size() {
        for blocks in [64, 1 << 23, (3 << 29) + 64, 1 << 32] {
            // Cells of (which eighth of the table, which block among eight, which pattern bits).
            let mut cells = [0.0f64; 512];
            for hash in (0..512_000).map(mix) {
                let block = locate(hash, blocks);
                let position = (hash as u32).wrapping_mul(MULTIPLIERS[0]) as usize >> 29;
                cells[block / (blocks / 8) * 64 + block % 8 * 8 + position] += 1.0;
            }
            let chi_square: f64 = cells.iter().map(|count| (count - 1e3).powi(2) / 1e3).sum();
            assert!((chi_square - 511.0).abs() < 4.5 * 1022f64.sqrt(), "{blocks}: {chi_square}");
            assert_eq!(locate(u64::MAX, blocks), blocks - 1);
        }
    }
}
