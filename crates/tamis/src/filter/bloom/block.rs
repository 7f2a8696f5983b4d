//! The bits of a hash in its cache line. They rest on its low half, and the choice of line on its high bits.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{mask32x8, u32x8};

/// The bits in a block.
pub(super) const BITS: u32 = 512;

const SIGN: u32 = 1 << 31;

/// One cache line, as two halves of eight words. With `k` lanes, word `w` of the 16 is in lane `w % k`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Block([[u32; 8]; 2]);

/// One odd multiplier for each lane. The first eight are those of Parquet's filter.
pub(super) const MULTIPLIERS: [u32; 16] = [
    0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31,
    0xd3a2646d, 0xfd7046c5, 0xb55a4f09, 0x165667b1, 0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f, 0x7feb352d,
];

impl Block {
    /// The chance that it holds the pattern of a random hash.
    pub fn match_rate(&self, lanes: u32) -> f64 {
        let words = |lane| self.0.as_flattened().iter().skip(lane as usize).step_by(lanes as usize);
        let ones = |lane| words(lane).map(|word| word.count_ones()).sum::<u32>();
        (0..lanes).map(|lane| f64::from(ones(lane)) / f64::from(BITS / lanes)).product()
    }
}

/// The bits of one key in a block of `K` lanes.
///
/// The low half of the hash times a lane's multiplier gives that lane's bit. The top five bits of
/// the product are the place in a word, counted from its top. The next bit picks the half, if the lane lies in both, and
/// the one after that picks the word, if the lane has two in each half.
#[derive(Clone, Copy)]
pub(super) struct Pattern<S: Simd, const K: usize> {
    /// The products for the words of each half. Below 16 lanes they are the same.
    products: [u32x8<S>; 2],
}

impl<S: Simd, const K: usize> Pattern<S, K> {
    const MULTIPLIERS: [[u32; 8]; 2] = {
        let (mut halves, mut word) = ([[0; 8]; 2], 0);
        while word < 16 {
            halves[word / 8][word % 8] = MULTIPLIERS[word % K];
            word += 1;
        }
        halves
    };

    #[inline(always)]
    pub fn of(simd: S, hash: u64) -> Self {
        let [low, high] = Self::MULTIPLIERS;
        Self {
            products: [
                u32x8::load_array(simd, low) * hash as u32,
                u32x8::load_array(simd, high) * hash as u32,
            ],
        }
    }

    #[inline(always)]
    pub fn is_in(self, block: &Block) -> bool {
        let (low, high) = self.load(block);
        // Each word is shifted so that the key's bit becomes its sign.
        let signs = match K {
            16 => low << self.places(0) & high << self.places(1),
            _ => self.in_high_half().select(high, low) << self.places(0) | self.left_out(),
        };
        signs.cast_signed().simd_lt(0).to_bitmask() == 0xff
    }

    /// Returns whether a bit changed.
    #[inline(always)]
    pub fn add_to(self, block: &mut Block) -> bool {
        let (known, (low, high)) = (self.is_in(block), self.load(block));
        let signs = !self.left_out() & SIGN;
        let (for_low, for_high) = if K == 16 {
            (signs >> self.places(0), signs >> self.places(1))
        } else {
            let bits = signs >> self.places(0);
            let for_high = bits & self.in_high_half().to_vector().cast_unsigned();
            (bits ^ for_high, for_high)
        };
        block.0 = [(low | for_low).to_array(), (high | for_high).to_array()];
        !known
    }

    #[inline(always)]
    fn load(self, block: &Block) -> (u32x8<S>, u32x8<S>) {
        let simd = self.products[0].simd;
        (u32x8::load_array_ref(simd, &block.0[0]), u32x8::load_array_ref(simd, &block.0[1]))
    }

    #[inline(always)]
    fn places(self, half: usize) -> u32x8<S> {
        self.products[half] >> 27
    }

    /// Has the sign set for each word in which the key has no bit, whichever half is picked.
    #[inline(always)]
    fn left_out(self) -> u32x8<S> {
        let simd = self.products[0].simd;
        match K {
            4 => self.products[0] << 6 ^ u32x8::load_array(simd, [0, 0, 0, 0, SIGN, SIGN, SIGN, SIGN]),
            _ => u32x8::splat(simd, 0),
        }
    }

    #[inline(always)]
    fn in_high_half(self) -> mask32x8<S> {
        (self.products[0] << 5).cast_signed().simd_lt(0)
    }
}

#[cfg(test)]
mod tests {
    use super::super::kernel::{Kernel, LANES};
    use super::*;
    use crate::bits::locate;
    use crate::key::mix;

    #[test]
    fn every_level_sets_the_bits_that_the_format_defines() {
        for (level, lanes) in crate::simd::levels().into_iter().flat_map(|level| LANES.map(|k| (level, k))) {
            for hash in (0..2_000).map(mix).chain([u64::MAX]) {
                let (mut block, mut expected) = (Block::zeroed(), Block::zeroed());
                for lane in 0..lanes {
                    let product = (hash as u32).wrapping_mul(MULTIPLIERS[lane as usize]);
                    let word = lane + lanes * ((product >> (23 + lanes.ilog2())) % (16 / lanes));
                    expected.0.as_flattened_mut()[word as usize] |= SIGN >> (product >> 27);
                }
                let kernel = Kernel::new(level, lanes);
                assert!(!kernel.contains(&block, hash));
                assert!(kernel.insert(&mut block, hash));
                assert!(kernel.contains(&block, hash) && !kernel.insert(&mut block, hash));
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
