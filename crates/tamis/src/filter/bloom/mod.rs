//! The cache-line Bloom filter: one memory access for each insert or look-up.
//!
//! A key picks one 512-bit block and sets a bit in each of its `k` lanes. With `L` keys in the mean
//! block, the false-positive rate is the sum over `i` of `Poisson(i; L) * (1 - (1 - k/512)^i)^k`.
//! That costs 5% more bits than a classic Bloom filter at 1%, 20% more at 0.01%, and twice as many
//! at 10^-7. The idea is from Putze, Sanders and Singler, "Cache-, Hash- and Space-Efficient Bloom
//! Filters".

mod block;
mod sizing;

use fearless_simd::{Simd, dispatch};

use self::block::{Block, Lanes, locate};
use self::sizing::Shape;
use super::{Filter, Insert};
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::simd::{self, Level, prefetch};
use crate::{Error, Fact, Facts, Hashing, Key, Result, Summary, batch};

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
    lanes: Lanes,
    tally: Tally,
    capacity: u64,
    max_fpr: f64,
    hashing: Hashing,
    level: Level,
}

/// Counts the keys that set a bit, which a repeated key never does.
#[derive(Clone, Copy, Debug)]
struct Tally {
    keys: u64,
    /// The capacity; and its margin too, once a merge has made `keys` an estimate.
    limit: u64,
}

impl Tally {
    /// Adds the pattern of `hash` to `block`. Returns false if it is new and there is no room.
    #[inline(always)]
    fn admit<S: Simd>(&mut self, simd: S, lanes: &Lanes, block: &mut Block, hash: u64) -> bool {
        let pattern = lanes.pattern(simd, hash);
        let known = pattern.is_in(block);
        if self.keys >= self.limit {
            std::hint::cold_path();
            return known;
        }
        pattern.add_to(block);
        self.keys += u64::from(!known);
        true
    }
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
            lanes: Lanes::new(shape.lanes),
            tally: Tally { keys: 0, limit: capacity },
            capacity,
            max_fpr: shape.fpr,
            hashing: Hashing::default(),
            level: simd::level(),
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
        Self { level, ..self }
    }

    /// How many different keys it holds, less those that were false positives when they came.
    /// After a merge this is an estimate.
    pub fn len(&self) -> u64 {
        self.tally.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.tally.keys == 0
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
        let matches: f64 = self.blocks.iter().map(|block| self.lanes.match_rate(block)).sum();
        ((matches + sizing::same_pattern_rate(self.len() as f64)) / self.blocks.len() as f64).min(1.0)
    }

    #[inline(always)]
    fn contains_each(&self, len: usize, hash_of: impl Fn(usize) -> u64, found: &mut [bool]) {
        assert_eq!(len, found.len(), "there must be one answer for each key");
        dispatch!(self.level, simd => {
            let lanes = self.lanes;
            batch::drive(
                &mut &*self.blocks,
                len,
                #[inline(always)]
                |blocks, index| fetch(blocks, hash_of(index)),
                #[inline(always)]
                |blocks, index, (at, hash)| found[index] = lanes.pattern(simd, hash).is_in(&blocks[at]),
            );
        });
    }

    #[inline(always)]
    fn insert_each(&mut self, len: usize, hash_of: impl Fn(usize) -> u64) -> Result<()> {
        let admitted = dispatch!(self.level, simd => {
            let (lanes, mut tally, mut admitted) = (self.lanes, self.tally, true);
            batch::drive(
                &mut *self.blocks,
                len,
                #[inline(always)]
                |blocks, index| fetch(blocks, hash_of(index)),
                #[inline(always)]
                |blocks, _, (at, hash)| admitted &= tally.admit(simd, &lanes, &mut blocks[at], hash),
            );
            self.tally = tally;
            admitted
        });
        if admitted { Ok(()) } else { Err(self.full()) }
    }

    #[cold]
    fn full(&self) -> Error {
        Error::Full(format!(
            "the filter is full: it has a capacity of {} keys, and more would raise its false-positive rate",
            self.capacity
        ))
    }

    fn describe_shape(&self) -> String {
        format!("{} bytes with {} bits set per key", self.memory(), self.lanes.count())
    }
}

/// Starts loading the block of `hash`.
#[inline(always)]
fn fetch(blocks: &[Block], hash: u64) -> (usize, u64) {
    let at = locate(hash, blocks.len());
    prefetch(blocks.as_ptr().wrapping_add(at));
    (at, hash)
}

impl Filter for BloomFilter {
    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        let block = &self.blocks[locate(hash, self.blocks.len())];
        dispatch!(self.level, simd => self.lanes.pattern(simd, hash).is_in(block))
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        self.contains_each(hashes.len(), |index| hashes[index], found);
    }

    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        let hashing = self.hashing;
        self.contains_each(
            keys.len(),
            #[inline(always)]
            move |index| hashing.hash(&keys[index]),
            found,
        );
    }
}

impl Insert for BloomFilter {
    #[inline]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        let at = locate(hash, self.blocks.len());
        let block = &mut self.blocks[at];
        let admitted = dispatch!(self.level, simd => self.tally.admit(simd, &self.lanes, block, hash));
        if admitted { Ok(()) } else { Err(self.full()) }
    }

    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        self.insert_each(hashes.len(), |index| hashes[index])
    }

    fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()> {
        let hashing = self.hashing;
        self.insert_each(
            keys.len(),
            #[inline(always)]
            move |index| hashing.hash(&keys[index]),
        )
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
            ("probes", Fact::Count(self.lanes.count().into())),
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
        let (a, b) = (self.tally.keys, other.tally.keys);
        let keys = sizing::keys_behind(after, other.blocks.len(), self.lanes.count());
        let keys = keys.clamp(a.max(b).max(1), a.saturating_add(b).max(1));
        let limit = self.capacity.saturating_add(sizing::margin(self.capacity));
        if keys > limit {
            return Err(Error::Full(format!(
                "together they hold about {keys} keys, and the capacity is {}",
                self.capacity
            )));
        }
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
        self.tally = Tally { keys, limit };
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        head.number(self.lanes.count()).number(self.capacity).word(self.max_fpr.to_bits());
        head.number(self.tally.keys).number(self.tally.limit);
        file.section(HEAD, head.finish());
        file.section(BLOCKS, bytemuck::cast_slice::<_, u8>(&self.blocks));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (lanes, capacity, max_fpr, tally) = file.decode(HEAD, |from| {
            let (lanes, capacity, max_fpr) = (from.number()?, from.number()?, f64::from_bits(from.word()?));
            Ok((lanes, capacity, max_fpr, Tally { keys: from.number()?, limit: from.number()? }))
        })?;
        let blocks: Buffer<Block> = file.take(BLOCKS)?;
        check(Lanes::COUNTS.contains(&lanes), "its number of lanes is out of range")?;
        check((1..=sizing::MAX_BLOCKS).contains(&(blocks.len() as u64)), "its size is out of range")?;
        check(max_fpr > 0.0 && max_fpr < 1.0, "its rate is out of range")?;
        check((1..=tally.limit).contains(&capacity) && tally.keys <= tally.limit, "its counts disagree")?;
        let (lanes, hashing) = (Lanes::new(lanes), file.hashing());
        Ok(Self { blocks, lanes, tally, capacity, max_fpr, hashing, level: simd::level() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }
}
