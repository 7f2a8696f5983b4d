//! Parquet's split-block Bloom filter, bit for bit.

mod block;
mod parquet;

use fearless_simd::dispatch;

use self::block::{Block, locate};
pub use self::parquet::ParquetValue;
use super::room::{self, Room};
use super::sizing::{self, Geometry};
use super::{BLOCKS, HEAD};
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::{Dynamic, Filter, Insert};
use crate::format::{Encoder, Reader, Writer};
use crate::simd::{self, prefetch};
use crate::{Error, Facts, Hashing, Result, Summary, batch};

const GEOMETRY: Geometry = Geometry { bits: 256, lanes: 8 };
/// Parquet's header holds the size as a signed 32-bit number.
const MAX_BYTES: usize = i32::MAX as usize;

/// The Bloom filter that Parquet files hold.
///
/// A key is hashed as a `BYTE_ARRAY` of its bytes, so `insert(42)` inserts the text `42`. For a
/// column of numbers, use the calls that take a [`ParquetValue`].
///
/// ```
/// use tamis::filter::{ParquetValue, SplitBlockBloomFilter};
/// use tamis::prelude::*;
///
/// let mut filter = SplitBlockBloomFilter::new(1_000, 0.01)?;
/// filter.insert("hello")?;
/// filter.insert_value(ParquetValue::Int32(42))?;
///
/// let read = SplitBlockBloomFilter::from_parquet_bytes(&filter.to_parquet_bytes())?;
/// assert!(read.contains("hello") && read.contains_value(ParquetValue::Int32(42)));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SplitBlockBloomFilter {
    blocks: Buffer<Block>,
    room: Room,
    hashing: Hashing,
}

impl SplitBlockBloomFilter {
    /// A filter for `capacity` different keys, whose false-positive rate is then at most `fpr`. Its
    /// size is a power of two.
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        sizing::check_request(capacity, fpr)?;
        let blocks = (GEOMETRY.blocks_for(capacity, fpr) as u64).checked_next_power_of_two();
        let blocks =
            blocks.filter(|&blocks| blocks <= (MAX_BYTES / size_of::<Block>()) as u64).ok_or_else(|| {
                Error::Invalid(format!(
                    "a split-block Bloom filter for {capacity} keys would be over Parquet's limit of 1 GiB"
                ))
            })?;
        Ok(Self::over(Buffer::try_zeroed(blocks as usize)?, Room::new(capacity, fpr)))
    }

    /// A filter of `bytes` bytes, a multiple of 32, for as many keys as keep it within `fpr`.
    pub fn with_bytes(bytes: usize, fpr: f64) -> Result<Self> {
        if !(1..=MAX_BYTES).contains(&bytes) || !bytes.is_multiple_of(size_of::<Block>()) {
            return Err(Error::Invalid(format!(
                "a split-block Bloom filter's size must be a positive multiple of 32 bytes below 2 GiB, not {bytes}"
            )));
        }
        Self::over(Buffer::try_zeroed(bytes / size_of::<Block>())?, Room::new(1, fpr)).with_max_fpr(fpr)
    }

    /// Reads the filter, header included, that `bytes` start with. More bytes may follow it.
    ///
    /// Parquet records neither a capacity nor a rate, so the filter is full as it stands. To add
    /// keys or merge, first call [`with_max_fpr`](Self::with_max_fpr).
    pub fn from_parquet_bytes(bytes: &[u8]) -> Result<Self> {
        let bits = parquet::after_header(bytes)?;
        let mut blocks = Buffer::<Block>::try_zeroed(bits.len() / size_of::<Block>())?;
        bytemuck::cast_slice_mut(&mut blocks).copy_from_slice(bits);
        let ones = blocks.iter().map(Block::ones).sum();
        let keys = GEOMETRY.keys_behind(ones, blocks.len()).max(u64::from(ones > 0));
        let mut filter = Self::over(blocks, Room { keys, ..Room::new(keys.max(1), 0.0) });
        filter.room.max_fpr = filter.fpr().clamp(sizing::MIN_FPR, 1f64.next_down());
        Ok(filter)
    }

    /// The same keys and size, with the capacity that this size has at the rate `fpr`.
    pub fn with_max_fpr(self, fpr: f64) -> Result<Self> {
        sizing::check_request(1, fpr)?;
        let (keys, capacity) = (self.room.keys, GEOMETRY.capacity_of(self.blocks.len(), fpr));
        if capacity < keys.max(1) {
            return Err(Error::Invalid(format!(
                "{} bytes take {capacity} keys at a false-positive rate of {fpr:?}, and {} are needed",
                self.memory(),
                keys.max(1)
            )));
        }
        Ok(Self { room: Room { keys, ..Room::new(capacity, fpr) }, ..self })
    }

    fn over(blocks: Buffer<Block>, room: Room) -> Self {
        Self { blocks, room, hashing: Hashing::parquet() }
    }

    /// The header and the bits, as a Parquet file holds them.
    pub fn to_parquet_bytes(&self) -> Vec<u8> {
        parquet::with_header(bytemuck::cast_slice(&self.blocks))
    }

    /// Adds a value as a Parquet writer does.
    pub fn insert_value(&mut self, value: ParquetValue) -> Result<()> {
        self.insert_hash(value.hash())
    }

    /// Whether the column may hold `value`. A float zero is looked for with both signs.
    pub fn contains_value(&self, value: ParquetValue) -> bool {
        self.contains_hash(value.hash()) || value.twin().is_some_and(|twin| self.contains_hash(twin.hash()))
    }

    /// How many different keys it holds, less those that were false positives when they came.
    /// After a merge, and for a filter from Parquet, this is an estimate.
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

    /// The false-positive rate that it keeps to when full.
    pub fn max_fpr(&self) -> f64 {
        self.room.max_fpr
    }

    fn refuse_new(&self, hashes: &[u64]) -> Result<()> {
        room::refuse_new(hashes, self.room.capacity, |hashes, found| self.contains_hashes(hashes, found))
    }
}

