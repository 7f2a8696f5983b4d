//! The erasure code: each bit of a share is the parity of a random subset of the key's bits.
//!
//! With `e` more such equations than unknown bits, they fail to decide the key less than once in `2^e`.

use crate::key::mix;

/// The SplitMix64 generator. The rows must not come from a linear one, or they could depend on each other.
#[derive(Clone, Debug)]
pub struct Draws(pub u64);

impl Draws {
    #[inline]
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        mix(self.0)
    }

    /// Swaps a random one of `items[at..]` into place `at`. Doing so for each place in turn shuffles them.
    #[inline]
    pub fn pick<T>(&mut self, items: &mut [T], at: usize) {
        items.swap(at, at + crate::bits::locate(self.next(), items.len() - at));
    }
}

/// The equations of one part, for keys of some number of words.
#[derive(Clone, Debug)]
pub struct Code {
    words: usize,
    rows: Vec<u64>,
}

impl Code {
    /// The first `bits` rows of the part with this `index`.
    pub fn new(index: u64, words: usize, bits: u32) -> Self {
        let mut draws = Draws(mix(mix(index) ^ words as u64));
        Self { words, rows: (0..words * bits as usize).map(|_| draws.next()).collect() }
    }

    #[inline(always)]
    pub fn row(&self, bit: u32) -> &[u64] {
        &self.rows[bit as usize * self.words..][..self.words]
    }

    /// The share of `key`, 64 bits at a time, the first in the lowest place.
    #[inline(always)]
    pub fn share(&self, key: &[u64]) -> impl Iterator<Item = u64> {
        self.rows.chunks(64 * self.words).map(move |rows| match key {
            [word] => {
                rows.iter().rev().fold(0, |share, row| share << 1 | u64::from((row & word).count_ones() & 1))
            }
            _ => rows.rchunks(key.len()).fold(0, |share, row| share << 1 | u64::from(parity(row, key))),
        })
    }
}

/// The parity of the bits that `row` and `key` have in common.
#[inline(always)]
pub fn parity(row: &[u64], key: &[u64]) -> bool {
    row.iter().zip(key).fold(0, |sum, (row, key)| sum ^ row & key).count_ones() & 1 == 1
}
