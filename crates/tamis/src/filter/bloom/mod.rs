//! The cache-line Bloom filter: one memory access for each insert or look-up.
//!
//! A key picks one 512-bit block and sets a bit in each of its `k` lanes. With `L` keys in the mean
//! block, the false-positive rate is the sum over `i` of `Poisson(i; L) * (1 - (1 - k/512)^i)^k`.
//! That costs 5% more bits than a classic Bloom filter at 1%, 20% more at 0.01%, and 53% more
//! at 10^-7. The idea is from Putze, Sanders and Singler, "Cache-, Hash- and Space-Efficient Bloom
//! Filters".

mod block;
mod kernel;
mod sizing;

use self::block::{Block, locate};
use self::kernel::{Kernel, LANES};
use self::sizing::Shape;
use super::{Filter, Insert};
use crate::batch::CHUNK;
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::simd::{self, Level};
use crate::{Error, Fact, Facts, Hashing, Result, Summary};

const HEAD: Tag = *b"head";
const BLOCKS: Tag = *b"bits";

/// The fastest filter, for a set whose size is known and from which nothing is removed.
///
/// ```
/// use tamis::filter::BloomFilter;
/// use tamis::prelude::*;
///
/// let mut seen = BloomFilter::new(1_000_000, 0.004)?;
/// seen.insert("example.org")?;
/// seen.insert_many(&[41, 42, 43])?;
/// assert!(seen.contains("42"));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BloomFilter {
    blocks: Buffer<Block>,
    lanes: u32,
    kernel: Kernel,
    /// The keys that set a bit, which a repeated key never does.
    keys: u64,
    /// The most that `keys` may be: the capacity, plus its margin once a merge has made `keys` an estimate.
    limit: u64,
    capacity: u64,
    max_fpr: f64,
    hashing: Hashing,
}

impl BloomFilter {
    /// A filter for `capacity` different keys, whose false-positive rate is then at most `fpr`.
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        Self::with_shape(capacity, Shape::for_rate(capacity, fpr)?)
    }

    /// A filter for `capacity` different keys, with the lowest rate that `bits_per_key` allow.
    pub fn with_bits_per_key(capacity: u64, bits_per_key: f64) -> Result<Self> {
        Self::with_shape(capacity, Shape::for_bits(capacity, bits_per_key)?)
    }

    fn with_shape(capacity: u64, shape: Shape) -> Result<Self> {
        Ok(Self {
            blocks: Buffer::try_zeroed(shape.blocks)?,
            lanes: shape.lanes,
            kernel: Kernel::new(simd::level(), shape.lanes),
            keys: 0,
            limit: capacity,
            capacity,
            max_fpr: shape.fpr,
            hashing: Hashing::default(),
        })
    }

    /// The same empty filter under another seed or secret.
    ///
    /// # Panics
    /// If it already holds keys, since it would no longer find them.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        assert!(self.is_empty(), "the hashing of a filter is chosen before its first key");
        Self { hashing, ..self }
    }

    /// The same filter on other vector instructions, which changes its speed and nothing else.
    pub fn with_level(self, level: Level) -> Self {
        Self { kernel: Kernel::new(level, self.lanes), ..self }
    }

    /// How many different keys it holds, less those that were false positives when they came.
    /// After a merge this is an estimate.
    pub fn len(&self) -> u64 {
        self.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.keys == 0
    }

    /// How many different keys it is sure to take.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The bytes that its bits take.
    pub fn memory(&self) -> usize {
        size_of_val(&*self.blocks)
    }

    /// The false-positive rate that it keeps to when full.
    pub fn max_fpr(&self) -> f64 {
        self.max_fpr
    }

    /// The false-positive rate now, worked out from every bit of the filter.
    pub fn fpr(&self) -> f64 {
        let matches: f64 = self.blocks.iter().map(|block| block.match_rate(self.lanes)).sum();
        ((matches + sizing::same_pattern_rate(self.len() as f64)) / self.blocks.len() as f64).min(1.0)
    }

    /// A full filter still accepts the keys that it holds.
    #[cold]
    fn refuse_new(&self, hashes: &[u64]) -> Result<()> {
        let mut found = [false; CHUNK];
        for hashes in hashes.chunks(CHUNK) {
            let found = &mut found[..hashes.len()];
            self.contains_hashes(hashes, found);
            if found.contains(&false) {
                return Err(Error::Full(format!(
                    "the filter is full: its capacity is {} keys, and more would raise its false-positive rate",
                    self.capacity
                )));
            }
        }
        Ok(())
    }

    fn describe_shape(&self) -> String {
        format!("{} bytes with {} bits set per key", self.memory(), self.lanes)
    }
}