/// Finds the block of `hash`, and starts loading it.
#[inline(always)]
fn fetch(blocks: &[Block], hash: u64) -> usize {
    let at = locate(hash, blocks.len());
    prefetch(blocks.as_ptr().wrapping_add(at));
    at
}

impl Filter for SplitBlockBloomFilter {
    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        let block = &self.blocks[locate(hash, self.blocks.len())];
        dispatch!(simd::level(), simd => block.contains(simd, hash))
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        dispatch!(simd::level(), simd => batch::drive(
            &mut &*self.blocks,
            hashes.len(),
            #[inline(always)]
            |blocks, index| fetch(blocks, hashes[index]),
            #[inline(always)]
            |blocks, index, at| found[index] = blocks[at].contains(simd, hashes[index]),
        ));
    }

    fn memory(&self) -> usize {
        size_of_val(&*self.blocks)
    }

    fn fpr(&self) -> f64 {
        sizing::mean_rate(self.blocks.iter().map(Block::match_rate), self.room.keys)
    }
}

impl Insert for SplitBlockBloomFilter {
    #[inline]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        if self.room.keys >= self.room.limit {
            return self.refuse_new(&[hash]);
        }
        let at = locate(hash, self.blocks.len());
        let block = &mut self.blocks[at];
        self.room.keys += u64::from(dispatch!(simd::level(), simd => block.insert(simd, hash)));
        Ok(())
    }

    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        let blocks = &mut *self.blocks;
        let rest = self.room.admit(hashes, |hashes| {
            let mut changed = 0;
            dispatch!(simd::level(), simd => batch::drive(
                &mut *blocks,
                hashes.len(),
                #[inline(always)]
                |blocks, index| fetch(blocks, hashes[index]),
                #[inline(always)]
                |blocks, index, at| changed += u64::from(blocks[at].insert(simd, hashes[index])),
            ));
            changed
        });
        if rest.is_empty() { Ok(()) } else { self.refuse_new(rest) }
    }
}

impl Dynamic for SplitBlockBloomFilter {
    /// Parquet fixes the hash, so `hashing` must be the default or [`Hashing::parquet`]. Either way,
    /// the filter hashes with the latter.
    fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
        if hashing != Hashing::default() && hashing != Hashing::parquet() {
            return Err(Error::Invalid(
                "a split-block Bloom filter takes no seed and no secret, because Parquet fixes its hash"
                    .into(),
            ));
        }
        Self::new(capacity, fpr)
    }
}

impl Summary for SplitBlockBloomFilter {
    const KIND: &'static str = "split-block-bloom";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        self.room.facts(self, GEOMETRY.lanes)
    }

    /// Makes it the union of both, unless that has more keys than its capacity. Shared keys count once.
    fn merge(&mut self, other: &Self) -> Result<()> {
        room::check_same_shape((self.memory(), GEOMETRY.lanes), (other.memory(), GEOMETRY.lanes))?;
        let (ours, theirs) =
            (bytemuck::cast_slice_mut(&mut self.blocks), bytemuck::cast_slice(&other.blocks));
        self.room.merge(ours, theirs, other.room.keys, GEOMETRY)
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        self.room.encode(&mut head);
        file.section(HEAD, head.finish());
        file.section(BLOCKS, bytemuck::cast_slice::<_, u8>(&self.blocks));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let filter = Self::over(file.take(BLOCKS)?, file.decode(HEAD, Room::decode)?);
        check((1..=MAX_BYTES).contains(&filter.memory()), "its size is out of range")?;
        check(file.hashing() == filter.hashing, "its hash is not Parquet's")?;
        Ok(filter)
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }
}

#[cfg(test)]
mod tests;
