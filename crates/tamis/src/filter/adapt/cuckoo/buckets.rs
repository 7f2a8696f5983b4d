//! Buckets of four slots, each a tag above a selector. A free slot holds 0.

use std::array;

use super::super::mapped::rehash;
use crate::bits::{locate, reduce};
use crate::buffer::Buffer;
use crate::simd::prefetch;
use crate::{Error, Result};

/// The slots in a bucket.
pub const SLOTS: usize = 4;
pub const SELECTOR_BITS: usize = 2;
pub const SELECTORS: u64 = 1 << SELECTOR_BITS;
/// The share of slots in use at capacity.
const LOAD: f64 = 0.94;
const MIN_FPR: f64 = 1e-8;
const MAX_CAPACITY: u64 = 1 << 32;

#[derive(Clone, Debug)]
pub struct Buckets {
    /// Packed slots, then enough to read a word from the last.
    bytes: Buffer<u8>,
    len: usize,
    width: usize,
    tags: u64,
}

impl Buckets {
    /// The smallest table for the rate: `n` keys give one of at most `2 n / (buckets * tags)`.
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        if !(1..=MAX_CAPACITY).contains(&capacity) || !(MIN_FPR..1.0).contains(&fpr) {
            return Err(Error::Invalid(format!(
                "an adaptive cuckoo filter takes 1 to {MAX_CAPACITY} keys at a false-positive rate of at \
                 least {MIN_FPR:e} and below 1, not {capacity} at {fpr:?}"
            )));
        }
        // Small tables fill less evenly.
        let least = (capacity as f64 / LOAD + 3.0 * (capacity as f64).sqrt()) / SLOTS as f64;
        let shapes = (4..=32).map(|bits| {
            let tags = (1u64 << bits) - 1;
            let len = (2.0 * capacity as f64 / (fpr * tags as f64)).max(least).ceil() as usize;
            (len, bits + SELECTOR_BITS, tags)
        });
        let (len, width, tags) = shapes.min_by_key(|shape| shape.0 * shape.1).expect("there are shapes");
        Ok(Self { bytes: Buffer::try_zeroed((len * SLOTS * width).div_ceil(8) + 8)?, len, width, tags })
    }

    pub fn slots(&self) -> usize {
        self.len * SLOTS
    }

    pub fn memory(&self) -> usize {
        self.bytes.len()
    }

    /// The two buckets of a key. They may be the same.
    #[inline(always)]
    pub fn homes(&self, hash: u64) -> [usize; 2] {
        [hash, rehash(hash, SELECTORS)].map(|hash| locate(hash, self.len))
    }

    /// What a slot holds for a key under a selector.
    #[inline(always)]
    pub fn value(&self, hash: u64, selector: u64) -> u64 {
        (1 + reduce(rehash(hash, selector), self.tags)) << SELECTOR_BITS | selector
    }

    #[inline(always)]
    pub fn fetch(&self, bucket: usize) {
        for edge in [bucket, bucket + 1] {
            prefetch(self.bytes.as_ptr().wrapping_add(edge * SLOTS * self.width / 8));
        }
    }

    /// The word that starts in the first byte of `slot`, and where the slot starts in it.
    #[inline(always)]
    fn word(&self, slot: usize) -> (u64, usize) {
        let bit = slot * self.width;
        (bytemuck::pod_read_unaligned::<u64>(&self.bytes[bit / 8..][..8]).to_le(), bit % 8)
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> u64 {
        let (word, shift) = self.word(slot);
        word >> shift & ((1 << self.width) - 1)
    }

    #[inline(always)]
    pub fn set(&mut self, slot: usize, value: u64) {
        let (word, shift) = self.word(slot);
        let word = word ^ (self.get(slot) ^ value) << shift;
        self.bytes[slot * self.width / 8..][..8].copy_from_slice(&word.to_le_bytes());
    }

    /// The free slots of a bucket.
    #[inline(always)]
    pub fn free(&self, bucket: usize) -> impl Iterator<Item = usize> {
        (bucket * SLOTS..(bucket + 1) * SLOTS).filter(|&slot| self.get(slot) == 0)
    }

    /// A bit for each slot of the key's two buckets that matches it.
    #[inline(always)]
    pub fn matches(&self, hash: u64, homes: [usize; 2]) -> u64 {
        let wanted: [u64; SELECTORS as usize] = array::from_fn(|selector| self.value(hash, selector as u64));
        (0..2 * SLOTS).fold(0, |matches, at| {
            let value = self.get(homes[at / SLOTS] * SLOTS + at % SLOTS);
            matches | u64::from(value == wanted[(value % SELECTORS) as usize]) << at
        })
    }
}