impl Filter for BloomFilter {
    fn memory(&self) -> usize {
        self.memory()
    }

    fn fpr(&self) -> f64 {
        self.fpr()
    }

    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        self.kernel.contains(&self.blocks[locate(hash, self.blocks.len())], hash)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        self.kernel.any.contains_all(&self.blocks, hashes, found);
    }
}

impl super::Dynamic for BloomFilter {
    fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
        Ok(Self::new(capacity, fpr)?.with_hashing(hashing))
    }
}

impl Insert for BloomFilter {
    #[inline(always)]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        if self.keys >= self.limit {
            return self.refuse_new(&[hash]);
        }
        let at = locate(hash, self.blocks.len());
        self.keys += u64::from(self.kernel.insert(&mut self.blocks[at], hash));
        Ok(())
    }

    fn insert_hashes(&mut self, mut hashes: &[u64]) -> Result<()> {
        while !hashes.is_empty() {
            // Takes as many as would fit if all of them were new.
            let room = (self.limit - self.keys).min(hashes.len() as u64) as usize;
            if room == 0 {
                return self.refuse_new(hashes);
            }
            self.keys += self.kernel.any.insert_all(&mut self.blocks, &hashes[..room]);
            hashes = &hashes[room..];
        }
        Ok(())
    }
}

impl Summary for BloomFilter {
    const KIND: &'static str = "bloom";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.len())),
            ("fpr", Fact::Number(self.fpr())),
            ("capacity", Fact::Count(self.capacity)),
            ("max_fpr", Fact::Number(self.max_fpr)),
            ("bits_per_key", Fact::Number(8.0 * self.memory() as f64 / self.capacity as f64)),
            ("probes", Fact::Count(self.lanes.into())),
        ]
    }

    /// Makes it the union of both, unless that has more keys than its capacity. Shared keys count once.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        if (self.blocks.len(), self.lanes) != (other.blocks.len(), other.lanes) {
            return Err(Error::Mismatch(format!(
                "their sizes differ ({}, and {}); Bloom filters merge when built with the same capacity and rate",
                self.describe_shape(),
                other.describe_shape()
            )));
        }
        let theirs: &[u64] = bytemuck::cast_slice(&other.blocks);
        let ours: &mut [u64] = bytemuck::cast_slice_mut(&mut self.blocks);
        let ones = |word: u64| u64::from(word.count_ones());
        let (before, after) = ours.iter().zip(theirs).fold((0, 0), |(before, after), (ours, theirs)| {
            (before + ones(*ours), after + ones(ours | theirs))
        });
        if after == before {
            return Ok(());
        }
        let (a, b) = (self.keys, other.keys);
        let keys = sizing::keys_behind(after, other.blocks.len(), self.lanes);
        let keys = keys.clamp(a.max(b).max(1), a.saturating_add(b).max(1));
        let limit = self.capacity.saturating_add(sizing::margin(self.capacity));
        if keys > limit {
            return Err(Error::Full(format!(
                "together they hold about {keys} keys, and the capacity is {}",
                self.capacity
            )));
        }
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
        (self.keys, self.limit) = (keys, limit);
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        head.number(self.lanes).number(self.capacity).word(self.max_fpr.to_bits());
        head.number(self.keys).number(self.limit);
        file.section(HEAD, head.finish());
        file.section(BLOCKS, bytemuck::cast_slice::<_, u8>(&self.blocks));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (lanes, capacity, max_fpr, keys, limit) = file.decode(HEAD, |from| {
            Ok((from.number()?, from.number()?, f64::from_bits(from.word()?), from.number()?, from.number()?))
        })?;
        let blocks: Buffer<Block> = file.take(BLOCKS)?;
        check(LANES.contains(&lanes), "its number of lanes is out of range")?;
        check((1..=sizing::MAX_BLOCKS).contains(&(blocks.len() as u64)), "its size is out of range")?;
        check(max_fpr > 0.0 && max_fpr < 1.0, "its rate is out of range")?;
        check((1..=limit).contains(&capacity) && keys <= limit, "its counts disagree")?;
        let kernel = Kernel::new(simd::level(), lanes);
        Ok(Self { blocks, lanes, kernel, keys, limit, capacity, max_fpr, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }
}
