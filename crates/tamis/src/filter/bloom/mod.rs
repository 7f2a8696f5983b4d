//! The cache-line Bloom filter: one memory access for each insert or look-up.
//!
//! A key picks one 512-bit block and sets a bit in each of its `k` lanes. With `L` keys in the mean
//! block, the false-positive rate is the sum over `i` of `Poisson(i; L) * (1 - (1 - k/512)^i)^k`.
//! That costs 5% more bits than a classic Bloom filter at 1%, 20% more at 0.01%, and 53% more
//! at 10^-7. The idea is from Putze, Sanders and Singler, "Cache-, Hash- and Space-Efficient Bloom
//! Filters".

mod block;
mod kernel;
mod room;
mod scattered;
mod shared;
mod sizing;
mod split;

use self::block::Block;
use self::kernel::{Kernel, LANES};
use self::room::Room;
pub use self::scattered::{ClassicBloomFilter, CountingBloomFilter};
pub(super) use self::scattered::{fill_after, power};
pub use self::shared::SharedBloomFilter;
pub(super) use self::sizing::highest;
use self::sizing::{Geometry, Shape};
pub use self::split::{ParquetValue, SplitBlockBloomFilter};
use super::{Filter, Insert};
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::simd::{self, Level};
use crate::{Facts, Hashing, Result, Summary};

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
    room: Room,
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
            room: Room::new(capacity, shape.fpr),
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
        self.room.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.room.keys == 0
    }

    /// How many different keys it is sure to take.
    pub fn capacity(&self) -> u64 {
        self.room.capacity
    }

    /// The bytes that its bits take.
    pub fn memory(&self) -> usize {
        size_of_val(&*self.blocks)
    }

    /// The false-positive rate that it keeps to when full.
    pub fn max_fpr(&self) -> f64 {
        self.room.max_fpr
    }

    /// The false-positive rate now, worked out from every bit of the filter.
    pub fn fpr(&self) -> f64 {
        sizing::mean_rate(self.blocks.iter().map(|block| block.match_rate(self.lanes)), self.len())
    }

    #[cold]
    fn refuse_new(&self, hashes: &[u64]) -> Result<()> {
        room::refuse_new(hashes, self.room.capacity, |hashes, found| self.contains_hashes(hashes, found))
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
        if self.room.keys >= self.room.limit {
            return self.refuse_new(&[hash]);
        }
        let at = locate(hash, self.blocks.len());
        self.room.keys += u64::from(self.kernel.insert(&mut self.blocks[at], hash));
        Ok(())
    }

    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        let rest = self.room.admit(hashes, |hashes| self.kernel.any.insert_all(&mut self.blocks, hashes));
        if rest.is_empty() { Ok(()) } else { self.refuse_new(rest) }
    }
}

impl Summary for BloomFilter {
    const KIND: &'static str = "bloom";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        self.room.facts(self, self.lanes)
    }

    /// Makes it the union of both, unless that has more keys than its capacity. Shared keys count once.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        room::check_same_shape((self.memory(), self.lanes), (other.memory(), other.lanes))?;
        let (ours, theirs) =
            (bytemuck::cast_slice_mut(&mut self.blocks), bytemuck::cast_slice(&other.blocks));
        self.room.merge(ours, theirs, other.room.keys, Geometry::line(self.lanes))
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        self.room.encode(head.number(self.lanes));
        file.section(HEAD, head.finish());
        file.section(BLOCKS, bytemuck::cast_slice::<_, u8>(&self.blocks));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (lanes, room) = file.decode(HEAD, |from| Ok((from.number()?, Room::decode(from)?)))?;
        let blocks: Buffer<Block> = file.take(BLOCKS)?;
        check(LANES.contains(&lanes), "its number of lanes is out of range")?;
        check((1..=sizing::MAX_BLOCKS).contains(&(blocks.len() as u64)), "its size is out of range")?;
        let kernel = Kernel::new(simd::level(), lanes);
        Ok(Self { blocks, lanes, kernel, room, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }
}
