//! The length of the fingerprints, and the shares of the memory budget.
//!
//! With `n` different fingerprints of `p` bits, a key that was not added matches at the rate
//! `n / 2^p`, however the fingerprints are spread over levels.

use tamis::{Error, Hashing, Result};

use super::page::PAGE;

/// The buffer keeps a count in the bits that a fingerprint leaves of a word.
const BITS: std::ops::RangeInclusive<u32> = 8..=60;
const LEAST_MEMORY: usize = 1 << 20;
/// What a merge takes for the blocks and pages of all its levels.
const STREAMS: usize = 448 << 10;

/// What a [`CascadeFilter`](super::CascadeFilter) is built for.
#[derive(Clone, Copy, Debug)]
pub struct CascadeOptions {
    /// How many different keys it must take.
    pub capacity: u64,
    /// The false-positive rate when it is full.
    pub fpr: f64,
    /// The bytes of memory that it may use, at least 1 MiB. The file records them.
    pub memory: usize,
    /// How it hashes keys.
    pub hashing: Hashing,
}

impl CascadeOptions {
    /// With 64 MiB of memory and the default hashing.
    pub fn new(capacity: u64, fpr: f64) -> Self {
        Self { capacity, fpr, memory: 64 << 20, hashing: Hashing::default() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub bits: u32,
    pub fpr: f64,
    pub memory: usize,
}

impl Plan {
    pub fn sized(&CascadeOptions { capacity, fpr, memory, .. }: &CascadeOptions) -> Result<Self> {
        if !(fpr > 0.0 && fpr < 1.0) {
            return Err(Error::Invalid(format!("a false-positive rate is above 0 and below 1, not {fpr}")));
        }
        // With an eighth to spare, the keys asked for never need a look-up to be told from repeats.
        let wanted = capacity.saturating_add(capacity / 8).max(1);
        let plan = BITS.map(|bits| Self { bits, fpr, memory }).find(|plan| plan.capacity() >= wanted);
        let plan = plan.ok_or_else(|| {
            Error::Invalid(format!(
                "an on-disk filter of {capacity} keys cannot reach the rate {fpr}: its fingerprints have at most {} bits",
                BITS.end()
            ))
        })?;
        if memory < plan.least_memory() {
            return Err(Error::Invalid(format!(
                "an on-disk filter of this capacity and rate needs a memory budget of at least {}MiB",
                plan.least_memory().div_ceil(1 << 20)
            )));
        }
        Ok(plan)
    }

    pub fn is_sound(&self) -> bool {
        BITS.contains(&self.bits) && self.fpr > 0.0 && self.fpr < 1.0 && self.memory >= self.least_memory()
    }

    pub fn universe(&self) -> f64 {
        (1u64 << self.bits) as f64
    }

    /// The most fingerprints at which the rate holds.
    pub fn capacity(&self) -> u64 {
        (self.universe() * self.fpr) as u64
    }

    /// For a word for each page of a full filter, whose levels overlap and are being merged.
    fn index(&self) -> usize {
        let pages = self.capacity() as f64 * (4.0 - self.fpr.log2()) / (8 * PAGE) as f64;
        (3.0 * 8.0 * pages) as usize
    }

    fn least_memory(&self) -> usize {
        (4 * self.index()).max(LEAST_MEMORY)
    }

    /// The bytes for the buffer or, while there is none, for pages that queries have read.
    pub fn spare(&self) -> usize {
        self.memory / 4 * 3 - self.index() - STREAMS
    }

    /// The bytes for the buffer, which never needs more than a place for every key.
    pub fn buffer(&self) -> usize {
        self.spare().min((self.capacity() as usize).saturating_mul(16).max(16 << 10))
    }

    /// Fails unless `len` hidden keys fit in an eighth of the budget and 4 MiB.
    pub fn check_exceptions(&self, len: usize) -> Result<()> {
        let most = (self.memory / 8 + (4 << 20)) / 64;
        if len <= most {
            return Ok(());
        }
        Err(Error::Full(format!("the filter's memory budget has room for only {most} learnt keys")))
    }

    /// The keys that are looked up together, in an eighth of the budget.
    pub fn batch(&self) -> usize {
        (self.memory / 8 / 48).min(1 << 24)
    }
}
